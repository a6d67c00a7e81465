#include "situ3d/pose.hpp"

#include <cmath>

#include "ops/pose/jobs.hpp"

namespace situ3d {
namespace {

void check_positive(const Checker& check, std::string_view name, float value) {
  check.that(value > 0, '`', name, "` must be positive, got ", value);
}

PairsOfPoints checked_pairs(const Checker& check, const Correspondences& pairs) {
  const Batch source = checked_batch(check, "source", "lengths", pairs.source, 3);
  check.views({{"source", pairs.source.points, pairs.source.points.shape},
               {"target", pairs.target, pairs.source.points.shape},
               {"weights", pairs.weights, {source.clouds, source.capacity}}});
  return {source, pairs.target.data, or_null(pairs.weights).data};
}

}  // namespace

void depth_normals(const Context& ctx, View<const float, 3> depth, View<float, 4> normals,
                   const DepthNormalOptions& options) {
  const Checker check("depth_normals", ctx);
  const auto [images, height, width] = depth.shape;
  check.views(
      {{"depth", depth, {kAny, kAny, kAny}}, {"normals", normals, {images, height, width, 3}}});
  check.at_most("depth", std::max({height, width, height * width}), "pixels in an image",
                kMaxPoints);
  check.that(std::isnormal(options.focal_x) && std::isnormal(options.focal_y),
             "`focal_length` must be finite and not zero, got (", options.focal_x, ", ",
             options.focal_y, ')');
  check.that(options.radius > 0 && options.radius <= 1024,
             "`radius` must be between 1 and 1024, got ", options.radius);
  check_positive(check, "max_depth", options.max_depth);
  check_positive(check, "max_difference", options.max_difference);
  dispatch(ctx, DepthNormalsJob{depth, normals, options});
}

void point_normals(const Context& ctx, View<const float, 3> points,
                   View<const int32_t, 3> neighbors, View<float, 3> normals) {
  const Checker check("point_normals", ctx);
  const Batch batch = checked_batch(check, "points", "", {points}, 3);
  check.views({{"points", points, points.shape},
               {"neighbors", neighbors, {batch.clouds, batch.capacity, kAny}},
               {"normals", normals, points.shape}});
  dispatch(ctx, PointNormalsJob{batch, neighbors, normals.data});
}

void mean_shift(const Context& ctx, const Clouds& votes, const MeanShiftResult& result,
                const MeanShiftOptions& options) {
  const Checker check("mean_shift", ctx);
  const Batch batch = checked_batch(check, "votes", "lengths", votes);
  check.at_most("votes", batch.dimensions, "dimensions", kMaxMeanShiftDimensions);
  check.that(options.bandwidth >= 1e-12F && options.bandwidth <= 1e12F,
             "`bandwidth` must be between 1e-12 and 1e12, got ", options.bandwidth);
  check.that(options.max_steps >= 0, "`max_steps` must not be negative, got ", options.max_steps);
  check.that(options.tolerance >= 0, "`tolerance` must not be negative, got ", options.tolerance);
  check.views({{"centers", result.centers, {batch.clouds, batch.dimensions}},
               {"inliers", result.inliers, {batch.clouds, batch.capacity}},
               {"modes", result.modes, votes.points.shape}});
  dispatch(ctx, MeanShiftJob{batch, result, options});
}

void fit_rigid(const Context& ctx, const Correspondences& pairs, View<float, 3> poses) {
  const Checker check("fit_rigid", ctx);
  const PairsOfPoints checked = checked_pairs(check, pairs);
  check.views({{"poses", poses, {checked.source.clouds, 3, 4}}});
  dispatch(ctx, FitRigidJob{checked, poses.data});
}

void fit_rigid_backward(const Context& ctx, const Correspondences& pairs,
                        View<const float, 3> grad_poses, View<float, 3> grad_source,
                        View<float, 3> grad_target, View<float, 2> grad_weights) {
  const Checker check("fit_rigid_backward", ctx);
  const PairsOfPoints checked = checked_pairs(check, pairs);
  check.views({{"grad_poses", grad_poses, {checked.source.clouds, 3, 4}},
               {"grad_source", grad_source, pairs.target.shape},
               {"grad_target", grad_target, pairs.target.shape},
               {"grad_weights", grad_weights, {checked.source.clouds, checked.source.capacity}}});
  dispatch(ctx, FitRigidBackwardJob{checked, grad_poses.data, grad_source.data, grad_target.data,
                                    grad_weights.data});
}

void transform_points(const Context& ctx, View<const float, 3> poses, View<const float, 3> points,
                      View<float, 3> moved) {
  const Checker check("transform_points", ctx);
  check.views({{"poses", poses, {kAny, 3, 4}},
               {"points", points, {kAny, kAny, 3}},
               {"moved", moved, {poses.shape[0], points.shape[1], 3}}});
  check.batch("points", points.shape[0], poses.shape[0]);
  dispatch(ctx, TransformPointsJob{poses, points, moved});
}

}  // namespace situ3d
