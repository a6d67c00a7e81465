// With no more faces than a block has threads, each block sets all of them up for its own tile and
// tries them at each pixel. That is one launch, and it writes nothing but the samples.
#pragma once

#include "ops/raster/barycentrics.hpp"
#include "ops/raster/coverage.hpp"

namespace situ3d::inline SITU3D_TARGET {

struct DrawFewFaces {
  static constexpr int kThreads = 128;
  static constexpr int kResident = 8;
  static constexpr int kMostFaces = kThreads;

  SampleWriter write;
  Viewport viewport;

  struct Visible {
    Patch patch;
    int32_t face;
  };

  SITU3D_FN Patch patch_in_tile(int32_t face) const {
    if (face >= write.mesh.faces.shape[0]) return {};
    const ScreenFace screen(write.mesh, blockIdx.z, face, viewport);
    if ((screen.box & Box::of_tile(blockIdx.x, blockIdx.y)).empty()) return {};
    return screen.small ? small_patch(screen, viewport)
                        : LargeFace(screen, viewport).patch(blockIdx.x, blockIdx.y);
  }

  static SITU3D_FN Key key_at(const Visible& visible, const Pixels& pixel) {
    const Patch& patch = visible.patch;
    const int32_t column = pixel.x - patch.left;
    const int32_t row = pixel.y - patch.bottom;
    if (!in_range(column, patch.width) || !in_range(row, patch.height)) return kNoFragment;
    const auto edges = patch.edges + patch.edges_dx * column + patch.edges_dy * row;
    const float depth = patch.depth_at(to_float(column), to_float(row));
    return is_drawn(edges, depth) ? visibility_key(depth, visible.face) : kNoFragment;
  }

  SITU3D_FN void operator()() const {
    __shared__ alignas(Visible) char storage[kMostFaces * sizeof(Visible)];
    __shared__ int count;
    auto* visible = reinterpret_cast<Visible*>(storage);
    if (threadIdx.x == 0) count = 0;
    __syncthreads();
    const auto face = static_cast<int32_t>(threadIdx.x);
    if (const Patch patch = patch_in_tile(face); patch.width > 0) {
      visible[atomicAdd(&count, 1)] = {patch, face};
    }
    __syncthreads();
    const int32_t bottom = blockIdx.y * kTileSide;
    const int rows = std::min(viewport.height - bottom, +kTileSide);
    const Strip strip{extent_of(write.samples), blockIdx.z,
                      blockIdx.x * kTileSide + warp_index() * 8 + lane_index() % 8,
                      as_unsigned(bottom + lane_index() / 8), (rows + 3) / 4};
    SITU3D_NO_UNROLL
    for (int step = 0; step < strip.size(); ++step) {
      Key nearest = kNoFragment;
      SITU3D_NO_UNROLL
      for (int i = 0; i < count; ++i) nearest = std::min(nearest, key_at(visible[i], strip[step]));
      write(strip[step], static_cast<int32_t>(nearest));
    }
  }
};

}  // namespace situ3d::inline SITU3D_TARGET
