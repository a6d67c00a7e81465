// Sampling and halving textures, which several operators share. Absent views have null data.
#pragma once

#include "runtime/dispatch.hpp"
#include "situ3d/texture.hpp"

namespace situ3d {

/// A texture with its mip levels, and the places to sample it.
struct Sampling {
  const float* levels[kMaxTextureLevels];
  /// Numbers the cells between texel centres across all levels, one key for each.
  int32_t first_cells[kMaxTextureLevels];
  int32_t level_count;
  int32_t height;
  int32_t width;
  int32_t channels;
  bool map_per_image;
  bool has_slopes;
  Filter filter;
  Boundary boundary;
  View<const float, 4> uv;
  View<const float, 4> uv_derivatives;
  View<const float, 3> level_bias;
};

struct SampleTextureJob : Sampling {
  View<float, 4> values;

  template <Target>
  void run(const Context& ctx) const;
};

struct SamplingBackward : Sampling {
  View<const float, 4> grad_values;
  float* grad_levels[kMaxTextureLevels];
  int64_t level_sizes[kMaxTextureLevels];

  std::array<std::span<float>, kMaxTextureLevels> totals() const {
    std::array<std::span<float>, kMaxTextureLevels> result;
    for (int level = 0; level < level_count; ++level) {
      result[level] = {grad_levels[level], static_cast<size_t>(level_sizes[level])};
    }
    return result;
  }
};

struct SampleTextureBackwardJob : SamplingBackward {
  View<float, 4> grad_uv;
  View<float, 4> grad_uv_derivatives;
  View<float, 3> grad_level_bias;

  template <Target>
  void run(const Context& ctx) const;
};

struct DownsampleJob {
  View<const float, 4> finest;
  std::span<const View<float, 4>> coarser;

  template <Target>
  void run(const Context& ctx) const;
};

struct DownsampleBackwardJob {
  View<const float, 4> grad_coarsest;
  std::span<const View<float, 4>> grad_finer;  // Finest first.

  template <Target>
  void run(const Context& ctx) const;
};

}  // namespace situ3d
