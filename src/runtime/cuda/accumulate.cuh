// Scattered sums on the GPU: within the warp first, then with atomics. See accumulate.hpp.
#pragma once

#include "runtime/accumulate.hpp"

namespace situ3d::inline SITU3D_TARGET {

inline constexpr bool kSkipsIdleCommits = true;

SITU3D_FN float times_power_of_two(float value, int exponent) { return ldexpf(value, exponent); }

SITU3D_FN void commit_max_bits(float* total, uint32_t bits) {
  atomicMax(reinterpret_cast<uint32_t*>(total), bits);
}

SITU3D_FN void commit_add(int64_t* total, int64_t term) {
  atomicAdd(reinterpret_cast<unsigned long long*>(total), static_cast<unsigned long long>(term));
}

template <int Width>
SITU3D_FN void commit_add(float* total, const Vec<float, Width>& term) {
#if __CUDA_ARCH__ >= 900
  if constexpr (Width == 4) {
    atomicAdd(reinterpret_cast<float4*>(total), make_float4(term[0], term[1], term[2], term[3]));
  } else if constexpr (Width == 3) {
    // Either the first two words or the last two are aligned as a pair.
    const bool odd = (reinterpret_cast<uintptr_t>(total) & 4) != 0;
    atomicAdd(reinterpret_cast<float2*>(total + (odd ? 1 : 0)),
              odd ? make_float2(term[1], term[2]) : make_float2(term[0], term[1]));
    atomicAdd(total + (odd ? 0 : 2), odd ? term[0] : term[2]);
  } else if constexpr (Width == 2) {
    atomicAdd(reinterpret_cast<float2*>(total), make_float2(term[0], term[1]));
  } else {
    atomicAdd(total, term[0]);
  }
#else
  SITU3D_UNROLL
  for (int i = 0; i < Width; ++i) atomicAdd(total + i, term[i]);
#endif
}

template <class Sink, bool Scattered = false>
struct WarpSums {
  const Sink& sink;

  SITU3D_FN bool is_rehearsal() const { return sink.measuring; }

  template <int Rows, int Width>
  SITU3D_FN void add(Terms<Rows, Width> terms) const {
    const unsigned active = __ballot_sync(kAllLanes, terms.active);
    if (active == 0) return;
    const int lane = lane_index();
    const unsigned matching = __match_any_sync(kAllLanes, terms.key);
    const unsigned peers = terms.active ? matching & active : 0;
    const bool leader = __ffs(static_cast<int>(peers)) - 1 == lane;
    // Peers form a list in lane order. Pointer jumping sums it into its head in log2(n) rounds.
    int next = __ffs(static_cast<int>(peers & (~1U << lane))) - 1;
    while (any(leader && next >= 0)) {
      SITU3D_UNROLL
      for (int i = 0; i < Rows * Width; ++i) {
        float& value = terms.values[i / Width][i % Width];
        const float theirs = __shfl_sync(kAllLanes, value, next);
        if (next >= 0) value += theirs;
      }
      const int after_next = __shfl_sync(kAllLanes, next, next);
      if (next >= 0) next = after_next;
    }
    SITU3D_UNROLL
    for (int row = 0; row < Rows; ++row) {
      const bool wanted = leader && terms.wanted[row] && is_nonzero(terms.values[row]);
      if constexpr (Scattered && !Sink::kAddsPackets) {
        commit_by_quads(wanted, terms.where[row], terms.values[row]);
      } else if (wanted) {
        sink.commit(terms.where[row], terms.values[row]);
      }
    }
  }

  /// Four lanes take a word each of one lane's packet at a time. The cache then gets one request
  /// for the packet, as it does from a vector atomic, which integers lack.
  template <int Width>
  SITU3D_FN void commit_by_quads(bool wanted, float* total, const Vec<float, Width>& packet) const {
    const unsigned owners = __ballot_sync(kAllLanes, wanted);
    const int word = lane_index() % 4;
#pragma unroll 1
    for (int turn = 0; turn < 4; ++turn) {
      if ((owners & 0x11111111U << turn) == 0) continue;
      const int owner = lane_index() - word + turn;
      const auto address = __shfl_sync(kAllLanes, reinterpret_cast<uintptr_t>(total), owner);
      float term = 0;
      SITU3D_UNROLL
      for (int i = 0; i < Width; ++i) {
        const float theirs = __shfl_sync(kAllLanes, packet[i], owner);
        if (i == word) term = theirs;
      }
      if ((owners >> owner & 1) != 0 && term != 0.0F) {
        sink.commit(reinterpret_cast<float*>(address) + word, Vec<float, 1>{term});
      }
    }
  }
};

/// Declared by a kernel whose lanes seldom share a place. Where most do, few are left to commit,
/// and taking turns costs more than it saves.
template <class Kernel>
concept ScattersWidely = Kernel::kScattersWidely;

/// Each row of the grid clears one run.
struct ClearTotals {
  static constexpr int kThreads = 256;
  static constexpr int kPerBlock = 16 * kThreads;

  float* begins[kMaxTotals];
  float* ends[kMaxTotals];

  SITU3D_FN void operator()() const {
    float* totals = begins[blockIdx.y];
    const int64_t count = ends[blockIdx.y] - totals;
    const int64_t first = int64_t{blockIdx.x} * kPerBlock + threadIdx.x;
    SITU3D_UNROLL
    for (int i = 0; i < kPerBlock; i += kThreads) {
      if (first + i < count) totals[first + i] = 0;
    }
  }
};

/// A kernel, because cudaMemset refuses a range that runs from one allocation into the next.
inline void clear_totals(const Context& ctx, const char* name, std::span<float* const> begins,
                         float* const* ends) {
  ClearTotals kernel{};
  int64_t longest = 0;
  for (size_t run = 0; run < begins.size(); ++run) {
    kernel.begins[run] = begins[run];
    kernel.ends[run] = ends[run];
    longest = std::max(longest, ends[run] - begins[run]);
  }
  launch(ctx, name, {ceil_div(longest, ClearTotals::kPerBlock), std::ssize(begins)}, kernel);
}

template <class Sink, class Kernel>
struct WithSums {
  static constexpr int kResident = kResidentOf<Kernel>;

  Sink sink;
  Kernel kernel;

  SITU3D_FN void operator()(const Strip& strip) const {
    WarpSums<Sink, ScattersWidely<Kernel>> sums{sink};
    kernel(strip, sums);
  }
};

template <class Sink, class Kernel>
void scatter(const Context& ctx, const char* name, Extent extent, const Sink& sink,
             const Kernel& kernel) {
  // Longer strips let HeldTerms merge more, as long as enough warps remain to fill a large GPU.
  constexpr int64_t kPixelsPerStep = int64_t{1} << 19;
  const int64_t pixels = extent.images * extent.height * extent.width;
  const auto steps = static_cast<int>(std::clamp<int64_t>(pixels / kPixelsPerStep, 1, 8));
  for_each_strip(ctx, name, extent, steps, WithSums<Sink, Kernel>{sink, kernel});
}

}  // namespace situ3d::inline SITU3D_TARGET
