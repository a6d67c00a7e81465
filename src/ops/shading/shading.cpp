#include "situ3d/shading.hpp"

#include <cmath>

#include "ops/shading/jobs.hpp"
#include "runtime/check.hpp"

namespace situ3d {
namespace {

Meshes check_meshes(const Checker& check, const View<const float, 3>& vertices,
                    const View<const int32_t, 3>& faces) {
  check.views({{"vertices", vertices, {kAny, kAny, 3}}, {"faces", faces, {kAny, kAny, 3}}});
  check.batch("faces", faces.shape[0], vertices.shape[0]);
  check.at_most("vertices", vertices.shape[1], "rows", kMaxInt);
  check.at_most("faces", faces.shape[1], "rows", kMaxFaces);
  return {vertices, faces};
}

Surface check_surface(const Checker& check, const PhongInputs& inputs) {
  const auto& shape = inputs.points.shape;
  check.views({{"points", inputs.points, {kAny, kAny, 3}},
               {"normals", inputs.normals, shape},
               {"albedo", inputs.albedo, shape},
               {"lighting", inputs.lighting, {kAny, 16}}});
  check.batch("lighting", inputs.lighting.shape[0], shape[0]);
  check.at_most("points", shape[1], "rows", kMaxInt);
  return {as_row(inputs.points), as_row(inputs.normals), as_row(inputs.albedo), inputs.lighting,
          inputs.directional};
}

Stack check_stack(const Checker& check, const BlendInputs& inputs,
                  const View<const float, 4>& image, const OptionalView<const float, 4>& record,
                  const BlendOptions& options) {
  const auto [images, height, width, layers] = inputs.faces.shape;
  const int64_t channels = image.row_size() - 1;
  check.that(channels >= 0, "`image` needs a channel for alpha, got none");
  check.views({{"fragments", inputs.faces, {kAny, kAny, kAny, kAny}},
               {"colors", inputs.colors, {images, height, width, layers, channels}},
               {"distances", inputs.distances, inputs.faces.shape},
               {"depths", inputs.depths, inputs.faces.shape},
               {"background", inputs.background, {channels}},
               {"depth_range", inputs.depth_range, {kAny, 2}}});
  check.views({{"image", image, {images, height, width, kAny}},
               {"record", record, {images, height, width, 4}}});
  check.that(layers > 0, "`fragments` must have a layer, got shape ", Shape(inputs.faces.shape));
  check.at_most("fragments", layers, "layers", kMaxLayers);
  check.at_most("colors", channels, "channels", kMaxInt / 2);
  const auto require = [&](const char* name, bool present, bool needed) {
    check.that(present || !needed, "this mode needs `", name, "`, got none");
  };
  require("distances", inputs.distances.has_value(), options.mode != BlendMode::hard);
  require("background", inputs.background.has_value(), options.mode != BlendMode::sigmoid);
  require("depths", inputs.depths.has_value(), options.mode == BlendMode::softmax);
  require("depth_range", inputs.depth_range.has_value(), options.mode == BlendMode::softmax);
  if (inputs.depth_range) check.batch("depth_range", inputs.depth_range->shape[0], images);
  // Zero asks for a step, which a very small width gives without dividing by it.
  const auto width_of = [&](const char* name, float value) {
    check.that(std::isfinite(value) && value >= 0, '`', name,
               "` must be finite and not negative, got ", value);
    return std::max(value, 1e-20F);
  };
  return {inputs.faces.data,
          or_null(inputs.colors).data,
          or_null(inputs.distances).data,
          or_null(inputs.depths).data,
          or_null(inputs.background).data,
          or_null(inputs.depth_range),
          images * height * width,
          height * width,
          static_cast<int32_t>(layers),
          static_cast<int32_t>(channels),
          options.mode,
          1 / width_of("sigma", options.sigma),
          width_of("gamma", options.gamma)};
}

}  // namespace

void vertex_normals(const Context& ctx, View<const float, 3> vertices, View<const int32_t, 3> faces,
                    View<float, 3> normals, View<float, 3> sums) {
  const Checker check("vertex_normals", ctx);
  const Meshes meshes = check_meshes(check, vertices, faces);
  check.views({{"normals", normals, vertices.shape}, {"sums", sums, vertices.shape}});
  dispatch(ctx, VertexNormalsJob{meshes, normals, sums});
}

void vertex_normals_backward(const Context& ctx, View<const float, 3> vertices,
                             View<const int32_t, 3> faces, View<const float, 3> sums,
                             View<const float, 3> grad_normals, View<float, 3> grad_vertices) {
  const Checker check("vertex_normals_backward", ctx);
  const Meshes meshes = check_meshes(check, vertices, faces);
  check.views({{"sums", sums, vertices.shape},
               {"grad_normals", grad_normals, vertices.shape},
               {"grad_vertices", grad_vertices, vertices.shape}});
  dispatch(ctx, VertexNormalsBackwardJob{meshes, sums, grad_normals, grad_vertices});
}

void phong(const Context& ctx, const PhongInputs& inputs, View<float, 3> colors) {
  const Checker check("phong", ctx);
  const Surface surface = check_surface(check, inputs);
  check.views({{"colors", colors, inputs.points.shape}});
  dispatch(ctx, PhongJob{surface, as_row(colors)});
}

void phong_backward(const Context& ctx, const PhongInputs& inputs, View<const float, 3> grad_colors,
                    const PhongGradients& gradients) {
  const Checker check("phong_backward", ctx);
  const Surface surface = check_surface(check, inputs);
  const auto& shape = inputs.points.shape;
  check.views({{"grad_colors", grad_colors, shape},
               {"grad_points", gradients.points, shape},
               {"grad_normals", gradients.normals, shape},
               {"grad_albedo", gradients.albedo, shape},
               {"grad_lighting", gradients.lighting, inputs.lighting.shape}});
  dispatch(ctx, PhongBackwardJob{surface, as_row(grad_colors), as_row(or_null(gradients.points)),
                                 as_row(or_null(gradients.normals)),
                                 as_row(or_null(gradients.albedo)), or_null(gradients.lighting)});
}

void blend(const Context& ctx, const BlendInputs& inputs, View<float, 4> image,
           OptionalView<float, 4> record, BlendOptions options) {
  const Checker check("blend", ctx);
  dispatch(ctx, BlendJob{check_stack(check, inputs, image, record, options), image.data,
                         or_null(record).data});
}

void blend_backward(const Context& ctx, const BlendInputs& inputs, View<const float, 4> image,
                    OptionalView<const float, 4> record, View<const float, 4> grad_image,
                    const BlendGradients& gradients, BlendOptions options) {
  const Checker check("blend_backward", ctx);
  const Stack stack = check_stack(check, inputs, image, record, options);
  const auto [images, height, width, layers] = inputs.faces.shape;
  check.that(record || options.mode == BlendMode::hard, "this mode needs `record`, got none");
  check.views({{"grad_image", grad_image, image.shape},
               {"grad_colors", gradients.colors, {images, height, width, layers, stack.channels}},
               {"grad_distances", gradients.distances, inputs.faces.shape},
               {"grad_depths", gradients.depths, inputs.faces.shape},
               {"grad_background", gradients.background, {images, height, width, stack.channels}}});
  dispatch(ctx,
           BlendBackwardJob{stack, image.data, or_null(record).data, grad_image.data,
                            or_null(gradients.colors).data, or_null(gradients.distances).data,
                            or_null(gradients.depths).data, or_null(gradients.background).data});
}

}  // namespace situ3d
