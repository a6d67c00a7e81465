#include "situ3d/lighting.hpp"

#include "ops/lighting/prefilter_op.hpp"
#include "ops/lighting/specular_op.hpp"
#include "ops/lighting/sphere_op.hpp"
#include "runtime/operator/operator.hpp"

namespace situ3d {
namespace {

const Operator<PrefilterOp> kPrefilter("prefilter_cubemap");
const Operator<SpecularLightOp> kSpecularLight("specular_light");
const Operator<CubemapDirectionsOp> kCubemapDirections("cubemap_directions");
const Operator<CubemapPanoramaUvOp> kCubemapPanoramaUv("cubemap_panorama_uv");
const Operator<PanoramaDirectionsOp> kPanoramaDirections("panorama_directions");
const Operator<SplitSumTableOp> kSplitSumTable("split_sum_table");

}  // namespace

void prefilter_cubemap(const Context& ctx, View<const float, 4> cubemap, View<float, 4> filtered,
                       View<float, 3> normalizers, const Lobe& lobe) {
  kPrefilter.forward(
      ctx, {cubemap, lobe.roughness, lobe.max_angle, lobe.weighting, filtered, normalizers});
}

void prefilter_cubemap_backward(const Context& ctx, View<const float, 3> normalizers,
                                View<const float, 4> grad_filtered, View<float, 4> grad_cubemap,
                                const Lobe& lobe) {
  kPrefilter.backward(ctx, {{{}, grad_cubemap},
                            lobe.roughness,
                            lobe.max_angle,
                            lobe.weighting,
                            {{}, grad_filtered},
                            normalizers});
}

void cubemap_directions(const Context& ctx, View<float, 4> directions) {
  kCubemapDirections.forward(ctx, {{}, directions});
}

void cubemap_panorama_uv(const Context& ctx, int64_t rows, View<float, 4> uv) {
  kCubemapPanoramaUv.forward(ctx, {{}, rows, uv});
}

void panorama_directions(const Context& ctx, double pole_margin, View<float, 3> directions) {
  kPanoramaDirections.forward(ctx, {{}, pole_margin, directions});
}

void split_sum_table(const Context& ctx, View<float, 3> table) {
  kSplitSumTable.forward(ctx, {{}, table});
}

}  // namespace situ3d
