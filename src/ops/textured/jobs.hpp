// Shading the faces that pixels see, and its gradient. Absent views have null data.
#pragma once

#include <vector>

#include "ops/raster/jobs.hpp"
#include "ops/texture/jobs.hpp"

namespace situ3d {

struct VisibleMesh {
  Mesh positions;
  Mesh uvs;
  View<const float, 4> samples;      // Only the last channel is read.
  View<const uint8_t, 3> crossings;  // With them, every image is antialiased.
};

/// One image of a step. The forward pass writes it, and the backward pass reads its gradient.
struct ImageLayer {
  View<float, 4> image;
  View<const float, 4> grad_image;
};

struct TextureLayer : ImageLayer {
  TextureMaps maps;
  float* grad_levels[kMaxTextureLevels];
};

struct AttributeLayer : ImageLayer {
  Mesh mesh;
  View<float, 3> grad_attributes;
};

struct Shading {
  VisibleMesh mesh;
  ImageLayer coverage;
  std::vector<TextureLayer> textures;  // All with one boundary.
  std::vector<AttributeLayer> attributes;
};

struct ShadeJob : Shading {
  template <Target>
  void run(const Context& ctx) const;
};

/// Each texture and attribute must have a `grad_image`.
struct ShadeBackwardJob : Shading {
  View<float, 3> grad_positions;
  View<float, 3> grad_uvs;

  template <Target>
  void run(const Context& ctx) const;
};

}  // namespace situ3d
