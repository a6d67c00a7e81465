// What the hard and the soft rasterizer share: boxes of pixels, and the order of fragments.
#pragma once

#include <algorithm>

#include "geometry/mesh.hpp"
#include "runtime/lanes.hpp"

namespace situ3d::inline SITU3D_TARGET {

/// Large faces are drawn tile by tile. Across one, an edge function changes by less than 2^30.
constexpr int kTileSide = 32;

/// Inclusive pixel bounds.
struct Box {
  int32_t left = 0;
  int32_t bottom = 0;
  int32_t right = -1;
  int32_t top = -1;

  static SITU3D_FN Box of_tile(int32_t x, int32_t y) {
    return {x * kTileSide, y * kTileSide, (x + 1) * kTileSide - 1, (y + 1) * kTileSide - 1};
  }

  SITU3D_FN bool empty() const { return left > right || bottom > top; }
  SITU3D_FN int32_t width() const { return right - left + 1; }
  SITU3D_FN int32_t height() const { return top - bottom + 1; }
  SITU3D_FN bool contains(int32_t x, int32_t y) const {
    return x >= left && x <= right && y >= bottom && y <= top;
  }

  SITU3D_FN Box operator&(const Box& other) const {
    return {std::max(left, other.left), std::max(bottom, other.bottom),
            std::min(right, other.right), std::min(top, other.top)};
  }

  SITU3D_FN Box operator|(const Box& other) const {
    if (empty() || other.empty()) return empty() ? other : *this;
    return {std::min(left, other.left), std::min(bottom, other.bottom),
            std::max(right, other.right), std::max(top, other.top)};
  }

  /// Those that it touches, if it is not empty.
  SITU3D_FN Box tiles() const {
    return {left / kTileSide, bottom / kTileSide, right / kTileSide, top / kTileSide};
  }

  /// Of its members, counted row by row.
  SITU3D_FN std::pair<int32_t, int32_t> place(uint32_t index) const {
    return {left + index % width(), bottom + index / width()};
  }
};

using ClipPosition = Vec<float, 4>;

/// All zero, which is never drawn, if an index is out of range.
SITU3D_FN Vec<ClipPosition, 3> face_positions(const Mesh& mesh, int64_t image, int32_t face) {
  struct alignas(16) Aligned {
    ClipPosition position;
  };
  const auto* positions = reinterpret_cast<const Aligned*>(mesh.vertices.item(image));
  const auto vertices = make_vec<3>([&](int k) { return mesh.faces.data[int64_t{face} * 3 + k]; });
  const auto exists = [&](int k) {
    return static_cast<uint32_t>(vertices[k]) < static_cast<uint32_t>(mesh.vertices.shape[1]);
  };
  if (!(exists(0) && exists(1) && exists(2))) return {};
  return make_vec<3>([&](int k) { return Aligned(positions[vertices[k]]).position; });
}

using Key = unsigned long long;
constexpr Key kNoFragment = ~Key{0};

/// Orders by depth, then face.
SITU3D_FN Key visibility_key(float depth, int32_t face) {
  const auto bits = static_cast<int32_t>(scalar_bits(depth));
  const auto ordered = static_cast<uint32_t>(bits ^ (bits >> 31 | INT32_MIN));
  return Key{ordered} << 32 | static_cast<uint32_t>(face);
}

}  // namespace situ3d::inline SITU3D_TARGET
