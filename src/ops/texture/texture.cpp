#include "situ3d/texture.hpp"

#include "ops/texture/levels.hpp"
#include "runtime/check.hpp"

namespace situ3d {
namespace {

/// Keeps texel indices and cell keys within 32 bits.
constexpr int64_t kMaxTexelsPerMap = int64_t{1} << 30;

std::array<int64_t, 4> level_shape(const std::array<int64_t, 4>& base, int level) {
  return {base[0], mip_extent(base[1], level), mip_extent(base[2], level), base[3]};
}

void check_texture(const Checker& check, const View<const float, 4>& texture, int64_t faces) {
  const auto [maps, height, width, channels] = texture.shape;
  check.that(height > 0 && width > 0, "`texture` must have at least one texel, got ", height, " x ",
             width);
  check.at_most("texture", std::max(height, width), "texels a side", kMaxTextureSide);
  check.at_most("texture", faces * height * width, "texels in a map", kMaxTexelsPerMap);
  check.at_most("texture", channels, "channels", kMaxInt / 2);
}

/// Lookups have no geometry, so narrow images become one row, and a batch of those with a shared
/// map becomes one image. Either would otherwise leave most lanes idle.
class Regrouping {
 public:
  Regrouping(const std::array<int64_t, 4>& shape, bool map_per_image)
      : extent_{shape[0], shape[1], shape[2]} {
    if (shape[1] >= 8 && shape[2] >= 32) return;
    const int64_t pixels = shape[1] * shape[2];
    const bool merge = !map_per_image && shape[0] * pixels <= kMaxInt;
    extent_ = {merge ? 1 : shape[0], 1, merge ? shape[0] * pixels : pixels};
  }

  template <class T, int Rank>
  View<T, Rank> operator()(View<T, Rank> view) const {
    std::copy(extent_.begin(), extent_.end(), view.shape.begin());
    return view;
  }

 private:
  std::array<int64_t, 3> extent_;
};

Sampling checked_sampling(const Checker& check, std::span<const View<const float, 4>> levels,
                          const TextureLookups& lookups, TextureOptions options) {
  const bool mipmapped =
      options.filter == Filter::mip_nearest || options.filter == Filter::mip_linear;
  const int64_t axes = options.boundary == Boundary::cube ? 3 : 2;
  const auto [images, rows, columns, words] = lookups.uv.shape;
  if (!levels.empty()) {
    check.views({{"texture", levels[0], {kAny, kAny, kAny, kAny}},
                 {"uv", lookups.uv, {kAny, kAny, kAny, axes}},
                 {"uv_derivatives", lookups.uv_derivatives, {images, rows, columns, 2 * axes}},
                 {"level_bias", lookups.level_bias, {images, rows, columns}}});
  }
  Sampling sampling = checked_levels(check, levels, images, options);
  check.at_most("uv", rows * columns, "lookups in an image", kMaxInt);
  check.that(!mipmapped || lookups.uv_derivatives || lookups.level_bias,
             "a mip `filter` needs `uv_derivatives` or `level_bias`, got neither");
  const Regrouping regroup(lookups.uv.shape, sampling.map_per_image);
  sampling.uv = regroup(lookups.uv);
  if (mipmapped) {
    sampling.uv_derivatives = regroup(or_null(lookups.uv_derivatives));
    sampling.has_slopes = lookups.uv_derivatives.has_value();
    sampling.level_bias = regroup(or_null(lookups.level_bias));
  }
  return sampling;
}

}  // namespace

Sampling checked_levels(const Checker& check, std::span<const View<const float, 4>> levels,
                        int64_t images, TextureOptions options) {
  check.that(!levels.empty(), "`levels` must start with the texture, got none");
  check.that(levels.size() <= kMaxTextureLevels, "`mipmaps` may have at most ",
             kMaxTextureLevels - 1, " levels, got ", levels.size() - 1);
  const bool cube = options.boundary == Boundary::cube;
  const int64_t faces = cube ? 6 : 1;
  const auto [maps, height, width, channels] = levels[0].shape;
  check.that(!cube || (maps % 6 == 0 && height == width),
             "`texture` must have six square faces in each cube map, got ", maps, " faces of ",
             height, " x ", width);
  check_texture(check, levels[0], faces);
  check.batch("texture", maps / faces, images);

  Sampling sampling = {};
  uint32_t cells = 0;
  for (int level = 0; level < std::ssize(levels); ++level) {
    const auto shape = level_shape(levels[0].shape, level);
    check.views({{level == 0 ? "texture" : "mipmaps", levels[level], shape}});
    sampling.levels[level] = levels[level].data;
    // Keys start at the lowest integer, because a whole chain can have over 2^31 cells.
    sampling.first_cells[level] = static_cast<int32_t>(cells + (uint32_t{1} << 31));
    cells += faces * (shape[1] + 2) * (shape[2] + 2);
  }
  sampling.level_count = static_cast<int32_t>(levels.size());
  sampling.height = static_cast<int32_t>(height);
  sampling.width = static_cast<int32_t>(width);
  sampling.channels = static_cast<int32_t>(channels);
  sampling.map_per_image = maps > faces;
  sampling.filter = options.filter;
  sampling.boundary = options.boundary;
  return sampling;
}

void take_level_gradients(const Checker& check, std::span<const View<const float, 4>> levels,
                          std::span<const View<float, 4>> gradients, SamplingBackward& job) {
  check.that(gradients.empty() || gradients.size() == levels.size(),
             "`gradients.levels` must have 0 or ", levels.size(), " levels, got ",
             gradients.size());
  for (size_t level = 0; level < gradients.size(); ++level) {
    check.views({{"gradients.levels", gradients[level], levels[level].shape}});
    job.grad_levels[level] = gradients[level].data;
    job.level_sizes[level] = gradients[level].size();
  }
}

void sample_texture(const Context& ctx, std::span<const View<const float, 4>> levels,
                    const TextureLookups& lookups, View<float, 4> values, TextureOptions options) {
  const Checker check("sample_texture", ctx);
  const Sampling sampling = checked_sampling(check, levels, lookups, options);
  const auto [images, rows, columns, axes] = lookups.uv.shape;
  check.views({{"values", values, {images, rows, columns, sampling.channels}}});
  dispatch(ctx, SampleTextureJob{sampling, values});
}

void sample_texture_backward(const Context& ctx, std::span<const View<const float, 4>> levels,
                             const TextureLookups& lookups, View<const float, 4> grad_values,
                             const TextureGradients& gradients, TextureOptions options) {
  const Checker check("sample_texture_backward", ctx);
  SampleTextureBackwardJob job{
      {checked_sampling(check, levels, lookups, options), grad_values, {}, {}},
      or_null(gradients.uv),
      or_null(gradients.uv_derivatives),
      or_null(gradients.level_bias)};
  const auto [images, rows, columns, axes] = lookups.uv.shape;
  check.views(
      {{"grad_values", grad_values, {images, rows, columns, job.channels}},
       {"gradients.uv", gradients.uv, lookups.uv.shape},
       {"gradients.uv_derivatives", gradients.uv_derivatives, {images, rows, columns, 2 * axes}},
       {"gradients.level_bias", gradients.level_bias, {images, rows, columns}}});
  take_level_gradients(check, levels, gradients.levels, job);
  dispatch(ctx, job);
}

void downsample(const Context& ctx, View<const float, 4> texture,
                std::span<const View<float, 4>> coarser) {
  const Checker check("downsample", ctx);
  check.views({{"texture", texture, {kAny, kAny, kAny, kAny}}});
  check_texture(check, texture, 1);
  check.at_most("coarser", std::ssize(coarser), "levels", kMaxTextureLevels - 1);
  for (int level = 0; level < std::ssize(coarser); ++level) {
    check.views({{"coarser", coarser[level], level_shape(texture.shape, level + 1)}});
  }
  if (texture.size() > 0) dispatch(ctx, DownsampleJob{texture, coarser});
}

void downsample_backward(const Context& ctx, View<const float, 4> grad_coarsest,
                         std::span<const View<float, 4>> grad_finer) {
  if (grad_finer.empty()) return;
  const Checker check("downsample_backward", ctx);
  const auto count = static_cast<int>(grad_finer.size());
  check.at_most("grad_finer", count, "levels", kMaxTextureLevels - 1);
  for (int level = 0; level < count; ++level) {
    check.views({{"grad_finer", grad_finer[level], level_shape(grad_finer[0].shape, level)}});
  }
  check.views({{"grad_coarsest", grad_coarsest, level_shape(grad_finer[0].shape, count)}});
  check_texture(check, grad_finer[0], 1);
  if (grad_coarsest.size() > 0) dispatch(ctx, DownsampleBackwardJob{grad_coarsest, grad_finer});
}

}  // namespace situ3d
