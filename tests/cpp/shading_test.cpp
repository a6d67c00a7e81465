// shading.hpp, as a C++ program calls it.
#include "situ3d/shading.hpp"

#include <gtest/gtest.h>

#include "array.hpp"

namespace situ3d::test {
namespace {

TEST(Shading, ASilhouetteGrowsWhenACornerMovesOut) {
  const Context ctx = Context::cpu();
  const Triangle triangle;
  const MeshBatch mesh{triangle.positions, {triangle.faces.data, {1, 1, 3}}};
  const Array<int64_t, 4> faces({1, 32, 32, 2});
  const Array<float, 4> depths(faces.shape);
  const Array<float, 5> barycentrics({1, 32, 32, 2, 3});
  const Array<float, 4> distances(faces.shape);
  const SoftRasterOptions raster{.blur = 0.1F};
  rasterize_soft(ctx, mesh, {faces, depths, barycentrics, distances}, raster);
  EXPECT_EQ(faces.data[0], 0);
  EXPECT_EQ(faces.data[1], -1);
  EXPECT_EQ(depths.data[0], 0.5F);

  // With no colour channels, the image is its alpha.
  const Array<float, 4> alpha({1, 32, 32, 1});
  const Array<float, 4> record({1, 32, 32, 4});
  const BlendInputs layers{.faces = faces, .distances = distances};
  const BlendOptions soft{.mode = BlendMode::sigmoid, .sigma = 0.01F};
  blend(ctx, layers, alpha, record, soft);
  const Array<float, 4> mean(alpha.shape, std::vector<float>(1024, 1.0F / 1024));
  EXPECT_NEAR(inner_product(alpha, mean), 0.5, 0.1);

  const Array<float, 4> grad_distances(faces.shape);
  const Array<float, 3> grad_positions(triangle.positions.shape);
  blend_backward(ctx, layers, alpha, record, mean, {.distances = grad_distances}, soft);
  rasterize_soft_backward(ctx, mesh, faces, {.distances = grad_distances}, grad_positions, raster);
  EXPECT_GT(grad_positions.data[4], 0.1F);
}

TEST(Shading, ATiltedNormalDimsTheLight) {
  const Context ctx = Context::cpu();
  const Array<float, 3> vertices({1, 3, 3}, {0, 0, 0, 1, 0, 0, 0, 1, 0});
  const Array<int32_t, 3> faces({1, 1, 3}, {0, 1, 2});
  const Array<float, 3> normals(vertices.shape);
  const Array<float, 3> sums(vertices.shape);
  vertex_normals(ctx, vertices, faces, normals, sums);
  const Array<float, 3> white(vertices.shape, std::vector<float>(9, 1));
  const Array<float, 2> lighting({1, 16}, {0, 0, 9, 3, 0, 4, 0, 0, 0, 1, 1, 1, 0, 0, 0, 1});
  const PhongInputs surface{vertices, normals, white, lighting, true};
  const Array<float, 3> colors(vertices.shape);
  phong(ctx, surface, colors);
  EXPECT_NEAR(colors.data[0], 0.8, 1e-6);

  const Array<float, 3> grad_normals(vertices.shape);
  const Array<float, 3> grad_vertices(vertices.shape);
  phong_backward(ctx, surface, white, {.normals = grad_normals});
  vertex_normals_backward(ctx, vertices, faces, sums, grad_normals, grad_vertices);
  EXPECT_NEAR(grad_vertices.data[5], -9 * 0.6, 1e-4);  // Raising the corner at +x turns away.
}

}  // namespace
}  // namespace situ3d::test
