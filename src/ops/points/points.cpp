#include "situ3d/points.hpp"

#include <cmath>

#include "ops/points/jobs.hpp"

namespace situ3d {
namespace {

SearchJob checked_search(const Checker& check, const Clouds& points, const Clouds& queries,
                         const Neighbors& neighbors) {
  const auto [clouds, count, dimensions] = points.points.shape;
  const auto [rows, query_count, k] = neighbors.indices.shape;
  check.views({{"points", points.points, {kAny, kAny, kAny}},
               {"queries", queries.points, {clouds, kAny, dimensions}}});
  check.views({{"indices", neighbors.indices, {clouds, queries.points.shape[1], kAny}},
               {"distances", neighbors.distances, neighbors.indices.shape}});
  check.at_most("k", k, "neighbours", kMaxPoints);
  SearchJob job = {};
  job.points = checked_batch(check, "points", "lengths", points);
  job.queries = checked_batch(check, "queries", "query_lengths", queries);
  job.indices = neighbors.indices.data;
  job.distances = or_null(neighbors.distances).data;
  job.k = static_cast<int32_t>(k);
  return job;
}

FeatureShape feature_shape(const Checker& check, std::string_view name,
                           const std::array<int64_t, 3>& shape, Layout layout) {
  check.at_most(name, std::max(shape[1], shape[2]), "points or channels", kMaxPoints);
  const bool first = layout == Layout::channels_first;
  return {static_cast<int32_t>(shape[first ? 2 : 1]), static_cast<int32_t>(shape[first ? 1 : 2]),
          first};
}

std::array<int64_t, 3> shape_of(int64_t clouds, int64_t rows, int64_t channels, Layout layout) {
  if (layout == Layout::channels_first) return {clouds, channels, rows};
  return {clouds, rows, channels};
}

/// `source` gives the shape of the features, and `target` is checked against it.
Transfer checked_transfer(const Checker& check, const View<const float, 3>& source,
                          const View<const int32_t, 3>& indices, std::string_view target_name,
                          const View<const float, 3>& target, Layout layout) {
  const int64_t clouds = source.shape[0];
  const FeatureShape shape = feature_shape(check, "features", source.shape, layout);
  check.views(
      {{"features", source, {kAny, kAny, kAny}}, {"indices", indices, {clouds, kAny, kAny}}});
  check.views({{target_name, target, shape_of(clouds, indices.shape[1], shape.channels, layout)}});
  check.at_most("indices", indices.shape[2], "neighbours", kMaxPoints);
  return {clouds, shape, feature_shape(check, "indices", target.shape, layout), indices.data,
          static_cast<int32_t>(indices.shape[2])};
}

void check_voxels(const Checker& check, const Voxels<const int32_t>& voxels) {
  check.views({{"order", voxels.order, {kAny, kAny}}, {"ends", voxels.ends, voxels.order.shape}});
  check.at_most("order", voxels.order.size(), "points in all", kMaxPoints);
}

}  // namespace

void farthest_points(const Context& ctx, const Clouds& clouds, View<int32_t, 2> samples,
                     OptionalView<const int32_t, 1> starts) {
  const Checker check("farthest_points", ctx);
  const Batch batch = checked_batch(check, "points", "lengths", clouds);
  check.views({{"points", clouds.points, clouds.points.shape},
               {"starts", starts, {batch.clouds}},
               {"samples", samples, {batch.clouds, kAny}}});
  if (samples.size() > 0) dispatch(ctx, FarthestPointsJob{batch, or_null(starts).data, samples});
}

void farthest_points_by_distance(const Context& ctx, View<const float, 3> distances,
                                 View<int32_t, 2> samples, OptionalView<const int32_t, 1> lengths) {
  const Checker check("farthest_points_by_distance", ctx);
  const auto [clouds, count, columns] = distances.shape;
  check.views({{"distances", distances, {kAny, count, count}},
               {"lengths", lengths, {clouds}},
               {"samples", samples, {clouds, kAny}}});
  check.at_most("distances", std::max(clouds, clouds * count), "points in all", kMaxPoints);
  const auto side = static_cast<int32_t>(count);
  const Batch rows{distances.data, or_null(lengths).data, static_cast<int32_t>(clouds), side, side};
  if (samples.size() > 0) dispatch(ctx, FarthestByDistanceJob{rows, samples});
}

void knn(const Context& ctx, const Clouds& points, const Clouds& queries,
         const Neighbors& neighbors, Metric metric) {
  SearchJob job = checked_search(Checker("knn", ctx), points, queries, neighbors);
  job.metric = metric;
  if (neighbors.indices.size() > 0) dispatch(ctx, job);
}

void ball_query(const Context& ctx, const Clouds& points, const Clouds& queries,
                const Neighbors& neighbors, float radius, float min_radius) {
  const Checker check("ball_query", ctx);
  check.that(radius >= 0, "`radius` must not be negative, got ", radius);
  check.that(min_radius >= 0 && min_radius <= radius,
             "`min_radius` must be between 0 and `radius`, got ", min_radius);
  SearchJob job = checked_search(check, points, queries, neighbors);
  job.in_ball = true;
  job.min_squared = min_radius * min_radius;
  job.max_squared = radius * radius;
  if (neighbors.indices.size() > 0) dispatch(ctx, job);
}

void neighbor_distances_backward(const Context& ctx, View<const float, 3> points,
                                 View<const float, 3> queries, View<const int32_t, 3> indices,
                                 View<const float, 3> grad_distances,
                                 OptionalView<float, 3> grad_points,
                                 OptionalView<float, 3> grad_queries, Metric metric) {
  const Checker check("neighbor_distances_backward", ctx);
  const auto [clouds, count, dimensions] = points.shape;
  check.views({{"points", points, {kAny, kAny, kAny}},
               {"queries", queries, {clouds, kAny, dimensions}},
               {"indices", indices, {clouds, queries.shape[1], kAny}},
               {"grad_distances", grad_distances, indices.shape},
               {"grad_points", grad_points, points.shape},
               {"grad_queries", grad_queries, queries.shape}});
  dispatch(ctx, DistancesBackwardJob{checked_batch(check, "points", "", {points}),
                                     checked_batch(check, "queries", "", {queries}), indices,
                                     grad_distances, or_null(grad_points), or_null(grad_queries),
                                     metric});
}

void sum_features(const Context& ctx, View<const float, 3> features, View<const int32_t, 3> indices,
                  OptionalView<const float, 3> weights, View<float, 3> sums, Layout layout) {
  const Checker check("sum_features", ctx);
  const Transfer transfer = checked_transfer(check, features, indices, "sums", sums, layout);
  check.views({{"indices", indices, indices.shape}, {"weights", weights, indices.shape}});
  dispatch(ctx, SumFeaturesJob{transfer, features.data, or_null(weights).data, sums.data});
}

void sum_features_backward(const Context& ctx, OptionalView<const float, 3> features,
                           View<const int32_t, 3> indices, OptionalView<const float, 3> weights,
                           View<const float, 3> grad_sums, OptionalView<float, 3> grad_features,
                           OptionalView<float, 3> grad_weights, Layout layout) {
  const Checker check("sum_features_backward", ctx);
  check.that(features || !grad_weights, "`grad_weights` needs `features`, got none");
  if (!features && !grad_features) return;
  const View<const float, 3> like = features ? *features : View<const float, 3>(*grad_features);
  const Transfer transfer = checked_transfer(check, like, indices, "grad_sums", grad_sums, layout);
  check.views({{"weights", weights, indices.shape},
               {"grad_features", grad_features, like.shape},
               {"grad_weights", grad_weights, indices.shape}});
  dispatch(ctx,
           SumFeaturesBackwardJob{transfer, or_null(features).data, or_null(weights).data,
                                  grad_sums.data, or_null(grad_features), or_null(grad_weights)});
}

void max_pool_features(const Context& ctx, View<const float, 3> features,
                       View<const int32_t, 3> indices, View<float, 3> maxima,
                       OptionalView<int32_t, 3> sources, Layout layout) {
  const Checker check("max_pool_features", ctx);
  const Transfer transfer = checked_transfer(check, features, indices, "maxima", maxima, layout);
  check.views({{"sources", sources, maxima.shape}});
  dispatch(ctx, MaxFeaturesJob{transfer, features.data, maxima.data, or_null(sources).data});
}

void max_pool_features_backward(const Context& ctx, View<const int32_t, 3> sources,
                                View<const float, 3> grad_maxima, View<float, 3> grad_features,
                                Layout layout) {
  const Checker check("max_pool_features_backward", ctx);
  const int64_t clouds = sources.shape[0];
  const FeatureShape target = feature_shape(check, "sources", sources.shape, layout);
  check.views({{"sources", sources, {kAny, kAny, kAny}},
               {"grad_maxima", grad_maxima, sources.shape},
               {"grad_features", grad_features, shape_of(clouds, kAny, target.channels, layout)}});
  const FeatureShape source = feature_shape(check, "grad_features", grad_features.shape, layout);
  dispatch(ctx, MaxFeaturesBackwardJob{
                    {clouds, source, target, sources.data, 1}, grad_maxima.data, grad_features});
}

void points_in_boxes(const Context& ctx, const Clouds& clouds, View<const float, 3> boxes,
                     OptionalView<uint8_t, 3> inside, OptionalView<int32_t, 2> first_box) {
  const Checker check("points_in_boxes", ctx);
  const Batch batch = checked_batch(check, "points", "lengths", clouds, 3);
  check.views({{"points", clouds.points, clouds.points.shape},
               {"boxes", boxes, {batch.clouds, kAny, 7}},
               {"inside", inside, {batch.clouds, batch.capacity, boxes.shape[1]}},
               {"first_box", first_box, {batch.clouds, batch.capacity}}});
  check.at_most("boxes", boxes.shape[1], "boxes", kMaxPoints);
  dispatch(ctx, PointsInBoxesJob{batch, boxes, or_null(inside).data, or_null(first_box).data});
}

void voxelize(const Context& ctx, const Clouds& clouds, float size, const Voxels<int32_t>& voxels,
              View<int32_t, 2> voxel_of_point) {
  const Checker check("voxelize", ctx);
  const Batch batch = checked_batch(check, "points", "lengths", clouds, 3);
  check.that(size > 0 && std::isfinite(size), "`size` must be positive and finite, got ", size);
  const std::array<int64_t, 2> shape = {batch.clouds, batch.capacity};
  check.views({{"order", voxels.order, shape},
               {"ends", voxels.ends, shape},
               {"voxel_of_point", voxel_of_point, shape}});
  dispatch(ctx, VoxelizeJob{batch, size, voxels, voxel_of_point.data});
}

void voxel_means(const Context& ctx, const Voxels<const int32_t>& voxels,
                 View<const float, 3> values, View<float, 3> means) {
  const Checker check("voxel_means", ctx);
  check_voxels(check, voxels);
  check.views({{"order", voxels.order, voxels.order.shape},
               {"values", values, {voxels.order.shape[0], voxels.order.shape[1], kAny}},
               {"means", means, values.shape}});
  dispatch(ctx, VoxelMeansJob{voxels, values, means.data});
}

void voxel_labels(const Context& ctx, const Voxels<const int32_t>& voxels,
                  View<const int32_t, 2> voxel_of_point, View<const int32_t, 2> labels,
                  View<int32_t, 2> winners) {
  const Checker check("voxel_labels", ctx);
  check_voxels(check, voxels);
  check.views({{"voxel_of_point", voxel_of_point, voxels.order.shape},
               {"labels", labels, voxels.order.shape},
               {"winners", winners, voxels.order.shape}});
  dispatch(ctx, VoxelLabelsJob{voxels, voxel_of_point.data, labels.data, winners.data});
}

}  // namespace situ3d
