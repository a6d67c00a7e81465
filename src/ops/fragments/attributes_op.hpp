// The definition of `interpolate_fragments`.
#pragma once

#include <algorithm>

#include "ops/fragments/jobs.hpp"
#include "runtime/operator/definition.hpp"

namespace situ3d {

struct InterpolateFragmentsOp : Definition {
  DiffInput<float, 3> attributes = input("attributes", "images? or 1, vertices, channels");
  Input<int64_t, 4> fragments = input("fragments", "images, height, width, layers");
  DiffInput<float, 5> barycentrics = input("barycentrics", "images, height, width, layers, 3");
  Input<int32_t, 3> faces = input("faces", "images? or 1, faces, 3").optional();
  Input<int32_t, 1> first_faces = input("first_faces", "images").optional();
  DiffOutput<float, 5> values = output("values", "images, height, width, layers, channels");

  constexpr Meshes meshes() const { return {attributes, faces, first_faces.data}; }
  constexpr View<const int32_t, 4> ids() const { return as_words<const int32_t>(fragments); }

  void check(const Checker& check) const {
    check.at_most("fragments", std::max(ids().shape[0], ids().shape[2]), "slots a side", kMaxInt);
  }

  template <Target>
  void forward(const Context& ctx) const;
  template <Target>
  void backward(const Context& ctx) const;
};

}  // namespace situ3d
