// Checked clouds, as kernels take them.
#pragma once

#include "runtime/check.hpp"
#include "situ3d/points.hpp"

namespace situ3d {

struct Batch {
  const float* points;
  const int32_t* lengths;  // Null if every cloud is full.
  int32_t clouds;
  int32_t capacity;
  int32_t dimensions;

  constexpr int64_t size() const { return int64_t{clouds} * capacity; }

  constexpr int32_t length(int64_t cloud) const {
    if (lengths == nullptr || lengths[cloud] > capacity) return capacity;
    return lengths[cloud] < 0 ? 0 : lengths[cloud];
  }

  constexpr const float* point(int64_t cloud, int64_t index) const {
    return points + (cloud * capacity + index) * dimensions;
  }

  constexpr bool is_finite(int64_t cloud, int64_t index) const {
    float zero_or_nan = 0;
    for (int axis = 0; axis < dimensions; ++axis) zero_or_nan += point(cloud, index)[axis] * 0;
    return zero_or_nan == 0;
  }

  constexpr bool takes_part(int64_t cloud, int64_t index) const {
    return index >= 0 && index < length(cloud) && is_finite(cloud, index);
  }

  /// Zero along an axis that the points lack.
  constexpr float coordinate(int64_t cloud, int64_t index, int axis) const {
    return axis < dimensions ? point(cloud, index)[axis] : 0.0F;
  }
};

/// `lengths_name` is what errors call `clouds.lengths`.
inline Batch checked_batch(const Checker& check, std::string_view name,
                           std::string_view lengths_name, const Clouds& clouds,
                           int64_t wanted_dimensions = kAny) {
  const auto [count, capacity, dimensions] = clouds.points.shape;
  check.views({{name, clouds.points, {kAny, kAny, wanted_dimensions}},
               {lengths_name, clouds.lengths, {count}}});
  check.that(dimensions > 0, '`', name, "` must have at least one dimension, got 0");
  check.at_most(name, dimensions, "dimensions", 1 << 20);
  check.at_most(name, std::max({count, capacity, count * capacity}), "points in all", kMaxPoints);
  return {clouds.points.data, or_null(clouds.lengths).data, static_cast<int32_t>(count),
          static_cast<int32_t>(capacity), static_cast<int32_t>(dimensions)};
}

}  // namespace situ3d
