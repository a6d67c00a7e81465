#include "situ3d/texture.hpp"

#include "ops/texture/given_levels.hpp"
#include "ops/texture/mipmaps_op.hpp"
#include "ops/texture/sample_op.hpp"

namespace situ3d {
namespace {

const Operator<SampleTextureOp> kSample("sample_texture");
const Operator<BuildMipmapsOp> kBuildMipmaps("build_mipmaps");
const Operator<HalveOp> kHalve("halve");
const Operator<DownsampleOp> kDownsample("downsample", Callers::cpp_only);
const Operator<FoldLevelsOp> kFoldLevels("downsample_backward", Callers::cpp_only);

}  // namespace

void sample_texture(const Context& ctx, std::span<const View<const float, 4>> levels,
                    const TextureLookups& lookups, View<float, 4> values, TextureOptions options) {
  const GivenLevels given(Checker("sample_texture"), options.boundary, levels);
  kSample.forward(ctx, {given.texture(),
                        lookups.uv,
                        lookups.uv_derivatives,
                        lookups.level_bias,
                        {},
                        given.mipmaps(),
                        options.filter,
                        options.boundary,
                        values});
}

void sample_texture_backward(const Context& ctx, std::span<const View<const float, 4>> levels,
                             const TextureLookups& lookups, View<const float, 4> grad_values,
                             const TextureGradients& gradients, TextureOptions options) {
  const GivenLevels given(Checker("sample_texture_backward"), options.boundary, levels,
                          gradients.levels);
  kSample.backward(ctx, {given.texture(),
                         {lookups.uv, gradients.uv},
                         {lookups.uv_derivatives, gradients.uv_derivatives},
                         {lookups.level_bias, gradients.level_bias},
                         {},
                         given.mipmaps(),
                         options.filter,
                         options.boundary,
                         {{}, grad_values}});
}

void downsample(const Context& ctx, View<const float, 4> texture,
                std::span<const View<float, 4>> coarser) {
  kDownsample.forward(ctx, {texture, coarser});
}

void downsample_backward(const Context& ctx, View<const float, 4> grad_coarsest,
                         std::span<const View<float, 4>> grad_finer) {
  if (!grad_finer.empty()) kFoldLevels.forward(ctx, {grad_coarsest, grad_finer});
}

}  // namespace situ3d
