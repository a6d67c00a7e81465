// The checked arguments of pose.hpp, on their way to a back end. Absent views have null data.
#pragma once

#include "runtime/dispatch.hpp"
#include "situ3d/pose.hpp"
#include "spatial/batch.hpp"

namespace situ3d {

struct DepthNormalsJob {
  View<const float, 3> depth;
  View<float, 4> normals;
  DepthNormalOptions options;

  template <Target>
  void run(const Context& ctx) const;
};

struct PointNormalsJob {
  Batch batch;
  View<const int32_t, 3> neighbors;
  float* normals;

  template <Target>
  void run(const Context& ctx) const;
};

struct MeanShiftJob {
  Batch votes;
  MeanShiftResult result;
  MeanShiftOptions options;

  template <Target>
  void run(const Context& ctx) const;
};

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

struct PairsOfPoints {
  Batch source;
  const float* target;
  const float* weights;
};

struct FitRigidJob : PairsOfPoints {
  float* poses;

  template <Target>
  void run(const Context& ctx) const;
};

struct FitRigidBackwardJob : PairsOfPoints {
  const float* grad_poses;
  float* grad_source;
  float* grad_target;
  float* grad_weights;

  template <Target>
  void run(const Context& ctx) const;
};

struct TransformPointsJob {
  View<const float, 3> poses;
  View<const float, 3> points;
  View<float, 3> moved;

  template <Target>
  void run(const Context& ctx) const;
};

}  // namespace situ3d
