// The definition of `render_textured`.
#pragma once

#include "ops/texture/mip_chain.hpp"
#include "ops/textured/jobs.hpp"
#include "runtime/operator/definition.hpp"

namespace situ3d {

struct RenderTexturedOp : Definition {
  DiffInput<float, 3> positions = input("positions", "images? or 1, vertices, 4");
  Input<int32_t, 2> faces = input("faces", "faces, 3");
  DiffInput<float, 3> uvs = input("uvs", "images? or 1, uvs, 2");
  Input<int32_t, 2> uv_faces = input("uv_faces", "faces, 3");
  DiffInput<float, 4> texture = input("texture", "images? or 1, rows, columns, channels");
  Input<float, 1> packed = input("packed", "floats").optional();
  DiffInputs<float, 4> mipmaps = input("mipmaps", "images? or 1, *, *, channels");
  Sizes resolution = sizes("resolution", "height, width").between(0, kMaxResolution);
  Option<Boundary> boundary = option("boundary").choices({"wrap", "clamp", "zero"});
  Option<bool> cull_backfaces = option("cull_backfaces");
  Option<bool> whole_samples = option("whole_samples");
  DiffOutput<float, 4> image = output("image", "images, height, width, channels");
  Output<float, 4> samples = output("samples", "images, height, width, 1")
                                 .when("whole_samples", "images, height, width, 4")
                                 .kept();

  MipChain chain() const { return {texture, packed, mipmaps}; }

  void check(const Checker& check) const { chain().check(check, boundary); }

  Shading shading(const MipChain& levels) const {
    return {{{positions, faces}, {uvs, uv_faces}, samples, {}},
            {},
            {{{image, image.grad}, levels.sampling({Filter::mip_linear, boundary}), {}}},
            {}};
  }

  template <Target On>
  void forward(const Context& ctx) const {
    if (samples.size() == 0) return;
    RasterizeJob{{positions, faces}, samples, {}, {}, {}, cull_backfaces}.run<On>(ctx);
    ShadeJob{shading(chain())}.run<On>(ctx);
  }

  template <Target On>
  void backward(const Context& ctx) const {
    const MipChain levels = chain();
    const ChainGradient gradient(ctx, levels, texture.grad, mipmaps.grad);
    ShadeBackwardJob job{shading(levels), positions.grad, uvs.grad};
    gradient.list_in(job.textures[0].grad_levels);
    job.run<On>(ctx);
    gradient.fold<On>(ctx);
  }
};

}  // namespace situ3d
