// The definition of `project`.
#pragma once

#include "runtime/operator/definition.hpp"
#include "situ3d/fragments.hpp"

namespace situ3d {

/// The kernel sums the gradients of a camera's three parts together, as that of `projections`: for
/// each image, the rows of R and T, each with a zero after it, and of P.
struct ProjectOp : Definition {
  DiffInput<float, 3> points = input("points", "images, points, 3");
  DiffInput<float, 3> rotations = input("rotations", "images or 1, 3, 3");
  DiffInput<float, 2> translations = input("translations", "images or 1, 3");
  DiffInput<float, 3> projections =
      input("projections", "images or 1, 4, 4").gradient_shape("images, 8, 4");
  Option<bool> half_turn = option("half_turn");
  DiffOutput<float, 3> positions = output("positions", "images, points, 4");

  template <Target>
  void forward(const Context& ctx) const;
  template <Target>
  void backward(const Context& ctx) const;
};

}  // namespace situ3d
