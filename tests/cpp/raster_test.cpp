// raster.hpp, as a C++ program calls it.
#include "situ3d/raster.hpp"

#include <gtest/gtest.h>

#include <numeric>

#include "array.hpp"

namespace situ3d::test {
namespace {

TEST(Rasterize, WritesBarycentricsDepthAndFace) {
  const Triangle triangle;
  const Array<float, 4> samples({1, 4, 4, 4});
  const Array<float, 4> derivatives({1, 4, 4, 4});
  rasterize(Context::cpu(), triangle.positions, triangle.faces, samples, derivatives);
  EXPECT_EQ(std::vector(samples.data + 4, samples.data + 8),
            (std::vector{0.5F, 0.375F, 0.5F, 1.F}));
  EXPECT_EQ(std::vector(derivatives.data, derivatives.data + 4),
            (std::vector{-0.25F, -0.25F, 0.25F, 0.F}));
  EXPECT_EQ(samples.values().back(), 0);
}

TEST(Rasterize, GradientMatchesFiniteDifferences) {
  const Context ctx = Context::cpu();
  const Array<float, 3> positions({1, 3, 4}, {-3, -2, 0, 1, 9, -4, 0, 2, -2, 8, 0, 1.5F});
  const Triangle triangle;
  const Array<float, 4> samples({1, 5, 11, 4});
  Array<float, 4> weights(samples.shape);
  weights.randomize(1);
  const auto loss = [&] {
    rasterize(ctx, positions, triangle.faces, samples, {});
    return inner_product(samples, weights);
  };
  loss();
  const Array<float, 3> gradient(positions.shape);
  rasterize_backward(ctx, positions, triangle.faces, samples, weights, {}, gradient);
  for (const int i : {0, 1, 3, 4, 5, 7, 8, 9, 11}) {
    const float original = positions.data[i];
    positions.data[i] = original + 0.01F;
    const double above = loss();
    positions.data[i] = original - 0.01F;
    EXPECT_NEAR(gradient.data[i], (above - loss()) / 0.02, 1e-3) << i;
    positions.data[i] = original;
  }
}

TEST(Antialias, RecoversTheAreaOfASquare) {
  const Context ctx = Context::cpu();
  const float r = 0.53F;
  const Array<float, 3> positions({1, 4, 4}, {-r, -r, 0, 1, r, -r, 0, 1, r, r, 0, 1, -r, r, 0, 1});
  const Array<int32_t, 2> faces({2, 3}, {0, 1, 2, 0, 2, 3});
  const Array<int32_t, 2> topology(faces.shape);
  edge_topology(ctx, faces, topology);
  EXPECT_EQ(topology.values(), (std::vector{-1, 3, -1, -1, -1, 1}));

  const Array<float, 4> samples({1, 20, 20, 4});
  const Array<float, 4> color({1, 20, 20, 1});
  const Array<float, 4> blended(color.shape);
  const Array<uint8_t, 3> crossings({1, 20, 20});
  rasterize(ctx, positions, faces, samples, {});
  interpolate(ctx, Array<float, 3>({1, 4, 1}, {1, 1, 1, 1}), faces, samples, {}, color, {});
  antialias(ctx, color, samples, positions, faces, topology, blended, crossings);
  EXPECT_NEAR(std::reduce(color.values().begin(), color.values().end()), 100, 1e-3);
  EXPECT_NEAR(std::reduce(blended.values().begin(), blended.values().end()), 10.6 * 10.6, 1);
}

TEST(Rasterize, DrawsEachImagesRange) {
  const Triangle triangle;
  const Array<float, 4> samples({2, 2, 2, 4});
  const std::array<FaceRange, 3> ranges{{{0, 0}, {0, 1}, {0, 0}}};
  rasterize(Context::cpu(), triangle.positions, triangle.faces, samples, {},
            {.ranges = std::span(ranges).subspan(1)});
  EXPECT_EQ(samples.item(0)[3], 1);
  EXPECT_EQ(samples.item(1)[3], 0);
}

TEST(Raster, BackwardPassesAreAdjoints) {
  const Context ctx = Context::cpu();
  const Triangle triangle;
  const Array<float, 4> samples({1, 9, 7, 4});
  const Array<float, 4> slopes(samples.shape);
  rasterize(ctx, triangle.positions, triangle.faces, samples, slopes);
  const Random<3> attributes({1, 3, 2});
  const Array<float, 4> values({1, 9, 7, 2});
  const Array<float, 4> value_slopes(samples.shape);
  const Random<4> probe(values.shape);
  const Random<4> slope_probe(samples.shape);
  const Array<float, 3> grad_attributes(attributes.shape);
  interpolate(ctx, attributes, triangle.faces, samples, slopes, values, value_slopes);
  interpolate_backward(ctx, attributes, triangle.faces, samples, slopes, probe, slope_probe,
                       grad_attributes, {}, {});
  EXPECT_NEAR(inner_product(values, probe) + inner_product(value_slopes, slope_probe),
              inner_product(attributes, grad_attributes), 1e-4);

  const Array<float, 4> blended(values.shape);
  const Array<float, 4> grad_values(values.shape);
  const Array<uint8_t, 3> crossings({1, 9, 7});
  antialias(ctx, values, samples, triangle.positions, triangle.faces,
            Array<int32_t, 2>({1, 3}, {-1, -1, -1}), blended, crossings);
  antialias_backward(ctx, values, samples, triangle.positions, triangle.faces, crossings, probe,
                     grad_values, {});
  EXPECT_NE(blended.values(), values.values());
  EXPECT_NEAR(inner_product(blended, probe), inner_product(values, grad_values), 1e-4);
}

}  // namespace
}  // namespace situ3d::test
