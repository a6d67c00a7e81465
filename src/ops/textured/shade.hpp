// From a pixel's face to its value in each image. Barycentrics cost less to compute again than to
// read, so both passes start from the face.
#pragma once

#include "ops/raster/barycentrics.hpp"
#include "ops/raster/crossings.hpp"
#include "ops/texture/sample.hpp"
#include "ops/textured/jobs.hpp"

namespace situ3d::inline SITU3D_TARGET {

/// As many of a step's layers as fit among the arguments of one launch.
struct LayerGroup : VisibleMesh {
  static constexpr int kMostTextures = 4;
  static constexpr int kMostAttributes = 6;

  ImageLayer coverage = {};
  int texture_count;
  int attribute_count;
  TextureLayer textures[kMostTextures] = {};
  AttributeLayer attributes[kMostAttributes] = {};

  static int64_t count_in(const Shading& step) {
    return std::max({int64_t{1}, ceil_div(std::ssize(step.textures), kMostTextures),
                     ceil_div(std::ssize(step.attributes), kMostAttributes)});
  }

  LayerGroup(const Shading& step, int64_t index) : VisibleMesh(step.mesh) {
    const auto take = [&](const auto& all, auto& some) {
      const int64_t first = std::min(index * std::ssize(some), std::ssize(all));
      const int64_t count = std::min(std::ssize(some), std::ssize(all) - first);
      std::copy_n(all.begin() + first, count, some);
      return static_cast<int>(count);
    };
    texture_count = take(step.textures, textures);
    attribute_count = take(step.attributes, attributes);
    if (index == 0) coverage = step.coverage;
    if (texture_count == 0) uvs = {};
  }

  SITU3D_FN Int face_at(const Pixels& pixels) const {
    return decode_face(pixels.load<1>(samples, id_channel(samples))[0]);
  }

  SITU3D_FN Neighborhood crossings_near(const Pixels& pixels) const {
    return crossings.data != nullptr ? Neighborhood(pixels, crossings) : Neighborhood();
  }

  /// All but the coverage.
  template <class Visit>
  SITU3D_FN void for_each_layer(const Visit& visit) const {
    SITU3D_NO_UNROLL
    for (int index = 0; index < texture_count; ++index) visit(textures[index]);
    SITU3D_NO_UNROLL
    for (int index = 0; index < attribute_count; ++index) visit(attributes[index]);
  }
};

SITU3D_FN Float coverage_of(Int face) { return face >= 0 ? splat(1.0F) : Float{}; }

/// Where a pixel's centre meets its face, or nothing where that is negative.
struct SurfacePoint {
  Corners corners;
  Corners uv_corners;
  Vec<Float2, 3> uvs;
  PixelFrame frame;
  Barycentrics barycentrics;

  SITU3D_FN SurfacePoint(const VisibleMesh& mesh, int64_t image, Int x, Int y, Int face)
      : corners(corners_of(mesh.positions, face, face >= 0)),
        uv_corners(corners_of(mesh.uvs, face, face >= 0)),
        uvs(gather_corners<2>(mesh.uvs, image, uv_corners)),
        frame(x, y, extent_of(mesh.samples)),
        barycentrics(frame, gather_corners<4>(mesh.positions, image, corners), corners.valid) {}

  SITU3D_FN Float2 uv_edge(int k) const { return uvs[k] - uvs[2]; }

  SITU3D_FN PlanarLookup lookup(Boundary boundary) const {
    const Barycentrics& b = barycentrics;
    const Float2 dx = uv_edge(0) * b.weights_dx[0] + uv_edge(1) * b.weights_dx[1];
    const Float2 dy = uv_edge(0) * b.weights_dy[0] + uv_edge(1) * b.weights_dy[1];
    const Mask valid = corners.valid && uv_corners.valid;
    return {uvs[0] * b.weights[0] + uvs[1] * b.weights[1] + uvs[2] * b.weights[2],
            only_where(valid, Float4{dx[0], dy[0], dx[1], dy[1]}), valid, boundary};
  }
};

SITU3D_FN LevelChoice trilinear(const PlanarLookup& at, const TextureMaps& maps) {
  return {Footprint(at.slopes, maps).level(), at.valid, maps};
}

SITU3D_FN int32_t channels_of(const AttributeLayer& layer) {
  return static_cast<int32_t>(layer.mesh.vertices.row_size());
}

/// Calls `use(layer, packet, channel)` for each packet of each layer but the coverage.
template <class Use>
SITU3D_FN void shade(const LayerGroup& group, int64_t image, Int x, Int y, Int face,
                     const Use& use) {
  const SurfacePoint point(group, image, x, y, face);
  const PlanarLookup at = point.lookup(group.textures[0].maps.boundary);
  const Float3 weights = only_where(point.corners.valid, point.barycentrics.weights);
  SITU3D_NO_UNROLL
  for (int index = 0; index < group.attribute_count; ++index) {
    const AttributeLayer& layer = group.attributes[index];
    const Corners corners = corners_of(layer.mesh, face, point.corners.valid);
    for_each_packet(channels_of(layer), [&](auto width, int channel) {
      const auto a = gather_corners<decltype(width)::value>(layer.mesh, image, corners, channel);
      use(layer, a[0] * weights[0] + a[1] * weights[1] + a[2] * weights[2], channel);
    });
  }
  SITU3D_NO_UNROLL
  for (int index = 0; index < group.texture_count; ++index) {
    const TextureLayer& layer = group.textures[index];
    sample(layer.maps, image, at, trilinear(at, layer.maps),
           [&](const auto& packet, int channel) { use(layer, packet, channel); });
  }
}

}  // namespace situ3d::inline SITU3D_TARGET
