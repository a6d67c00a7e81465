// The CUDA prefilter. A block owns 8 x 4 outputs, one per lane, and its warps share out the sources
// in reach. Each warp stages 32 at a time in shared memory; their sums meet in a fixed order.
#include "ops/lighting/prefilter.hpp"
#include "runtime/cpu/parallel.hpp"
#include "runtime/cuda/launch.cuh"

namespace situ3d {
namespace {

constexpr int kTileWidth = 8;
constexpr int kTileHeight = 4;

template <bool Adjoint, int Warps>
struct Prefilter : PrefilterJob {
  using Math = Pass<Adjoint>;
  using Source = typename Math::Source;
  using Sums = Vec<float, Math::kColumns>;
  static constexpr int kThreads = Warps * kLanes;

  SITU3D_FN void operator()() const {
    __shared__ Source staged[Warps][kLanes];
    const Window tile{static_cast<int>(blockIdx.x) * kTileWidth,
                      static_cast<int>(blockIdx.y) * kTileHeight, kTileWidth, kTileHeight};
    const int x = tile.left + lane_index() % kTileWidth;
    const int y = tile.top + lane_index() / kTileWidth;
    staged[warp_index()][lane_index()].values =
        sum_sources(Reach(*this, tile), model_direction(x, y, side), staged[warp_index()]);
    __syncthreads();
    if (x >= side || y >= side) return;
    for (int face = warp_index(); face < 6; face += Warps) {
      Math::write(*this, {face, x, y}, make_vec<Math::kChannels>([&](int c) {
        return sum(make_vec<Warps>([&](int warp) {
          return staged[warp][lane_index()].values[face * Math::kChannels + c];
        }));
      }));
    }
  }

  SITU3D_FN Sums sum_sources(const Reach& reach, const Direction& axis, Source* staged) const {
    const Window by_lane = reach.window(lane_index() % 6);
    Sums sums = {};
    SITU3D_NO_UNROLL
    for (int face = 0; face < 6; ++face) {
      const auto from_lane = [&](int32_t value) { return __shfl_sync(kAllLanes, value, face); };
      const Window window{from_lane(by_lane.left), from_lane(by_lane.top), from_lane(by_lane.width),
                          from_lane(by_lane.height)};
      const int texels = window.width * window.height;
      for (int first = (warp_index() + face) % Warps * kLanes; first < texels; first += kThreads) {
        const int i = first + lane_index();
        const auto center = face_to_world(face, texel_center(window.left + i % window.width,
                                                             window.top + i / window.width, side));
        const Direction direction = unit_direction(center);
        const bool wanted = i < texels && reach.contains(direction);
        const unsigned kept = __ballot_sync(kAllLanes, wanted);
        if (wanted) {
          staged[__popc(kept & ((1U << lane_index()) - 1))] = Math::read(*this, center, direction);
        }
        __syncwarp();
#pragma unroll 2
        for (int k = 0; k < __popc(kept); ++k) {
          const Source source = staged[k];
          sums = mad(source.values, lobe_weight(*this, axis, source.direction), sums);
        }
        __syncwarp();
      }
    }
    return sums;
  }
};

template <bool Adjoint>
void launch_pass(const Context& ctx, const char* name, const PrefilterJob& job) {
  const Grid grid{ceil_div(job.side, kTileWidth), ceil_div(job.side, kTileHeight)};
  // Small maps have too few tiles to fill the GPU, so more warps share each.
  if (grid.x * grid.y < 8 * int64_t{multiprocessor_count(ctx)}) {
    launch(ctx, name, grid, Prefilter<Adjoint, 12>{job});
  } else {
    launch(ctx, name, grid, Prefilter<Adjoint, 2>{job});
  }
}

}  // namespace

template <>
void PrefilterJob::run<kTarget>(const Context& ctx) const {
  if (source_normalizers != nullptr) return launch_pass<true>(ctx, "prefilter_backward", *this);
  launch_pass<false>(ctx, "prefilter", *this);
}

}  // namespace situ3d
