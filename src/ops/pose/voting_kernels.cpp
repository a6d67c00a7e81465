// What comes before and after the steps of a mean shift: laying out the votes, and electing a mode.
#include <cmath>
#include <numbers>

#include "ops/pose/mean_shift.hpp"
#include "ops/pose/mean_shift_op.hpp"
#include "runtime/atomics.hpp"
#include "runtime/loops.hpp"
#include "runtime/memory.hpp"

namespace situ3d {
namespace {

/// Orders by falling support, then rising index. All ones if there is no vote.
using Ballot = unsigned long long;

struct LayOut : ShiftJob {
  SITU3D_FN void operator()(int64_t index) const {
    const int64_t set = index / votes.capacity;
    const int64_t vote = index % votes.capacity;
    const bool valid = votes.takes_part(set, vote);
    for (int axis = 0; axis < width; ++axis) {
      const float near =
          fminf(fmaxf(votes.coordinate(set, vote, axis), -kFarAway / 4), kFarAway / 4);
      const float value = valid ? near : (axis == 0 ? kFarAway : 0.0F);
      half(0, set)[vote * width + axis] = half(1, set)[vote * width + axis] = value;
    }
  }
};

struct Election : ShiftJob {
  MeanShiftResult result;
  float squared_bandwidth;
  float* support;
  Ballot* winners;

  SITU3D_FN const float* modes(int64_t set) const {
    return half(unsettled[set] < max_steps ? unsettled[set] + 1 : max_steps, set);
  }

  SITU3D_FN const float* center(int64_t set) const {
    if (winners[set] == ~Ballot{0}) return nullptr;
    return modes(set) + int64_t{static_cast<uint32_t>(winners[set])} * width;
  }
};

template <int Dimensions>
struct CountSupport : Election {
  SITU3D_FN void operator()(const Pixels& lanes) const {
    using Math = Shift<Dimensions>;
    const float* positions = modes(lanes.image);
    const auto own = Math::load(positions, lanes.x, lanes.active);
    const int32_t length = votes.length(lanes.image);
    check_interrupt_if(length > 1024);
    Int count = {};
    for (int32_t other = 0; other < length; ++other) {
      const Mask near = Math::squared(Math::offset(own, positions, other)) < squared_bandwidth;
      count += near ? splat(1) : 0;
    }
    lanes.store(View<float, 3>{support, {votes.clouds, 1, votes.capacity}},
                Vec<Float, 1>{to_float(count)});
  }
};

struct CastBallots : Election {
  SITU3D_FN void operator()(int64_t index) const {
    const int64_t set = index / votes.capacity;
    const int64_t vote = index % votes.capacity;
    if (!votes.takes_part(set, vote)) return;
    const Ballot ballot = Ballot{~static_cast<uint32_t>(support[index])} << 32 | vote;
    atomic_min(winners[set], ballot);
  }
};

/// One item more than there are votes in each set, for the centre.
struct WriteResult : Election {
  SITU3D_FN void operator()(int64_t item) const {
    constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
    const int64_t set = item / (votes.capacity + 1);
    const int64_t vote = item % (votes.capacity + 1);
    const float* winner = center(set);
    if (vote == votes.capacity) {
      for (int axis = 0; axis < votes.dimensions; ++axis) {
        result.centers.data[set * votes.dimensions + axis] =
            winner == nullptr ? kNan : winner[axis];
      }
      return;
    }
    const bool valid = votes.takes_part(set, vote);
    const int64_t index = set * votes.capacity + vote;
    const float* mode = valid ? modes(set) + vote * width : votes.point(set, vote);
    float squared = 0;
    for (int axis = 0; axis < votes.dimensions; ++axis) {
      result.modes.data[index * votes.dimensions + axis] = mode[axis];
      if (valid) squared += (mode[axis] - winner[axis]) * (mode[axis] - winner[axis]);
    }
    result.inliers.data[index] = valid && squared < squared_bandwidth ? 1 : 0;
  }
};

}  // namespace

template <>
void MeanShiftOp::forward<kTarget>(const Context& ctx) const {
  const Batch batch = batch_of(votes, lengths.data);
  const int32_t width = batch.dimensions <= 3 ? 4 : kMaxMeanShiftDimensions;
  const Scratch<float> memory(ctx, (2 * width + 1) * batch.size());
  const Scratch<int32_t> unsettled(ctx, batch.clouds + 1);
  const Scratch<Ballot> winners(ctx, batch.clouds);
  fill_zero(ctx, unsettled.data(), batch.clouds + 1);
  fill_bytes(ctx, winners.data(), 0xff, batch.clouds * int64_t{sizeof(Ballot)});

  const float squared = bandwidth * bandwidth;
  const ShiftJob steps{batch,
                       memory.data(),
                       unsettled.data(),
                       width,
                       max_steps,
                       -0.5F * std::numbers::log2e_v<float> / squared,
                       squared * tolerance * tolerance};
  for_each_index(ctx, "mean_shift.lay_out", batch.size(), LayOut{steps});
  steps.run<kTarget>(ctx);

  const Election election{steps,
                          {centers, inliers, modes},
                          squared,
                          memory.data() + 2 * width * batch.size(),
                          winners.data()};
  with_dimensions(steps, [&](auto dimensions) {
    for_each_pixel(ctx, "mean_shift.support", {batch.clouds, 1, batch.capacity},
                   CountSupport<dimensions()>{election});
  });
  for_each_index(ctx, "mean_shift.ballots", batch.size(), CastBallots{election});
  for_each_index(ctx, "mean_shift.result", batch.size() + batch.clouds, WriteResult{election});
}

}  // namespace situ3d
