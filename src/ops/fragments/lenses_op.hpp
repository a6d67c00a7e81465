// The definitions of `view_angle_lenses` and `calibrated_lenses`.
//
// Both give the projections of `Cameras`, from the parameters of PyTorch3D's cameras to its
// normalized device coordinates. The third column, which `project` does not use, is zero.
#pragma once

#include "runtime/operator/definition.hpp"

namespace situ3d {

/// Pinhole cameras with a vertical angle of view, and the aspect ratio of one pixel.
struct ViewAngleLensesOp : Definition {
  Input<float, 1> angles = input("angles", "images or 1");
  Input<float, 1> aspect_ratios = input("aspect_ratios", "images or 1");
  Option<bool> degrees = option("degrees");
  Output<float, 3> lenses = output("lenses", "images, 4, 4");

  template <Target>
  void forward(const Context& ctx) const;
};

/// With `image_sizes`, each a height and a width, the other parameters are in pixels.
struct CalibratedLensesOp : Definition {
  Input<float, 2> focals = input("focals", "images or 1, 2");
  Input<float, 2> principal_points = input("principal_points", "images or 1, 2");
  Input<float, 2> image_sizes = input("image_sizes", "images or 1, 2").optional();
  Option<bool> perspective = option("perspective");
  Output<float, 3> lenses = output("lenses", "images, 4, 4");

  template <Target>
  void forward(const Context& ctx) const;
};

}  // namespace situ3d
