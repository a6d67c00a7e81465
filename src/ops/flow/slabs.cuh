// Planar images under a disorderly flow, whose neighbouring pixels land far apart.
//
// A thread then uses 4 bytes of each 32-byte sector that it reads. So a few planes at a time are
// first copied into a slab, where the channels of a pixel lie together. Only the GPU knows what
// the flow is like, so the kernel that does this is launched in any case, and may return at once.
#pragma once

#include <cooperative_groups.h>

#include "ops/flow/landing.hpp"
#include "runtime/loops.hpp"
#include "runtime/memory.hpp"

namespace situ3d::inline SITU3D_TARGET {

/// For each pixel: one sector. Twice as many would be a tenth faster, in twice the memory.
constexpr int kSlabFloats = 8;

/// Four planes of an image, from `first` on. Those that it lacks are zero.
struct Planes {
  const void* image;
  int32_t first;
};

/// Smaller images gain little, since they stay in the L2 cache, and would notice the extra launch.
inline bool suits_slabs(const FlowField& flow, const ImageLayout& layout) {
  return layout.pixel_stride == 1 && layout.channels > 4 &&
         int64_t{flow.images} * flow.pixels() * layout.channels >= 3 << 23;
}

/// Goes through the channels slab by slab, if the flow is disorderly, and says whether it did.
/// `Visitor` gives the `planes(channel, packet)` of a slab, and `visit`s each tile with it. Its
/// `kManyLines` is the number of cache lines for each 32 pixels beyond which that is faster.
template <class T, class Visitor>
struct ThroughSlabs {
  static constexpr int kThreads = Visitor::kThreads;
  static constexpr int kResident = Visitor::kResident;
  static constexpr int kPackets = kSlabFloats / 4;

  Visitor visitor;
  float* slab;
  bool* served;

  /// Counts the cache lines on which some runs of pixels land. All blocks look at the same runs.
  SITU3D_FN bool is_disorderly() const {
    constexpr int kRuns = 8;
    const FlowField& flow = visitor.flow;
    const uint32_t pixels = flow.images * flow.pixels();
    const auto lines = make_vec<kRuns>([&](int run) -> int32_t {
      // Steps of the golden ratio do not line up with rows or images.
      const uint32_t start = __umulhi((warp_index() * kRuns + run + 1) * 0x9e3779b9U, pixels);
      const Landing to(flow, pixel_at(flow, ::min(start + lane_index(), pixels - 1)));
      return to.is_within(flow) ? (to.cell_y * flow.width + to.cell_x) / kLanes : -1;
    });
    int landed = 0;
    int distinct = 0;
    SITU3D_UNROLL
    for (int run = 0; run < kRuns; ++run) {
      const bool is_last_on_its_line = __match_any_sync(kAllLanes, lines[run]) >> lane_index() == 1;
      landed += __syncthreads_count(lines[run] >= 0);
      distinct += __syncthreads_count(lines[run] >= 0 && is_last_on_its_line);
    }
    // Where most pixels leave the image, there is little to read.
    return landed > kRuns * kThreads / 4 && distinct * kLanes > landed * Visitor::kManyLines;
  }

  SITU3D_FN void fill(int32_t channel) const {
    constexpr int kBatch = 4;  // To have several loads under way.
    constexpr int kPerStep = kThreads / kPackets;
    const FlowField& flow = visitor.flow;
    const int32_t channels = visitor.layout.channels;
    const int packet = threadIdx.x % kPackets;
    const Planes planes = visitor.planes(channel, packet);
    if (planes.image == nullptr) return;
    const uint32_t pixels = flow.images * flow.pixels();
    for (uint32_t first = blockIdx.x * kBatch * kPerStep + threadIdx.x / kPackets; first < pixels;
         first += gridDim.x * kBatch * kPerStep) {
      const auto values = make_vec<kBatch>([&](int step) {
        const uint32_t index = first + step * kPerStep;
        const int64_t image = index / flow.pixels();
        const int64_t from = (image * (channels - 1) + planes.first) * flow.pixels() + index;
        return make_vec<4>([&](int i) {
          return load_packet<1>(static_cast<const T*>(planes.image),
                                from + int64_t{i} * flow.pixels(),
                                index < pixels && planes.first + i < channels)[0];
        });
      });
      SITU3D_UNROLL
      for (int step = 0; step < kBatch; ++step) {
        const int64_t index = first + step * kPerStep;
        if (index < pixels) store_packet(slab + index * kSlabFloats + 4 * packet, values[step]);
      }
    }
  }

  SITU3D_FN void operator()() const {
    const bool disorderly = is_disorderly();
    if (blockIdx.x == 0 && threadIdx.x == 0) *served = disorderly;
    if (!disorderly) return;
    const int64_t tiles = visitor.tiles.grid(visitor.flow).x;
    for (int32_t channel = 0; channel < visitor.layout.channels; channel += Visitor::kChannels) {
      fill(channel);
      cooperative_groups::this_grid().sync();
      SITU3D_NO_UNROLL
      for (uint32_t tile = blockIdx.x; tile < tiles; tile += gridDim.x) {
        visitor.visit(tile, channel, slab);
      }
      cooperative_groups::this_grid().sync();
    }
  }
};

/// Launches `ThroughSlabs`, and then calls `otherwise` with the flag that it leaves on the GPU.
template <class T, class Visitor, class Otherwise>
void try_slabs(const Context& ctx, const char* name, const Visitor& visitor,
               const Otherwise& otherwise) {
  const int64_t floats = int64_t{visitor.flow.images} * visitor.flow.pixels() * kSlabFloats;
  const Scratch<float> slab(ctx, floats + 1);
  auto* served = reinterpret_cast<bool*>(slab.data() + floats);
  launch_together(ctx, name, visitor.tiles.grid(visitor.flow).x,
                  ThroughSlabs<T, Visitor>{visitor, slab.data(), served});
  otherwise(served);
}

}  // namespace situ3d::inline SITU3D_TARGET
