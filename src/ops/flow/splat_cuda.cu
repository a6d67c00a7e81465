// Splatting on the GPU: a thread for each chunk of a result, or a warp or block where pixels crowd.
#include "ops/flow/gather.hpp"
#include "ops/flow/pull.hpp"
#include "ops/flow/slabs.cuh"
#include "runtime/loops.hpp"

namespace situ3d {
namespace {

/// Deals out [images, planes, height, columns] in tiles, whose rows share what they read.
struct Tiles {
  static constexpr int kRows = 4;
  static constexpr int kThreads = kRows * kLanes;

  uint32_t across;
  uint32_t down;
  uint32_t planes;

  Tiles(const FlowField& flow, int64_t per_pixel, int32_t planes)
      : across(ceil_div(flow.width * per_pixel, kLanes)),
        down(ceil_div(flow.height, kRows)),
        planes(planes) {}

  constexpr Grid grid(const FlowField& flow) const {
    return {int64_t{across} * down * planes * flow.images};
  }

  struct Place {
    int32_t image;
    int32_t plane;
    int32_t y;
    uint64_t column;
  };

  SITU3D_FN Place place(uint32_t tile) const {
    const uint32_t band = tile / across;
    const uint32_t sheet = band / down;
    return {static_cast<int32_t>(sheet / planes), static_cast<int32_t>(sheet % planes),
            static_cast<int32_t>(band % down * kRows + warp_index()),
            uint64_t{tile % across} * kLanes + lane_index()};
  }
};

/// The targets that one thread would take too long over: from the front those for a warp, and from
/// the back those for a block.
struct Crowds {
  static constexpr int kMostForWarp = 4096;

  int32_t* counts;
  Pixel* targets;
  int32_t capacity;

  SITU3D_FN Pixel& at(bool large, int32_t index) const {
    return targets[large ? capacity - 1 - index : index];
  }

  SITU3D_FN void add(Pixel target, int32_t arrivals) const {
    const bool large = arrivals > kMostForWarp;
    at(large, atomicAdd(counts + large, 1)) = target;
  }

  /// Finishes one chunk of a target from `blend(arrivals)`, or lists the target if it is crowded.
  template <class Gather, class Blend>
  SITU3D_FN void gather_or_add(const Gather& gather, Pixel target, int32_t chunk,
                               const Blend& blend) const {
    const Arrivals arrivals(gather.bins, target);
    if (arrivals.count() <= Gather::kCrowd) {
      gather.finish(target, chunk, arrivals, blend(arrivals));
    } else if (chunk == 0) {
      add(target, arrivals.count());
    }
  }
};

template <class Gather>
struct GatherAlone : Gather {
  static constexpr int kThreads = Tiles::kThreads;
  static constexpr bool kChunksAdjoin = Gather::kWidth > 1;
  static constexpr bool kHasManyPlanes = !kChunksAdjoin && Gather::kChannels == kWideChunk;
  static constexpr int kResident = kHasManyPlanes ? 8 : 0;

  Tiles tiles;
  Crowds crowds;
  const bool* served;  // By slabs.

  GatherAlone(const Gather& gather, Crowds crowds, const bool* served)
      : Gather(gather),
        tiles(gather.flow, kChunksAdjoin ? gather.chunks : 1, kChunksAdjoin ? 1 : gather.chunks),
        crowds(crowds),
        served(served) {}

  Grid grid() const { return tiles.grid(this->flow); }

  SITU3D_FN void operator()() const {
    if (served != nullptr && *served) return;
    const auto [image, plane, y, column] = tiles.place(blockIdx.x);
    const uint64_t x = kChunksAdjoin ? column / this->chunks : column;
    const int32_t chunk = kChunksAdjoin ? column - x * this->chunks : plane;
    if (x >= this->flow.width || y >= this->flow.height) return;
    const Pixel target{image, y, static_cast<int32_t>(x)};
    crowds.gather_or_add(*this, target, chunk, [&](const Arrivals& arrivals) {
      return this->blend(target, chunk, arrivals, 0, arrivals.count(), 1);
    });
  }
};

/// A slab has eight channels of the image.
template <class T>
struct GatherFromSlab : Gather<T, 1, 8> {
  static constexpr int kThreads = Tiles::kThreads;
  static constexpr int kResident = 8;
  static constexpr int kChannels = 8;
  static constexpr int kManyLines = 19;  // As under noise with a deviation of 4 pixels.

  Tiles tiles;
  Crowds crowds;

  SITU3D_FN Planes planes(int32_t channel, int packet) const {
    return {this->image, channel + 4 * packet};
  }

  SITU3D_FN void visit(uint32_t tile, int32_t channel, const float* slab) const {
    const auto [image, plane, y, x] = tiles.place(tile);
    if (x >= this->flow.width || y >= this->flow.height) return;
    const Pixel target{image, y, static_cast<int32_t>(x)};
    const auto read = [&](int32_t source) {
      const int64_t index = target.image * this->flow.pixels() + source;
      const auto packets =
          make_vec<2>([&](int i) { return load_packet<4>(slab, index * kSlabFloats + 4 * i); });
      return make_vec<kChannels>([&](int i) { return Vec<float, 1>{packets[i / 4][i % 4]}; });
    };
    crowds.gather_or_add(*this, target, channel / kChannels, [&](const Arrivals& arrivals) {
      return this->blend(arrivals, 0, arrivals.count(), 1, read);
    });
  }
};

template <class Gather>
struct GatherTogether : Gather {
  using Blend = typename Gather::Blend;
  static constexpr int kThreads = Gather::kChannels > 4 ? 512 : 1024;
  static constexpr int kWarps = kThreads / kLanes;

  Crowds crowds;

  SITU3D_FN void merge_warp(Blend& blend) const {
    SITU3D_NO_UNROLL
    for (int step = kLanes / 2; step > 0; step /= 2) {
      const auto theirs = [&](float x) { return __shfl_xor_sync(kAllLanes, x, step); };
      this->merge(blend,
                  {theirs(blend.level), theirs(blend.total),
                   make_vec<Gather::kChannels>([&](int i) { return theirs(blend.sums[i]); })});
    }
  }

  SITU3D_FN void merge_block(Blend& blend) const {
    __shared__ Blend of_warps[kWarps];
    if (lane_index() == 0) of_warps[warp_index()] = blend;
    __syncthreads();
    blend =
        lane_index() < kWarps ? of_warps[lane_index()] : Blend{this->weighting.lowest_level, 0, {}};
    __syncthreads();
    merge_warp(blend);
  }

  template <int Team>
  SITU3D_FN void serve() const {
    constexpr bool kLarge = Team > kLanes;
    constexpr int kTeams = kThreads / Team;
    const int32_t count = crowds.counts[kLarge];
    const int member = threadIdx.x % Team;
    for (int64_t item = threadIdx.x / Team * gridDim.x + blockIdx.x;
         item < int64_t{count} * this->chunks; item += kTeams * gridDim.x) {
      const Pixel target = crowds.at(kLarge, item % count);
      const int32_t chunk = item / count;
      const Arrivals arrivals(this->bins, target);
      Blend blend = this->blend(target, chunk, arrivals, member, arrivals.count(), Team);
      merge_warp(blend);
      if (kLarge) merge_block(blend);
      if (member == 0) this->finish(target, chunk, arrivals, blend);
    }
  }

  SITU3D_FN void operator()() const {
    serve<kThreads>();
    serve<kLanes>();
  }
};

/// `Team` neighbouring lanes share the channels of a pixel.
template <class Pull, int Team>
struct PullTile : PullJob {
  static constexpr int kThreads = Tiles::kThreads;
  static constexpr int kResident = Team == 1 ? 8 : 0;

  Tiles tiles;
  const bool* served;  // By slabs.

  SITU3D_FN void operator()() const {
    if (served != nullptr && *served) return;
    const auto [image, plane, y, column] = tiles.place(blockIdx.x);
    const bool inside = column / Team < flow.width && y < flow.height;
    const unsigned lanes = __ballot_sync(kAllLanes, inside);
    if (!inside) return;
    const Pull pull(*this, {image, y, static_cast<int32_t>(column / Team)});
    auto responses = pull.channels(column % Team, Team);
    SITU3D_UNROLL
    for (int step = Team / 2; step > 0; step /= 2) {
      responses += make_vec<4>([&](int k) { return __shfl_xor_sync(lanes, responses[k], step); });
    }
    if (column % Team == 0) pull.finish(responses);
  }
};

/// A slab has four channels of the results' gradient, and the same of the results.
template <class T>
struct PullFromSlab : PullJob {
  static constexpr int kThreads = Tiles::kThreads;
  static constexpr int kResident = 8;
  static constexpr int kChannels = 4;
  static constexpr int kManyLines = 25;  // As under noise with a deviation of 9 pixels.

  Tiles tiles;

  SITU3D_FN Planes planes(int32_t channel, int packet) const {
    if (packet == 0) return {grad_warped, channel};
    const bool needs_results = responds() && weighting.mode != SplatMode::sum;
    return {needs_results ? warped : nullptr, channel};
  }

  SITU3D_FN void visit(uint32_t tile, int32_t channel, const float* slab) const {
    const auto [image, plane, y, x] = tiles.place(tile);
    if (x >= flow.width || y >= flow.height) return;
    const Pull<T, 1> pull(*this, {image, y, static_cast<int32_t>(x)});
    pull.finish(pull.channels_in_slab(channel, slab), channel > 0);
  }
};

}  // namespace

template <>
void SplatJob::run<kTarget>(const Context& ctx) const {
  const OwnedBins bins(ctx, flow, metric);
  with_gather(*this, *bins, [&]<class Suited>(const Suited& gather) {
    // Each pixel arrives at four targets.
    const int32_t most_crowds =
        flow.pixels() > Suited::kCrowd ? (*bins).pixels() / (Suited::kCrowd / 4) : 0;
    const Scratch<Pixel> targets(ctx, most_crowds);
    const Crowds crowds{bins.counters()->crowds, targets.data(), most_crowds};
    const auto gather_alone = [&](const bool* served) {
      const GatherAlone<Suited> alone(gather, crowds, served);
      launch(ctx, "splat.gather", alone.grid(), alone);
    };
    using T = typename Suited::Stored;
    if (suits_slabs(flow, layout)) {
      try_slabs<T>(ctx, "splat.gather_slabs",
                   GatherFromSlab<T>{{*this, *bins}, {flow, 1, 1}, crowds}, gather_alone);
    } else {
      gather_alone(nullptr);
    }
    const int64_t blocks =
        std::min<int64_t>(int64_t{most_crowds} * gather.chunks, 2 * multiprocessor_count(ctx));
    launch(ctx, "splat.crowds", {blocks}, GatherTogether<Suited>{gather, crowds});
  });
}

template <>
void PullJob::run<kTarget>(const Context& ctx) const {
  with_storage(layout, [&]<class T>(T, auto width) {
    constexpr int kWidth = width();  // nvcc 12.0 cannot take it from `width` in a nested lambda.
    constexpr int kTeam = kWidth == 1 ? 1 : 4;
    const Tiles tiles(flow, kTeam, 1);
    const auto pull_tiles = [&](const bool* served) {
      launch(ctx, "splat.pull", tiles.grid(flow),
             PullTile<Pull<T, kWidth>, kTeam>{*this, tiles, served});
    };
    if (grad_warped != nullptr && suits_slabs(flow, layout)) {
      try_slabs<T>(ctx, "splat.pull_slabs", PullFromSlab<T>{*this, tiles}, pull_tiles);
    } else {
      pull_tiles(nullptr);
    }
  });
}

}  // namespace situ3d
