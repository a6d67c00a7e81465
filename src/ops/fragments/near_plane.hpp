// Cutting a face at the near plane, which leaves a triangle or a quadrilateral of two.
#pragma once

#include "ops/fragments/triangle.hpp"

namespace situ3d::inline SITU3D_TARGET {

/// A triangle within a face: the barycentrics of each of its corners.
struct Piece {
  Vec<Float3, 3> corners;
  Vec<Mask, 3> at_cut[2];  // Which corner lies at the first and at the second cut, if any.

  template <class Row>
  static SITU3D_FN Row mix(const Float3& weights, const Vec<Row, 3>& rows) {
    return rows[0] * weights[0] + rows[1] * weights[1] + rows[2] * weights[2];
  }

  SITU3D_FN Triangle triangle(const Positions& positions) const {
    return Triangle::of(make_vec<3>([&](int k) { return mix(corners[k], positions); }));
  }
};

class NearPlane {
 public:
  SITU3D_FN NearPlane(const Positions& positions, float near) : positions_(positions) {
    const Float3 depths = component(positions, 2);
    near_ = splat(near);
    if (!(near > 0)) {
      // A power of two, so that small moves of the corners leave it where it is.
      const Float automatic = from_bits(bits_of(greatest_of(depths)) & 0x7f800000) * 0x1p-10F;
      near_ = least_of(component(positions, 3)) <= 0.0F ? automatic : -kInfinity;
    }
    hides = greatest_of(depths) < near_;
    cuts = least_of(depths) < near_ && !hides;
  }

  Mask hides;
  Mask cuts;

  /// The whole face where it is not cut.
  SITU3D_FN Piece piece(Mask second) const {
    const Mask tip = cuts && !splits();
    const Float3 first_cut = cut(1);
    const Float3 second_cut = cut(2);
    const Mask never = uniform(false);
    second = second && splits();
    const Vec<Float3, 3> corners{select(second, second_cut, first_cut),
                                 select(tip, second_cut, vertex(1)),
                                 select(tip, vertex(0), select(second, vertex(2), second_cut))};
    return {make_vec<3>([&](int k) { return select(cuts, corners[k], unit(splat(k))); }),
            {{cuts && !second, never, never}, {second, tip, splits() && !second}}};
  }

  /// The one that holds the point, or else is nearer to it. Around a corner of both they are
  /// equally near, and the margin keeps rounding from choosing.
  SITU3D_FN Piece piece_at(const SoftScene& scene, const Float2& point) const {
    const auto rank = [&](bool second) -> Float {
      const Triangle triangle = piece(uniform(second)).triangle(positions_);
      const Location at(triangle, point);
      return triangle.is_drawn(scene)
                 ? (at.inside ? -kInfinity : at.border(triangle.edge_scales()).distance)
                 : kInfinity;
    };
    return piece(rank(true) < rank(false) * 0.9999F);
  }

  /// From the gradients at a piece's positions and corners to that at the face's positions.
  SITU3D_FN Positions vjp(const Piece& piece, const Positions& grad_positions,
                          const Vec<Float3, 3>& grad_corners) const {
    auto grad = make_vec<3>([&](int v) {
      return Piece::mix(make_vec<3>([&](int k) { return piece.corners[k][v]; }), grad_positions);
    });
    SITU3D_UNROLL
    for (int side = 0; side < 2; ++side) {
      // A cut slides along its edge so as to keep its depth.
      const Float3 edge = vertex(side + 1) - vertex(0);
      const Float4 step = Piece::mix(edge, positions_);
      SITU3D_UNROLL
      for (int k = 0; k < 3; ++k) {
        const Float slide = (dot(grad_positions[k], step) + dot(grad_corners[k], edge)) / step[2];
        SITU3D_UNROLL
        for (int v = 0; v < 3; ++v) {
          grad[v][2] -= piece.at_cut[side][k] ? slide * piece.corners[k][v] : 0.0F;
        }
      }
    }
    return grad;
  }

 private:
  SITU3D_FN Mask is_behind(int k) const { return positions_[k][2] < near_; }

  /// Exactly one corner is behind.
  SITU3D_FN Mask splits() const { return cuts && (is_behind(0) != is_behind(1)) != is_behind(2); }

  static SITU3D_FN Float3 unit(Int index) {
    return make_vec<3>([&](int k) -> Float { return index == k ? splat(1.0F) : Float{}; });
  }

  /// Counted from the corner that is alone on its side of the plane.
  SITU3D_FN Float3 vertex(int index) const {
    return unit(
        is_behind(1) == is_behind(2)
            ? splat(index)
            : (is_behind(0) == is_behind(2) ? splat((index + 1) % 3) : splat((index + 2) % 3)));
  }

  /// Symmetric in the edge's ends, so that both its faces get the same point.
  SITU3D_FN Float3 cut(int end) const {
    const Float3 depths = component(positions_, 2);
    const Float from = abs(dot(vertex(0), depths) - near_);
    const Float to = abs(dot(vertex(end), depths) - near_);
    return (vertex(0) * to + vertex(end) * from) * (1.0F / (from + to));
  }

  const Positions& positions_;
  Float near_;
};

}  // namespace situ3d::inline SITU3D_TARGET
