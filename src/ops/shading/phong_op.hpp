// The definition of `phong`.
#pragma once

#include "runtime/operator/definition.hpp"

namespace situ3d {

struct PhongOp : Definition {
  DiffInput<float, 3> points = input("points", "images, ..., 3");
  DiffInput<float, 3> normals = input("normals", "images, ..., 3");
  DiffInput<float, 3> albedo = input("albedo", "images, ..., 3");
  DiffInput<float, 2> lighting = input("lighting", "images or 1, 16");
  Option<bool> directional = option("directional");
  DiffOutput<float, 3> colors = output("colors", "images, ..., 3");

  template <Target>
  void forward(const Context& ctx) const;
  template <Target>
  void backward(const Context& ctx) const;
};

}  // namespace situ3d
