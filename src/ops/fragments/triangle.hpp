// A triangle ahead of the camera as seen from one point of the image, and the gradient of that.
// Each Float3 runs over the corners, or over the edges opposite them.
#pragma once

#include "ops/fragments/jobs.hpp"
#include "runtime/lanes.hpp"

namespace situ3d::inline SITU3D_TARGET {

using Positions = Vec<Float4, 3>;

SITU3D_FN Float least_of(const Float3& v) { return min(min(v[0], v[1]), v[2]); }
SITU3D_FN Float greatest_of(const Float3& v) { return max(max(v[0], v[1]), v[2]); }

SITU3D_FN Float3 component(const Positions& positions, int axis) {
  return make_vec<3>([&](int k) { return positions[k][axis]; });
}

SITU3D_FN Float2 pixel_center(const SoftScene& scene, Int x, Int y) {
  return {to_float(2 * x + (1 - scene.width)) * scene.half_pixel,
          to_float(2 * y + (1 - scene.height)) * scene.half_pixel};
}

struct Triangle {
  Float3 x;
  Float3 y;
  Float3 depths;
  Float3 inverse_w;

  static SITU3D_FN Triangle of(const Positions& positions) {
    const auto inverse_w = make_vec<3>([&](int k) -> Float { return 1.0F / positions[k][3]; });
    return {times(component(positions, 0), inverse_w), times(component(positions, 1), inverse_w),
            component(positions, 2), inverse_w};
  }

  /// Doubled, and positive if clockwise with y down.
  SITU3D_FN Float area() const {
    return (x[1] - x[0]) * (y[2] - y[0]) - (x[2] - x[0]) * (y[1] - y[0]);
  }

  /// One over each edge's squared length, for those who measure many distances to it.
  SITU3D_FN Float3 edge_scales() const {
    return make_vec<3>([&](int k) -> Float {
      const Float2 edge{x[(k + 2) % 3] - x[(k + 1) % 3], y[(k + 2) % 3] - y[(k + 1) % 3]};
      return 1.0F / dot(edge, edge);
    });
  }

  SITU3D_FN Mask is_drawn(const SoftScene& scene) const {
    // Blur reaches far outside a sliver, where its barycentrics would be noise.
    const float least_area = scene.blur > 0 ? 1e-8F : 1e-16F;
    const Float size = scene.cull_backfaces ? -area() : abs(area());
    return size > least_area && is_finite(size + sum(depths)) && least_of(depths) > 0.0F &&
           least_of(inverse_w) > 0.0F;
  }
};

/// The nearest point of a triangle's border.
struct Border {
  Float distance;  // Squared.
  Float2 offset;
  Int edge;
  Float along;
};

struct Location {
  Float3 x;  // Of the corners, from the point.
  Float3 y;
  Float orientation;
  Float3 areas;
  Mask inside;

  SITU3D_FN Location(const Triangle& triangle, const Float2& point)
      : x(triangle.x - filled<Float, 3>(point[0])),
        y(triangle.y - filled<Float, 3>(point[1])),
        orientation(triangle.area() > 0.0F ? splat(1.0F) : splat(-1.0F)),
        // The two faces of an edge get exactly opposite areas, so no pixel falls between them.
        areas(cross(x, y) * orientation),
        inside(least_of(areas) >= 0.0F) {
    if (!maybe(least_of(areas) == 0.0F)) return;
    SITU3D_UNROLL
    for (int k = 0; k < 3; ++k) {
      const Float2 step = edge(k) * orientation;
      inside = inside && (areas[k] > 0.0F || step[1] < 0.0F || (step[1] == 0.0F && step[0] > 0.0F));
    }
  }

  SITU3D_FN Float2 corner(int k) const { return {x[k % 3], y[k % 3]}; }
  SITU3D_FN Float2 edge(int k) const { return corner(k + 2) - corner(k + 1); }

  SITU3D_FN Border border(const Float3& edge_scales) const {
    Border nearest{splat(kInfinity), {}, {}, {}};
    SITU3D_UNROLL
    for (int k = 0; k < 3; ++k) {
      const Float along = clamp(-dot(corner(k + 1), edge(k)) * edge_scales[k], 0, 1);
      const Float2 offset = corner(k + 1) + edge(k) * along;
      const Mask nearer = dot(offset, offset) < nearest.distance;
      nearest = {nearer ? dot(offset, offset) : nearest.distance,
                 select(nearer, offset, nearest.offset), nearer ? splat(k) : nearest.edge,
                 nearer ? along : nearest.along};
    }
    return nearest;
  }

  SITU3D_FN Float signed_distance(const Triangle& triangle) const {
    const Float distance = border(triangle.edge_scales()).distance;
    return inside ? -distance : distance;
  }
};

struct Weights {
  Float3 values;
  Float depth;
  /// What normalised them. Zero at and beyond the horizon of the triangle's plane, where they are
  /// merely kept finite.
  Float scale;

  SITU3D_FN Weights(const SoftScene& scene, const Triangle& triangle, const Location& at) {
    Float3 parts = times(at.areas, triangle.inverse_w);
    if (scene.clip_barycentrics) parts = make_vec<3>([&](int k) { return max(parts[k], Float{}); });
    const Float least = 1e-8F * abs(triangle.area()) * least_of(triangle.inverse_w);
    const Float reciprocal = 1.0F / max(sum(parts), least);
    values = parts * reciprocal;
    scale = sum(parts) > least ? reciprocal : 0.0F;
    // Differences keep a face of constant depth exactly there, so that equal faces tie.
    const Float3& depths = triangle.depths;
    depth = sum(parts) > least ? depths[2] + values[0] * (depths[0] - depths[2]) +
                                     values[1] * (depths[1] - depths[2])
                               : dot(values, depths);
  }
};

struct Hit {
  Mask found;
  Float depth;
};

SITU3D_FN Hit hit(const SoftScene& scene, const Triangle& triangle, const Float3& edge_scales,
                  const Float2& point) {
  const Location at(triangle, point);
  const Mask reached =
      scene.blur > 0 ? at.inside || at.border(edge_scales).distance < scene.blur : at.inside;
  if (!maybe(reached)) return {reached, Float{}};
  const Float depth = Weights(scene, triangle, at).depth;
  return {reached && depth > 0.0F && depth < kInfinity, depth};
}

/// The gradient at a triangle's members.
SITU3D_FN Triangle distance_vjp(const Triangle& triangle, const Location& at, Float grad) {
  const Border border = at.border(triangle.edge_scales());
  const Float2 pull = border.offset * (at.inside ? -2.0F * grad : 2.0F * grad);
  const auto shares = make_vec<3>([&](int k) -> Float {
    return border.edge == k ? Float{}
                            : (border.edge == (k + 1) % 3 ? border.along : 1.0F - border.along);
  });
  return {shares * pull[0], shares * pull[1], {}, {}};
}

SITU3D_FN void add_weights_vjp(const SoftScene& scene, const Triangle& triangle, const Location& at,
                               const Weights& weights, const Float3& grad_values, Float grad_depth,
                               Triangle& grad) {
  const Float mean = dot(grad_values, weights.values);
  const auto grad_parts = make_vec<3>([&](int k) -> Float {
    const Float change = grad_values[k] - mean + grad_depth * (triangle.depths[k] - weights.depth);
    const Mask moves = scene.clip_barycentrics ? at.areas[k] > 0.0F : uniform(true);
    return moves ? change * weights.scale : 0.0F;
  });
  const Float3 grad_areas = times(grad_parts, triangle.inverse_w) * at.orientation;
  grad.x += cross(at.y, grad_areas);
  grad.y += cross(grad_areas, at.x);
  grad.depths += weights.values * grad_depth;
  grad.inverse_w += times(grad_parts, at.areas);
}

SITU3D_FN Positions projection_vjp(const Triangle& triangle, const Triangle& grad) {
  return make_vec<3>([&](int k) {
    const Float scale = triangle.inverse_w[k];
    const Float outward = grad.x[k] * triangle.x[k] + grad.y[k] * triangle.y[k];
    return Float4{grad.x[k] * scale, grad.y[k] * scale, grad.depths[k],
                  -(outward + grad.inverse_w[k] * scale) * scale};
  });
}

}  // namespace situ3d::inline SITU3D_TARGET
