// The four texels around a lookup on one mip level, and their weights.
#pragma once

#include "ops/texture/lookup.hpp"

namespace situ3d::inline SITU3D_TARGET {

/// The texels are in row order. Nearest filtering uses the first.
struct Quad {
  static constexpr int32_t kAbsent = -1;

  Int level = {};
  Int width = {};
  Int height = {};
  Vec<Int, 4> texels = {};
  Float fx = {};
  Float fy = {};
  Int cell = {};
  Mask active = {};
  /// Whether every active lane has all four texels on its own face, and neither the face's first
  /// nor its last. Nearly all do, and then the boundary does not matter.
  bool is_inland = false;
  bool any_corner = false;

  Quad() = default;

  template <class Lookup>
  SITU3D_FN Quad(const Lookup& at, const TextureMaps& maps, Int level, Mask wanted)
      : level(level),
        width(max(splat(maps.width) >> level, splat(1))),
        height(max(splat(maps.height) >> level, splat(1))),
        active(wanted) {
    const Float x = at.u * to_float(width);
    const Float y = at.v * to_float(height);
    const auto [column, row] = land(x - 0.5F, y - 0.5F).items;
    const Mask on_face = in_range(column, width - 1) && in_range(row, height - 1);
    // Other lanes may lie far enough outside to overflow.
    const Int safe_row = on_face ? row : Int{};
    const Int place = safe_row * width + column;
    const Mask off_ends = place > 0 && place < (height - 1) * width - 2;
    is_inland = maps.filter != Filter::nearest && !any(active && !(on_face && off_ends));
    if (is_inland) {
      const Int first = at.face * height * width + place;
      number_cell(at.face, column, safe_row);
      texels = {first, first + 1, first + width, first + width + 1};
    } else {
      place_anywhere<Lookup::kCube>(at.face, x, y, maps);
    }
  }

  /// The column and row of the first texel, for a place counted from that texel's centre.
  SITU3D_FN Vec<Int, 2> land(Float x, Float y) {
    fx = x - floor(x);
    fy = y - floor(y);
    return {to_int(floor(x)), to_int(floor(y))};
  }

  SITU3D_FN void number_cell(Int face, Int column, Int row) {
    cell = (face * (height + 2) + row + 1) * (width + 2) + column + 1;
  }

  template <bool Cube>
  SITU3D_FN void place_anywhere(Int face, Float x, Float y, const TextureMaps& maps) {
    const bool nearest = maps.filter == Filter::nearest;
    const bool zero = !Cube && maps.boundary == Boundary::zero;
    if (nearest) {
      const float lowest = zero ? -1.0F : 0.0F;
      x = min(max(floor(x), splat(lowest)), to_float(width) - (1 + lowest));
      y = min(max(floor(y), splat(lowest)), to_float(height) - (1 + lowest));
    } else {
      x = min(max(x - 0.5F, splat(-1.0F)), to_float(width));
      y = min(max(y - 0.5F, splat(-1.0F)), to_float(height));
    }
    if (zero) active = active && x > -1.0F && y > -1.0F;
    const Vec<Int, 2> first = land(x, y);
    number_cell(face, first[0], first[1]);
    if constexpr (Cube) {
      place_on_cube(face, first[0], first[1]);
    } else {
      place_on_plane(maps.boundary, first[0], first[1]);
    }
    if (nearest) {
      texels = {texels[0], splat(kAbsent), splat(kAbsent), splat(kAbsent)};
      any_corner = false;
    }
  }

  SITU3D_FN void place_on_plane(Boundary boundary, Int column, Int row) {
    const bool wrap = boundary == Boundary::wrap;
    const auto inside = [&](Int first, Int size) {
      const Int below = wrap ? size - 1 : Int{};
      const Int above = wrap ? Int{} : size - 1;
      return make_vec<2>([&](int step) -> Int {
        const Int i = first + step;
        return i < 0 ? below : (i >= size ? above : i);
      });
    };
    const Vec<Int, 2> xs = inside(column, width);
    const Vec<Int, 2> ys = inside(row, height);
    texels = make_vec<4>([&](int k) { return ys[k / 2] * width + xs[k % 2]; });
    if (boundary != Boundary::zero) return;
    texels = make_vec<4>([&](int k) -> Int {
      return xs[k % 2] == column + k % 2 && ys[k / 2] == row + k / 2 ? texels[k] : splat(kAbsent);
    });
  }

  SITU3D_FN void place_on_cube(Int face, Int column, Int row) {
    Mask corner = {};
    SITU3D_UNROLL
    for (int k = 0; k < 4; ++k) {
      const Mask missing = !in_range(column + k % 2, width) && !in_range(row + k / 2, width);
      texels[k] =
          missing ? splat(kAbsent) : seamless_index(face, column + k % 2, row + k / 2, width);
      corner = corner || missing;
    }
    any_corner = any(active && corner);
  }

  SITU3D_FN Mask has(int k) const { return texels[k] != kAbsent; }

  SITU3D_FN Float4 weights() const {
    const Float gx = 1.0F - fx;
    const Float gy = 1.0F - fy;
    const Float4 factors = {gx * gy, fx * gy, gx * fy, fx * fy};
    if (!any_corner) return factors;
    // Only three faces meet at a cube's corner. The missing texel counts as their mean, so its part
    // of any linear combination goes to them.
    const Float4 lost = make_vec<4>([&](int k) -> Float { return has(k) ? 0.0F : factors[k]; });
    return factors + filled<Float, 4>(sum(lost) * (1.0F / 3));
  }

  /// The gradient at (u, v), from that at the weights.
  SITU3D_FN Float2 weights_vjp(Float4 grads) const {
    if (any_corner) {
      const Float mean = sum(grads) * (1.0F / 3);
      grads = make_vec<4>([&](int k) -> Float { return has(k) ? grads[k] : mean; });
    }
    return {mad(grads[1] - grads[0], 1.0F - fy, (grads[3] - grads[2]) * fy) * to_float(width),
            mad(grads[2] - grads[0], 1.0F - fx, (grads[3] - grads[1]) * fx) * to_float(height)};
  }

  /// The start of this level of an image's map, in the texture or in its gradient.
  template <class T>
  SITU3D_FN Pointers<T> map_in(T* const (&levels)[kMaxTextureLevels], int64_t image,
                               const TextureMaps& maps) const {
    const Pointers<T> first = look_up(levels, level);
    if (!maps.map_per_image) return first;
    const int faces = maps.boundary == Boundary::cube ? 6 : 1;
    return rows_at(first, height * width, image * faces * maps.channels);
  }

  /// Whether each row's two texels are six consecutive words, which move faster as one.
  template <int Width>
  SITU3D_FN bool comes_in_pairs(const TextureMaps& maps) const {
    return Width == 3 && is_inland && maps.channels == Width;
  }

  /// A packet of channels from each texel of `map`. `wanted` must imply `active`.
  template <int Width>
  SITU3D_FN Vec<Vec<Float, Width>, 4> fetch(const Pointers<const float>& map, int channel,
                                            Mask wanted, const TextureMaps& maps) const {
    if constexpr (Width == 3) {
      if (comes_in_pairs<Width>(maps)) {
        const auto lower = gather_pair(short_rows_at(map, texels[0], Width), wanted);
        const auto upper = gather_pair(short_rows_at(map, texels[2], Width), wanted);
        return {lower[0], lower[1], upper[0], upper[1]};
      }
    }
    return make_vec<4>([&](int k) {
      return gather<Width>(short_rows_at(map + channel, texels[k], maps.channels),
                           wanted && has(k));
    });
  }
};

}  // namespace situ3d::inline SITU3D_TARGET
