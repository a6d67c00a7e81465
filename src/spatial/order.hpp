// An order in which points that follow each other are close together.
#pragma once

#include "runtime/sort.hpp"
#include "spatial/batch.hpp"

namespace situ3d::inline SITU3D_TARGET {

class SpatialOrder {
 public:
  SpatialOrder(const Context& ctx, const Batch& batch, bool wanted = true);

  /// [clouds, capacity], a permutation of each cloud. Null if the order is to stay as it is.
  const int32_t* indices() const { return sorter_.pairs().values; }

 private:
  Sorter sorter_;
};

}  // namespace situ3d::inline SITU3D_TARGET
