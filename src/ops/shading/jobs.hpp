// The checked arguments of shading.hpp, on their way to a back end. Absent arrays are null.
#pragma once

#include "ops/fragments/jobs.hpp"
#include "situ3d/shading.hpp"

namespace situ3d {

struct VertexNormalsJob {
  Meshes meshes;
  View<float, 3> normals;
  View<float, 3> sums;

  template <Target>
  void run(const Context& ctx) const;
};

struct VertexNormalsBackwardJob {
  Meshes meshes;
  View<const float, 3> sums;
  View<const float, 3> grad_normals;
  View<float, 3> grad_vertices;

  template <Target>
  void run(const Context& ctx) const;
};

/// The points of an image are its one row of pixels.
struct Surface {
  View<const float, 4> points;
  View<const float, 4> normals;
  View<const float, 4> albedo;
  View<const float, 2> lighting;
  bool directional;
};

struct PhongJob {
  Surface surface;
  View<float, 4> colors;

  template <Target>
  void run(const Context& ctx) const;
};

struct PhongBackwardJob {
  Surface surface;
  View<const float, 4> grad_colors;
  View<float, 4> grad_points;
  View<float, 4> grad_normals;
  View<float, 4> grad_albedo;
  View<float, 2> grad_lighting;

  template <Target>
  void run(const Context& ctx) const;
};

struct Stack {
  const int64_t* faces;
  const float* colors;
  const float* distances;
  const float* depths;
  const float* background;
  View<const float, 2> depth_range;
  int64_t pixels;
  int64_t pixels_per_image;
  int32_t layers;
  int32_t channels;
  BlendMode mode;
  float sharpness;  // 1 / sigma
  float gamma;
};

struct BlendJob {
  Stack stack;
  float* image;
  float* record;

  template <Target>
  void run(const Context& ctx) const;
};

struct BlendBackwardJob {
  Stack stack;
  const float* image;
  const float* record;
  const float* grad_image;
  float* grad_colors;
  float* grad_distances;
  float* grad_depths;
  float* grad_background;

  template <Target>
  void run(const Context& ctx) const;
};

}  // namespace situ3d
