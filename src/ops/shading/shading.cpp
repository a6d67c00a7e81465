#include "situ3d/shading.hpp"

#include "ops/shading/blend_op.hpp"
#include "ops/shading/gouraud_op.hpp"
#include "ops/shading/normals_op.hpp"
#include "ops/shading/phong_lighting_op.hpp"
#include "ops/shading/phong_op.hpp"
#include "runtime/operator/operator.hpp"

namespace situ3d {
namespace {

const Operator<VertexNormalsOp> kVertexNormals("vertex_normals");
const Operator<PhongOp> kPhong("phong");
const Operator<PhongLightingOp> kPhongLighting("phong_lighting");
const Operator<GouraudOp> kGouraud("gouraud");
const Operator<BlendOp> kBlend("blend");

}  // namespace

void vertex_normals(const Context& ctx, View<const float, 3> vertices, View<const int32_t, 3> faces,
                    View<float, 3> normals, View<float, 3> sums) {
  kVertexNormals.forward(ctx, {vertices, faces, normals, sums});
}

void vertex_normals_backward(const Context& ctx, View<const float, 3> vertices,
                             View<const int32_t, 3> faces, View<const float, 3> sums,
                             View<const float, 3> grad_normals, View<float, 3> grad_vertices) {
  kVertexNormals.backward(ctx, {{vertices, grad_vertices}, faces, {{}, grad_normals}, sums});
}

void phong(const Context& ctx, const PhongInputs& inputs, View<float, 3> colors) {
  kPhong.forward(ctx, {inputs.points, inputs.normals, inputs.albedo, inputs.lighting,
                       inputs.directional, colors});
}

void phong_backward(const Context& ctx, const PhongInputs& inputs, View<const float, 3> grad_colors,
                    const PhongGradients& gradients) {
  kPhong.backward(ctx, {{inputs.points, gradients.points},
                        {inputs.normals, gradients.normals},
                        {inputs.albedo, gradients.albedo},
                        {inputs.lighting, gradients.lighting},
                        inputs.directional,
                        {{}, grad_colors}});
}

void blend(const Context& ctx, const BlendInputs& inputs, View<float, 4> image,
           OptionalView<float, 4> record, BlendOptions options) {
  kBlend.forward(ctx,
                 {inputs.faces, inputs.colors, inputs.distances, inputs.depths, inputs.background,
                  inputs.depth_range, options.mode, options.sigma, options.gamma, image, record});
}

void blend_backward(const Context& ctx, const BlendInputs& inputs, View<const float, 4> image,
                    OptionalView<const float, 4> record, View<const float, 4> grad_image,
                    const BlendGradients& gradients, BlendOptions options) {
  kBlend.backward(ctx, {inputs.faces,
                        {inputs.colors, gradients.colors},
                        {inputs.distances, gradients.distances},
                        {inputs.depths, gradients.depths},
                        {inputs.background, gradients.background},
                        inputs.depth_range,
                        options.mode,
                        options.sigma,
                        options.gamma,
                        {image, grad_image},
                        record});
}

}  // namespace situ3d
