#include "ops/texture/sample.hpp"

namespace situ3d {
namespace {

template <class Lookup, int Width>
struct SampleTexture : SampleTextureJob {
  [[maybe_unused]] static constexpr int kResident = 8;

  SITU3D_FN void operator()(const Pixels& pixels) const {
    store_samples<Width>(pixels, Lookup(pixels, *this), *this, values);
  }
};

template <class Lookup, int Width>
struct SampleTextureBackward : SampleTextureBackwardJob {
  static constexpr int kWidth = Width;

  template <class Sums>
  SITU3D_FN void operator()(const Strip& strip, Sums& sums) const {
    for (int step = 0; step < strip.size(); ++step) visit(strip[step], sums);
  }

  template <class Sums>
  SITU3D_FN void visit(const Pixels& pixels, Sums& sums) const {
    const SampleGradients<Width> gradients{*this, pixels};
    const Mask matters = gradients.matters();
    const Lookup at(pixels, *this);
    const bool for_lookup =
        !sums.is_rehearsal() && (grad_uv.data != nullptr || grad_uv_derivatives.data != nullptr ||
                                 grad_level_bias.data != nullptr);
    const LookupGradient grad = gradients.run(at, matters, for_lookup, &sums);
    if (!for_lookup) return;
    at.store_gradients(pixels, *this, grad.at, grad.slopes);
    if (grad_level_bias.data != nullptr) pixels.store(grad_level_bias, Vec<Float, 1>{grad.level});
  }
};

/// Calls `f(lookup type, packet width)`.
template <class Function>
void with_variant(const Sampling& sampling, const Function& f) {
  with_packet_width(sampling.channels, [&](auto width) {
    if (sampling.boundary == Boundary::cube) return f(std::type_identity<CubeLookup>{}, width);
    f(std::type_identity<PlanarLookup>{}, width);
  });
}

}  // namespace

template <>
void SampleTextureJob::run<kTarget>(const Context& ctx) const {
  with_variant(*this, [&](auto lookup, auto packet) {
    using Kernel = SampleTexture<typename decltype(lookup)::type, packet()>;
    for_each_pixel(ctx, "sample_texture", extent_of(uv), Kernel{*this});
  });
}

template <>
void SampleTextureBackwardJob::run<kTarget>(const Context& ctx) const {
  with_variant(*this, [&](auto lookup, auto packet) {
    using Kernel = SampleTextureBackward<typename decltype(lookup)::type, packet()>;
    accumulate_over_pixels(ctx, "sample_texture_backward", extent_of(uv), totals(), Kernel{*this});
  });
}

}  // namespace situ3d
