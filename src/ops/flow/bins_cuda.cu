// A counting sort with atomics, or in deterministic mode a radix sort, which is stable.
#include <cub/block/block_scan.cuh>

#include "ops/flow/bins.hpp"
#include "runtime/loops.hpp"
#include "runtime/sort.hpp"

namespace situ3d::inline SITU3D_TARGET {
namespace {

constexpr int64_t kCounterWords = sizeof(OwnedBins::Counters) / sizeof(int32_t);

/// Counts each cell's pixels; or, once the counts have become the lists' ends, fills the lists
/// backwards. Neighbouring lanes with one cell share an atomic, so a flow may converge on a spot.
template <bool Places>
struct VisitCells : Bins {
  static constexpr int kThreads = 256;
  static constexpr int kPerThread = 4;  // To have several loads and atomics under way.

  SITU3D_FN void operator()() const {
    const int lane = lane_index();
    Vec<int32_t, kPerThread> reached, first, slot;
    Vec<Source, kPerThread> entries;
    SITU3D_UNROLL
    for (int i = 0; i < kPerThread; ++i) {
      const uint32_t index = (blockIdx.x * kPerThread + i) * kThreads + threadIdx.x;
      const Pixel from = pixel_at(flow, ::min(index, pixels() - 1U));
      const Landing to(flow, from);
      if (Places) entries[i] = source(from, to);
      reached[i] = cell_reached(from, to);
      if (index >= pixels()) reached[i] = kNowhere;
    }
    SITU3D_UNROLL
    for (int i = 0; i < kPerThread; ++i) {
      const int32_t before = __shfl_up_sync(kAllLanes, reached[i], 1);
      const unsigned heads = __ballot_sync(kAllLanes, before != reached[i]) | 1;
      first[i] = 31 - __clz(static_cast<int>(heads & (kAllLanes >> (31 - lane))));
      const int run = __clz(static_cast<int>(__brev(heads & (~1U << lane)))) - lane;
      slot[i] = 0;
      if (first[i] == lane && reached[i] != kNowhere) {
        slot[i] = atomicAdd(starts + reached[i], Places ? -run : run) - run;
      }
    }
    if constexpr (Places) {
      SITU3D_UNROLL
      for (int i = 0; i < kPerThread; ++i) {
        const int32_t own = __shfl_sync(kAllLanes, slot[i], first[i]) + lane - first[i];
        if (reached[i] != kNowhere) sources[own] = entries[i];
      }
    }
  }
};

/// Turns counts into the ends of lists. Rows need not follow each other, so each claims its room.
struct ScanRows : Bins {
  static constexpr int kThreads = 256;

  int32_t* claimed;

  SITU3D_FN void operator()() const {
    using Scan = cub::BlockScan<int32_t, kThreads, cub::BLOCK_SCAN_WARP_SCANS>;
    __shared__ Scan::TempStorage storage;
    __shared__ int32_t room;
    const int32_t share = (pitch() + kThreads - 1) / kThreads;
    const int32_t begin = threadIdx.x * share;
    const int32_t end = min(begin + share, pitch());
    int32_t* row = starts + blockIdx.x * pitch();
    int32_t count = 0;
    for (int32_t x = begin; x < end; ++x) count += row[x];
    int32_t total = 0;
    Scan(storage).ExclusiveSum(count, count, total);
    if (threadIdx.x == 0) room = atomicAdd(claimed, total);
    __syncthreads();
    count += room;
    for (int32_t x = begin; x < end; ++x) row[x] = count += row[x];
  }
};

struct KeyByCell : Bins {
  Pairs pairs;

  SITU3D_FN void operator()(int64_t index) const {
    const Pixel from = pixel_at(flow, index);
    const int32_t reached = cell_reached(from, Landing(flow, from));
    pairs.keys[index] = reached == kNowhere ? cells() : reached;
    pairs.values[index] = static_cast<int32_t>(index);
  }
};

struct FindStarts : Bins {
  Pairs pairs;

  SITU3D_FN void operator()(int64_t cell) const {
    if (cell < pixels()) {
      const Pixel from = pixel_at(flow, pairs.values[cell]);
      sources[cell] = source(from, Landing(flow, from));
    }
    int32_t low = 0;
    for (int32_t high = pixels(); low < high;) {
      const int32_t middle = low + (high - low) / 2;
      if (pairs.keys[middle] < cell) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    starts[cell] = low;
  }
};

}  // namespace

OwnedBins::OwnedBins(const Context& ctx, const FlowField& flow, const float* metric)
    : bins_{flow, metric, nullptr, nullptr},
      words_(ctx, bins_.cells() + kCounterWords),
      sources_(ctx, bins_.pixels()) {
  bins_.starts = words_.data();
  bins_.sources = sources_.data();
  if (ctx.deterministic) {
    fill_zero(ctx, counters(), 1);
    Sorter sorter(ctx, bins_.pixels());
    for_each_index(ctx, "splat.keys", bins_.pixels(), KeyByCell{bins_, sorter.pairs()});
    sorter.sort(bits_for(bins_.cells() + 1));
    for_each_index(ctx, "splat.starts", bins_.cells(), FindStarts{bins_, sorter.pairs()});
    return;
  }
  using Count = VisitCells<false>;
  const Grid visits{ceil_div(bins_.pixels(), Count::kThreads * Count::kPerThread)};
  fill_zero(ctx, bins_.starts, bins_.cells() + kCounterWords);
  launch(ctx, "splat.count", visits, Count{bins_});
  launch(ctx, "splat.scan", {bins_.rows()}, ScanRows{bins_, &counters()->claimed});
  launch(ctx, "splat.place", visits, VisitCells<true>{bins_});
}

}  // namespace situ3d::inline SITU3D_TARGET
