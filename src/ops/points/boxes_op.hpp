// The definition of `points_in_boxes`.
#pragma once

#include "runtime/operator/definition.hpp"
#include "spatial/batch.hpp"

namespace situ3d {

struct PointsInBoxesOp : Definition {
  Input<float, 3> points = input("points", "clouds, points, 3");
  Input<float, 3> boxes = input("boxes", "clouds, boxes, 7");
  Input<int32_t, 1> lengths = input("lengths", "clouds").optional().from_host();
  Output<uint8_t, 3> inside = output("inside", "clouds, points, boxes").on_request();
  Output<int32_t, 2> first_box = output("first_box", "clouds, points").on_request();

  void check(const Checker& check) const {
    check_clouds(check, "points", points);
    check.at_most("boxes", boxes.shape[1], "boxes", kMaxPoints);
  }

  template <Target>
  void forward(const Context& ctx) const;
};

}  // namespace situ3d
