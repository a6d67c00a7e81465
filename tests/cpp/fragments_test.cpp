// fragments.hpp, as a C++ program calls it.
#include "situ3d/fragments.hpp"

#include <gtest/gtest.h>

#include "array.hpp"

namespace situ3d::test {
namespace {

TEST(Project, BackwardIsTheAdjointInThePointsAndTheLens) {
  const Context ctx = Context::cpu();
  const Random<3> points({1, 5, 3});
  const Random<3> rotations({1, 3, 3});
  const Array<float, 2> translations({1, 3});
  const Array<float, 3> lens({1, 4, 4}, {2, 0, 0, 0, 0, 3, 0, 0, 0, 0, 0, 1});
  const Cameras cameras{rotations, translations, lens, true};
  const Array<float, 3> positions({1, 5, 4});
  const Random<3> probe(positions.shape);
  const Array<float, 3> grad_points(points.shape);
  const Array<float, 3> grad_cameras({1, 8, 4});
  project(ctx, points, cameras, positions);
  project_backward(ctx, points, cameras, probe, grad_points, grad_cameras);
  EXPECT_NEAR(inner_product(positions, probe), inner_product(points, grad_points), 1e-5);
  double along_x = 0;
  for (int i = 0; i < 5; ++i) along_x += positions.data[4 * i] * probe.data[4 * i];
  EXPECT_NEAR(along_x, 2 * grad_cameras.data[16], 1e-5);
}

TEST(Fragments, AttributesOfCornersNeedNoFaces) {
  const Context ctx = Context::cpu();
  const Random<3> corners({1, 6, 2});
  const MeshBatch attributes{corners, {nullptr, {0, 0, 3}}};
  const Array<int64_t, 4> faces({1, 1, 2, 1}, {1, -1});
  const Array<float, 5> weights({1, 1, 2, 1, 3}, {0, 1, 0});
  const Array<float, 5> values({1, 1, 2, 1, 2});
  interpolate_fragments(ctx, attributes, faces, weights, values);
  EXPECT_EQ(values.values(), (std::vector{corners.data[8], corners.data[9], 0.F, 0.F}));
  const Array<float, 3> gradient(corners.shape);
  interpolate_fragments_backward(ctx, attributes, faces, weights, values, gradient, {});
  EXPECT_EQ(gradient.data[8], corners.data[8]);
}

TEST(Fragments, ASilhouetteGrowsWhenACornerMovesOut) {
  const Context ctx = Context::cpu();
  const Triangle triangle;
  const MeshBatch mesh{triangle.positions, {triangle.faces.data, {1, 1, 3}}};
  const Array<float, 3> alpha({1, 32, 32});
  const Array<float, 3> mean(alpha.shape, std::vector<float>(1024, 1.0F / 1024));
  const Array<float, 3> gradient(triangle.positions.shape);
  soft_silhouette(ctx, mesh, 0.01F, alpha, {.blur = 0.1F});
  soft_silhouette_backward(ctx, mesh, 0.01F, alpha, mean, gradient, {.blur = 0.1F});
  EXPECT_NEAR(inner_product(alpha, mean), 0.5, 0.1);
  EXPECT_GT(gradient.data[4], 0.1F);
}

}  // namespace
}  // namespace situ3d::test
