// The checked arguments of points.hpp, on their way to a back end. Absent views have null data.
#pragma once

#include "runtime/dispatch.hpp"
#include "spatial/batch.hpp"

namespace situ3d {

struct FarthestPointsJob {
  Batch batch;
  const int32_t* starts;
  View<int32_t, 2> samples;

  template <Target>
  void run(const Context& ctx) const;
};

/// The rows of the matrix stand in for the points of `batch`.
struct FarthestByDistanceJob {
  Batch batch;
  View<int32_t, 2> samples;

  template <Target>
  void run(const Context& ctx) const;
};

struct SearchJob {
  Batch points;
  Batch queries;
  int32_t* indices;
  float* distances;
  int32_t k;
  Metric metric;
  bool in_ball;
  float min_squared;
  float max_squared;

  template <Target>
  void run(const Context& ctx) const;
};

struct DistancesBackwardJob {
  Batch points;
  Batch queries;
  View<const int32_t, 3> indices;
  View<const float, 3> grad_distances;
  View<float, 3> grad_points;
  View<float, 3> grad_queries;
  Metric metric;

  template <Target>
  void run(const Context& ctx) const;
};

/// Where (cloud, row, channel) lies in features of either layout.
struct FeatureShape {
  int32_t rows;
  int32_t channels;
  bool channels_first;

  constexpr int64_t row_stride() const { return channels_first ? 1 : channels; }
  constexpr int64_t channel_stride() const { return channels_first ? rows : 1; }
  constexpr int64_t at(int64_t cloud, int64_t row, int64_t channel) const {
    return cloud * rows * channels + row * row_stride() + channel * channel_stride();
  }
};

/// From the features of `source` to those of `target`, through k indices for each target row.
struct Transfer {
  int64_t clouds;
  FeatureShape source;
  FeatureShape target;
  const int32_t* indices;
  int32_t k;
};

struct SumFeaturesJob : Transfer {
  const float* features;
  const float* weights;
  float* sums;

  template <Target>
  void run(const Context& ctx) const;
};

struct SumFeaturesBackwardJob : Transfer {
  const float* features;
  const float* weights;
  const float* grad_sums;
  View<float, 3> grad_features;
  View<float, 3> grad_weights;

  template <Target>
  void run(const Context& ctx) const;
};

struct MaxFeaturesJob : Transfer {
  const float* features;
  float* maxima;
  int32_t* sources;

  template <Target>
  void run(const Context& ctx) const;
};

/// `indices` are the sources, one for each element of the target.
struct MaxFeaturesBackwardJob : Transfer {
  const float* grad_maxima;
  View<float, 3> grad_features;

  template <Target>
  void run(const Context& ctx) const;
};

struct PointsInBoxesJob {
  Batch batch;
  View<const float, 3> boxes;
  uint8_t* inside;
  int32_t* first_box;

  template <Target>
  void run(const Context& ctx) const;
};

struct VoxelizeJob {
  Batch batch;
  float size;
  Voxels<int32_t> voxels;
  int32_t* voxel_of_point;

  template <Target>
  void run(const Context& ctx) const;
};

struct VoxelMeansJob {
  Voxels<const int32_t> voxels;
  View<const float, 3> values;
  float* means;

  template <Target>
  void run(const Context& ctx) const;
};

struct VoxelLabelsJob {
  Voxels<const int32_t> voxels;
  const int32_t* voxel_of_point;
  const int32_t* labels;
  int32_t* winners;

  template <Target>
  void run(const Context& ctx) const;
};

}  // namespace situ3d
