// Soft rasterizing, as the back ends' schedules take it. Absent views have null data.
//
// Kernels see the layers of a row of pixels as one row of slots: [images, height, width x layers].
#pragma once

#include "geometry/mesh.hpp"
#include "runtime/dispatch.hpp"
#include "situ3d/fragments.hpp"

namespace situ3d {

/// [images, height, width, layers], with or without a last axis of channels.
template <class T, int Rank>
constexpr View<T, 4> as_slots(const View<T, Rank>& view) {
  const auto& shape = view.shape;
  return {view.data, {shape[0], shape[1], shape[2] * shape[3], Rank == 5 ? view.row_size() : 1}};
}

/// Each 64-bit id as two words.
template <class Word, class T>
constexpr View<Word, 4> as_words(const View<T, 4>& ids) {
  using Erased = std::conditional_t<std::is_const_v<T>, const void, void>;
  return {static_cast<Word*>(static_cast<Erased*>(ids.data)),
          {ids.shape[0], ids.shape[1], ids.shape[2] * ids.shape[3], 2}};
}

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
  /// If given, only the scene's `layers` nearest faces count at a pixel. This gets the key of the
  /// last of them, as two words.
  int32_t* last_layers = nullptr;
  float* picture = nullptr;  // White, with alpha as its fourth channel.

  template <Target>
  void run(const Context& ctx) const;
};

struct SilhouetteBackwardJob {
  SoftScene scene;
  float sharpness;
  const float* alpha;
  const float* grad_alpha;
  View<float, 3> grad_positions;
  const int32_t* last_layers = nullptr;
  int32_t grad_stride = 1;

  template <Target>
  void run(const Context& ctx) const;
};

}  // namespace situ3d
