// Sampling at lookups, wherever they come from, and its gradient.
#pragma once

#include "ops/texture/lookup.hpp"
#include "runtime/accumulate.hpp"

namespace situ3d::inline SITU3D_TARGET {

static_assert(kMaxTextureLevels <= kMaxTotals);

template <int Width, class Lookup>
SITU3D_FN void store_samples(const Pixels& pixels, const Lookup& at, const Sampling& sampling,
                             const View<float, 4>& values) {
  const LevelChoice choice(pixels, at, sampling);
  const Mask blends = at.valid && choice.share > 0.0F;
  for (int channel = 0; channel < sampling.channels; channel += Width) {
    Vec<Float, Width> value = {};
    const auto add_level = [&](Int level, Float share, Mask wanted) {
      const Quad quad(at, sampling, level, wanted);
      const auto where = quad.pointers(sampling.levels, pixels.image, sampling);
      const Float4 weights = quad.weights() * share;
      SITU3D_UNROLL
      for (int k = 0; k < 4; ++k) {
        value = mad(gather<Width>(where[k] + channel, quad.present[k]), weights[k], value);
      }
    };
    add_level(choice.finer, 1.0F - choice.share, at.valid);
    if (any(blends)) add_level(blends ? choice.finer + 1 : choice.finer, choice.share, blends);
    pixels.store(values, value, channel);
  }
}

struct LookupGradient {
  Float2 at = {};
  Float level = {};
  Float4 slopes = {};
};

template <int Width>
struct SampleGradients {
  const SamplingBackward& job;
  const Pixels& pixels;

  /// Masked backgrounds are common, and would all land on one texel.
  SITU3D_FN Mask matters() const {
    Mask result = {};
    for (int channel = 0; channel < job.channels; channel += Width) {
      result = result || is_nonzero(pixels.load<Width>(job.grad_values, channel));
    }
    return result;
  }

  /// Adds the texels' gradient to `sums`, unless that is null, and returns the lookup's if wanted.
  template <class Lookup, class Sums>
  SITU3D_FN LookupGradient run(const Lookup& at, Mask matters, bool for_lookup, Sums sums) const {
    LookupGradient grad;
    if (!any(matters)) return grad;
    const LevelChoice choice(pixels, at, job);
    SITU3D_NO_UNROLL
    for (int coarser = 0; coarser < 2; ++coarser) {
      const Mask wanted = matters && (coarser == 0 ? at.valid : choice.differentiable);
      if (!any(wanted)) continue;
      const Float share = coarser == 0 ? 1.0F - choice.share : choice.share;
      const Quad quad(at, job, wanted ? choice.finer + coarser : Int{}, wanted);
      const Float4 weights = quad.weights();
      if constexpr (!std::is_null_pointer_v<Sums>) {
        if (job.grad_levels[0] != nullptr) scatter_texels(quad, weights * share, *sums);
      }
      if (!for_lookup || job.filter == Filter::nearest) continue;
      const Float4 grad_weights = texel_products(quad);
      grad.at += quad.weights_vjp(grad_weights) * share;
      grad.level += dot(grad_weights, weights) * (coarser == 0 ? -1.0F : 1.0F);
    }
    grad.level = choice.differentiable ? grad.level : 0.0F;
    if (job.has_slopes) grad.slopes = Footprint(at.slopes, job).level_vjp(grad.level);
    return grad;
  }

  /// Each texel's product with the incoming gradient.
  SITU3D_FN Float4 texel_products(const Quad& quad) const {
    const auto where = quad.pointers(job.levels, pixels.image, job);
    Float4 products = {};
    for (int channel = 0; channel < job.channels; channel += Width) {
      const auto grad = pixels.load_where<Width>(quad.active, job.grad_values, channel);
      products += make_vec<4>(
          [&](int k) { return dot(grad, gather<Width>(where[k] + channel, quad.present[k])); });
    }
    return products;
  }

  template <class Sums>
  SITU3D_FN void scatter_texels(const Quad& quad, const Float4& weights, Sums& sums) const {
    const auto where = quad.pointers(job.grad_levels, pixels.image, job);
    const Int key = look_up(job.first_cells, quad.level) + quad.cell;
    for (int channel = 0; channel < job.channels; channel += Width) {
      const auto grad = pixels.load<Width>(job.grad_values, channel);
      sums.add(Terms<4, Width>{make_vec<4>([&](int k) { return grad * weights[k]; }),
                               make_vec<4>([&](int k) { return where[k] + channel; }), quad.present,
                               key, quad.active && is_nonzero(weights)});
    }
  }
};

}  // namespace situ3d::inline SITU3D_TARGET
