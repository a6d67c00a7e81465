// The checked arguments of fragments.hpp, on their way to a back end. Absent views have null data.
//
// Kernels see the layers of a row of pixels as one row of slots: [images, height, width x layers].
#pragma once

#include "ops/raster/jobs.hpp"
#include "situ3d/fragments.hpp"

namespace situ3d {

/// The points of an image as its one row of pixels.
template <class T>
View<T, 4> as_row(const View<T, 3>& view) {
  return {view.data, {view.shape[0], 1, view.shape[1], view.shape[2]}};
}

struct ProjectJob {
  Cameras cameras;
  View<const float, 4> points;
  View<float, 4> positions;

  template <Target>
  void run(const Context& ctx) const;
};

struct ProjectBackwardJob {
  Cameras cameras;
  View<const float, 4> points;
  View<const float, 4> grad_positions;
  View<float, 4> grad_points;
  View<float, 3> grad_cameras;

  template <Target>
  void run(const Context& ctx) const;
};

struct SoftScene {
  Meshes meshes;
  View<const float, 1> near;
  int32_t images;
  int32_t height;
  int32_t width;
  int32_t layers;
  float half_pixel;
  float blur;
  bool clip_barycentrics;
  bool cull_backfaces;

  constexpr int64_t pixels() const { return int64_t{images} * height * width; }
  constexpr float near_of(int64_t image) const {
    return near.data == nullptr ? 0 : *near.item(image);
  }
};

struct SoftRasterJob {
  SoftScene scene;
  View<int32_t, 4> ids;  // Two words each.
  View<float, 4> depths;
  View<float, 4> barycentrics;
  View<float, 4> distances;

  template <Target>
  void run(const Context& ctx) const;
};

struct SoftRasterBackwardJob {
  SoftScene scene;
  View<const int32_t, 4> ids;
  View<const float, 4> grad_depths;
  View<const float, 4> grad_barycentrics;
  View<const float, 4> grad_distances;
  View<float, 3> grad_positions;

  template <Target>
  void run(const Context& ctx) const;
};

struct SilhouetteJob {
  SoftScene scene;
  float sharpness;  // 1 / sigma
  float* alpha;

  template <Target>
  void run(const Context& ctx) const;
};

struct SilhouetteBackwardJob {
  SoftScene scene;
  float sharpness;
  const float* alpha;
  const float* grad_alpha;
  View<float, 3> grad_positions;

  template <Target>
  void run(const Context& ctx) const;
};

struct InterpolateFragmentsJob {
  Meshes meshes;
  View<const int32_t, 4> ids;
  View<const float, 4> barycentrics;
  View<float, 4> values;

  template <Target>
  void run(const Context& ctx) const;
};

struct InterpolateFragmentsBackwardJob {
  Meshes meshes;
  View<const int32_t, 4> ids;
  View<const float, 4> barycentrics;
  View<const float, 4> grad_values;
  View<float, 3> grad_attributes;
  View<float, 4> grad_barycentrics;

  template <Target>
  void run(const Context& ctx) const;
};

}  // namespace situ3d
