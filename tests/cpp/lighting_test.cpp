// lighting.hpp, as a C++ program calls it.
#include "situ3d/lighting.hpp"

#include <gtest/gtest.h>

#include "array.hpp"

namespace situ3d::test {
namespace {

TEST(Prefilter, ScalesALinearLightByTwoThirds) {
  const Context ctx = Context::cpu();
  const Array<float, 4> light({6, 16, 16, 3});
  cubemap_directions(ctx, light);
  for (float* d = light.data; d != light.data + light.size(); d += 3) {
    const float length = std::hypot(d[0], d[1], d[2]);
    std::for_each(d, d + 3, [&](float& x) { x /= length; });
  }
  const Array<float, 4> filtered(light.shape);
  prefilter_cubemap(ctx, light, filtered, Array<float, 3>({6, 16, 16}));
  for (int64_t i = 0; i < light.size(); ++i) {
    ASSERT_NEAR(filtered.data[i], light.data[i] * 2 / 3, 2e-3) << i;
  }
}

TEST(Prefilter, BackwardIsTheAdjoint) {
  const Context ctx = Context::cpu();
  const Lobe lobe{.roughness = 0.5, .max_angle = 1};
  const Random<4> light({6, 4, 4, 3});
  const Random<4> probe(light.shape);
  const Array<float, 4> filtered(light.shape);
  const Array<float, 4> gradient(light.shape);
  const Array<float, 3> normalizers({6, 4, 4});
  prefilter_cubemap(ctx, light, filtered, normalizers, lobe);
  prefilter_cubemap_backward(ctx, normalizers, probe, gradient, lobe);
  EXPECT_NEAR(inner_product(filtered, probe), inner_product(light, gradient), 1e-4);
}

TEST(Lighting, TablesNeedNoInput) {
  const Context ctx = Context::cpu();
  const Array<float, 4> uv({6, 1, 1, 2});
  cubemap_panorama_uv(ctx, 4, uv);
  EXPECT_FLOAT_EQ(uv.data[0], 0.75F);   // +x is three quarters across,
  EXPECT_FLOAT_EQ(uv.data[5], 0.125F);  // and +y half a row from the top.
  const Array<float, 3> directions({3, 1, 3});
  panorama_directions(ctx, 0, directions);
  EXPECT_FLOAT_EQ(directions.data[1], 1);
  const Array<float, 3> table({16, 2, 2});
  split_sum_table(ctx, table);
  EXPECT_NEAR(table.data[2] + table.data[3], 1, 1e-2);  // A mirror loses no light.
}

}  // namespace
}  // namespace situ3d::test
