// The box filter between two mip levels, and its adjoint as a gather.
#include <vector>

#include "ops/texture/jobs.hpp"
#include "ops/texture/pyramid.hpp"

namespace situ3d {
namespace {

/// Along one axis, coarse texel i covers fine texels 2i + tap. With 2m + 1 fine texels each of the
/// m coarse ones covers a little more than two, and so touches three.
struct BoxAxis {
  int taps;
  int32_t coarse;
  float scale;

  BoxAxis() = default;
  explicit BoxAxis(int64_t fine)
      : taps(fine == 1 ? 1 : 2 + static_cast<int>(fine % 2)),
        coarse(static_cast<int32_t>(mip_extent(fine, 1))),
        scale(1.0F / static_cast<float>(taps == 3 ? fine : taps)) {}

  SITU3D_FN Float weight(Int i, Int tap) const {
    if (taps < 3) return splat(scale);
    return to_float(tap == 0 ? coarse - i : (tap == 1 ? splat(coarse) : i + 1)) * scale;
  }

  /// A fine texel lies under one coarse texel, or for an odd side under up to two.
  SITU3D_FN int parents() const { return taps == 3 ? 2 : 1; }
  SITU3D_FN Mask covers(Int i, Int tap) const { return in_range(i, splat(coarse)) && tap < taps; }
};

template <int Width>
struct Downsample {
  View<const float, 4> fine;
  View<float, 4> coarse;
  BoxAxis columns;
  BoxAxis rows;

  constexpr Extent extent() const { return extent_of(coarse); }

  SITU3D_FN void operator()(const Pixels& pixels) const {
    const auto width = static_cast<int32_t>(fine.shape[2]);
    const int64_t channels = fine.row_size();
    const auto first =
        short_rows_at(fine.item(pixels.image), 2 * (pixels.y * width + pixels.x), channels);
    SITU3D_NO_UNROLL
    for (int channel = 0; channel < channels; channel += Width) {
      const auto tap = [&](int dx, int dy) {
        return gather<Width>(first + ((dy * width + dx) * channels + channel), pixels.active);
      };
      Vec<Float, Width> mean = {};
      if (rows.taps == 2 && columns.taps == 2) {
        mean = (tap(0, 0) + tap(1, 0) + tap(0, 1) + tap(1, 1)) * 0.25F;
      } else {
        for (int dy = 0; dy < rows.taps; ++dy) {
          for (int dx = 0; dx < columns.taps; ++dx) {
            mean += tap(dx, dy) *
                    (rows.weight(pixels.y, splat(dy)) * columns.weight(pixels.x, splat(dx)));
          }
        }
      }
      pixels.store_for_reuse(coarse, mean, channel);
    }
  }
};

template <int Width>
struct DownsampleBackward {
  View<const float, 4> grad_coarse;
  View<float, 4> grad_fine;
  BoxAxis columns;
  BoxAxis rows;

  constexpr Extent extent() const { return extent_of(grad_fine); }

  SITU3D_FN void operator()(const Pixels& pixels) const {
    const int64_t channels = grad_fine.row_size();
    for (int channel = 0; channel < channels; channel += Width) {
      auto total = pixels.load<Width>(grad_fine, channel);
      for (int up = 0; up < rows.parents(); ++up) {
        for (int back = 0; back < columns.parents(); ++back) {
          const Int x = (pixels.x >> 1) - back;
          const Int y = (pixels.y >> 1) - up;
          const Int dx = pixels.x - 2 * x;
          const Int dy = pixels.y - 2 * y;
          const auto parent = gather<Width>(
              rows_at(grad_coarse.item(pixels.image) + channel, y * columns.coarse + x, channels),
              pixels.active && columns.covers(x, dx) && rows.covers(y, dy));
          total += parent * (rows.weight(y, dy) * columns.weight(x, dx));
        }
      }
      pixels.store(grad_fine, total, channel);
    }
  }
};

/// Where no side is odd, a texel has one ancestor on each level, and takes its share of them all.
/// The pixels are pairs of texels, which have the same ancestors.
template <int Width>
struct InheritGradients {
  struct Ancestors {
    const float* texels;
    int32_t width;
    float share;  // Of each child.
    int64_t map_size;
  };

  View<float, 4> pairs;
  Ancestors levels[kLevelsAtOnce] = {};
  int32_t depth;

  InheritGradients(const View<float, 4>& finest, std::span<const View<const float, 4>> coarser)
      : pairs{finest.data,
              {finest.shape[0], finest.shape[1], finest.shape[2] / 2, 2 * finest.shape[3]}},
        depth(static_cast<int32_t>(coarser.size())) {
    int64_t children = finest.shape[1] * finest.shape[2];
    for (int index = 0; const View<const float, 4>& level : coarser) {
      const int64_t count = level.shape[1] * level.shape[2];
      levels[index++] = {level.data, static_cast<int32_t>(level.shape[2]),
                         static_cast<float>(count) / static_cast<float>(children),
                         count * level.shape[3]};
      children = count;
    }
  }

  SITU3D_FN void operator()(const Pixels& pixels) const {
    const auto channels = static_cast<int32_t>(pairs.row_size() / 2);
    if constexpr (Width == 3 && kTarget == Target::cuda) {
      if (channels == 3 && reinterpret_cast<uintptr_t>(pairs.data) % 8 == 0) {
        return inherit_colors(pixels);
      }
    }
    SITU3D_NO_UNROLL
    for (int channel = 0; channel < channels; channel += Width) {
      const auto left = pixels.load<Width>(pairs, channel);
      const auto right = pixels.load<Width>(pairs, channels + channel);
      const auto inherited = from_ancestors(pixels, channel, channels);
      pixels.store(pairs, left + inherited, channel);
      pixels.store(pairs, right + inherited, channels + channel);
    }
  }

  /// A GPU moves three words one by one, and six in twos.
  SITU3D_FN void inherit_colors(const Pixels& pixels) const {
    const auto own = make_vec<3>([&](int i) { return pixels.load<2>(pairs, 2 * i); });
    const auto inherited = from_ancestors(pixels, 0, 3);
    SITU3D_UNROLL
    for (int i = 0; i < 3; ++i) {
      pixels.store(pairs, own[i] + Float2{inherited[2 * i % 3], inherited[(2 * i + 1) % 3]}, 2 * i);
    }
  }

  SITU3D_FN Vec<Float, Width> from_ancestors(const Pixels& pixels, int channel,
                                             int32_t channels) const {
    Vec<Float, Width> inherited = {};
    SITU3D_OVERLAP_LOADS
    for (int index = depth - 1; index >= 0; --index) {
      const Ancestors& level = levels[index];
      const float* map = level.texels + pixels.image * level.map_size + channel;
      const Int texel = (pixels.y >> (index + 1)) * level.width + (pixels.x >> index);
      inherited += gather<Width>(short_rows_at(map, texel, channels), pixels.active);
      inherited = inherited * level.share;
    }
    return inherited;
  }
};

/// How many of `levels`, from the first, have sides that are even or 1.
size_t even_levels(std::span<const View<float, 4>> levels) {
  if (levels.empty() || levels[0].shape[2] == 1) return 0;
  const auto odd = std::ranges::find_if(levels, [](const View<float, 4>& level) {
    return BoxAxis(level.shape[1]).taps == 3 || BoxAxis(level.shape[2]).taps == 3;
  });
  return odd - levels.begin();
}

}  // namespace

template <>
void DownsampleJob::run<kTarget>(const Context& ctx) const {
  with_packet_width(finest.row_size(), [&](auto width) {
    using Kernel = Downsample<width()>;
    std::vector<Kernel> levels;
    for (const View<float, 4>& coarse : coarser) {
      const auto fine = levels.empty() ? finest : View<const float, 4>(levels.back().coarse);
      levels.push_back({fine, coarse, BoxAxis(fine.shape[2]), BoxAxis(fine.shape[1])});
    }
    for_each_level<Kernel>(ctx, "downsample", levels, LevelOrder::fine_to_coarse);
  });
}

template <>
void DownsampleBackwardJob::run<kTarget>(const Context& ctx) const {
  const size_t depth = std::min<size_t>(even_levels(grad_finer), only_finest ? kLevelsAtOnce : 1);
  if (depth > 0) {
    DownsampleBackwardJob{grad_coarsest, grad_finer.subspan(depth), only_finest}.run<kTarget>(ctx);
    std::vector<View<const float, 4>> coarser(grad_finer.begin() + 1, grad_finer.end());
    coarser.push_back(grad_coarsest);
    return with_packet_width(grad_coarsest.row_size(), [&](auto width) {
      const InheritGradients<width()> kernel(grad_finer[0], std::span(coarser).first(depth));
      Extent extent = extent_of(kernel.pairs);
      extent.by_rows = extent.width >= 4 * kLanes;
      for_each_pixel(ctx, "downsample_backward", extent, kernel);
    });
  }
  with_packet_width(grad_coarsest.row_size(), [&](auto width) {
    using Kernel = DownsampleBackward<width()>;
    std::vector<Kernel> levels;
    for (const View<float, 4>& fine : grad_finer) {
      if (!levels.empty()) levels.back().grad_coarse = fine;
      levels.push_back({grad_coarsest, fine, BoxAxis(fine.shape[2]), BoxAxis(fine.shape[1])});
    }
    for_each_level<Kernel>(ctx, "downsample_backward", levels, LevelOrder::coarse_to_fine);
  });
}

}  // namespace situ3d
