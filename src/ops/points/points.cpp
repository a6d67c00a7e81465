#include "situ3d/points.hpp"

#include "ops/points/boxes_op.hpp"
#include "ops/points/features_op.hpp"
#include "ops/points/sampling_op.hpp"
#include "ops/points/search_op.hpp"
#include "ops/points/voxels_op.hpp"
#include "runtime/operator/operator.hpp"

namespace situ3d {
namespace {

const Operator<FarthestPointsOp> kFarthestPoints("farthest_points");
const Operator<FarthestByDistanceOp> kFarthestByDistance("farthest_points_by_distance");
const Operator<KnnOp> kKnn("knn");
const Operator<KnnColumnsOp> kKnnColumns("knn_columns");
const Operator<BallQueryOp> kBallQuery("ball_query");
const Operator<GatherFeaturesOp> kGatherFeatures("gather_features");
const Operator<SumFeaturesOp> kSumFeatures("sum_features");
const Operator<MaxPoolFeaturesOp> kMaxPoolFeatures("max_pool_features");
const Operator<PointsInBoxesOp> kPointsInBoxes("points_in_boxes");
const Operator<VoxelizeOp> kVoxelize("voxelize");
const Operator<VoxelMeansOp> kVoxelMeans("voxel_means");
const Operator<VoxelLabelsOp> kVoxelLabels("voxel_labels");

}  // namespace

void farthest_points(const Context& ctx, const Clouds& clouds, View<int32_t, 2> samples,
                     OptionalView<const int32_t, 1> starts) {
  kFarthestPoints.forward(ctx, {clouds.points, clouds.lengths, starts, samples});
}

void farthest_points_by_distance(const Context& ctx, View<const float, 3> distances,
                                 View<int32_t, 2> samples, OptionalView<const int32_t, 1> lengths) {
  kFarthestByDistance.forward(ctx, {distances, lengths, samples});
}

void knn(const Context& ctx, const Clouds& points, const Clouds& queries,
         const Neighbors& neighbors, Metric metric) {
  kKnn.forward(ctx, {points.points, queries.points, points.lengths, queries.lengths, metric,
                     neighbors.distances, neighbors.indices});
}

void ball_query(const Context& ctx, const Clouds& points, const Clouds& queries,
                const Neighbors& neighbors, float radius, float min_radius) {
  kBallQuery.forward(ctx, {points.points, queries.points, points.lengths, queries.lengths, radius,
                           min_radius, neighbors.distances, neighbors.indices});
}

void neighbor_distances_backward(const Context& ctx, View<const float, 3> points,
                                 View<const float, 3> queries, View<const int32_t, 3> indices,
                                 View<const float, 3> grad_distances,
                                 OptionalView<float, 3> grad_points,
                                 OptionalView<float, 3> grad_queries, Metric metric) {
  kKnn.backward(ctx, {{points, grad_points},
                      {queries, grad_queries},
                      {},
                      {},
                      metric,
                      {{}, grad_distances},
                      indices});
}

void sum_features(const Context& ctx, View<const float, 3> features, View<const int32_t, 3> indices,
                  OptionalView<const float, 3> weights, View<float, 3> sums, Layout layout) {
  kSumFeatures.forward(ctx, {features, indices, weights, layout == Layout::channels_first, sums});
}

void sum_features_backward(const Context& ctx, OptionalView<const float, 3> features,
                           View<const int32_t, 3> indices, OptionalView<const float, 3> weights,
                           View<const float, 3> grad_sums, OptionalView<float, 3> grad_features,
                           OptionalView<float, 3> grad_weights, Layout layout) {
  if (!features && !grad_features && !grad_weights) return;
  kSumFeatures.backward(ctx, {{features, grad_features},
                              indices,
                              {weights, grad_weights},
                              layout == Layout::channels_first,
                              {{}, grad_sums}});
}

void max_pool_features(const Context& ctx, View<const float, 3> features,
                       View<const int32_t, 3> indices, View<float, 3> maxima,
                       OptionalView<int32_t, 3> sources, Layout layout) {
  kMaxPoolFeatures.forward(ctx,
                           {features, indices, layout == Layout::channels_first, maxima, sources});
}

void max_pool_features_backward(const Context& ctx, View<const int32_t, 3> sources,
                                View<const float, 3> grad_maxima, View<float, 3> grad_features,
                                Layout layout) {
  kMaxPoolFeatures.backward(
      ctx, {{{}, grad_features}, {}, layout == Layout::channels_first, {{}, grad_maxima}, sources});
}

void points_in_boxes(const Context& ctx, const Clouds& clouds, View<const float, 3> boxes,
                     OptionalView<uint8_t, 3> inside, OptionalView<int32_t, 2> first_box) {
  kPointsInBoxes.forward(ctx, {clouds.points, boxes, clouds.lengths, inside, first_box});
}

void voxelize(const Context& ctx, const Clouds& clouds, float size, const Voxels<int32_t>& voxels,
              View<int32_t, 2> voxel_of_point) {
  kVoxelize.forward(
      ctx, {clouds.points, size, clouds.lengths, voxel_of_point, voxels.order, voxels.ends});
}

void voxel_means(const Context& ctx, const Voxels<const int32_t>& voxels,
                 View<const float, 3> values, View<float, 3> means) {
  const auto unused_assignment = voxels.order;
  kVoxelMeans.forward(ctx, {unused_assignment, voxels.order, voxels.ends, values, means});
}

void voxel_labels(const Context& ctx, const Voxels<const int32_t>& voxels,
                  View<const int32_t, 2> voxel_of_point, View<const int32_t, 2> labels,
                  View<int32_t, 2> winners) {
  kVoxelLabels.forward(ctx, {voxel_of_point, voxels.order, voxels.ends, labels, winners});
}

}  // namespace situ3d
