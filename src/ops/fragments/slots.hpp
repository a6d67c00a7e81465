// From a slot's id to the corners of its face.
#pragma once

#include "geometry/faces.hpp"
#include "ops/fragments/jobs.hpp"

namespace situ3d::inline SITU3D_TARGET {

SITU3D_FN Corners corners_at(const Pixels& slots, const Meshes& meshes,
                             const View<const int32_t, 4>& ids) {
  const Vec<Int, 2> id = gather<2>(slots.pointers(ids), slots.active);
  const int32_t first = std::max(meshes.first_face(slots.image), 0);
  const Mask filled = slots.active && id[1] == 0 && id[0] >= first;
  const Int face = (filled ? id[0] : splat(first)) - first;
  if (meshes.faces.shape[0] > 0) return corners_of(meshes[slots.image], face, filled);
  const Mask valid = filled && face < static_cast<int32_t>(meshes.vertices.shape[1] / 3);
  const Int vertex = 3 * (valid ? face : Int{});
  return {face, {vertex, vertex + 1, vertex + 2}, valid};
}

}  // namespace situ3d::inline SITU3D_TARGET
