// Integrates the specular BRDF over the hemisphere. Half vectors are drawn from the normals that
// the viewer sees (Dupuy and Benyoub's spherical caps), which leaves a weight between 0 and 1.
#include <cmath>

#include "ops/lighting/prefilter_op.hpp"
#include "runtime/loops.hpp"

namespace situ3d {
namespace {

/// Consecutive Fibonacci numbers make a lattice that covers the unit square evenly.
constexpr int kSamples = 2584;
constexpr int kLatticeStep = 1597;

/// Smith's masking is G1 = 2 cosine / (cosine + this).
SITU3D_FN Float masking_root(Float cosine, Float alpha) {
  return sqrt(cosine * cosine + alpha * alpha * (1.0F - cosine * cosine));
}

struct SplitSum : SplitSumTableOp {
  SITU3D_FN void operator()(const Pixels& pixels) const {
    const Float view_z = (to_float(pixels.x) + 0.5F) / static_cast<float>(table.shape[2]);
    const Float roughness = (to_float(pixels.y) + 0.5F) / static_cast<float>(table.shape[1]);
    const Float alpha = roughness * roughness;
    const Float view_x = sqrt(max(1.0F - view_z * view_z, Float{}));
    const Float view_root = masking_root(view_z, alpha);
    // The view as seen from a surface stretched to alpha = 1.
    const Float stretched_x = alpha * view_x / view_root;
    const Float stretched_z = view_z / view_root;

    Float2 total = {};
    for (int i = 0; i < kSamples; ++i) {
      const float height = (static_cast<float>(i) + 0.5F) / kSamples;
      // The integrand is even in y, so half a turn is enough.
      const float turn = (static_cast<float>(i * kLatticeStep % kSamples) + 0.5F) / kSamples;
      const float cosine = cosf(std::numbers::pi_v<float> * turn);
      // Squaring crowds the samples towards the lobe's long tail.
      const Float half_z = height * height * (1.0F + stretched_z);
      const Float cap_z = half_z - stretched_z;
      const Float radius_squared = max(1.0F - cap_z * cap_z, Float{});
      const Float half_x = alpha * (sqrt(radius_squared) * cosine + stretched_x);
      const Float half_y_squared = alpha * alpha * radius_squared * (1 - cosine * cosine);
      const Float scale = 1.0F / sqrt(half_x * half_x + half_y_squared + half_z * half_z);
      const Float view_half = clamp((view_x * half_x + view_z * half_z) * scale, 0, 1);
      const Float light_z = clamp(2.0F * view_half * half_z * scale - view_z, 0, 1);
      const Float unshadowed = light_z * (view_z + view_root) /
                               (light_z * view_root + view_z * masking_root(light_z, alpha));
      const Float grazing = 1.0F - view_half;
      const Float fresnel = grazing * grazing * grazing * grazing * grazing;
      total += Float2{1.0F - fresnel, fresnel} * (unshadowed * (2 * height));
    }
    pixels.store(table, total * (1.0F / kSamples));
  }
};

}  // namespace

template <>
void SplitSumTableOp::forward<kTarget>(const Context& ctx) const {
  for_each_pixel(ctx, "split_sum_table", extent_of(table), SplitSum{*this});
}

}  // namespace situ3d
