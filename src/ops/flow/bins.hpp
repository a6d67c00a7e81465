// The pixels of a flow, listed by the cell that they land in. With that a splat needs no atomics:
// each result is gathered from the four cells around it, for any number of channels.
#pragma once

#include "ops/flow/landing.hpp"
#include "runtime/memory.hpp"

namespace situ3d::inline SITU3D_TARGET {

struct alignas(16) Source {
  int32_t pixel;  // Within its image.
  float right;
  float down;
  float metric;
};

struct Bins {
  FlowField flow;
  const float* metric;
  /// [images, height + 1, width + 2]: where each cell's list starts, then where its row's last
  /// ends.
  int32_t* starts;
  Source* sources;

  static constexpr int32_t kNowhere = -1;

  constexpr int32_t pitch() const { return flow.width + 2; }
  constexpr int32_t rows() const { return flow.images * (flow.height + 1); }
  constexpr int32_t cells() const { return rows() * pitch(); }
  constexpr int32_t pixels() const { return flow.images * flow.pixels(); }

  SITU3D_FN int32_t cell(int32_t image, int32_t y, int32_t x) const {
    return (image * (flow.height + 1) + y) * pitch() + x;
  }

  SITU3D_FN Source source(Pixel from, const Landing& to) const {
    const int32_t pixel = from.y * flow.width + from.x;
    return {pixel, to.right, to.down,
            metric == nullptr ? 1 : metric[from.image * flow.pixels() + pixel]};
  }

  SITU3D_FN int32_t cell_reached(Pixel from, const Landing& to) const {
    return to.is_within(flow) ? cell(from.image, to.cell_y, to.cell_x) : kNowhere;
  }
};

class OwnedBins {
 public:
  /// Each list is in rising order on the CPU and in deterministic mode.
  OwnedBins(const Context& ctx, const FlowField& flow, const float* metric);

  const Bins& operator*() const { return bins_; }

#ifdef __CUDACC__
  /// They follow the cells in memory, so that one fill clears both.
  struct Counters {
    int32_t claimed;
    /// Left at zero for the gather.
    int32_t crowds[2];
  };

  Counters* counters() const { return reinterpret_cast<Counters*>(bins_.starts + bins_.cells()); }
#endif

 private:
  Bins bins_;
  Scratch<int32_t> words_;
  Scratch<Source> sources_;
};

}  // namespace situ3d::inline SITU3D_TARGET
