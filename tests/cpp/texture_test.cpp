// texture.hpp, as a C++ program calls it.
#include "situ3d/texture.hpp"

#include <gtest/gtest.h>

#include "array.hpp"

namespace situ3d::test {
namespace {

TEST(SampleTexture, BackwardIsTheAdjointThroughAMipChain) {
  const Context ctx = Context::cpu();
  Array<float, 4> cube({6, 5, 5, 3});
  Array<float, 4> directions({1, 40, 70, 3});
  Array<float, 4> probe(directions.shape);
  Array<float, 3> bias({1, 40, 70});
  cube.randomize(1);
  directions.randomize(2);
  probe.randomize(3);
  bias.randomize(4);
  const Array<float, 4> half({6, 2, 2, 3});
  const Array<float, 4> values(directions.shape);
  const std::array<View<const float, 4>, 2> levels{cube, half};
  const TextureLookups lookups{.uv = directions, .level_bias = bias};
  const TextureOptions options{Filter::mip_linear, Boundary::cube};
  downsample(ctx, cube, std::array<View<float, 4>, 1>{half});
  sample_texture(ctx, levels, lookups, values, options);

  const Array<float, 4> grad_cube(cube.shape);
  const Array<float, 4> grad_half(half.shape);
  const std::array<View<float, 4>, 2> grad_levels{grad_cube, grad_half};
  sample_texture_backward(ctx, levels, lookups, probe, {.levels = grad_levels}, options);
  downsample_backward(ctx, grad_half, std::span(grad_levels).first(1));
  EXPECT_NEAR(inner_product(values, probe), inner_product(cube, grad_cube), 1e-3);
}

}  // namespace
}  // namespace situ3d::test
