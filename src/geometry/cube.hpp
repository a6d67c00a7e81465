// The geometry of cube maps, for scalars or lanes, integers or floats.
//
// A face's own frame is (s, t, m): along its rows, down its columns, and out of the cube.
#pragma once

#include "runtime/vec.hpp"

namespace situ3d::inline SITU3D_TARGET {

template <class Face, class T>
SITU3D_FN Vec<T, 3> face_to_world(Face face, const Vec<T, 3>& local) {
  const auto& [s, t, m] = local.items;
  const auto negative = (face & 1) != 0;
  const T outward = negative ? -m : m;
  return {face < 2 ? outward : (face == 5 ? -s : s), (face >> 1) == 1 ? outward : -t,
          face < 2 ? (negative ? s : -s) : (face < 4 ? (negative ? -t : t) : outward)};
}

/// The inverse of `face_to_world`, and so also its gradient.
template <class Face, class T>
SITU3D_FN Vec<T, 3> world_to_face(Face face, const Vec<T, 3>& world) {
  const auto& [x, y, z] = world.items;
  const auto negative = (face & 1) != 0;
  const T outward = face < 2 ? x : (face < 4 ? y : z);
  return {face < 2 ? (negative ? z : -z) : (face == 5 ? -x : x),
          (face >> 1) == 1 ? (negative ? -z : z) : -y, negative ? -outward : outward};
}

/// The face that a direction points at. Ties go to x, then y.
template <class Face, class T>
SITU3D_FN Face face_of(const Vec<T, 3>& world) {
  const auto size = make_vec<3>([&](int i) -> T { return world[i] < 0 ? -world[i] : world[i]; });
  const auto along_z = size[2] > size[0] && size[2] > size[1];
  const auto along_y = size[1] > size[0];
  const T major = along_z ? world[2] : (along_y ? world[1] : world[0]);
  const Face positive = along_z ? Face{} + 4 : (along_y ? Face{} + 2 : Face{});
  return major < 0 ? positive + 1 : positive;
}

/// A texel's centre in its face's frame. On a cube from -side to side, that is integral.
template <class T>
SITU3D_FN Vec<T, 3> texel_center(T x, T y, T side) {
  return {2 * x + 1 - side, 2 * y + 1 - side, side};
}

template <class T>
struct CubeTexel {
  T face;
  T x;
  T y;

  SITU3D_FN T index(T side) const { return (face * side + y) * side + x; }
};

/// The texel whose centre is `world`.
template <class T>
SITU3D_FN CubeTexel<T> texel_at(const Vec<T, 3>& world, T side) {
  const T face = face_of<T>(world);
  const Vec<T, 3> local = world_to_face(face, world);
  return {face, (local[0] + side) >> 1, (local[1] + side) >> 1};
}

/// The index of a texel that may lie one step off its face, in x or in y but not in both.
template <class T>
SITU3D_FN T seamless_index(T face, T x, T y, T side) {
  const Vec<T, 3> center = texel_center(x, y, side);
  const auto& [s, t, m] = center.items;
  const auto onto_cube = [&](T c) -> T { return c > side ? side : (c < -side ? -side : c); };
  const auto off_face = onto_cube(s) != s || onto_cube(t) != t;
  const Vec<T, 3> folded = {onto_cube(s), onto_cube(t), off_face ? m - 1 : m};
  return texel_at(face_to_world(face, folded), side).index(side);
}

}  // namespace situ3d::inline SITU3D_TARGET
