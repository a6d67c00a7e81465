// The math of a texture lookup: where it lands, on which mip level, and on which four texels.
#pragma once

#include "geometry/cube.hpp"
#include "ops/texture/jobs.hpp"
#include "runtime/loops.hpp"

namespace situ3d::inline SITU3D_TARGET {

/// A point (u, v) on one face of a map, and its screen derivatives du/dx, du/dy, dv/dx, dv/dy.
struct Location {
  Float u;
  Float v;
  Int face = {};
  Mask valid;
  Float4 slopes = {};
};

struct PlanarLookup : Location {
  static constexpr bool kCube = false;

  SITU3D_FN PlanarLookup(const Pixels& pixels, const Sampling& sampling)
      : PlanarLookup(pixels.load<2>(sampling.uv),
                     sampling.has_slopes ? pixels.load<4>(sampling.uv_derivatives) : Float4{},
                     pixels.active, sampling) {}

  SITU3D_FN PlanarLookup(const Float2& uv, const Float4& uv_slopes, Mask wanted,
                         const Sampling& sampling) {
    slopes = uv_slopes;
    valid = wanted && is_finite(uv[0]) && is_finite(uv[1]);
    const bool wrap = sampling.boundary == Boundary::wrap;
    u = clamp(wrap ? uv[0] - floor(uv[0]) : uv[0], -1, 2);
    v = clamp(wrap ? uv[1] - floor(uv[1]) : uv[1], -1, 2);
  }

  SITU3D_FN void store_gradients(const Pixels& pixels, const SampleTextureBackwardJob& job,
                                 const Float2& grad_uv, const Float4& grad_slopes) const {
    if (job.grad_uv.data != nullptr) pixels.store(job.grad_uv, grad_uv);
    if (job.grad_uv_derivatives.data != nullptr) pixels.store(job.grad_uv_derivatives, grad_slopes);
  }
};

/// In its face's frame a direction (s, t, m) lands at ((s, t) / m + 1) / 2.
struct CubeLookup : Location {
  static constexpr bool kCube = true;

  Float2 projected;
  Float scale;  // 1 / 2m
  Float3 direction_dx = {};
  Float3 direction_dy = {};

  SITU3D_FN CubeLookup(const Pixels& pixels, const Sampling& sampling) {
    const Float3 world = pixels.load<3>(sampling.uv);
    face = face_of<Int>(world);
    const Float3 local = world_to_face(face, world);
    scale = 0.5F / local[2];
    valid = pixels.active && is_finite(scale) && is_finite(local[0]) && is_finite(local[1]) &&
            is_finite(local[2]);
    projected = {clamp(2.0F * (local[0] * scale), -1, 1), clamp(2.0F * (local[1] * scale), -1, 1)};
    u = projected[0] * 0.5F + 0.5F;
    v = projected[1] * 0.5F + 0.5F;
    if (!sampling.has_slopes) return;
    const auto d =
        make_vec<3>([&](int i) { return pixels.load<2>(sampling.uv_derivatives, 2 * i); });
    direction_dx = world_to_face(face, Float3{d[0][0], d[1][0], d[2][0]});
    direction_dy = world_to_face(face, Float3{d[0][1], d[1][1], d[2][1]});
    const Float2 dx = push_forward(direction_dx);
    const Float2 dy = push_forward(direction_dy);
    slopes = {dx[0], dy[0], dx[1], dy[1]};
  }

  SITU3D_FN Float2 push_forward(const Float3& step) const {
    return (Float2{step[0], step[1]} - projected * step[2]) * scale;
  }

  SITU3D_FN Float3 pull_back(const Float2& grad) const {
    return Float3{grad[0], grad[1], -dot(grad, projected)} * scale;
  }

  SITU3D_FN void store_gradients(const Pixels& pixels, const SampleTextureBackwardJob& job,
                                 const Float2& grad_uv, const Float4& grad_slopes) const {
    const Float2 grad_dx = {grad_slopes[0], grad_slopes[2]};
    const Float2 grad_dy = {grad_slopes[1], grad_slopes[3]};
    const Mask through_slopes = valid && is_nonzero(grad_slopes);
    if (job.grad_uv.data != nullptr) {
      // The slopes depend on the direction too: through `projected`, and through `scale`.
      Float3 via_slopes = pull_back(grad_dx * direction_dx[2] + grad_dy * direction_dy[2]);
      via_slopes[2] += dot(grad_slopes, slopes);
      const Float3 grad =
          pull_back(grad_uv) - only_where(through_slopes, via_slopes * (2.0F * scale));
      pixels.store(job.grad_uv, only_where(valid, face_to_world(face, grad)));
    }
    if (job.grad_uv_derivatives.data != nullptr) {
      const Float3 dx = only_where(through_slopes, face_to_world(face, pull_back(grad_dx)));
      const Float3 dy = only_where(through_slopes, face_to_world(face, pull_back(grad_dy)));
      SITU3D_UNROLL
      for (int i = 0; i < 3; ++i)
        pixels.store(job.grad_uv_derivatives, Float2{dx[i], dy[i]}, 2 * i);
    }
  }
};

/// The ellipse that a pixel covers in the texture. Its major axis is the largest singular value of
/// the matrix of slopes, in texels.
struct Footprint {
  Float4 texel_scales;
  Float4 slopes;
  Float half_difference;
  Float shear;
  Float spread;
  Float major_squared;

  SITU3D_FN Footprint(const Float4& uv_slopes, const Sampling& sampling) {
    const Float width = to_float(splat(sampling.width));
    const Float height = to_float(splat(sampling.height));
    texel_scales = {width, width, height, height};
    slopes = make_vec<4>([&](int i) { return uv_slopes[i] * texel_scales[i]; });
    const Float along_x = slopes[0] * slopes[0] + slopes[2] * slopes[2];
    const Float along_y = slopes[1] * slopes[1] + slopes[3] * slopes[3];
    half_difference = 0.5F * (along_x - along_y);
    shear = slopes[0] * slopes[1] + slopes[2] * slopes[3];
    spread = sqrt(half_difference * half_difference + shear * shear);
    major_squared = 0.5F * (along_x + along_y) + spread;
  }

  SITU3D_FN Float level() const { return 0.5F * log2(major_squared); }

  /// A circular footprint has no major axis, and gets the mean over all of them.
  SITU3D_FN Float4 level_vjp(Float grad) const {
    constexpr float kHalfOverLn2 = 0.72134752F;
    const Float inverse_spread = reciprocal_or_zero(spread);
    const Float cosine = half_difference * inverse_spread;
    const Float sine = shear * inverse_spread;
    const Float scale = grad * kHalfOverLn2 / major_squared;
    const Float4 result = make_vec<4>([&](int i) {
      const Float own = slopes[i] * (i % 2 == 0 ? 1.0F + cosine : 1.0F - cosine);
      return (own + slopes[i ^ 1] * sine) * scale * texel_scales[i];
    });
    return only_where(grad != 0.0F && is_finite(major_squared), result);
  }
};

/// The finer of a lookup's two levels, and the share of the next.
struct LevelChoice {
  Int finer = {};
  Float share = {};
  Mask differentiable = {};

  SITU3D_FN LevelChoice(const Pixels& pixels, const Location& at, const Sampling& sampling) {
    if (sampling.filter == Filter::nearest || sampling.filter == Filter::linear) return;
    Float level = {};
    if (sampling.level_bias.data != nullptr) level = pixels.load<1>(sampling.level_bias)[0];
    if (sampling.has_slopes) level += Footprint(at.slopes, sampling).level();
    const auto last = static_cast<float>(sampling.level_count - 1);
    const Float clamped = clamp(level, 0, last);
    finer = to_int(clamped);
    if (sampling.filter == Filter::mip_nearest) return;
    share = clamped - to_float(finer);
    differentiable = at.valid && level >= 0.0F && level < last;
  }
};

/// The four texels around a lookup on one level, in row order. Nearest filtering uses the first.
struct Quad {
  Int level;
  Int width;
  Int height;
  Int texels_per_map;
  Vec<Int, 4> texels;
  Vec<Mask, 4> present;
  Float fx;
  Float fy;
  Int cell;
  Mask active;
  bool any_corner = false;

  template <class Lookup>
  SITU3D_FN Quad(const Lookup& at, const Sampling& sampling, Int level, Mask wanted)
      : level(level),
        width(max(splat(sampling.width) >> level, splat(1))),
        height(max(splat(sampling.height) >> level, splat(1))),
        texels_per_map(Lookup::kCube ? 6 * height * width : height * width),
        active(wanted) {
    const bool nearest = sampling.filter == Filter::nearest;
    const bool zero = !Lookup::kCube && sampling.boundary == Boundary::zero;
    Float x = at.u * to_float(width);
    Float y = at.v * to_float(height);
    if (nearest) {
      const float lowest = zero ? -1.0F : 0.0F;
      x = min(max(floor(x), splat(lowest)), to_float(width) - (1 + lowest));
      y = min(max(floor(y), splat(lowest)), to_float(height) - (1 + lowest));
    } else {
      x = min(max(x - 0.5F, splat(-1.0F)), to_float(width));
      y = min(max(y - 0.5F, splat(-1.0F)), to_float(height));
    }
    if (zero) active = active && x > -1.0F && y > -1.0F;
    fx = x - floor(x);
    fy = y - floor(y);
    const Vec<Int, 2> xs = {to_int(floor(x)), to_int(floor(x)) + 1};
    const Vec<Int, 2> ys = {to_int(floor(y)), to_int(floor(y)) + 1};
    cell = (at.face * (height + 2) + ys[1]) * (width + 2) + xs[1];
    present = make_vec<4>([&](int k) -> Mask { return k > 0 && nearest ? Mask{} : active; });
    if constexpr (Lookup::kCube) {
      place_on_cube(at.face, xs, ys);
    } else {
      place_on_plane(sampling.boundary, xs, ys);
    }
  }

  SITU3D_FN void place_on_plane(Boundary boundary, const Vec<Int, 2>& xs, const Vec<Int, 2>& ys) {
    const auto inside = [&](Int i, Int size) -> Int {
      if (boundary == Boundary::wrap) return i < 0 ? size - 1 : (i >= size ? Int{} : i);
      return min(max(i, Int{}), size - 1);
    };
    SITU3D_UNROLL
    for (int k = 0; k < 4; ++k) {
      const Int x = inside(xs[k % 2], width);
      const Int y = inside(ys[k / 2], height);
      texels[k] = y * width + x;
      if (boundary == Boundary::zero) present[k] = present[k] && x == xs[k % 2] && y == ys[k / 2];
    }
  }

  SITU3D_FN void place_on_cube(Int face, const Vec<Int, 2>& xs, const Vec<Int, 2>& ys) {
    texels =
        make_vec<4>([&](int k) { return CubeTexel<Int>{face, xs[k % 2], ys[k / 2]}.index(width); });
    if (!any(active && (xs[0] < 0 || ys[0] < 0 || xs[1] >= width || ys[1] >= width))) return;
    Mask corner = {};
    SITU3D_UNROLL
    for (int k = 0; k < 4; ++k) {
      const Mask missing = !in_range(xs[k % 2], width) && !in_range(ys[k / 2], width);
      texels[k] = seamless_index(face, xs[k % 2], ys[k / 2], width);
      corner = corner || (present[k] && missing);
      present[k] = present[k] && !missing;
    }
    any_corner = any(corner);
  }

  /// Only three faces meet at a cube's corner. The missing texel counts as their mean, so its part
  /// of any linear combination goes to them.
  SITU3D_FN Float4 share_corner(const Float4& factors) const {
    if (!any_corner) return factors;
    const Float4 lost = make_vec<4>([&](int k) -> Float { return present[k] ? 0.0F : factors[k]; });
    return factors + filled<Float, 4>(sum(lost) * (1.0F / 3));
  }

  SITU3D_FN Float4 weights() const {
    const Float gx = 1.0F - fx;
    const Float gy = 1.0F - fy;
    return share_corner({gx * gy, fx * gy, gx * fy, fx * fy});
  }

  /// The gradient at (u, v), from that at the weights.
  SITU3D_FN Float2 weights_vjp(Float4 grads) const {
    if (any_corner) {
      const Float mean = sum(grads) * (1.0F / 3);
      grads = make_vec<4>([&](int k) -> Float { return present[k] ? grads[k] : mean; });
    }
    return {((grads[1] - grads[0]) * (1.0F - fy) + (grads[3] - grads[2]) * fy) * to_float(width),
            ((grads[2] - grads[0]) * (1.0F - fx) + (grads[3] - grads[1]) * fx) * to_float(height)};
  }

  /// The addresses of the texels, in the texture or in its gradient.
  template <class T>
  SITU3D_FN Vec<Pointers<T>, 4> pointers(T* const (&levels)[kMaxTextureLevels], int64_t image,
                                         const Sampling& sampling) const {
    Pointers<T> map = look_up(levels, level);
    if (sampling.map_per_image) map = rows_at(map, texels_per_map, image * sampling.channels);
    return make_vec<4>([&](int k) { return rows_at(map, texels[k], sampling.channels); });
  }
};

}  // namespace situ3d::inline SITU3D_TARGET
