// A counting sort. Each thread takes a band of cells and skips the pixels that land outside it.
#include <numeric>

#include "ops/flow/bins.hpp"
#include "runtime/cpu/parallel.hpp"

namespace situ3d::inline SITU3D_TARGET {

OwnedBins::OwnedBins(const Context& ctx, const FlowField& flow, const float* metric)
    : bins_{flow, metric, nullptr, nullptr},
      words_(ctx, int64_t{bins_.cells()} + bins_.pixels()),
      sources_(ctx, bins_.pixels()) {
  int32_t* starts = bins_.starts = words_.data();
  int32_t* reached = starts + bins_.cells();
  bins_.sources = sources_.data();
  parallel_for(ctx, int64_t{flow.images} * flow.height, ceil_div(1 << 14, flow.width),
               [&](int64_t begin, int64_t end) {
                 for (auto row = static_cast<int32_t>(begin); row < end; ++row) {
                   Pixel from{row / flow.height, row % flow.height, 0};
                   for (; from.x < flow.width; ++from.x) {
                     reached[row * flow.width + from.x] =
                         bins_.cell_reached(from, Landing(flow, from));
                   }
                 }
               });

  const int64_t band =
      std::max<int64_t>(ceil_div(bins_.cells(), std::max(ctx.thread_count, 1)), 1 << 16);
  const auto last_to_first = [&](const auto& visit) {
    parallel_for(ctx, bins_.cells(), band, [&](int64_t begin, int64_t end) {
      const int32_t per_image = bins_.cells() / flow.images;
      for (int64_t image = begin / per_image; image * per_image < end; ++image) {
        const int32_t* cells = reached + image * flow.pixels();
        check_interrupt();
        serial_for(flow.pixels(), [&, last = flow.pixels() - 1](int64_t step) {
          const auto pixel = static_cast<int32_t>(last - step);
          if (cells[pixel] >= begin && cells[pixel] < end)
            visit(cells[pixel], static_cast<int32_t>(image), pixel);
        });
      }
    });
  };
  fill_zero(ctx, starts, bins_.cells());
  last_to_first([&](int32_t cell, int32_t, int32_t) { ++starts[cell]; });
  std::inclusive_scan(starts, starts + bins_.cells(), starts);
  last_to_first([&](int32_t cell, int32_t image, int32_t pixel) {
    const Pixel from{image, pixel / flow.width, pixel % flow.width};
    bins_.sources[--starts[cell]] = bins_.source(from, Landing(flow, from));
  });
}

}  // namespace situ3d::inline SITU3D_TARGET
