// textured.hpp, as a C++ program calls it.
#include "situ3d/textured.hpp"

#include <gtest/gtest.h>

#include "array.hpp"

namespace situ3d::test {
namespace {

TEST(RenderTextured, BackwardIsTheAdjointInTheTexture) {
  const Context ctx = Context::cpu();
  const Triangle triangle;
  const Random<3> uvs({1, 3, 2});
  const Random<4> texture({1, 16, 16, 3});
  const Random<4> half({1, 8, 8, 3});
  const std::array<View<const float, 4>, 2> levels{texture, half};
  const TexturedMesh mesh{triangle.positions, triangle.faces, uvs, triangle.faces, levels};
  const Array<float, 4> image({1, 9, 9, 3});
  const Array<float, 4> ids({1, 9, 9, 1});
  render_textured(ctx, mesh, image, ids);
  EXPECT_EQ(ids.data[0], 1);

  const Random<4> probe(image.shape);
  const Array<float, 4> grad_texture(texture.shape);
  const Array<float, 4> grad_half(half.shape);
  const std::array<View<float, 4>, 2> grad_levels{grad_texture, grad_half};
  render_textured_backward(ctx, mesh, ids, probe, {.levels = grad_levels});
  EXPECT_NEAR(inner_product(image, probe),
              inner_product(texture, grad_texture) + inner_product(half, grad_half), 1e-4);
}

}  // namespace
}  // namespace situ3d::test
