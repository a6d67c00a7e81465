// A loop over the levels of a mip chain, in which each pixel reads those it overlaps one level
// away.
//
//   for_each_level(ctx, name, levels, order)
//
// `levels` holds a pixel kernel for each, finest first, and each tells its `extent()`.
#pragma once

#include <span>

#include "runtime/loops.hpp"
#include "situ3d/texture.hpp"

namespace situ3d::inline SITU3D_TARGET {

enum class LevelOrder { fine_to_coarse, coarse_to_fine };

#ifdef __CUDACC__

/// How many levels a pixel should read itself, rather than wait for each to be folded into the
/// next.
constexpr int kLevelsAtOnce = kMaxTextureLevels - 1;

/// A launch takes longer than all but the finest levels, so a block follows its tile through
/// several.
template <class Kernel>
struct ThroughLevels {
  static constexpr int kThreads = 256;
  static constexpr int kResident = 6;
  static constexpr int kTileBits = 5;
  static constexpr int kMostLevels = kTileBits + 1;

  Kernel levels[kMostLevels];
  int32_t count;
  LevelOrder order;
  uint32_t across;
  uint32_t down;

  /// Of as many of `all` as have tiles that depend on no others.
  ThroughLevels(std::span<const Kernel> all, LevelOrder order)
      : levels{all[0]},
        count(1),
        order(order),
        across(ceil_div(all[0].extent().width, 1 << kTileBits)),
        down(ceil_div(all[0].extent().height, 1 << kTileBits)) {
    for (; count < kMostLevels && count < std::ssize(all); ++count) {
      const Extent fine = all[count - 1].extent();
      if ((across > 1 && fine.width % 2 == 1) || (down > 1 && fine.height % 2 == 1)) break;
      levels[count] = all[count];
    }
  }

  Grid grid() const { return {levels[0].extent().images * across * down}; }

  SITU3D_FN void operator()() const {
    const uint32_t band = blockIdx.x / across;
    const int64_t image = band / down;
    SITU3D_NO_UNROLL
    for (int step = 0; step < count; ++step) {
      const int level = order == LevelOrder::fine_to_coarse ? step : count - 1 - step;
      const int bits = kTileBits - level;
      const Extent extent = levels[level].extent();
      for (int index = threadIdx.x; index < 1 << 2 * bits; index += kThreads) {
        const Strip at{extent, image, (blockIdx.x % across << bits) + (index & ((1 << bits) - 1)),
                       (band % down << bits) + (index >> bits), 1};
        if (at[0].active) levels[level](at[0]);
      }
      __syncthreads();
    }
  }
};

template <class Kernel>
void for_each_level(const Context& ctx, const char* name, std::span<const Kernel> levels,
                    LevelOrder order) {
  if (levels.empty()) return;
  const ThroughLevels<Kernel> finest(levels, order);
  if (order == LevelOrder::fine_to_coarse) launch(ctx, name, finest.grid(), finest);
  for_each_level(ctx, name, levels.subspan(finest.count), order);
  if (order == LevelOrder::coarse_to_fine) launch(ctx, name, finest.grid(), finest);
}

#else

constexpr int kLevelsAtOnce = 1;

template <class Kernel>
void for_each_level(const Context& ctx, const char* name, std::span<const Kernel> levels,
                    LevelOrder order) {
  for (size_t step = 0; step < levels.size(); ++step) {
    const Kernel& level =
        levels[order == LevelOrder::fine_to_coarse ? step : levels.size() - 1 - step];
    for_each_pixel(ctx, name, level.extent(), level);
  }
}

#endif

}  // namespace situ3d::inline SITU3D_TARGET
