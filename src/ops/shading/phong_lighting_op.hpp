// The definition of `phong_lighting`.
#pragma once

#include "runtime/operator/definition.hpp"

namespace situ3d {

/// The `lighting` of `PhongInputs`, from the pose of `Cameras`, a light and a material. Each colour
/// is the light's times the material's. The kernel gives each image's part of a gradient, for the
/// caller to sum where one item serves all.
struct PhongLightingOp : Definition {
  Declaration triple(const char* name) const {
    return input(name, "images or 1, 3").gradient_shape("images, 3");
  }

  DiffInput<float, 3> rotations =
      input("rotations", "images or 1, 3, 3").gradient_shape("images, 3, 3");
  DiffInput<float, 2> translations = triple("translations");
  DiffInput<float, 2> light = triple("light");
  DiffInput<float, 2> light_ambient = triple("light_ambient");
  DiffInput<float, 2> light_diffuse = triple("light_diffuse");
  DiffInput<float, 2> light_specular = triple("light_specular");
  DiffInput<float, 2> material_ambient = triple("material_ambient");
  DiffInput<float, 2> material_diffuse = triple("material_diffuse");
  DiffInput<float, 2> material_specular = triple("material_specular");
  DiffInput<float, 1> shininess = input("shininess", "images or 1").gradient_shape("images");
  DiffOutput<float, 2> lighting = output("lighting", "images, 16");

  template <Target>
  void forward(const Context& ctx) const;
  template <Target>
  void backward(const Context& ctx) const;
};

}  // namespace situ3d
