// Edge adjacency through a hash table. Each edge keeps the lowest and the highest far vertex of its
// faces, so the result does not depend on the order in which they arrive.
#include <bit>

#include "ops/raster/jobs.hpp"
#include "runtime/atomics.hpp"
#include "runtime/loops.hpp"
#include "runtime/memory.hpp"

namespace situ3d {
namespace {

/// All ones when empty.
struct Slot {
  int32_t first_corner;  // Stands for the edge opposite it, which spares storing a 64-bit key.
  uint32_t lowest;
  uint32_t highest_inverted;
};

/// The edge opposite a corner, where corner k of face f is number 3 f + k.
struct Edge {
  int32_t low;
  int32_t high;
  int32_t far;

  SITU3D_FN Edge(const int32_t* faces, int32_t corner) : far(faces[corner]) {
    const int32_t k = corner % 3;
    const int32_t a = faces[corner - k + (k + 1) % 3];
    const int32_t b = faces[corner - k + (k + 2) % 3];
    low = a < b ? a : b;
    high = a < b ? b : a;
  }

  SITU3D_FN bool proper() const {
    return low >= 0 && far >= 0 && low != high && far != low && far != high;
  }
};

SITU3D_FN uint32_t scramble(uint32_t x) {
  x = (x ^ x >> 15) * 0x9e3779b1U;
  return x ^ x >> 16;
}

/// Leaves each corner's slot in `topology`, or -1.
struct InsertEdges : PairEdgesJob {
  Slot* slots;
  uint32_t slot_mask;

  SITU3D_FN int32_t insert(int32_t corner) const {
    const Edge edge(faces.data, corner);
    if (!edge.proper()) return -1;
    // Index differences repeat across a mesh, so nearby faces first try nearby slots.
    const auto low = static_cast<uint32_t>(edge.low);
    uint32_t at = low + scramble(edge.high - edge.low);
    // That leaves long runs of full slots, which a constant stride can take thousands of steps to
    // cross. A linear congruential step jumps out, and still visits every slot.
    const uint32_t increment = scramble(low ^ scramble(edge.high)) | 1;
    for (;; at = at * 0x2c9277b5U + increment) {
      Slot& slot = slots[at & slot_mask];
      const int32_t first = atomic_replace(slot.first_corner, -1, corner);
      if (first != -1) {
        const Edge other(faces.data, first);
        if (other.low != edge.low || other.high != edge.high) continue;
      }
      atomic_min(slot.lowest, edge.far);
      atomic_min(slot.highest_inverted, ~edge.far);
      return static_cast<int32_t>(at & slot_mask);
    }
  }

  SITU3D_FN void operator()(int64_t corner) const {
    topology.data[corner] = insert(static_cast<int32_t>(corner));
  }
};

struct PairEdges : PairEdgesJob {
  const Slot* slots;

  SITU3D_FN void operator()(int64_t corner) const {
    int32_t& result = topology.data[corner];
    if (result < 0) return;
    const int32_t far = faces.data[corner];
    const auto lowest = static_cast<int32_t>(slots[result].lowest);
    const auto highest = static_cast<int32_t>(~slots[result].highest_inverted);
    result = lowest == highest ? -1 : far == lowest ? highest : far == highest ? lowest : -1;
  }
};

}  // namespace

template <>
void PairEdgesJob::run<kTarget>(const Context& ctx) const {
  if (faces.size() == 0) return;
  // At most three quarters full, even if no edge is shared.
  const uint32_t slot_count = std::bit_ceil(static_cast<uint32_t>(4 * faces.shape[0]));
  const Scratch<Slot> slots(ctx, slot_count);
  fill_bytes(ctx, slots.data(), 0xff, slot_count * int64_t{sizeof(Slot)});
  for_each_index(ctx, "edge_topology.insert", faces.size(),
                 InsertEdges{*this, slots.data(), slot_count - 1});
  for_each_index(ctx, "edge_topology.pair", faces.size(), PairEdges{*this, slots.data()});
}

}  // namespace situ3d
