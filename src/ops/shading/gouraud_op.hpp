// The definition of `gouraud`.
#pragma once

#include "runtime/memory.hpp"
#include "runtime/operator/definition.hpp"

namespace situ3d {

/// `to` += `from`.
struct AddVerticesJob {
  View<const float, 3> from;
  View<float, 3> to;

  template <Target>
  void run(const Context& ctx) const;
};

/// `vertex_normals`, `phong` at the vertices and `interpolate_fragments`, as one step. Each is over
/// sooner on a GPU than its own call from Python and its own autograd node.
struct GouraudOp : Definition {
  DiffInput<float, 3> vertices = input("vertices", "images, vertices, 3");
  Input<int32_t, 3> faces = input("faces", "images or 1, faces, 3");
  Input<int32_t, 1> first_faces = input("first_faces", "images").optional();
  DiffInput<float, 3> albedo = input("albedo", "images, vertices, 3");
  DiffInput<float, 2> lighting = input("lighting", "images or 1, 16");
  Input<int64_t, 4> fragments = input("fragments", "images, height, width, layers");
  DiffInput<float, 5> barycentrics = input("barycentrics", "images, height, width, layers, 3");
  Option<bool> directional = option("directional");
  DiffOutput<float, 5> shaded = output("shaded", "images, height, width, layers, 3");
  Output<float, 3> unit_normals = output("unit_normals", "images, vertices, 3").kept();
  Output<float, 3> sums = output("sums", "images, vertices, 3").kept();
  Output<float, 3> vertex_colors = output("vertex_colors", "images, vertices, 3").kept();

  void shade(const Context& ctx) const;
  /// Leaves the part of the vertices' gradient that comes through their normals in `via_normals`.
  void shade_backward(const Context& ctx, const View<float, 3>& via_normals) const;

  template <Target>
  void forward(const Context& ctx) const {
    shade(ctx);
  }

  template <Target On>
  void backward(const Context& ctx) const {
    const Scratch<float> scratch(ctx, vertices.grad.size());
    const View<float, 3> via_normals{scratch.data(), vertices.grad.shape, ctx.device};
    shade_backward(ctx, via_normals);
    AddVerticesJob{via_normals, vertices.grad}.run<On>(ctx);
  }
};

}  // namespace situ3d
