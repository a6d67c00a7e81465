// Perspective-correct barycentrics at a pixel, their screen derivatives, and the gradient of both.
#pragma once

#include "geometry/faces.hpp"

namespace situ3d::inline SITU3D_TARGET {

/// Each Float3 runs over the three corners. The weights are the corners' opposite areas over their
/// sum, and the areas are linear in the pixel's position.
struct Barycentrics {
  // In weight per pixel: a face about a quarter pixel wide, and one narrower than the coverage
  // grid.
  static constexpr float kSliverSlope = 8;
  static constexpr float kSteepestSlope = 512;

  Float3 x;
  Float3 y;
  Float3 w;
  Float3 areas_dx;
  Float3 areas_dy;
  Float scale;  // Zero for a face too thin to have derivatives.
  Float depth;
  Float3 weights;
  Float3 weights_dx;
  Float3 weights_dy;

  SITU3D_FN Barycentrics(const PixelFrame& frame, const Vec<Float4, 3>& clip, Mask wanted) {
    SITU3D_UNROLL
    for (int k = 0; k < 3; ++k) {
      const Float3 corner = frame(clip[k]);
      x[k] = corner[0];
      y[k] = corner[1];
      w[k] = corner[2];
    }
    Float3 areas = cross(x, y);
    areas_dx = cross(y, w);
    areas_dy = cross(w, x);
    scale = 1.0F / sum(areas);
    const Float3 unclamped = areas * scale;
    set_weights(unclamped);
    weights_dx = (areas_dx - weights * sum(areas_dx)) * scale;
    weights_dy = (areas_dy - weights * sum(areas_dy)) * scale;

    // Coverage was decided on a grid, so the pixel may lie a hair outside the true face. Across a
    // sliver that hair is many times the width, and clamping would land far along its length.
    const Float per_pixel =
        sum(make_vec<2>([&](int k) { return abs(weights_dx[k]) + abs(weights_dy[k]); }));
    if (any(wanted && !(per_pixel < kSliverSlope))) {
      const Mask resolved = per_pixel < kSteepestSlope;
      const Mask inside = unclamped[0] >= 0.0F && unclamped[1] >= 0.0F && unclamped[2] >= 0.0F;
      const Mask lengthwise = !(per_pixel < kSliverSlope) && !(inside && resolved);
      areas = select(lengthwise, along_longest_edge(), areas);
      set_weights(select(lengthwise, areas * (1.0F / sum(areas)), unclamped));
      scale = resolved ? scale : 0.0F;
      weights_dx = only_where(resolved, weights_dx);
      weights_dy = only_where(resolved, weights_dy);
    }
    depth = clamp(dot(areas, Float3{clip[0][2], clip[1][2], clip[2][2]}) / dot(areas, w), -1, 1);
  }

  SITU3D_FN void set_weights(const Float3& unclamped) {
    const Float u = clamp(unclamped[0], 0, 1);
    const Float v = min(max(unclamped[1], Float{}), 1.0F - u);
    weights = {u, v, 1.0F - u - v};
  }

  /// Unnormalised weights of the point level with the pixel, between the two outermost corners.
  SITU3D_FN Float3 along_longest_edge() const {
    const auto reach = [](const Float3& v) { return abs(v[0]) + abs(v[1]) + abs(v[2]); };
    const Float3 t = select(reach(x) > reach(y), x, y);
    const Float low = min(min(t[0], t[1]), t[2]);
    const Float high = max(max(t[0], t[1]), t[2]);
    const Int first = t[0] == low ? splat(0) : (t[1] == low ? splat(1) : splat(2));
    const Int last = t[2] == high ? splat(2) : (t[1] == high ? splat(1) : splat(0));
    return make_vec<3>(
        [&](int k) -> Float { return first == k ? abs(high) : (last == k ? abs(low) : Float{}); });
  }

  /// The gradient at each corner's (x, y, w), from those of the weights and of their two slopes.
  SITU3D_FN Vec<Float3, 3> vjp(const Float3& grad_weights, const Float3& grad_dx,
                               const Float3& grad_dy) const {
    const auto through_normalization = [&](const Float3& grad) {
      return (grad - filled<Float, 3>(mad_dot(grad, weights))) * scale;
    };
    const Float3 grad_areas_dx = through_normalization(grad_dx);
    const Float3 grad_areas_dy = through_normalization(grad_dy);
    const Float3 via_weights =
        mad(grad_dx, -sum(areas_dx) * scale, mad(grad_dy, -sum(areas_dy) * scale, grad_weights));
    const Float via_scale = (mad_dot(grad_dx, weights_dx) + mad_dot(grad_dy, weights_dy)) * scale;
    const Float3 grad_areas = through_normalization(via_weights) - filled<Float, 3>(via_scale);

    const Float3 grad_x = mad_cross(y, grad_areas, mad_cross(grad_areas_dy, w, {}));
    const Float3 grad_y = mad_cross(grad_areas, x, mad_cross(w, grad_areas_dx, {}));
    const Float3 grad_w = mad_cross(grad_areas_dx, y, mad_cross(x, grad_areas_dy, {}));
    return make_vec<3>([&](int k) { return Float3{grad_x[k], grad_y[k], grad_w[k]}; });
  }
};

/// Turns the visible face of each pixel into the outputs of `rasterize`.
struct SampleWriter {
  Mesh mesh;
  View<float, 4> samples;
  View<float, 4> derivatives;

  SITU3D_FN void operator()(const Pixels& pixels, Int face) const {
    const Mask covered = pixels.active && face >= 0;
    if (samples.row_size() == 1) {
      return pixels.store(samples, Vec<Float, 1>{covered ? encode_face(face) : 0.0F});
    }
    Float4 sample = {};
    Float4 slopes = {};
    if (any(covered)) {
      const auto clip = gather_corners<4>(mesh, pixels.image, corners_of(mesh, face, covered));
      const Barycentrics b(PixelFrame(pixels.x, pixels.y, extent_of(samples)), clip, covered);
      sample = only_where(covered, Float4{b.weights[0], b.weights[1], b.depth, encode_face(face)});
      slopes = only_where(
          covered, Float4{b.weights_dx[0], b.weights_dy[0], b.weights_dx[1], b.weights_dy[1]});
    }
    pixels.store(samples, sample);
    if (derivatives.data != nullptr) pixels.store(derivatives, slopes);
  }
};

}  // namespace situ3d::inline SITU3D_TARGET
