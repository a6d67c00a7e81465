// The steps of `gouraud`, which are other operators.
#include "ops/shading/gouraud_op.hpp"
#include "situ3d/shading.hpp"

namespace situ3d {
namespace {

template <class T, int Rank>
OptionalView<T, Rank> if_present(const Array<T, Rank>& array) {
  return array.present ? OptionalView<T, Rank>(array) : std::nullopt;
}

PhongInputs surface_of(const GouraudOp& op) {
  return {op.vertices, op.unit_normals, op.albedo, op.lighting, op.directional};
}

MeshBatch colored_meshes_of(const GouraudOp& op) {
  return {op.vertex_colors, op.faces, if_present(op.first_faces)};
}

}  // namespace

void GouraudOp::shade(const Context& ctx) const {
  vertex_normals(ctx, vertices, faces, unit_normals, sums);
  phong(ctx, surface_of(*this), vertex_colors);
  interpolate_fragments(ctx, colored_meshes_of(*this), fragments, barycentrics, shaded);
}

void GouraudOp::shade_backward(const Context& ctx, const View<float, 3>& via_normals) const {
  const auto per_vertex = [&](const Scratch<float>& scratch, bool wanted) {
    return wanted ? OptionalView<float, 3>({scratch.data(), vertices.shape, ctx.device})
                  : std::nullopt;
  };
  const bool for_colors = vertices.grad.present || albedo.grad.present || lighting.grad.present;
  const Scratch<float> of_colors(ctx, for_colors ? vertices.size() : 0);
  const Scratch<float> of_normals(ctx, vertices.grad.size());
  const auto grad_colors = per_vertex(of_colors, for_colors);
  const auto grad_normals = per_vertex(of_normals, vertices.grad.present);

  interpolate_fragments_backward(ctx, colored_meshes_of(*this), fragments, barycentrics,
                                 shaded.grad, grad_colors, if_present(barycentrics.grad));
  if (!grad_colors) return;
  phong_backward(ctx, surface_of(*this), *grad_colors,
                 {if_present(vertices.grad), grad_normals, if_present(albedo.grad),
                  if_present(lighting.grad)});
  if (grad_normals) vertex_normals_backward(ctx, vertices, faces, sums, *grad_normals, via_normals);
}

}  // namespace situ3d
