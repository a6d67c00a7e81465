#include "situ3d/fragments.hpp"

#include <cmath>

#include "ops/fragments/jobs.hpp"
#include "runtime/check.hpp"
#include "runtime/memory.hpp"

namespace situ3d {
namespace {

template <class T, int Rank>
View<T, 4> as_slots(const View<T, Rank>& view) {
  const auto& shape = view.shape;
  return {view.data, {shape[0], shape[1], shape[2] * shape[3], Rank == 5 ? view.row_size() : 1}};
}

template <class Word, class T>
View<Word, 4> as_words(const View<T, 4>& ids) {
  const auto [images, height, slots, one] = as_slots(ids).shape;
  return {reinterpret_cast<Word*>(ids.data), {images, height, slots, 2}};
}

std::array<int64_t, 5> with_channels(const std::array<int64_t, 4>& shape, int64_t channels) {
  return {shape[0], shape[1], shape[2], shape[3], channels};
}

Meshes check_meshes(const Checker& check, std::string_view name, const MeshBatch& batch,
                    int64_t channels, const View<const int64_t, 4>& ids) {
  const auto [images, height, width, layers] = ids.shape;
  check.views({{name, batch.vertices, {kAny, kAny, channels}},
               {"faces", batch.faces, {kAny, kAny, 3}},
               {"first_faces", batch.first_faces, {images}},
               {"fragments", ids, {kAny, kAny, kAny, kAny}}});
  check.batch(name, batch.vertices.shape[0], images);
  check.at_most(name, batch.vertices.shape[1], "vertices", kMaxInt);
  check.at_most(name, batch.vertices.shape[2], "channels", kMaxInt / 2);
  check.at_most("faces", batch.faces.shape[1], "rows", kMaxFaces);
  check.at_most("fragments", std::max({images, height, width * layers}), "slots a side", kMaxInt);
  return {batch.vertices, batch.faces, or_null(batch.first_faces).data};
}

SoftScene check_scene(const Checker& check, const MeshBatch& positions,
                      const View<const int64_t, 4>& ids, const SoftRasterOptions& options) {
  const auto [images, height, width, layers] = ids.shape;
  const Meshes meshes = check_meshes(check, "positions", positions, 4, ids);
  check.batch("faces", positions.faces.shape[0], images);
  check.views({{"near", options.near, {kAny}}});
  if (options.near) check.batch("near", options.near->shape[0], images);
  check.at_most("fragments", std::max(height, width), "pixels a side", kMaxResolution);
  check.at_most("fragments", layers, "layers", kMaxLayers);
  check.that(std::isfinite(options.blur) && options.blur >= 0,
             "`blur` must be finite and not negative, got ", options.blur);
  return {meshes,
          or_null(options.near),
          static_cast<int32_t>(images),
          static_cast<int32_t>(height),
          static_cast<int32_t>(width),
          static_cast<int32_t>(layers),
          1 / static_cast<float>(std::max<int64_t>(std::min(height, width), 1)),
          options.blur,
          options.clip_barycentrics,
          options.cull_backfaces};
}

SoftScene check_silhouette(const Checker& check, const MeshBatch& positions, float sigma,
                           const View<const float, 3>& alpha, const SoftRasterOptions& options) {
  check.that(std::isfinite(sigma) && sigma >= 1e-20F, "`sigma` must be finite and positive, got ",
             sigma);
  const auto [images, height, width] = alpha.shape;
  // The scene is that of fragments with no layers.
  const View<const int64_t, 4> layer{
      nullptr, {images, height, width, 0}, positions.vertices.device};
  const SoftScene scene = check_scene(check, positions, layer, options);
  check.views({{"alpha", alpha, {kAny, kAny, kAny}}});
  return scene;
}

Meshes check_attributes(const Checker& check, const MeshBatch& attributes,
                        const View<const int64_t, 4>& ids,
                        const View<const float, 5>& barycentrics) {
  Meshes meshes = check_meshes(check, "attributes", attributes, kAny, ids);
  check.views({{"barycentrics", barycentrics, with_channels(ids.shape, 3)}});
  if (meshes.faces.shape[0] > 0) check.batch("faces", meshes.faces.shape[0], ids.shape[0]);
  return meshes;
}

void check_cameras(const Checker& check, const View<const float, 3>& points,
                   const Cameras& cameras) {
  check.views({{"points", points, {kAny, kAny, 3}},
               {"rotations", cameras.rotations, {kAny, 3, 3}},
               {"translations", cameras.translations, {kAny, 3}},
               {"projections", cameras.projections, {kAny, 4, 4}}});
  check.batch("rotations", cameras.rotations.shape[0], points.shape[0]);
  check.batch("translations", cameras.translations.shape[0], points.shape[0]);
  check.batch("projections", cameras.projections.shape[0], points.shape[0]);
  check.at_most("points", points.shape[1], "rows", kMaxInt);
}

}  // namespace

void project(const Context& ctx, View<const float, 3> points, const Cameras& cameras,
             View<float, 3> positions) {
  const Checker check("project", ctx);
  check_cameras(check, points, cameras);
  check.views({{"positions", positions, {points.shape[0], points.shape[1], 4}}});
  dispatch(ctx, ProjectJob{cameras, as_row(points), as_row(positions)});
}

void project_backward(const Context& ctx, View<const float, 3> points, const Cameras& cameras,
                      View<const float, 3> grad_positions, OptionalView<float, 3> grad_points,
                      OptionalView<float, 3> grad_cameras) {
  const Checker check("project_backward", ctx);
  check_cameras(check, points, cameras);
  check.views({{"grad_positions", grad_positions, {points.shape[0], points.shape[1], 4}},
               {"grad_points", grad_points, points.shape},
               {"grad_cameras", grad_cameras, {points.shape[0], 8, 4}}});
  dispatch(ctx, ProjectBackwardJob{cameras, as_row(points), as_row(grad_positions),
                                   as_row(or_null(grad_points)), or_null(grad_cameras)});
}

void rasterize_soft(const Context& ctx, const MeshBatch& positions, const Fragments& fragments,
                    const SoftRasterOptions& options) {
  const Checker check("rasterize_soft", ctx);
  const SoftScene scene = check_scene(check, positions, fragments.faces, options);
  const auto& shape = fragments.faces.shape;
  check.views({{"depths", fragments.depths, shape},
               {"barycentrics", fragments.barycentrics, with_channels(shape, 3)},
               {"distances", fragments.distances, shape}});
  if (fragments.faces.size() == 0) return;
  dispatch(ctx, SoftRasterJob{scene, as_words<int32_t>(fragments.faces), as_slots(fragments.depths),
                              as_slots(fragments.barycentrics), as_slots(fragments.distances)});
}

void rasterize_soft_backward(const Context& ctx, const MeshBatch& positions,
                             View<const int64_t, 4> faces, const FragmentGradients& gradients,
                             View<float, 3> grad_positions, const SoftRasterOptions& options) {
  const Checker check("rasterize_soft_backward", ctx);
  const SoftScene scene = check_scene(check, positions, faces, options);
  check.views({{"grad_depths", gradients.depths, faces.shape},
               {"grad_barycentrics", gradients.barycentrics, with_channels(faces.shape, 3)},
               {"grad_distances", gradients.distances, faces.shape},
               {"grad_positions", grad_positions, positions.vertices.shape}});
  dispatch(ctx, SoftRasterBackwardJob{scene, as_words<const int32_t>(faces),
                                      as_slots(or_null(gradients.depths)),
                                      as_slots(or_null(gradients.barycentrics)),
                                      as_slots(or_null(gradients.distances)), grad_positions});
}

void soft_silhouette(const Context& ctx, const MeshBatch& positions, float sigma,
                     View<float, 3> alpha, const SoftRasterOptions& options) {
  const Checker check("soft_silhouette", ctx);
  const SoftScene scene = check_silhouette(check, positions, sigma, alpha, options);
  if (alpha.size() > 0) dispatch(ctx, SilhouetteJob{scene, 1 / sigma, alpha.data});
}

void soft_silhouette_backward(const Context& ctx, const MeshBatch& positions, float sigma,
                              View<const float, 3> alpha, View<const float, 3> grad_alpha,
                              View<float, 3> grad_positions, const SoftRasterOptions& options) {
  const Checker check("soft_silhouette_backward", ctx);
  const SoftScene scene = check_silhouette(check, positions, sigma, alpha, options);
  check.views({{"grad_alpha", grad_alpha, alpha.shape},
               {"grad_positions", grad_positions, positions.vertices.shape}});
  if (alpha.size() == 0) return fill_zero(ctx, grad_positions.data, grad_positions.size());
  dispatch(ctx,
           SilhouetteBackwardJob{scene, 1 / sigma, alpha.data, grad_alpha.data, grad_positions});
}

void interpolate_fragments(const Context& ctx, const MeshBatch& attributes,
                           View<const int64_t, 4> faces, View<const float, 5> barycentrics,
                           View<float, 5> values) {
  const Checker check("interpolate_fragments", ctx);
  const Meshes meshes = check_attributes(check, attributes, faces, barycentrics);
  check.views({{"values", values, with_channels(faces.shape, meshes.vertices.row_size())}});
  dispatch(ctx, InterpolateFragmentsJob{meshes, as_words<const int32_t>(faces),
                                        as_slots(barycentrics), as_slots(values)});
}

void interpolate_fragments_backward(const Context& ctx, const MeshBatch& attributes,
                                    View<const int64_t, 4> faces, View<const float, 5> barycentrics,
                                    View<const float, 5> grad_values,
                                    OptionalView<float, 3> grad_attributes,
                                    OptionalView<float, 5> grad_barycentrics) {
  const Checker check("interpolate_fragments_backward", ctx);
  const Meshes meshes = check_attributes(check, attributes, faces, barycentrics);
  check.views({{"grad_values", grad_values, with_channels(faces.shape, meshes.vertices.row_size())},
               {"grad_attributes", grad_attributes, meshes.vertices.shape},
               {"grad_barycentrics", grad_barycentrics, barycentrics.shape}});
  dispatch(ctx, InterpolateFragmentsBackwardJob{meshes, as_words<const int32_t>(faces),
                                                as_slots(barycentrics), as_slots(grad_values),
                                                or_null(grad_attributes),
                                                as_slots(or_null(grad_barycentrics))});
}

}  // namespace situ3d
