// What one face does to a soft silhouette. A pixel sums the faces' densities, each the negative
// logarithm of what it lets through, in fixed point, so that their order does not matter.
#pragma once

#include <numbers>

#include "ops/fragments/selection.hpp"

namespace situ3d::inline SITU3D_TARGET {

/// Past this nothing shows through, and 2^28 faces of it still fit in 64 bits.
constexpr float kOpaqueDensity = 32;
constexpr float kDensityUnit = 0x1p-30F;

SITU3D_FN Key density_units(float density) {
  return static_cast<Key>(llrintf(density / kDensityUnit));
}

SITU3D_FN float alpha_of(Key units) { return -expm1f(static_cast<float>(units) * -kDensityUnit); }

struct Veil {
  Mask reaches;
  Float inward;  // The signed distance over sigma, positive inside.

  SITU3D_FN Veil(const SoftScene& scene, float sharpness, const Location& at,
                 const Float3& edge_scales) {
    const Float distance = at.border(edge_scales).distance;
    reaches = at.inside || distance < scene.blur;
    inward = (at.inside ? distance : -distance) * sharpness;
  }

  SITU3D_FN Float falloff() const {
    return rough_exp2(abs(inward) * -std::numbers::log2e_v<float>);
  }

  SITU3D_FN Float density() const {
    const Float softplus =
        max(inward, Float{}) + log2(1.0F + falloff()) * std::numbers::ln2_v<float>;
    return reaches ? min(softplus, splat(kOpaqueDensity)) : 0.0F;
  }

  SITU3D_FN Float opacity() const {
    return reaches ? (inward > 0.0F ? splat(1.0F) : falloff()) / (1.0F + falloff()) : 0.0F;
  }
};

inline SITU3D_RARE Float cut_density(const SilhouetteJob& job, int64_t image, int32_t face,
                                     Float2 point) {
  const Positions positions = SoftFace::positions_of(job.scene, image, face);
  const Triangle piece =
      NearPlane(positions, job.scene.near_of(image)).piece_at(job.scene, point).triangle(positions);
  const Veil veil(job.scene, job.sharpness, Location(piece, point), piece.edge_scales());
  return piece.is_drawn(job.scene) ? veil.density() : 0.0F;
}

SITU3D_FN Float density_at(const SilhouetteJob& job, const SoftFace& shape, int64_t image,
                           int32_t face, Int x, Int y) {
  const Float2 point = pixel_center(job.scene, x, y);
  if (shape.is_cut) return cut_density(job, image, face, point);
  return Veil(job.scene, job.sharpness, Location(shape.triangle, point),
              shape.triangle.edge_scales())
      .density();
}

/// Sums the gradient of one face over some of its pixels.
class FaceGradient {
 public:
  SITU3D_FN FaceGradient(const SilhouetteBackwardJob& job, const SoftFace& shape, int64_t image,
                         int32_t face)
      : job_(job), shape_(shape), image_(image), face_(face) {}

  SITU3D_FN void add(Int x, Int y, Mask wanted) {
    const SoftScene& scene = job_.scene;
    const auto read = [&](const float* values) {
      return gather<1>(
          rows_at(values + image_ * scene.height * scene.width, y * scene.width + x, 1), wanted)[0];
    };
    // Per unit of opacity, at the signed distance.
    const Float pull = read(job_.grad_alpha) * (read(job_.alpha) - 1.0F) * job_.sharpness;
    if (!maybe(pull != 0.0F)) return;
    const Float2 point = pixel_center(scene, x, y);
    if (shape_.is_cut) {
      sum_ += of_cut(job_, image_, face_, point, pull);
    } else {
      const Triangle grad = of_triangle(job_, shape_.triangle, point, pull);
      on_screen_.x += grad.x;
      on_screen_.y += grad.y;
    }
  }

  SITU3D_FN Positions total() const {
    return shape_.is_cut ? sum_ : projection_vjp(shape_.triangle, on_screen_);
  }

 private:
  static SITU3D_FN Triangle of_triangle(const SilhouetteBackwardJob& job, const Triangle& triangle,
                                        const Float2& point, Float pull) {
    const Location at(triangle, point);
    return distance_vjp(
        triangle, at, pull * Veil(job.scene, job.sharpness, at, triangle.edge_scales()).opacity());
  }

  static SITU3D_RARE Positions of_cut(const SilhouetteBackwardJob& job, int64_t image, int32_t face,
                                      Float2 point, Float pull) {
    const Positions positions = SoftFace::positions_of(job.scene, image, face);
    const NearPlane plane(positions, job.scene.near_of(image));
    const Piece piece = plane.piece_at(job.scene, point);
    const Triangle triangle = piece.triangle(positions);
    const Positions grad =
        plane.vjp(piece, projection_vjp(triangle, of_triangle(job, triangle, point, pull)), {});
    return make_vec<3>([&](int k) { return only_where(triangle.is_drawn(job.scene), grad[k]); });
  }

  const SilhouetteBackwardJob& job_;
  const SoftFace& shape_;
  int64_t image_;
  int32_t face_;
  Triangle on_screen_ = {};
  Positions sum_ = {};
};

}  // namespace situ3d::inline SITU3D_TARGET
