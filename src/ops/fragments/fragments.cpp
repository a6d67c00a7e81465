#include "situ3d/fragments.hpp"

#include "ops/fragments/attributes_op.hpp"
#include "ops/fragments/face_batch_op.hpp"
#include "ops/fragments/lenses_op.hpp"
#include "ops/fragments/projection_op.hpp"
#include "ops/fragments/rasterize_op.hpp"
#include "runtime/operator/operator.hpp"

namespace situ3d {
namespace {

const Operator<BatchFacesOp> kBatchFaces("batch_faces");
const Operator<ViewAngleLensesOp> kViewAngleLenses("view_angle_lenses");
const Operator<CalibratedLensesOp> kCalibratedLenses("calibrated_lenses");
const Operator<ProjectOp> kProject("project");
const Operator<RasterizeSoftOp> kRasterizeSoft("rasterize_soft");
const Operator<SoftSilhouetteOp> kSoftSilhouette("soft_silhouette");
const Operator<LayeredSilhouetteOp> kLayeredSilhouette("layered_silhouette");
const Operator<InterpolateFragmentsOp> kInterpolateFragments("interpolate_fragments");

Value faces_if_any(const MeshBatch& batch) {
  return batch.faces.shape[0] > 0 ? Value(batch.faces) : Value();
}

}  // namespace

void project(const Context& ctx, View<const float, 3> points, const Cameras& cameras,
             View<float, 3> positions) {
  kProject.forward(ctx, {points, cameras.rotations, cameras.translations, cameras.projections,
                         cameras.half_turn, positions});
}

void project_backward(const Context& ctx, View<const float, 3> points, const Cameras& cameras,
                      View<const float, 3> grad_positions, OptionalView<float, 3> grad_points,
                      OptionalView<float, 3> grad_cameras) {
  kProject.backward(ctx, {{points, grad_points},
                          cameras.rotations,
                          cameras.translations,
                          {cameras.projections, grad_cameras},
                          cameras.half_turn,
                          {{}, grad_positions}});
}

void rasterize_soft(const Context& ctx, const MeshBatch& positions, const Fragments& fragments,
                    const SoftRasterOptions& options) {
  kRasterizeSoft.forward(
      ctx, {positions.vertices, positions.faces, positions.first_faces, options.blur, options.near,
            options.clip_barycentrics, options.cull_backfaces, fragments.depths,
            fragments.barycentrics, fragments.distances, fragments.faces});
}

void rasterize_soft_backward(const Context& ctx, const MeshBatch& positions,
                             View<const int64_t, 4> faces, const FragmentGradients& gradients,
                             View<float, 3> grad_positions, const SoftRasterOptions& options) {
  kRasterizeSoft.backward(ctx, {{positions.vertices, grad_positions},
                                positions.faces,
                                positions.first_faces,
                                options.blur,
                                options.near,
                                options.clip_barycentrics,
                                options.cull_backfaces,
                                {{}, gradients.depths},
                                {{}, gradients.barycentrics},
                                {{}, gradients.distances},
                                faces});
}

void soft_silhouette(const Context& ctx, const MeshBatch& positions, float sigma,
                     View<float, 3> alpha, const SoftRasterOptions& options) {
  kSoftSilhouette.forward(
      ctx, {positions.vertices, positions.faces, positions.first_faces, options.blur, options.near,
            options.clip_barycentrics, options.cull_backfaces, sigma, alpha});
}

void soft_silhouette_backward(const Context& ctx, const MeshBatch& positions, float sigma,
                              View<const float, 3> alpha, View<const float, 3> grad_alpha,
                              View<float, 3> grad_positions, const SoftRasterOptions& options) {
  kSoftSilhouette.backward(ctx, {{positions.vertices, grad_positions},
                                 positions.faces,
                                 positions.first_faces,
                                 options.blur,
                                 options.near,
                                 options.clip_barycentrics,
                                 options.cull_backfaces,
                                 sigma,
                                 {alpha, grad_alpha}});
}

void interpolate_fragments(const Context& ctx, const MeshBatch& attributes,
                           View<const int64_t, 4> faces, View<const float, 5> barycentrics,
                           View<float, 5> values) {
  kInterpolateFragments.forward(ctx, {attributes.vertices, faces, barycentrics,
                                      faces_if_any(attributes), attributes.first_faces, values});
}

void interpolate_fragments_backward(const Context& ctx, const MeshBatch& attributes,
                                    View<const int64_t, 4> faces, View<const float, 5> barycentrics,
                                    View<const float, 5> grad_values,
                                    OptionalView<float, 3> grad_attributes,
                                    OptionalView<float, 5> grad_barycentrics) {
  kInterpolateFragments.backward(ctx, {{attributes.vertices, grad_attributes},
                                       faces,
                                       {barycentrics, grad_barycentrics},
                                       faces_if_any(attributes),
                                       attributes.first_faces,
                                       {{}, grad_values}});
}

}  // namespace situ3d
