#include "situ3d/textured.hpp"

#include "ops/texture/levels.hpp"
#include "ops/textured/jobs.hpp"

namespace situ3d {
namespace {

Sampling check_scene(const Checker& check, const TexturedMesh& mesh,
                     const View<const float, 4>& samples) {
  const auto [images, height, width, words] = samples.shape;
  check.views({{"positions", mesh.positions, {kAny, kAny, 4}},
               {"faces", mesh.faces, {kAny, 3}},
               {"uvs", mesh.uvs, {kAny, kAny, 2}},
               {"uv_faces", mesh.uv_faces, mesh.faces.shape},
               {"samples", samples, {kAny, kAny, kAny, words == 1 ? 1 : 4}}});
  for (const auto& [name, vertices] : {std::pair{"positions", mesh.positions}, {"uvs", mesh.uvs}}) {
    check.batch(name, vertices.shape[0], images);
    check.at_most(name, vertices.shape[1], "vertices", kMaxInt);
  }
  check.at_most("faces", mesh.faces.shape[0], "rows", kMaxFaces);
  check.at_most("samples", std::max(height, width), "pixels a side", kMaxResolution);
  check.that(mesh.boundary != Boundary::cube,
             "`boundary` must be that of a flat texture, got cube");
  Sampling sampling =
      checked_levels(check, mesh.levels, images, {Filter::mip_linear, mesh.boundary});
  sampling.has_slopes = true;
  return sampling;
}

VisibleMesh visible(const TexturedMesh& mesh, const View<const float, 4>& samples) {
  return {{mesh.positions, mesh.faces}, {mesh.uvs, mesh.uv_faces}, samples};
}

}  // namespace

void render_textured(const Context& ctx, const TexturedMesh& mesh, View<float, 4> image,
                     View<float, 4> samples, bool cull_backfaces) {
  const Checker check("render_textured", ctx);
  const Sampling sampling = check_scene(check, mesh, samples);
  const auto [images, height, width, words] = samples.shape;
  check.views({{"image", image, {images, height, width, sampling.channels}}});
  if (samples.size() == 0) return;
  dispatch(ctx, RasterizeJob{{mesh.positions, mesh.faces}, samples, {}, {}, {}, cull_backfaces});
  dispatch(ctx, ShadeTexturedJob{visible(mesh, samples), sampling, image});
}

void render_textured_backward(const Context& ctx, const TexturedMesh& mesh,
                              View<const float, 4> samples, View<const float, 4> grad_image,
                              const TexturedMeshGradients& gradients) {
  const Checker check("render_textured_backward", ctx);
  SamplingBackward sampling{check_scene(check, mesh, samples), grad_image, {}, {}};
  const auto [images, height, width, words] = samples.shape;
  check.views({{"grad_image", grad_image, {images, height, width, sampling.channels}},
               {"gradients.positions", gradients.positions, mesh.positions.shape},
               {"gradients.uvs", gradients.uvs, mesh.uvs.shape}});
  take_level_gradients(check, mesh.levels, gradients.levels, sampling);
  dispatch(ctx, ShadeTexturedBackwardJob{visible(mesh, samples), sampling,
                                         or_null(gradients.positions), or_null(gradients.uvs)});
}

}  // namespace situ3d
