// Sampling at lookups, wherever they come from, and its gradient.
#pragma once

#include "ops/texture/quad.hpp"
#include "runtime/accumulate.hpp"

namespace situ3d::inline SITU3D_TARGET {

static_assert(kMaxTextureLevels <= kMaxTotals);

/// Calls `use(packet, channel)` for each packet of channels.
template <bool MayBlend = true, class Lookup, class Use>
SITU3D_FN void sample(const TextureMaps& maps, int64_t image, const Lookup& at,
                      const LevelChoice& choice, const Use& use) {
  struct Level {
    Quad quad;
    Pointers<const float> map;
    Float4 weights;
  };
  const auto on_level = [&](Int level, Float share, Mask wanted) {
    const Quad quad(at, maps, level, wanted);
    return Level{quad, quad.map_in(maps.levels, image, maps), quad.weights() * share};
  };
  const Mask blends = at.valid && choice.share > 0.0F;
  const bool any_blends = MayBlend && any(blends);
  const Level finer = on_level(choice.finer, 1.0F - choice.share, at.valid);
  const Level coarser =
      any_blends ? on_level(blends ? choice.finer + 1 : choice.finer, choice.share, blends)
                 : Level{};
  for_each_packet(maps.channels, [&](auto width, int channel) {
    constexpr int kWidth = decltype(width)::value;
    Vec<Float, kWidth> value = {};
    const auto add = [&](const Level& level) {
      const auto texels =
          level.quad.template fetch<kWidth>(level.map, channel, level.quad.active, maps);
      SITU3D_UNROLL
      for (int k = 0; k < 4; ++k) value = mad(texels[k], level.weights[k], value);
    };
    add(finer);
    if (any_blends) add(coarser);
    use(value, channel);
  });
}

struct LookupGradient {
  Float2 at = {};
  Float level = {};
};

/// `incoming(width, channel)` gives the gradient of a packet. This adds the texels' gradient to
/// `grad_levels`, unless those are null, and returns the lookup's if `for_lookup`.
template <class Lookup, class Incoming, class Sums>
SITU3D_FN LookupGradient sample_backward(const TextureMaps& maps,
                                         float* const (&grad_levels)[kMaxTextureLevels],
                                         int64_t image, const Lookup& at, const LevelChoice& choice,
                                         bool for_lookup, const Incoming& incoming, Sums& sums) {
  LookupGradient grad;
  const bool for_texels = grad_levels[0] != nullptr;
  for_lookup = for_lookup && maps.filter != Filter::nearest;
  SITU3D_NO_UNROLL
  for (int coarser = 0; coarser < 2; ++coarser) {
    const Mask wanted = coarser == 0 ? at.valid : choice.differentiable;
    if (!any(wanted)) break;
    const Float share = coarser == 0 ? 1.0F - choice.share : choice.share;
    const Quad quad(at, maps, wanted ? choice.finer + coarser : Int{}, wanted);
    const Float4 weights = quad.weights();
    Float4 grad_weights = {};
    for_each_packet(maps.channels, [&](auto width, int channel) {
      constexpr int kWidth = decltype(width)::value;
      const Vec<Float, kWidth> packet = incoming(width, channel);
      // Masked backgrounds are common, and would all land on one texel.
      const Mask matters = quad.active && is_nonzero(packet);
      if (for_lookup) {
        const auto texels =
            quad.fetch<kWidth>(quad.map_in(maps.levels, image, maps), channel, matters, maps);
        const auto felt = only_where(matters, packet);
        grad_weights += make_vec<4>([&](int k) { return mad_dot(felt, texels[k]); });
      }
      if (!for_texels) return;
      const Pointers<float> map = quad.map_in(grad_levels, image, maps) + channel;
      sums.add(Terms<4, kWidth>{
          make_vec<4>([&](int k) { return packet * (weights[k] * share); }),
          make_vec<4>([&](int k) { return short_rows_at(map, quad.texels[k], maps.channels); }),
          make_vec<4>([&](int k) { return quad.has(k); }),
          look_up(maps.first_cells, quad.level) + quad.cell, matters && share != 0.0F,
          quad.comes_in_pairs<kWidth>(maps)});
    });
    if (!for_lookup) continue;
    grad.at = mad(quad.weights_vjp(grad_weights), share, grad.at);
    grad.level += mad_dot(grad_weights, weights) * (coarser == 0 ? -1.0F : 1.0F);
  }
  grad.level = choice.differentiable ? grad.level : 0.0F;
  return grad;
}

}  // namespace situ3d::inline SITU3D_TARGET
