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

TEST(RenderMesh, BackwardIsTheAdjointInAttributesAndTextures) {
  const Context ctx = Context::cpu();
  const Array<float, 3> positions({1, 3, 4},
                                  {-0.9F, -0.8F, 0, 1, 0.7F, -0.6F, 0, 1, 0, 0.9F, 0, 1});
  const Triangle triangle;
  const Random<3> uvs({1, 3, 2});
  const Random<3> normals({1, 3, 3});
  const Random<4> texture({1, 16, 16, 2});
  const Array<float, 4> half({1, 8, 8, 2});
  downsample(ctx, texture, std::array<View<float, 4>, 1>{half});
  const std::array<View<const float, 3>, 1> attributes{normals};
  const std::array<View<const float, 4>, 1> textures{texture};
  const std::array<View<const float, 1>, 1> mipmaps{{{half.data, {half.size()}}}};
  const MeshLayers mesh{positions, triangle.faces, attributes, {}, uvs, {}, textures, mipmaps};

  const Array<float, 4> normal_image({1, 9, 9, 3});
  const Array<float, 4> texture_image({1, 9, 9, 2});
  const Array<float, 4> coverage({1, 9, 9, 1});
  const std::array<View<float, 4>, 2> images{normal_image, texture_image};
  const Array<float, 4> ids({1, 9, 9, 1});
  const Array<uint8_t, 3> crossings({1, 9, 9});
  render_mesh(ctx, mesh, {std::span(images).first(1), std::span(images).last(1), coverage}, ids,
              crossings);
  EXPECT_TRUE(std::ranges::any_of(coverage.values(), [](float x) { return x > 0 && x < 1; }));

  const Random<4> normal_probe(normal_image.shape);
  const Random<4> texture_probe(texture_image.shape);
  const std::array<View<const float, 4>, 2> probes{normal_probe, texture_probe};
  const Array<float, 3> grad_normals(normals.shape);
  const Array<float, 4> grad_texture(texture.shape);
  const std::array<View<float, 3>, 1> grad_attributes{grad_normals};
  const std::array<View<float, 4>, 1> grad_textures{grad_texture};
  render_mesh_backward(ctx, mesh, ids, crossings,
                       {std::span(probes).first(1), std::span(probes).last(1)},
                       {.attributes = grad_attributes, .textures = grad_textures});
  EXPECT_NEAR(inner_product(normal_image, normal_probe), inner_product(normals, grad_normals),
              1e-4);
  EXPECT_NEAR(inner_product(texture_image, texture_probe), inner_product(texture, grad_texture),
              1e-4);

  // The images in the wrong order have the wrong numbers of channels.
  EXPECT_THROW(
      render_mesh(ctx, mesh, {std::span(images).last(1), std::span(images).first(1)}, ids, {}),
      std::invalid_argument);
}

}  // namespace
}  // namespace situ3d::test
