// The nearest face of each pixel, on the GPU. Every fragment takes part in a 64-bit atomic minimum
// of (depth, face), so faces need no sorting or bins.
#pragma once

#include "geometry/schedule_cuda.cuh"

namespace situ3d::inline SITU3D_TARGET {

/// Completes a painter whose `Column(painter, drawing, x).next(depth)` says whether a pixel is
/// covered, for each of the patch's rows from the column's `first` to its `end`.
template <class Painter>
struct KeepNearest : Painter {
  Extent extent;
  Key* nearest;                 // Starts as `kNoFragment`.
  const Key* peeled = nullptr;  // Only fragments after these count.

  SITU3D_FN void offer(int64_t pixel, Key key) const {
    if (peeled == nullptr || key > peeled[pixel]) atomicMin(nearest + pixel, key);
  }

  SITU3D_FN void draw_column(const Drawing<typename Painter::Patch>& drawing, int column) const {
    const auto& patch = drawing.patch;
    typename Painter::Column pixels(*this, drawing, column);
    int64_t pixel = (drawing.image * extent.height + patch.bottom + pixels.first) * extent.width +
                    patch.left + column;
    SITU3D_NO_UNROLL
    for (int left = pixels.end - pixels.first; left > 0; --left) {
      if (float depth; pixels.next(depth)) offer(pixel, visibility_key(depth, drawing.face));
      pixel += extent.width;
    }
  }
};

}  // namespace situ3d::inline SITU3D_TARGET
