#include "ops/texture/sample.hpp"

namespace situ3d {
namespace {

template <class Lookup>
struct SampleTexture : SampleTextureJob {
  [[maybe_unused]] static constexpr int kResident = 8;

  SITU3D_FN void operator()(const Pixels& pixels) const {
    const Lookup at(pixels, *this);
    sample(*this, pixels.image, at, LevelChoice(pixels, at, *this),
           [&](const auto& packet, int channel) { pixels.store(values, packet, channel); });
  }
};

/// Without mip levels a lookup needs fewer registers, so more of them wait for memory together.
template <class Lookup>
struct SampleFinestLevel : SampleTextureJob {
  [[maybe_unused]] static constexpr int kResident = 12;

  SITU3D_FN void operator()(const Pixels& pixels) const {
    sample<false>(*this, pixels.image, Lookup(pixels, *this), LevelChoice(),
                  [&](const auto& packet, int channel) { pixels.store(values, packet, channel); });
  }
};

template <class Lookup>
struct SampleTextureBackward : SampleTextureBackwardJob {
  [[maybe_unused]] static constexpr int kResident = 6;

  template <class Sums>
  SITU3D_FN void operator()(const Strip& strip, Sums& sums) const {
    for (int step = 0; step < strip.size(); ++step) visit(strip[step], sums);
  }

  template <class Sums>
  SITU3D_FN void visit(const Pixels& pixels, Sums& sums) const {
    const auto incoming = [&](auto width, int channel) {
      return pixels.load<decltype(width)::value>(grad_values, channel);
    };
    Lookup at(pixels, *this);
    Mask matters = {};
    for_each_packet(channels, [&](auto width, int channel) {
      matters = matters || is_nonzero(incoming(width, channel));
    });
    at.valid = at.valid && matters;
    const bool for_lookup =
        !sums.is_rehearsal() && (grad_uv.data != nullptr || grad_uv_derivatives.data != nullptr ||
                                 grad_level_bias.data != nullptr);
    LookupGradient grad;
    Float4 grad_slopes = {};
    if (any(at.valid)) {
      grad = sample_backward(*this, grad_levels, pixels.image, at, LevelChoice(pixels, at, *this),
                             for_lookup, incoming, sums);
      if (has_slopes && any(grad.level != 0.0F)) {
        grad_slopes = Footprint(at.slopes, *this).level_vjp(grad.level);
      }
    }
    if (!for_lookup) return;
    at.store_gradients(pixels, *this, grad.at, grad_slopes);
    if (grad_level_bias.data != nullptr) pixels.store(grad_level_bias, Vec<Float, 1>{grad.level});
  }
};

template <template <class> class Kernel, class Job, class Run>
void with_lookup(const Job& job, const Run& run) {
  if (job.boundary == Boundary::cube) return run(Kernel<CubeLookup>{job});
  run(Kernel<PlanarLookup>{job});
}

}  // namespace

template <>
void SampleTextureJob::run<kTarget>(const Context& ctx) const {
  const auto run_kernel = [&](const auto& kernel) {
    for_each_pixel(ctx, "sample_texture", extent_of(uv), kernel);
  };
  if constexpr (kTarget == Target::cuda) {
    if (level_count == 1) return with_lookup<SampleFinestLevel>(*this, run_kernel);
  }
  with_lookup<SampleTexture>(*this, run_kernel);
}

template <>
void SampleTextureBackwardJob::run<kTarget>(const Context& ctx) const {
  with_lookup<SampleTextureBackward>(*this, [&](const auto& kernel) {
    accumulate_over_pixels(ctx, "sample_texture_backward", extent_of(uv), totals(), kernel);
  });
}

}  // namespace situ3d
