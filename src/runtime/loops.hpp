// The loops that run one kernel source on every back end.
//
//   for_each_index(ctx, name, count, kernel)    calls kernel(int64_t), on scalars
//   for_each_pixel(ctx, name, extent, kernel)   calls kernel(Pixels), on lanes
//
// `Pixels` is one pixel per lane, all of one image; lanes past the image's border are not `active`.
// It loads and stores packets of channels in any view of that extent, and loads those of the pixels
// `beside` it, at an offset in the view. A `Strip` is a run of
// neighbouring `Pixels` that one thread or warp visits in turn, for kernels that carry state.
#pragma once

#include "runtime/cpu/parallel.hpp"
#include "runtime/dispatch.hpp"
#include "runtime/lanes.hpp"

namespace situ3d {

struct Extent {
  int64_t images;
  int32_t height;
  int32_t width;
  /// Keeps the lanes in one row, for a kernel whose time goes into writing.
  bool by_rows = false;

  constexpr bool is_flat() const { return by_rows || height == 1; }
};

template <class T, int Rank>
constexpr Extent extent_of(const View<T, Rank>& view) {
  return {view.shape[0], static_cast<int32_t>(view.shape[1]), static_cast<int32_t>(view.shape[2])};
}

/// The rows of [images, rows, channels] as each image's one row of pixels.
template <class T>
constexpr View<T, 4> as_row(const View<T, 3>& view) {
  return {view.data, {view.shape[0], 1, view.shape[1], view.shape[2]}};
}

/// The elements per pixel of [images, height, width] or [images, height, width, channels].
template <class T, int Rank>
constexpr int64_t pixel_size(const View<T, Rank>& view) {
  return Rank == 3 ? 1 : view.row_size();
}

}  // namespace situ3d

#ifdef __CUDACC__
#include "runtime/cuda/loops.cuh"
#else
#include "runtime/cpu/loops.hpp"
#endif
