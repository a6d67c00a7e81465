// The definition of `vertex_normals`.
#pragma once

#include "geometry/mesh.hpp"
#include "runtime/operator/definition.hpp"

namespace situ3d {

struct VertexNormalsOp : Definition {
  DiffInput<float, 3> vertices = input("vertices", "meshes?, vertices, 3");
  Input<int32_t, 3> faces = input("faces", "meshes? or 1, faces, 3");
  DiffOutput<float, 3> normals = output("normals", "meshes?, vertices, 3");
  Output<float, 3> sums = output("sums", "meshes?, vertices, 3").kept();

  constexpr Meshes meshes() const { return {vertices, faces}; }

  template <Target>
  void forward(const Context& ctx) const;
  template <Target>
  void backward(const Context& ctx) const;
};

}  // namespace situ3d
