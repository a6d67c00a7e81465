// pose.hpp, as a C++ program calls it.
#include "situ3d/pose.hpp"

#include <gtest/gtest.h>

#include "array.hpp"

namespace situ3d::test {
namespace {

TEST(Pose, AFitRecoversThePoseThatMovedThePoints) {
  const Context ctx = Context::cpu();
  Array<float, 3> source({1, 300, 3});
  source.randomize(2);
  const Array<float, 3> pose({1, 3, 4}, {0, -1, 0, 5, 0, 0, 1, 6, -1, 0, 0, 7});
  const Array<float, 3> target(source.shape);
  transform_points(ctx, pose, source, target);
  const Array<float, 3> fitted(pose.shape);
  fit_rigid(ctx, {{source}, target}, fitted);
  for (int i = 0; i < 12; ++i) EXPECT_NEAR(fitted.data[i], pose.data[i], 1e-6);
}

TEST(Pose, MeanShiftElectsTheLargerCluster) {
  const Array<float, 3> votes({1, 5, 1}, {9, 1.01F, 9, 0.99F, 1});
  const Array<float, 2> centers({1, 1});
  const Array<uint8_t, 2> inliers({1, 5});
  const Array<float, 3> modes(votes.shape);
  mean_shift(Context::cpu(), {votes}, {centers, inliers, modes}, {.bandwidth = 0.1F});
  EXPECT_NEAR(centers.data[0], 1, 1e-5);
  EXPECT_EQ(inliers.values(), (std::vector<uint8_t>{0, 1, 0, 1, 1}));
}

TEST(Pose, AShiftOfTheTargetShiftsTheFit) {
  const Random<3> points({1, 4, 3});
  const Array<float, 3> grad_pose({1, 3, 4}, {0, 0, 0, 1});
  const Array<float, 3> grad_source(points.shape);
  const Array<float, 3> grad_target(points.shape);
  fit_rigid_backward(Context::cpu(), {{points}, points}, grad_pose, grad_source, grad_target,
                     Array<float, 2>({1, 4}));
  const Array<float, 3> along_x(points.shape, {1, 0, 0, 1, 0, 0, 1, 0, 0, 1, 0, 0});
  EXPECT_NEAR(inner_product(grad_target, along_x), 1, 1e-5);
  EXPECT_NEAR(inner_product(grad_source, along_x), -1, 1e-5);
}

TEST(Pose, AWallFacesTheCamera) {
  const Context ctx = Context::cpu();
  const Array<float, 4> normals({1, 3, 3, 3});
  depth_normals(ctx, Array<float, 3>({1, 3, 3}, std::vector<float>(9, 2)), normals,
                {.focal_x = 5, .focal_y = 5});
  EXPECT_EQ(normals.data[3 * 4 + 2], -1);
  const Array<float, 3> wall({1, 3, 3}, {0, 0, 2, 1, 0, 2, 0, 1, 2});
  const Array<float, 3> fitted(wall.shape);
  point_normals(ctx, wall, Array<int32_t, 3>(wall.shape, {0, 1, 2, 0, 1, 2, 0, 1, 2}), fitted);
  EXPECT_NEAR(std::abs(fitted.data[2]), 1, 1e-6);
}

}  // namespace
}  // namespace situ3d::test
