// The definition of `batch_faces`.
#pragma once

#include "runtime/operator/definition.hpp"

namespace situ3d {

/// From faces as PyTorch3D keeps them to those of a `MeshBatch`. Each list may end in padding: rows
/// with a negative index. Meshes beyond the last list repeat it.
struct BatchFacesOp : Definition {
  Input<int64_t, 3> faces = input("faces", "lists, faces, 3");
  Sizes meshes = sizes("meshes", "members");
  /// An index that does not fit stays out of range.
  Output<int32_t, 3> narrowed = output("narrowed", "lists, faces, 3");
  /// How many faces the meshes before each one have.
  Output<int32_t, 1> first_faces = output("first_faces", "members");

  template <Target>
  void forward(const Context& ctx) const;
};

}  // namespace situ3d
