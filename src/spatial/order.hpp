// An order in which points that follow each other are close together, at any density.
//
// Points are sorted by their cell along a Hilbert curve. A cell with more points than a leaf holds
// is crowded: its points are sorted again, in a cube that just fits them, and so on until only
// duplicates share a cell. Each round shrinks the cube by the number of cells across it, so the
// range of a float bounds the rounds. The back ends' orders differ, which changes no result.
#pragma once

#include "runtime/group.hpp"
#include "runtime/sort.hpp"
#include "spatial/batch.hpp"

namespace situ3d::inline SITU3D_TARGET {

constexpr int kMostInCell = kGroup;
constexpr int kPointsInNode = kGroup * kGroup;

/// Whether `searches` in each cloud repay sorting it. They read all of one node sooner than a GPU's
/// sort would end, while a CPU's sort costs as much as some dozens of them.
constexpr bool is_worth_sorting(const Batch& batch, int64_t searches) {
  return batch.capacity > kPointsInNode ||
         (kTarget != Target::cuda && batch.capacity > 8 * kGroup && searches >= 128);
}

class SpatialOrder {
 public:
  SpatialOrder(const Context& ctx, const Batch& batch, bool wanted)
      : sorter_(ctx, wanted ? batch.size() : 0) {
    if (indices() != nullptr) sort(ctx, batch);
  }

  /// [clouds, capacity], a permutation of each cloud. Null if the order is to stay as it is.
  /// Duplicates keep their order, and the points that take no part come last.
  const int32_t* indices() const { return sorter_.pairs().values; }

 private:
  void sort(const Context& ctx, const Batch& batch);

  Sorter sorter_;
};

}  // namespace situ3d::inline SITU3D_TARGET
