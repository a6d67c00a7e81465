// The steps of mean shift on the CPU: threads share out the votes of the sets that still move.
#include "ops/pose/mean_shift.hpp"
#include "runtime/cpu/parallel.hpp"

namespace situ3d {
namespace {

/// Says whether a vote moved far enough to need another step.
template <int Dimensions>
bool shift_lanes(const ShiftJob& job, int32_t step, int64_t set, int32_t first) {
  using Math = Shift<Dimensions>;
  const int32_t length = job.votes.length(set);
  const float* before = job.half(step, set);
  const Mask active = first + lane_index() < length;
  const auto own = Math::load(before, first + lane_index(), active);
  Math sums;
  for (int32_t other = 0; other < length; ++other) sums.add(own, before, other, job.falloff);
  const auto after = own + sums.move();
  for (int lane = 0; lane < kLanes && first + lane < length; ++lane) {
    for (int axis = 0; axis < Dimensions; ++axis) {
      job.half(step + 1, set)[int64_t{first + lane} * job.width + axis] = after[axis][lane];
    }
  }
  return any(active && Math::squared(after - own) >= job.least_squared_move);
}

}  // namespace

template <>
void ShiftJob::run<kTarget>(const Context& ctx) const {
  const int64_t tiles = ceil_div(votes.capacity, kLanes);
  const auto count_of = [&](int64_t set) { return std::atomic_ref(unsettled[set]); };
  with_dimensions(*this, [&](auto dimensions) {
    for (int32_t step = 0; step < max_steps && count_of(votes.clouds) >= step; ++step) {
      parallel_for(ctx, votes.clouds * tiles, 8, [&](int64_t begin, int64_t end) {
        for (int64_t tile = begin; tile < end; ++tile) {
          const int64_t set = tile / tiles;
          const auto first = static_cast<int32_t>(tile % tiles * kLanes);
          if (count_of(set) < step || first >= votes.length(set)) continue;
          if (shift_lanes<dimensions()>(*this, step, set, first)) {
            count_of(set) = count_of(votes.clouds) = step + 1;
          }
        }
      });
    }
  });
}

}  // namespace situ3d
