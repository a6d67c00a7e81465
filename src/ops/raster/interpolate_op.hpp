// The definition of `interpolate`.
#pragma once

#include "geometry/mesh.hpp"
#include "runtime/operator/definition.hpp"

namespace situ3d {

struct InterpolateOp : Definition {
  static constexpr int kMostChosen = 32;

  DiffInput<float, 3> attributes = input("attributes", "images? or 1, vertices, channels");
  Input<int32_t, 2> faces = input("faces", "faces, 3");
  DiffInput<float, 4> samples = input("samples", "images, height, width, 4");
  DiffInput<float, 4> derivatives = input("derivatives", "images, height, width, 4").optional();
  /// The channels whose derivatives are wanted, if not all are.
  Input<int32_t, 1> chosen =
      input("chosen", "chosen").optional().on_host().at_most("chosen", kMostChosen);
  DiffOutput<float, 4> values = output("values", "images, height, width, channels");
  DiffOutput<float, 4> value_derivatives =
      output("value_derivatives", "images, height, width, 2 * channels")
          .when("chosen", "images, height, width, 2 * chosen")
          .only_with("derivatives");
  /// What nvdiffrast returns in place of those.
  Output<float, 4> no_derivatives =
      output("no_derivatives", "images, height, width, 0").on_request();

  constexpr Mesh mesh() const { return {attributes, faces}; }

  template <Target>
  void forward(const Context& ctx) const;
  template <Target>
  void backward(const Context& ctx) const;
};

}  // namespace situ3d
