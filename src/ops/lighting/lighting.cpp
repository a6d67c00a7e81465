#include "situ3d/lighting.hpp"

#include <cmath>

#include "ops/lighting/jobs.hpp"
#include "runtime/check.hpp"
#include "runtime/memory.hpp"
#include "situ3d/texture.hpp"

namespace situ3d {
namespace {

void check_cube_side(const Checker& check, std::string_view name, int64_t side) {
  check.that(side > 0, '`', name, "` must have at least one texel a side, got 0");
  check.at_most(name, side, "texels a side", kMaxPrefilterSide);
}

void prefilter(const Context& ctx, const Checker& check, const Lobe& lobe, PrefilterJob job) {
  check.that(lobe.roughness >= 0 && lobe.roughness <= 1, "`roughness` must be in [0, 1], got ",
             lobe.roughness);
  check.that(lobe.max_angle >= 0, "`max_angle` must not be negative, got ", lobe.max_angle);
  // Far narrower than a texel, yet its weights stay within the range of floats.
  constexpr double kLeastAlphaSquared = 1e-14;
  const double alpha_squared = std::max(std::pow(lobe.roughness, 4), kLeastAlphaSquared);
  const double max_angle = std::min(lobe.max_angle, std::numbers::pi / 2);
  const bool envlight_diffuse = lobe.weighting == Weighting::envlight_diffuse;
  job.fixed_normalizer = envlight_diffuse ? std::numbers::pi_v<float> : 0;
  job.max_cosine = envlight_diffuse ? 0.999F : 1;
  job.sharpness = static_cast<float>((1 - alpha_squared) / (4 * alpha_squared));
  job.max_angle = static_cast<float>(max_angle);
  job.max_chord_squared = static_cast<float>(std::pow(2 * std::sin(max_angle / 2), 2));

  const Scratch<float> areas(ctx, int64_t{job.side} * job.side);
  job.areas = areas.data();
  dispatch(ctx, TexelAreasJob{job.side, lobe.weighting == Weighting::exact, areas.data()});
  dispatch(ctx, job);
}

}  // namespace

void prefilter_cubemap(const Context& ctx, View<const float, 4> cubemap, View<float, 4> filtered,
                       View<float, 3> normalizers, const Lobe& lobe) {
  const Checker check("prefilter_cubemap", ctx);
  const int64_t side = cubemap.shape[1];
  check.views({{"cubemap", cubemap, {6, side, side, 3}},
               {"filtered", filtered, cubemap.shape},
               {"normalizers", normalizers, {6, side, side}}});
  check_cube_side(check, "cubemap", side);
  PrefilterJob job = {};
  job.side = static_cast<int32_t>(side);
  job.source = cubemap.data;
  job.destination = filtered.data;
  job.new_normalizers = normalizers.data;
  prefilter(ctx, check, lobe, job);
}

void prefilter_cubemap_backward(const Context& ctx, View<const float, 3> normalizers,
                                View<const float, 4> grad_filtered, View<float, 4> grad_cubemap,
                                const Lobe& lobe) {
  const Checker check("prefilter_cubemap_backward", ctx);
  const int64_t side = grad_filtered.shape[1];
  check.views({{"normalizers", normalizers, {6, side, side}},
               {"grad_filtered", grad_filtered, {6, side, side, 3}},
               {"grad_cubemap", grad_cubemap, grad_filtered.shape}});
  check_cube_side(check, "grad_filtered", side);
  PrefilterJob job = {};
  job.side = static_cast<int32_t>(side);
  job.source = grad_filtered.data;
  job.destination = grad_cubemap.data;
  job.source_normalizers = normalizers.data;
  prefilter(ctx, check, lobe, job);
}

void cubemap_directions(const Context& ctx, View<float, 4> directions) {
  const Checker check("cubemap_directions", ctx);
  const int64_t side = directions.shape[1];
  check.views({{"directions", directions, {6, side, side, 3}}});
  check_cube_side(check, "directions", side);
  dispatch(ctx, CubemapDirectionsJob{directions});
}

void cubemap_panorama_uv(const Context& ctx, int64_t rows, View<float, 4> uv) {
  const Checker check("cubemap_panorama_uv", ctx);
  const int64_t side = uv.shape[1];
  check.views({{"uv", uv, {6, side, side, 2}}});
  check_cube_side(check, "uv", side);
  check.that(rows > 0, "`rows` must be positive, got ", rows);
  dispatch(ctx, CubemapPanoramaUvJob{0.5F / static_cast<float>(rows), uv});
}

void panorama_directions(const Context& ctx, double pole_margin, View<float, 3> directions) {
  const Checker check("panorama_directions", ctx);
  check.views({{"directions", directions, {kAny, kAny, 3}}});
  check.that(std::isfinite(pole_margin), "`pole_margin` must be finite, got ", pole_margin);
  dispatch(ctx, PanoramaDirectionsJob{static_cast<float>(pole_margin), directions});
}

void split_sum_table(const Context& ctx, View<float, 3> table) {
  const Checker check("split_sum_table", ctx);
  const auto [rows, columns, words] = table.shape;
  check.views({{"table", table, {kAny, kAny, 2}}});
  check.at_most("table", std::max(rows, columns), "texels a side", kMaxTextureSide);
  dispatch(ctx, SplitSumJob{{table.data, {1, rows, columns, words}, table.device}});
}

}  // namespace situ3d
