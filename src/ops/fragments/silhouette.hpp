// What one face does to a soft silhouette. A pixel sums the faces' densities, each the negative
// logarithm of what it lets through, in fixed point, so that their order does not matter.
#pragma once

#include <numbers>

#include "ops/fragments/selection.hpp"
#include "runtime/formats.hpp"

namespace situ3d::inline SITU3D_TARGET {

/// Past this nothing shows through, and 2^28 faces of it still fit in 64 bits.
constexpr float kOpaqueDensity = 32;
constexpr float kDensityUnit = 0x1p-30F;

SITU3D_FN Key density_units(float density) {
  return static_cast<Key>(llrintf(density / kDensityUnit));
}

SITU3D_FN void write_alpha(const SilhouetteJob& job, int64_t pixel, Key units) {
  const float alpha = -expm1f(static_cast<float>(units) * -kDensityUnit);
  job.alpha[pixel] = alpha;
  if (job.picture != nullptr) store_packet<4>(job.picture + 4 * pixel, {1, 1, 1, alpha});
}

inline void find_last_layers(const Context& ctx, const SilhouetteJob& job) {
  if (job.last_layers == nullptr) return;
  select_last_faces(ctx, job.scene, reinterpret_cast<Key*>(job.last_layers));
}

/// One face at a pixel of each lane.
struct Sample {
  int64_t image;
  int32_t face;
  Int x;
  Int y;
  Mask wanted;
  const int32_t* last_layers;  // Null if every face counts.

  template <int Width, class T>
  SITU3D_FN auto read(const SoftScene& scene, const T* values, int32_t stride = Width) const {
    const T* of_image = values + image * scene.height * scene.width * stride;
    return gather<Width>(rows_at(of_image, y * scene.width + x, stride), wanted);
  }

  /// Whether the face, if it reaches the pixel, has a key there that is not after the last layer's.
  SITU3D_FN Mask is_in_layers(const SoftScene& scene, const Triangle& triangle,
                              const Location& at) const {
    const Vec<Int, 2> last = read<2>(scene, last_layers);
    // A key has the bits of its positive depth under the sign bit. No depth has them all set.
    const Int last_depth = last[1] & INT32_MAX;
    const Float depth = Weights(scene, triangle, at).depth;
    return depth > 0.0F && depth < kInfinity &&
           (bits_of(depth) < last_depth || (bits_of(depth) == last_depth && face <= last[0]));
  }
};

struct Veil {
  Mask reaches;
  Float inward;  // The signed distance over sigma, positive inside.

  template <class Job>
  SITU3D_FN Veil(const Job& job, const Sample& sample, const Triangle& triangle,
                 const Location& at) {
    const Float distance = at.border(triangle.edge_scales()).distance;
    reaches = at.inside || distance < job.scene.blur;
    if (sample.last_layers != nullptr && maybe(reaches)) {
      reaches = reaches && sample.is_in_layers(job.scene, triangle, at);
    }
    inward = (at.inside ? distance : -distance) * job.sharpness;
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

inline SITU3D_RARE Float cut_density(const SilhouetteJob& job, Sample sample, Float2 point) {
  const Positions positions = SoftFace::positions_of(job.scene, sample.image, sample.face);
  const Triangle piece = NearPlane(positions, job.scene.near_of(sample.image))
                             .piece_at(job.scene, point)
                             .triangle(positions);
  const Veil veil(job, sample, piece, Location(piece, point));
  return piece.is_drawn(job.scene) ? veil.density() : 0.0F;
}

SITU3D_FN Float density_at(const SilhouetteJob& job, const SoftFace& shape, const Sample& sample) {
  const Float2 point = pixel_center(job.scene, sample.x, sample.y);
  if (shape.is_cut) return cut_density(job, sample, point);
  return Veil(job, sample, shape.triangle, Location(shape.triangle, point)).density();
}

/// Sums the gradient of one face over some of its pixels.
class FaceGradient {
 public:
  SITU3D_FN FaceGradient(const SilhouetteBackwardJob& job, const SoftFace& shape, int64_t image,
                         int32_t face)
      : job_(job), shape_(shape), image_(image), face_(face) {}

  SITU3D_FN void add(Int x, Int y, Mask wanted) {
    const SoftScene& scene = job_.scene;
    const Sample sample{image_, face_, x, y, wanted, job_.last_layers};
    // Per unit of opacity, at the signed distance.
    const Float pull = sample.read<1>(scene, job_.grad_alpha, job_.grad_stride)[0] *
                       (sample.read<1>(scene, job_.alpha)[0] - 1.0F) * job_.sharpness;
    if (!maybe(pull != 0.0F)) return;
    const Float2 point = pixel_center(scene, x, y);
    if (shape_.is_cut) {
      sum_ += of_cut(job_, sample, point, pull);
    } else {
      const Triangle grad = of_triangle(job_, sample, shape_.triangle, point, pull);
      on_screen_.x += grad.x;
      on_screen_.y += grad.y;
    }
  }

  SITU3D_FN Positions total() const {
    return shape_.is_cut ? sum_ : projection_vjp(shape_.triangle, on_screen_);
  }

 private:
  static SITU3D_FN Triangle of_triangle(const SilhouetteBackwardJob& job, const Sample& sample,
                                        const Triangle& triangle, const Float2& point, Float pull) {
    const Location at(triangle, point);
    return distance_vjp(triangle, at, pull * Veil(job, sample, triangle, at).opacity());
  }

  static SITU3D_RARE Positions of_cut(const SilhouetteBackwardJob& job, Sample sample, Float2 point,
                                      Float pull) {
    const Positions positions = SoftFace::positions_of(job.scene, sample.image, sample.face);
    const NearPlane plane(positions, job.scene.near_of(sample.image));
    const Piece piece = plane.piece_at(job.scene, point);
    const Triangle triangle = piece.triangle(positions);
    const Positions grad = plane.vjp(
        piece, projection_vjp(triangle, of_triangle(job, sample, triangle, point, pull)), {});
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
