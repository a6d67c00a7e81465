// A long, thin face covers next to nothing of the tiles that it passes through. So a lane follows
// it along its length instead, and tries only the few pixels across it.
#pragma once

#include "ops/raster/coverage.hpp"

namespace situ3d::inline SITU3D_TARGET {

/// `along` is the axis on which the face is longer, and `across` the other.
class Sliver {
 public:
  /// Whether a face is one is for `is_thin` to say.
  SITU3D_FN explicit Sliver(const ScreenFace& face) {
    const auto& [a, b, c] = face.snapped.items;
    if (!(a.valid && b.valid && c.valid)) return;
    const auto reach = [](int32_t p, int32_t q, int32_t r) {
      return max(max(p, q), r) - min(min(p, q), r);
    };
    is_level_ = reach(a.x, b.x, c.x) >= reach(a.y, b.y, c.y);
    const auto turned = [&](const Snapped& at) {
      return is_level_ ? Vec<int32_t, 2>{at.x, at.y} : Vec<int32_t, 2>{at.y, at.x};
    };
    Vec<int32_t, 2> first = turned(a);
    Vec<int32_t, 2> middle = turned(b);
    Vec<int32_t, 2> last = turned(c);
    const auto order = [](Vec<int32_t, 2>& low, Vec<int32_t, 2>& high) {
      const Vec<int32_t, 2> lower = select(low[0] <= high[0], low, high);
      high = low + high - lower;
      low = lower;
    };
    order(first, middle);
    order(middle, last);
    order(first, middle);
    if (first[0] == last[0]) return;

    // The face lies between its longest edge and the parallel to that through its third corner.
    const auto in_pixels = [](int32_t subpixels) { return to_float(subpixels) / kSubpixels; };
    slope_ = to_float(last[1] - first[1]) / to_float(last[0] - first[0]);
    start_ = in_pixels(first[0]);
    const float bulge = in_pixels(middle[1] - first[1]) - slope_ * in_pixels(middle[0] - first[0]);
    // More than the few roundings of coordinates as large as these add up to.
    const float margin =
        0x1p-6F + 0x1p-21F * (in_pixels(last[0] - first[0]) + fabsf(in_pixels(first[1])));
    low_ = in_pixels(first[1]) + fminf(bulge, 0) - margin;
    high_ = in_pixels(first[1]) + fmaxf(bulge, 0) + margin;
  }

  SITU3D_FN bool is_thin() const {
    constexpr float kMostPixelsAcross = 4;
    return high_ - low_ < kMostPixelsAcross;
  }

  /// It is drawn in stretches, each as long as a tile. This is `box` with one tile for each.
  SITU3D_FN Box stretches(const Box& box) const {
    const Box tiles = box.tiles();
    return {0, 0, (is_level_ ? tiles.width() : tiles.height()) - 1, 0};
  }

  /// Calls `visit(x, y)` for each pixel of `box` in a stretch that the face may cover.
  template <class Visit>
  SITU3D_FN void for_each_pixel(const Box& box, uint32_t stretch, const Visit& visit) const {
    const Box turned = is_level_ ? box : Box{box.bottom, box.left, box.top, box.right};
    const int32_t begin = (turned.left / kTileSide + static_cast<int32_t>(stretch)) * kTileSide;
    const int32_t end = min(begin + kTileSide - 1, turned.right);
    for (int32_t along = max(begin, turned.left); along <= end; ++along) {
      const float rise = slope_ * (to_float(along) - start_);
      const int32_t last = min(__float2int_rd(high_ + rise), turned.top);
      SITU3D_NO_UNROLL
      for (int32_t across = max(__float2int_ru(low_ + rise), turned.bottom); across <= last;
           ++across) {
        visit(is_level_ ? along : across, is_level_ ? across : along);
      }
    }
  }

 private:
  bool is_level_ = false;
  float start_ = 0;
  float slope_ = 0;
  float low_ = 0;
  float high_ = kInfinity;
};

}  // namespace situ3d::inline SITU3D_TARGET
