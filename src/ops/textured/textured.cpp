#include "situ3d/textured.hpp"

#include "ops/texture/given_levels.hpp"
#include "ops/textured/render_op.hpp"

namespace situ3d {
namespace {

const Operator<RenderTexturedOp> kRender("render_textured");

}  // namespace

void render_textured(const Context& ctx, const TexturedMesh& mesh, View<float, 4> image,
                     View<float, 4> samples, bool cull_backfaces) {
  const GivenLevels given(Checker("render_textured"), Boundary::wrap, mesh.levels);
  kRender.forward(ctx, {mesh.positions,
                        mesh.faces,
                        mesh.uvs,
                        mesh.uv_faces,
                        given.texture(),
                        {},
                        given.mipmaps(),
                        mesh.boundary,
                        cull_backfaces,
                        samples.row_size() != 1,
                        image,
                        samples});
}

void render_textured_backward(const Context& ctx, const TexturedMesh& mesh,
                              View<const float, 4> samples, View<const float, 4> grad_image,
                              const TexturedMeshGradients& gradients) {
  const GivenLevels given(Checker("render_textured_backward"), Boundary::wrap, mesh.levels,
                          gradients.levels);
  kRender.backward(ctx, {{mesh.positions, gradients.positions},
                         mesh.faces,
                         {mesh.uvs, gradients.uvs},
                         mesh.uv_faces,
                         given.texture(),
                         {},
                         given.mipmaps(),
                         mesh.boundary,
                         false,
                         samples.row_size() != 1,
                         {{}, grad_image},
                         samples});
}

}  // namespace situ3d
