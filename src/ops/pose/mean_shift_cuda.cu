// The steps of mean shift on the GPU, all in one launch, so that the GPU itself decides when to
// stop. A block moves 32 votes; its warps share out the others, and their sums meet in a fixed
// order.
#include <cooperative_groups.h>

#include "ops/pose/mean_shift.hpp"
#include "runtime/cpu/parallel.hpp"
#include "runtime/cuda/launch.cuh"

namespace situ3d {
namespace {

template <int Dimensions>
struct ShiftUntilSettled : ShiftJob {
  using Math = Shift<Dimensions>;
  static constexpr int kThreads = 256;
  static constexpr int kWarps = kThreads / kLanes;

  /// Other blocks may be raising it, but only past a value that gives the same verdict.
  SITU3D_FN bool is_moving(int64_t set, int32_t step) const {
    return static_cast<volatile int32_t*>(unsettled)[set] >= step;
  }

  SITU3D_FN void operator()() const {
    const int64_t tiles = ceil_div(votes.capacity, kLanes);
    for (int32_t step = 0; step < max_steps && is_moving(votes.clouds, step); ++step) {
      for (int64_t tile = blockIdx.x; tile < votes.clouds * tiles; tile += gridDim.x) {
        const int64_t set = tile / tiles;
        const auto first = static_cast<int32_t>(tile % tiles * kLanes);
        if (is_moving(set, step) && first < votes.length(set)) shift_tile(step, set, first);
      }
      cooperative_groups::this_grid().sync();
    }
  }

  SITU3D_FN void shift_tile(int32_t step, int64_t set, int32_t first) const {
    __shared__ float shared[kWarps][Dimensions + 1][kLanes];
    const int32_t length = votes.length(set);
    const int32_t index = first + lane_index();
    const float* before = half(step, set);
    const auto own = Math::load(before, index, index < length);
    const auto share = static_cast<int32_t>(ceil_div(length, kWarps));
    const int32_t end = min((warp_index() + 1) * share, length);
    Math sums;
#pragma unroll 8
    for (int32_t other = warp_index() * share; other < end; ++other) {
      sums.add(own, before, other, falloff);
    }
    SITU3D_UNROLL
    for (int i = 0; i <= Dimensions; ++i) {
      shared[warp_index()][i][lane_index()] =
          i < Dimensions ? sums.weighted_offsets[i] : sums.weight;
    }
    __syncthreads();
    if (warp_index() == 0) {
      const auto total = [&](int i) {
        return sum(make_vec<kWarps>([&](int warp) { return shared[warp][i][lane_index()]; }));
      };
      const auto after = own + Math{make_vec<Dimensions>(total), total(Dimensions)}.move();
      SITU3D_UNROLL
      for (int axis = 0; axis < Dimensions; ++axis) {
        if (index < length) half(step + 1, set)[int64_t{index} * width + axis] = after[axis];
      }
      const bool moved = any(index < length && Math::squared(after - own) >= least_squared_move);
      if (moved && lane_index() < 2) {
        atomicMax(unsettled + (lane_index() == 0 ? set : votes.clouds), step + 1);
      }
    }
    __syncthreads();
  }
};

}  // namespace

template <>
void ShiftJob::run<kTarget>(const Context& ctx) const {
  with_dimensions(*this, [&](auto dimensions) {
    launch_together(ctx, "mean_shift.steps", votes.clouds * ceil_div(votes.capacity, kLanes),
                    ShiftUntilSettled<dimensions()>{*this});
  });
}

}  // namespace situ3d
