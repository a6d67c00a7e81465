// The definition of `sample_texture`.
#pragma once

#include "ops/texture/mip_chain.hpp"
#include "runtime/operator/definition.hpp"

namespace situ3d {

struct SampleTextureOp : Definition {
  DiffInput<float, 4> texture =
      input("texture", "images? or 1, rows, columns, channels")
          .when("boundary", "cube", "images? or 1, 6, side, side, channels");
  DiffInput<float, 4> uv =
      input("uv", "images?, ..., 2").when("boundary", "cube", "images?, ..., 3");
  DiffInput<float, 4> uv_derivatives = input("uv_derivatives", "images?, ..., 4")
                                           .when("boundary", "cube", "images?, ..., 6")
                                           .optional();
  DiffInput<float, 3> level_bias = input("level_bias", "images?, ...").optional();
  Input<float, 1> packed = input("packed", "floats").optional();
  DiffInputs<float, 4> mipmaps = input("mipmaps", "images? or 1, *, *, channels")
                                     .when("boundary", "cube", "images? or 1, 6, *, *, channels");
  Option<Filter> filter =
      option("filter").choices({"nearest", "linear", "mip_nearest", "mip_linear"});
  Option<Boundary> boundary = option("boundary").choices({"wrap", "clamp", "zero", "cube"});
  DiffOutput<float, 4> values = output("values", "images?, ..., channels");

  bool is_mipmapped() const {
    return filter == Filter::mip_nearest || filter == Filter::mip_linear;
  }
  MipChain chain() const { return {texture, packed, mipmaps}; }

  void check(const Checker& check) const {
    chain().check(check, boundary);
    check.that(!is_mipmapped() || uv_derivatives.present || level_bias.present,
               "a mip `filter` needs `uv_derivatives` or `level_bias`, got neither");
  }

  /// Lookups have no geometry, so narrow images become one row, and a batch of those with a shared
  /// map becomes one image. Either would otherwise leave most lanes idle.
  template <class T, int Rank>
  View<T, Rank> regrouped(View<T, Rank> view, bool map_per_image) const {
    const auto [images, rows, columns, axes] = uv.shape;
    if (rows >= 8 && columns >= 32) return view;
    const bool merge = !map_per_image && images * rows * columns <= kMaxInt;
    view.shape[0] = merge ? 1 : images;
    view.shape[1] = 1;
    view.shape[2] = (merge ? images : 1) * rows * columns;
    return view;
  }

  Sampling sampling(const MipChain& levels) const {
    Sampling result = levels.sampling({filter, boundary});
    result.uv = regrouped(uv, result.map_per_image);
    if (is_mipmapped()) {
      result.uv_derivatives = regrouped(uv_derivatives, result.map_per_image);
      result.has_slopes = uv_derivatives.present;
      result.level_bias = regrouped(level_bias, result.map_per_image);
    }
    return result;
  }

  template <Target On>
  void forward(const Context& ctx) const {
    SampleTextureJob{sampling(chain()), values}.run<On>(ctx);
  }

  template <Target On>
  void backward(const Context& ctx) const {
    const MipChain levels = chain();
    const ChainGradient gradient(ctx, levels, texture.grad, mipmaps.grad);
    SampleTextureBackwardJob{gradient.of(sampling(levels), values.grad), uv.grad,
                             uv_derivatives.grad, level_bias.grad}
        .run<On>(ctx);
    gradient.fold<On>(ctx);
  }
};

}  // namespace situ3d
