// The math of a texture lookup: where it lands, and on which mip level.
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
                     pixels.active, sampling.boundary) {}

  SITU3D_FN PlanarLookup(const Float2& uv, const Float4& uv_slopes, Mask wanted,
                         Boundary boundary) {
    slopes = uv_slopes;
    valid = wanted && is_finite(uv[0]) && is_finite(uv[1]);
    const bool wrap = boundary == Boundary::wrap;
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

  SITU3D_FN Footprint(const Float4& uv_slopes, const TextureMaps& maps) {
    const Float width = to_float(splat(maps.width));
    const Float height = to_float(splat(maps.height));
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
    constexpr float kTiny = std::numeric_limits<float>::min();
    const Float inverse_spread = spread > kTiny ? rough_reciprocal(spread) : 0.0F;
    const Float cosine = half_difference * inverse_spread;
    const Float sine = shear * inverse_spread;
    const Float scale = grad * kHalfOverLn2 / major_squared;
    const Float4 result = make_vec<4>([&](int i) {
      const Float own = slopes[i] * (i % 2 == 0 ? 1.0F + cosine : 1.0F - cosine);
      return mad(slopes[i ^ 1], sine, own) * scale * texel_scales[i];
    });
    return only_where(grad != 0.0F && is_finite(major_squared), result);
  }
};

/// The finer of a lookup's two levels, and the share of the next.
struct LevelChoice {
  Int finer = {};
  Float share = {};
  Mask differentiable = {};

  LevelChoice() = default;

  SITU3D_FN LevelChoice(const Pixels& pixels, const Location& at, const Sampling& sampling) {
    if (sampling.filter == Filter::nearest || sampling.filter == Filter::linear) return;
    Float level = {};
    if (sampling.level_bias.data != nullptr) level = pixels.load<1>(sampling.level_bias)[0];
    if (sampling.has_slopes) level += Footprint(at.slopes, sampling).level();
    *this = LevelChoice(level, at.valid, sampling);
  }

  SITU3D_FN LevelChoice(Float level, Mask valid, const TextureMaps& maps) {
    const auto last = static_cast<float>(maps.level_count - 1);
    const Float clamped = clamp(level, 0, last);
    finer = to_int(clamped);
    if (maps.filter == Filter::mip_nearest) return;
    share = clamped - to_float(finer);
    differentiable = valid && level >= 0.0F && level < last;
  }
};

}  // namespace situ3d::inline SITU3D_TARGET
