// The lookups of `specular_light`, which are those of `sample_texture`.
#include <list>

#include "ops/lighting/specular_op.hpp"
#include "runtime/memory.hpp"
#include "situ3d/texture.hpp"

namespace situ3d {
namespace {

constexpr TextureOptions kBetweenCubeLevels{Filter::mip_linear, Boundary::cube};

template <class T>
View<T, 3> without_last_axis(const View<T, 4>& view) {
  return {view.data, {view.shape[0], view.shape[1], view.shape[2]}, view.device};
}

std::vector<View<const float, 4>> maps_of(const SpecularLightOp& op) {
  std::vector<View<const float, 4>> maps{op.texture};
  maps.insert(maps.end(), op.mipmaps.begin(), op.mipmaps.end());
  return maps;
}

TextureLookups lookups_of(const SpecularLightOp& op) {
  return {op.directions, {}, without_last_axis(op.levels)};
}

}  // namespace

void SpecularLightOp::sample(const Context& ctx) const {
  sample_texture(ctx, maps_of(*this), lookups_of(*this), light, kBetweenCubeLevels);
}

void SpecularLightOp::sample_backward(const Context& ctx) const {
  // The sampler gives a gradient to every level or to none, so the unwanted ones get scratch.
  std::list<Scratch<float>> unwanted;
  std::vector<View<float, 4>> of_maps;
  const auto add_level = [&](const View<const float, 4>& map, float* grad) {
    if (grad == nullptr) grad = unwanted.emplace_back(ctx, map.size()).data();
    of_maps.push_back({grad, map.shape, map.device});
  };
  if (texture.grad.present || !mipmaps.grad.empty()) {
    add_level(texture, texture.grad.data);
    for (size_t i = 0; i < mipmaps.size(); ++i) {
      add_level(mipmaps[i], mipmaps.grad.empty() ? nullptr : mipmaps.grad[i].data);
    }
  }
  TextureGradients gradients{of_maps};
  if (directions.grad.present) gradients.uv = directions.grad;
  if (roughness.grad.present) gradients.level_bias = without_last_axis(roughness.grad);
  sample_texture_backward(ctx, maps_of(*this), lookups_of(*this), light.grad, gradients,
                          kBetweenCubeLevels);
}

}  // namespace situ3d
