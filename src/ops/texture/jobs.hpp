// Sampling and halving textures, which several operators share. Absent views have null data.
#pragma once

#include "runtime/dispatch.hpp"
#include "situ3d/texture.hpp"

namespace situ3d {

/// A texture with its mip levels, and how to filter it.
struct TextureMaps {
  const float* levels[kMaxTextureLevels];
  /// Numbers the cells between texel centres across all levels, one key for each.
  int32_t first_cells[kMaxTextureLevels];
  int32_t level_count;
  int32_t height;
  int32_t width;
  int32_t channels;
  bool map_per_image;
  Filter filter;
  Boundary boundary;
  int64_t maps;  // A cube map counts as six.

  int64_t level_size(int level) const {
    return maps * mip_extent(height, level) * mip_extent(width, level) * channels;
  }
};

/// With the places to sample it.
struct Sampling : TextureMaps {
  bool has_slopes;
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

  std::array<std::span<float>, kMaxTextureLevels> totals() const {
    std::array<std::span<float>, kMaxTextureLevels> result;
    for (int level = 0; level < level_count && grad_levels[0] != nullptr; ++level) {
      result[level] = {grad_levels[level], static_cast<size_t>(level_size(level))};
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
  bool only_finest = false;                    // Whether the others may stay as they are.

  template <Target>
  void run(const Context& ctx) const;
};

}  // namespace situ3d
