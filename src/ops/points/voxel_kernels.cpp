// Voxel grids by sorting. A cell is named by three whole floats, so the grid has no bounds.
#include <cmath>

#include "ops/points/voxels_op.hpp"
#include "runtime/loops.hpp"
#include "runtime/sort.hpp"

namespace situ3d {
namespace {

constexpr uint32_t kNoCell = 0xffffffffU;
constexpr uint32_t kSignBit = 0x80000000U;

struct Cells : VoxelizeOp {
  Batch batch;

  /// Along one axis, for a point numbered across the batch, in bits that sort like the cells.
  SITU3D_FN uint32_t cell(int64_t point, int axis) const {
    if (!batch.takes_part(point / batch.capacity, point % batch.capacity)) return kNoCell;
    const float whole = floorf(batch.points[3 * point + axis] / size) + 0.0F;  // Never -0.
    const uint32_t bits = scalar_bits(whole);
    return (bits & kSignBit) != 0 ? ~bits : bits | kSignBit;
  }
};

struct KeysInPlane : Cells {
  Pairs pairs;

  SITU3D_FN void operator()(int64_t i) const {
    pairs.keys[i] = uint64_t{cell(i, 1)} << 32 | cell(i, 0);
    pairs.values[i] = static_cast<int32_t>(i);
  }
};

struct KeysOfPlane : Cells {
  Pairs pairs;

  SITU3D_FN void operator()(int64_t i) const {
    const int32_t point = pairs.values[i];
    pairs.keys[i] = static_cast<uint64_t>(point / batch.capacity) << 32 | cell(point, 2);
  }
};

struct KeepOrder : Cells {
  Pairs pairs;

  SITU3D_FN void operator()(int64_t i) const {
    order.data[i] = pairs.values[i] % batch.capacity;
    assignment.data[i] = -1;
  }
};

/// Sorting by these brings the places at which voxels end to the front of each cloud.
struct KeysOfEnds : Cells {
  Pairs pairs;

  SITU3D_FN void operator()(int64_t i) const {
    const int64_t cloud = i / batch.capacity;
    const auto place = static_cast<int32_t>(i % batch.capacity);
    const auto at = [&](int64_t j, int axis) {
      return cell(cloud * batch.capacity + order.data[j], axis);
    };
    bool last = place + 1 == batch.capacity;
    for (int axis = 0; axis < 3 && !last; ++axis) last = at(i, axis) != at(i + 1, axis);
    last = last && at(i, 0) != kNoCell;
    pairs.keys[i] = 2 * cloud + (last ? 0 : 1);
    pairs.values[i] = last ? place + 1 : 0;
  }
};

/// The places in `order` of a voxel numbered across the batch; within the cloud whatever `ends` is.
struct Run {
  int64_t cloud_start;
  int32_t begin;
  int32_t end;

  SITU3D_FN Run(const int32_t* ends, int64_t capacity, int64_t voxel)
      : cloud_start(voxel - voxel % capacity),
        begin(voxel == cloud_start ? 0 : std::max(ends[voxel - 1], 0)),
        end(static_cast<int32_t>(std::min<int64_t>(ends[voxel], capacity))) {}
};

struct NumberVoxels : Cells {
  Pairs pairs;

  SITU3D_FN void operator()(int64_t voxel) const {
    const Run run(pairs.values, batch.capacity, voxel);
    ends.data[voxel] = run.end;
    for (int32_t place = run.begin; place < run.end; ++place) {
      assignment.data[run.cloud_start + order.data[run.cloud_start + place]] =
          static_cast<int32_t>(voxel - run.cloud_start);
    }
  }
};

struct Means : VoxelMeansOp {
  SITU3D_FN void operator()(int64_t index) const {
    const int64_t channels = features.row_size();
    const int64_t capacity = features.shape[1];
    const Run run(ends.data, capacity, index / channels);
    double total = 0;
    for (int32_t place = run.begin; place < run.end; ++place) {
      const int32_t point = order.data[run.cloud_start + place];
      if (point < 0 || point >= capacity) continue;
      total += features.data[(run.cloud_start + point) * channels + index % channels];
    }
    means.data[index] =
        run.begin < run.end ? static_cast<float>(total / (run.end - run.begin)) : 0.0F;
  }
};

/// A point with no voxel takes its cloud's last number, which is then free.
struct KeysOfLabels : VoxelLabelsOp {
  Pairs pairs;

  SITU3D_FN void operator()(int64_t i) const {
    const int64_t capacity = order.row_size();
    const int32_t voxel = assignment.data[i];
    const uint64_t place =
        i - i % capacity + (voxel >= 0 && voxel < capacity ? voxel : capacity - 1);
    pairs.keys[i] = place << 32 | (static_cast<uint32_t>(labels.data[i]) ^ kSignBit);
    pairs.values[i] = labels.data[i];
  }
};

struct CountLabels : VoxelLabelsOp {
  Pairs pairs;

  SITU3D_FN void operator()(int64_t voxel) const {
    const Run run(ends.data, order.row_size(), voxel);
    const int32_t* sorted = pairs.values + run.cloud_start;
    int32_t winner = 0;
    for (int32_t place = run.begin, streak = 0, longest = 0; place < run.end; ++place) {
      streak = place > run.begin && sorted[place] == sorted[place - 1] ? streak + 1 : 1;
      if (streak <= longest) continue;
      longest = streak;
      winner = sorted[place];
    }
    winners.data[voxel] = winner;
  }
};

}  // namespace

template <>
void VoxelizeOp::forward<kTarget>(const Context& ctx) const {
  const Batch batch = batch_of(points, lengths.data);
  const Cells cells{*this, batch};
  const int64_t count = batch.size();
  Sorter sorter(ctx, count);
  for_each_index(ctx, "voxelize.xy", count, KeysInPlane{cells, sorter.pairs()});
  sorter.sort(64);
  for_each_index(ctx, "voxelize.z", count, KeysOfPlane{cells, sorter.pairs()});
  sorter.sort(32 + bits_for(batch.clouds));
  for_each_index(ctx, "voxelize.order", count, KeepOrder{cells, sorter.pairs()});
  for_each_index(ctx, "voxelize.ends", count, KeysOfEnds{cells, sorter.pairs()});
  sorter.sort(1 + bits_for(batch.clouds), batch.capacity);
  for_each_index(ctx, "voxelize.numbers", count, NumberVoxels{cells, sorter.pairs()});
}

template <>
void VoxelMeansOp::forward<kTarget>(const Context& ctx) const {
  for_each_index(ctx, "voxel_means", features.size(), Means{*this});
}

template <>
void VoxelLabelsOp::forward<kTarget>(const Context& ctx) const {
  const int64_t count = order.size();
  Sorter sorter(ctx, count);
  for_each_index(ctx, "voxel_labels.keys", count, KeysOfLabels{*this, sorter.pairs()});
  sorter.sort(32 + bits_for(count), order.row_size());
  for_each_index(ctx, "voxel_labels", count, CountLabels{*this, sorter.pairs()});
}

}  // namespace situ3d
