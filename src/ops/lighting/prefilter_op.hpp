// The definitions of `prefilter_cubemap` and `split_sum_table`.
#pragma once

#include <algorithm>
#include <cmath>

#include "ops/lighting/jobs.hpp"
#include "runtime/memory.hpp"
#include "runtime/operator/definition.hpp"
#include "situ3d/texture.hpp"

namespace situ3d {

struct PrefilterOp : Definition {
  DiffInput<float, 4> cubemap = input("cubemap", "6, side, side, 3").not_kept();
  Option<double> roughness = option("roughness");
  Option<double> max_angle = option("max_angle");
  Option<Weighting> weighting =
      option("weighting").choices({"exact", "envlight_specular", "envlight_diffuse"});
  DiffOutput<float, 4> filtered = output("filtered", "6, side, side, 3");
  Output<float, 3> normalizers = output("normalizers", "6, side, side").kept();

  void check(const Checker& check) const {
    check.that(cubemap.shape[1] > 0, "`cubemap` must have at least one texel a side, got 0");
    check.at_most("cubemap", cubemap.shape[1], "texels a side", kMaxPrefilterSide);
    check.that(roughness >= 0 && roughness <= 1, "`roughness` must be in [0, 1], got ",
               roughness.value);
    check.that(max_angle >= 0, "`max_angle` must not be negative, got ", max_angle.value);
  }

  template <Target On>
  void gather(const Context& ctx, const float* source, float* destination, bool adjoint) const {
    // Far narrower than a texel, yet its weights stay within the range of floats.
    constexpr double kLeastAlphaSquared = 1e-14;
    const double alpha_squared = std::max(std::pow(roughness.value, 4), kLeastAlphaSquared);
    const double angle = std::min(max_angle.value, std::numbers::pi / 2);
    const bool envlight_diffuse = weighting == Weighting::envlight_diffuse;
    const auto side = static_cast<int32_t>(cubemap.shape[1]);
    const Scratch<float> areas(ctx, int64_t{side} * side);
    TexelAreasJob{side, weighting == Weighting::exact, areas.data()}.run<On>(ctx);
    PrefilterJob{.side = side,
                 .source = source,
                 .destination = destination,
                 .areas = areas.data(),
                 .new_normalizers = adjoint ? nullptr : normalizers.data,
                 .source_normalizers = adjoint ? normalizers.data : nullptr,
                 .fixed_normalizer = envlight_diffuse ? std::numbers::pi_v<float> : 0,
                 .sharpness = static_cast<float>((1 - alpha_squared) / (4 * alpha_squared)),
                 .max_cosine = envlight_diffuse ? 0.999F : 1,
                 .max_angle = static_cast<float>(angle),
                 .max_chord_squared = static_cast<float>(std::pow(2 * std::sin(angle / 2), 2))}
        .run<On>(ctx);
  }

  template <Target On>
  void forward(const Context& ctx) const {
    gather<On>(ctx, cubemap.data, filtered.data, false);
  }

  template <Target On>
  void backward(const Context& ctx) const {
    gather<On>(ctx, filtered.grad.data, cubemap.grad.data, true);
  }
};

struct SplitSumTableOp : OnDeviceOf {
  Sizes resolution = sizes("resolution", "rows, columns").between(0, kMaxTextureSide);
  Output<float, 4> table = output("table", "rows, columns, 2");

  template <Target>
  void forward(const Context& ctx) const;
};

}  // namespace situ3d
