// Mean shift, as the back ends' schedules take it.
#pragma once

#include "runtime/dispatch.hpp"
#include "situ3d/pose.hpp"
#include "spatial/batch.hpp"

namespace situ3d {

/// The steps of a mean shift, between its set-up and its count.
struct ShiftJob {
  Batch votes;
  float* positions;    // [2, sets, votes, `width`]. Step s reads half s % 2 and writes the other.
  int32_t* unsettled;  // [sets + 1]: the steps after which each set, and any set, was still moving.
  int32_t width;       // 4 for up to three dimensions, else 8.
  int32_t max_steps;
  float falloff;  // The weight is 2^(falloff * squared distance).
  float least_squared_move;

  constexpr float* half(int64_t step, int64_t set) const {
    return positions + (step % 2 * votes.clouds + set) * votes.capacity * width;
  }

  template <Target>
  void run(const Context& ctx) const;
};

}  // namespace situ3d
