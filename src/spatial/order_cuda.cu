// The order of order.hpp on the GPU: one radix sort of the batch, which is all that most need.
#include "spatial/crowded_cells.cuh"

namespace situ3d::inline SITU3D_TARGET {
namespace {

/// A cloud's first cube comes from a sample without its extremes. That spares reading the whole
/// cloud, and a few far outliers do not crowd all else into one cell.
struct ChooseCubes {
  static constexpr uint32_t kMostDraws = 256;
  /// Over the sample's extent, so that the cube holds the thin fringe of a scan.
  static constexpr float kRoom = 8;
  /// Where the sample's middle lies. At a half, a flat cloud's noise would cut it into two sheets.
  static constexpr float kMiddle = 0.4F;

  Batch batch;
  Cube* cubes;
  int32_t* largest_cell;

  SITU3D_FN int32_t draw(int64_t cloud) const {
    const auto length = static_cast<uint64_t>(batch.length(cloud));
    // Steps of the golden ratio fall in with no row length. Most of a cloud may be masked.
    for (uint32_t step = lane_index(); step < kMostDraws * kLanes; step += kLanes) {
      const auto id = static_cast<int32_t>((step * 0x9e3779b9U * length) >> 32);
      if (batch.takes_part(cloud, id)) return id;
    }
    return -1;
  }

  SITU3D_FN void operator()(int64_t cloud) const {
    const int32_t id = draw(cloud);
    Float3 low;
    Float3 high;
    SITU3D_UNROLL
    for (int axis = 0; axis < 3; ++axis) {
      const float sample = id < 0 ? kInfinity : batch.coordinate(cloud, id, axis);
      const auto bounds = [&](float above, float below) {
        const bool within = sample > above && sample < below;
        return Float2{least(Wide<Float>{within ? sample : kInfinity}),
                      greatest(Wide<Float>{within ? sample : -kInfinity})};
      };
      const Float2 outer = bounds(-kInfinity, kInfinity);
      const Float2 inner = bounds(outer[0], outer[1]);
      const Float2 range = inner[0] < inner[1] ? inner : outer;
      low[axis] = range[0];
      high[axis] = range[1];
    }
    if (!is_leader()) return;
    const float half_side = kRoom * Cube::around(low, high).half_side;
    cubes[cloud] = {low * 0.25F + high * 0.25F - filled<float, 3>(kMiddle * half_side), half_side};
    if (cloud == 0) *largest_cell = 0;
  }
};

/// The last cell is for the points that take no part, and the one before for all outside the cube.
struct MakeKeys {
  Batch batch;
  const Cube* cubes;
  Pairs pairs;
  int bits;

  SITU3D_FN void operator()(int64_t index) const {
    const int32_t cloud = static_cast<int32_t>(index) / batch.capacity;
    const int32_t id = static_cast<int32_t>(index) % batch.capacity;
    const Float3 location = cubes[cloud].locate(
        make_vec<3>([&](int axis) { return batch.coordinate(cloud, id, axis); }));
    const auto within = [&](int axis) { return location[axis] >= 0 && location[axis] <= 1; };
    const Place place = Place::of(location, bits);
    const uint64_t last = (uint64_t{1} << 3 * bits) - 1;
    uint64_t cell = std::min(joined_place(place.high, place.low), last - 1);
    if (!within(0) || !within(1) || !within(2)) cell = last - 1;
    if (!batch.takes_part(cloud, id)) cell = last;
    pairs.keys[index] = static_cast<uint64_t>(cloud) << 3 * bits | cell;
    pairs.values[index] = id;
  }
};

/// Enough that a scan's densest surfaces seldom crowd a cell, and then as many as fit the same
/// number of passes of the sort.
int bits_per_axis(const Batch& batch) {
  constexpr int kBitsPerPass = 8;
  const int cloud_bits = bits_for(batch.clouds);
  const int needed = 3 * (bits_for(batch.capacity) / 2 + 4) + cloud_bits;
  const auto passes = static_cast<int>(std::min<int64_t>(ceil_div(needed, kBitsPerPass), 6));
  return std::min((passes * kBitsPerPass - cloud_bits) / 3, kMostBitsPerAxis);
}

}  // namespace

void SpatialOrder::sort(const Context& ctx, const Batch& batch) {
  const int bits = bits_per_axis(batch);
  const Scratch<Cube> cubes(ctx, batch.clouds);
  const Scratch<CrowdedCell> cells(ctx, ceil_div(batch.size(), kMostInCell));
  const Scratch<int32_t> largest_cells(ctx, 2);
  for_each_group(ctx, "order.cubes", batch.clouds,
                 ChooseCubes{batch, cubes.data(), largest_cells.data()});
  for_each_index(ctx, "order.keys", batch.size(),
                 MakeKeys{batch, cubes.data(), sorter_.pairs(), bits});
  sorter_.sort(3 * bits + bits_for(batch.clouds));
  launch_together(
      ctx, "order.crowded_cells", ceil_div(batch.size(), SortCrowdedCells::kThreads),
      SortCrowdedCells{batch, sorter_.pairs(), sorter_.spare(), cells.data(), largest_cells.data()});
}

}  // namespace situ3d::inline SITU3D_TARGET
