// The definition of `mean_shift`.
#pragma once

#include "runtime/operator/definition.hpp"
#include "situ3d/pose.hpp"
#include "spatial/batch.hpp"

namespace situ3d {

struct MeanShiftOp : Definition {
  Input<float, 3> votes = input("votes", "sets, votes, dimensions");
  Option<float> bandwidth = option("bandwidth");
  Input<int32_t, 1> lengths = input("lengths", "sets").optional().from_host();
  Option<int> max_steps = option("max_steps");
  Option<float> tolerance = option("tolerance");
  Output<float, 2> centers = output("centers", "sets, dimensions");
  Output<uint8_t, 2> inliers = output("inliers", "sets, votes");
  Output<float, 3> modes = output("modes", "sets, votes, dimensions");

  void check(const Checker& check) const {
    check_clouds(check, "votes", votes);
    check.at_most("votes", votes.row_size(), "dimensions", kMaxMeanShiftDimensions);
    check.that(bandwidth >= 1e-12F && bandwidth <= 1e12F,
               "`bandwidth` must be between 1e-12 and 1e12, got ", bandwidth.value);
    check.that(tolerance >= 0, "`tolerance` must not be negative, got ", tolerance.value);
  }

  template <Target>
  void forward(const Context& ctx) const;
};

}  // namespace situ3d
