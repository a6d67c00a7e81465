// Sorts the points of each cloud along a Hilbert curve.
#include <cmath>

#include "spatial/tree.hpp"

namespace situ3d::inline SITU3D_TARGET {
namespace {

/// One node can hold a cloud this small, which a search reads sooner than a sort would end.
constexpr int kMostUnsorted = kGroup * kGroup;
constexpr int kMostBitsPerAxis = 16;
/// Each eight are a pass of the sort. Fewer would crowd tight clusters into one cell.
constexpr int kKeyBits = 48;
constexpr uint32_t kMostDraws = 256;

/// The cube in which a cloud is put in order. Points outside go to its surface.
struct Frame {
  Vec<float, 3> center;
  float side;
};

/// From a sample without its extremes, so that a few far outliers do not crowd all else into one
/// cell.
struct ChooseFrames {
  Batch batch;
  Frame* frames;

  SITU3D_FN void operator()(int64_t cloud) const {
    const auto length = static_cast<uint64_t>(batch.length(cloud));
    const Wide<Int> ids = from_slots([&](int slot) {
      // Steps of the golden ratio fall in with no row length. Most of a cloud may be masked.
      for (uint32_t step = slot; step < kMostDraws * kGroup; step += kGroup) {
        const auto id = static_cast<int32_t>((step * 0x9e3779b9U * length) >> 32);
        if (batch.takes_part(cloud, id)) return id;
      }
      return -1;
    });
    Frame frame = {};
    for (int axis = 0; axis < 3; ++axis) {
      const Wide<Float> sample = from_slots([&](int slot) {
        return own(ids, slot) < 0 ? kInfinity : batch.coordinate(cloud, own(ids, slot), axis);
      });
      const auto bounds = [&](float above, float below) {
        const auto within = [&](float otherwise) {
          return wide([&](int part) -> Float {
            return sample[part] > above && sample[part] < below ? sample[part] : splat(otherwise);
          });
        };
        return Vec<float, 2>{least(within(kInfinity)), greatest(within(-kInfinity))};
      };
      const Vec<float, 2> outer = bounds(-kInfinity, kInfinity);
      const Vec<float, 2> inner = bounds(outer[0], outer[1]);
      const Vec<float, 2> range = inner[0] < inner[1] ? inner : outer;
      frame.center[axis] = 0.5F * range[0] + 0.5F * range[1];
      frame.side = fmaxf(frame.side, 4 * (range[1] - range[0]));
    }
    if (is_leader()) frames[cloud] = {frame.center, frame.side > 0 ? frame.side : 1024.0F};
  }
};

/// Skilling's transform (AIP Conf. Proc. 707, 2004): interleaving the bits of the result gives a
/// cell's place on the Hilbert curve, which unlike Morton's never jumps.
SITU3D_FN Int3 hilbert_digits(Int3 cell, int bits) {
  for (int32_t bit = 1 << (bits - 1); bit > 1; bit >>= 1) {
    SITU3D_UNROLL
    for (int axis = 0; axis < 3; ++axis) {
      const Mask set = (cell[axis] & bit) != 0;
      const Int swapped = set ? Int{} : (cell[0] ^ cell[axis]) & (bit - 1);
      cell[0] ^= set ? splat(bit - 1) : swapped;
      if (axis > 0) cell[axis] ^= swapped;
    }
  }
  cell[1] ^= cell[0];
  cell[2] ^= cell[1];
  Int parity = cell[2] >> 1;
  SITU3D_UNROLL
  for (int shift = 1; shift < kMostBitsPerAxis; shift *= 2) parity ^= parity >> shift;
  return {cell[0] ^ parity, cell[1] ^ parity, cell[2] ^ parity};
}

SITU3D_FN Int interleave_bytes(const Int3& digits, int shift) {
  const auto spread = [&](int axis) {
    Int x = digits[axis] >> shift & 0xff;
    x = (x | x << 8) & 0x00f00f;
    x = (x | x << 4) & 0x0c30c3;
    return (x | x << 2) & 0x249249;
  };
  return spread(0) << 2 | spread(1) << 1 | spread(2);
}

struct MakeKeys {
  Batch batch;
  const Frame* frames;
  Pairs pairs;
  int32_t leaves;
  int bits;

  SITU3D_FN void operator()(int64_t leaf) const {
    const int64_t cloud = leaf / leaves;
    const auto first = static_cast<int32_t>(leaf % leaves * kGroup);
    const Frame frame = frames[cloud];
    const auto cells = static_cast<float>(1 << bits);
    const int32_t length = batch.length(cloud);
    const auto position = make_vec<3>([&](int axis) {
      return from_slots([&](int slot) {
        return first + slot < length ? batch.coordinate(cloud, first + slot, axis) : 0.0F;
      });
    });
    const auto digits = wide([&](int part) {
      return hilbert_digits(
          make_vec<3>([&](int axis) {
            const Float offset = position[axis][part] - frame.center[axis];
            return to_int(clamp((offset / frame.side + 0.5F) * cells, 0, cells - 1));
          }),
          bits);
    });
    const Wide<Int> low = wide([&](int part) { return interleave_bytes(digits[part], 0); });
    const Wide<Int> high = wide([&](int part) { return interleave_bytes(digits[part], 8); });
    for_each_slot([&](int slot) {
      if (first + slot >= batch.capacity) return;
      const uint64_t last = (uint64_t{1} << 3 * bits) - 1;
      const uint64_t place = static_cast<uint64_t>(own(high, slot)) << 24 | own(low, slot);
      const int64_t index = cloud * batch.capacity + first + slot;
      pairs.keys[index] = cloud << 3 * bits | (first + slot < length ? place : last);
      pairs.values[index] = first + slot;
    });
  }
};

}  // namespace

SpatialOrder::SpatialOrder(const Context& ctx, const Batch& batch, bool wanted)
    : sorter_(ctx, wanted && batch.capacity > kMostUnsorted ? batch.size() : 0) {
  if (indices() == nullptr) return;
  const int cloud_bits = bits_for(batch.clouds);
  const int bits = std::min((kKeyBits - cloud_bits) / 3, kMostBitsPerAxis);
  const auto leaves = static_cast<int32_t>(ceil_div(batch.capacity, kGroup));
  const Scratch<Frame> frames(ctx, batch.clouds);
  for_each_group(ctx, "order.frames", batch.clouds, ChooseFrames{batch, frames.data()});
  for_each_group(ctx, "order.keys", int64_t{batch.clouds} * leaves,
                 MakeKeys{batch, frames.data(), sorter_.pairs(), leaves, bits});
  sorter_.sort(3 * bits + cloud_bits, batch.capacity);
}

}  // namespace situ3d::inline SITU3D_TARGET
