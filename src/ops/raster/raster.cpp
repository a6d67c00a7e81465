#include "situ3d/raster.hpp"

#include "ops/raster/jobs.hpp"
#include "runtime/check.hpp"

namespace situ3d {
namespace {

void check_mesh(const Checker& check, std::string_view name, const Mesh& mesh, int64_t images) {
  check.batch(name, mesh.vertices.shape[0], images);
  check.at_most(name, mesh.vertices.shape[1], "vertices", kMaxInt);
  check.at_most(name, mesh.vertices.shape[2], "channels", kMaxInt / 2);
  check.at_most("faces", mesh.faces.shape[0], "rows", kMaxFaces);
}

void check_image(const Checker& check, const View<const float, 4>& samples) {
  check.at_most("samples", std::max(samples.shape[1], samples.shape[2]), "pixels a side", kMaxInt);
}

void check_ranges(const Checker& check, std::span<const FaceRange> ranges, int64_t images,
                  int64_t faces) {
  check.that(ranges.empty() || std::ssize(ranges) == images, "`ranges` must have ", images,
             " rows (one per image), got ", ranges.size());
  for (size_t image = 0; image < ranges.size(); ++image) {
    const auto [first, count] = ranges[image];
    check.that(first >= 0 && count >= 0 && int64_t{first} + count <= faces, "row ", image,
               " of `ranges` must lie within the ", faces, " faces, got first ", first,
               " and count ", count);
  }
}

void check_interpolate_inputs(const Checker& check, const Mesh& mesh,
                              const View<const float, 4>& samples,
                              const OptionalView<const float, 4>& derivatives) {
  check.views({{"attributes", mesh.vertices, {kAny, kAny, kAny}},
               {"faces", mesh.faces, {kAny, 3}},
               {"samples", samples, {kAny, kAny, kAny, 4}},
               {"derivatives", derivatives, samples.shape}});
  check_mesh(check, "attributes", mesh, samples.shape[0]);
  check_image(check, samples);
}

void check_antialias_inputs(const Checker& check, const Mesh& mesh,
                            const View<const float, 4>& color,
                            const View<const float, 4>& samples) {
  const auto [images, height, width, words] = samples.shape;
  check.views({{"color", color, {images, height, width, kAny}},
               {"samples", samples, {kAny, kAny, kAny, 4}},
               {"positions", mesh.vertices, {kAny, kAny, 4}},
               {"faces", mesh.faces, {kAny, 3}}});
  check_mesh(check, "positions", mesh, images);
  check_image(check, samples);
  check.at_most("color", color.row_size(), "channels", kMaxInt);
}

}  // namespace

void rasterize(const Context& ctx, View<const float, 3> positions, View<const int32_t, 2> faces,
               View<float, 4> samples, OptionalView<float, 4> derivatives,
               const RasterizeOptions& options) {
  const Checker check("rasterize", ctx);
  const Mesh mesh{positions, faces};
  const auto [images, height, width, words] = samples.shape;
  check.views({{"positions", positions, {kAny, kAny, 4}},
               {"faces", faces, {kAny, 3}},
               {"behind", options.behind, samples.shape}});
  check.views(
      {{"samples", samples, {kAny, kAny, kAny, 4}}, {"derivatives", derivatives, samples.shape}});
  check_mesh(check, "positions", mesh, images);
  check.at_most("samples", std::max(height, width), "pixels a side", kMaxResolution);
  check_ranges(check, options.ranges, images, faces.shape[0]);
  if (samples.size() == 0) return;
  dispatch(ctx, RasterizeJob{mesh, samples, or_null(derivatives), or_null(options.behind),
                             options.ranges, options.cull_backfaces});
}

void rasterize_backward(const Context& ctx, View<const float, 3> positions,
                        View<const int32_t, 2> faces, View<const float, 4> samples,
                        OptionalView<const float, 4> grad_samples,
                        OptionalView<const float, 4> grad_derivatives,
                        View<float, 3> grad_positions) {
  const Checker check("rasterize_backward", ctx);
  const Mesh mesh{positions, faces};
  check.views({{"positions", positions, {kAny, kAny, 4}},
               {"faces", faces, {kAny, 3}},
               {"samples", samples, {kAny, kAny, kAny, 4}},
               {"grad_samples", grad_samples, samples.shape},
               {"grad_derivatives", grad_derivatives, samples.shape},
               {"grad_positions", grad_positions, positions.shape}});
  check_mesh(check, "positions", mesh, samples.shape[0]);
  check_image(check, samples);
  dispatch(ctx, RasterizeBackwardJob{mesh, samples, or_null(grad_samples),
                                     or_null(grad_derivatives), grad_positions});
}

void interpolate(const Context& ctx, View<const float, 3> attributes, View<const int32_t, 2> faces,
                 View<const float, 4> samples, OptionalView<const float, 4> derivatives,
                 View<float, 4> values, OptionalView<float, 4> value_derivatives) {
  const Checker check("interpolate", ctx);
  const Mesh mesh{attributes, faces};
  const auto [images, height, width, words] = samples.shape;
  const int64_t channels = attributes.row_size();
  check_interpolate_inputs(check, mesh, samples, derivatives);
  check.views({{"values", values, {images, height, width, channels}},
               {"value_derivatives", value_derivatives, {images, height, width, 2 * channels}}});
  check.that(derivatives.has_value() == value_derivatives.has_value(),
             "`derivatives` and `value_derivatives` must come together");
  dispatch(ctx,
           InterpolateJob{mesh, samples, or_null(derivatives), values, or_null(value_derivatives)});
}

void interpolate_backward(const Context& ctx, View<const float, 3> attributes,
                          View<const int32_t, 2> faces, View<const float, 4> samples,
                          OptionalView<const float, 4> derivatives,
                          OptionalView<const float, 4> grad_values,
                          OptionalView<const float, 4> grad_value_derivatives,
                          OptionalView<float, 3> grad_attributes,
                          OptionalView<float, 4> grad_samples,
                          OptionalView<float, 4> grad_derivatives) {
  const Checker check("interpolate_backward", ctx);
  const Mesh mesh{attributes, faces};
  const auto [images, height, width, words] = samples.shape;
  const int64_t channels = attributes.row_size();
  check_interpolate_inputs(check, mesh, samples, derivatives);
  check.views(
      {{"grad_values", grad_values, {images, height, width, channels}},
       {"grad_value_derivatives", grad_value_derivatives, {images, height, width, 2 * channels}},
       {"grad_attributes", grad_attributes, attributes.shape},
       {"grad_samples", grad_samples, samples.shape},
       {"grad_derivatives", grad_derivatives, samples.shape}});
  check.that(derivatives || !grad_value_derivatives,
             "`grad_value_derivatives` needs `derivatives`");
  dispatch(ctx, InterpolateBackwardJob{mesh, samples, or_null(derivatives), or_null(grad_values),
                                       or_null(grad_value_derivatives), or_null(grad_attributes),
                                       or_null(grad_samples), or_null(grad_derivatives)});
}

void edge_topology(const Context& ctx, View<const int32_t, 2> faces, View<int32_t, 2> topology) {
  const Checker check("edge_topology", ctx);
  check.views({{"faces", faces, {kAny, 3}}, {"topology", topology, faces.shape}});
  check.at_most("faces", faces.shape[0], "rows", kMaxFaces);
  if (faces.size() > 0) dispatch(ctx, TopologyJob{faces, topology});
}

void antialias(const Context& ctx, View<const float, 4> color, View<const float, 4> samples,
               View<const float, 3> positions, View<const int32_t, 2> faces,
               View<const int32_t, 2> topology, View<float, 4> blended,
               View<uint8_t, 3> crossings) {
  const Checker check("antialias", ctx);
  const Mesh mesh{positions, faces};
  const auto [images, height, width, words] = samples.shape;
  check_antialias_inputs(check, mesh, color, samples);
  check.views({{"topology", topology, faces.shape},
               {"blended", blended, color.shape},
               {"crossings", crossings, {images, height, width}}});
  dispatch(ctx, AntialiasJob{mesh, color, samples, topology, blended, crossings});
}

void antialias_backward(const Context& ctx, View<const float, 4> color,
                        View<const float, 4> samples, View<const float, 3> positions,
                        View<const int32_t, 2> faces, View<const uint8_t, 3> crossings,
                        View<const float, 4> grad_blended, OptionalView<float, 4> grad_color,
                        OptionalView<float, 3> grad_positions) {
  const Checker check("antialias_backward", ctx);
  const Mesh mesh{positions, faces};
  const auto [images, height, width, words] = samples.shape;
  check_antialias_inputs(check, mesh, color, samples);
  check.views({{"crossings", crossings, {images, height, width}},
               {"grad_blended", grad_blended, color.shape},
               {"grad_color", grad_color, color.shape},
               {"grad_positions", grad_positions, positions.shape}});
  dispatch(ctx, AntialiasBackwardJob{mesh, color, samples, crossings, grad_blended,
                                     or_null(grad_color), or_null(grad_positions)});
}

}  // namespace situ3d
