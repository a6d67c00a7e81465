// The math of one step of mean shift: lanes of votes against a run of all the others.
#pragma once

#include "ops/pose/jobs.hpp"
#include "runtime/lanes.hpp"

namespace situ3d::inline SITU3D_TARGET {

/// Where votes that take no part are put. From there they weigh nothing, without a test.
constexpr float kFarAway = 1e18F;

template <int Dimensions>
struct Shift {
  static constexpr int kWidth = Dimensions == 3 ? 4 : Dimensions;
  using Position = Vec<Float, Dimensions>;

  struct alignas(16) Stored {
    Vec<float, kWidth> coordinates;
  };

  /// Sums of offsets keep their digits however far the votes are from the origin.
  Position weighted_offsets = {};
  Float weight = {};

  static SITU3D_FN Position load(const float* positions, Int index, Mask mask) {
    return make_vec<Dimensions>(
        [&](int axis) { return gather<1>(rows_at(positions + axis, index, kWidth), mask)[0]; });
  }

  static SITU3D_FN Position offset(const Position& from, const float* positions, int64_t index) {
    const Stored to = reinterpret_cast<const Stored*>(positions)[index];
    return make_vec<Dimensions>([&](int axis) { return to.coordinates[axis] - from[axis]; });
  }

  static SITU3D_FN Float squared(const Position& offset) {
    Float total = offset[0] * offset[0];
    SITU3D_UNROLL
    for (int axis = 1; axis < Dimensions; ++axis) total = mad(offset[axis], offset[axis], total);
    return total;
  }

  SITU3D_FN void add(const Position& own, const float* positions, int64_t index, float falloff) {
    const Position to_them = offset(own, positions, index);
    const Float theirs = rough_exp2(squared(to_them) * falloff);
    weighted_offsets = mad(to_them, theirs, weighted_offsets);
    weight += theirs;
  }

  /// A vote weighs 1 to itself, so the sum is never zero.
  SITU3D_FN Position move() const { return weighted_offsets * (1.0F / weight); }
};

/// Calls `f` with the number of dimensions to compute in.
template <class Function>
void with_dimensions(const ShiftJob& job, const Function& f) {
  if (job.width == 4) return f(std::integral_constant<int, 3>{});
  f(std::integral_constant<int, kMaxMeanShiftDimensions>{});
}

}  // namespace situ3d::inline SITU3D_TARGET
