// The checked arguments of raster.hpp, on their way to a back end. Absent views have null data.
#pragma once

#include "geometry/mesh.hpp"
#include "runtime/dispatch.hpp"
#include "situ3d/raster.hpp"

namespace situ3d {

struct RasterizeJob {
  Mesh mesh;
  View<float, 4> samples;  // With one channel, only their ids.
  View<float, 4> derivatives;
  View<const float, 4> behind;
  std::span<const FaceRange> ranges;
  bool cull_backfaces;

  FaceRange range(int64_t image) const {
    return ranges.empty() ? FaceRange{0, static_cast<int32_t>(mesh.faces.shape[0])} : ranges[image];
  }

  int64_t longest_range() const {
    int64_t longest = range(0).count;
    for (const FaceRange& other : ranges) longest = other.count > longest ? other.count : longest;
    return longest;
  }

  template <Target>
  void run(const Context& ctx) const;
};

struct RasterizeBackwardJob {
  Mesh mesh;
  View<const float, 4> samples;
  View<const float, 4> grad_samples;
  View<const float, 4> grad_derivatives;
  View<float, 3> grad_positions;

  template <Target>
  void run(const Context& ctx) const;
};

struct InterpolateJob {
  Mesh mesh;
  View<const float, 4> samples;
  View<const float, 4> derivatives;
  View<float, 4> values;
  View<float, 4> value_derivatives;

  template <Target>
  void run(const Context& ctx) const;
};

struct InterpolateBackwardJob {
  Mesh mesh;
  View<const float, 4> samples;
  View<const float, 4> derivatives;
  View<const float, 4> grad_values;
  View<const float, 4> grad_value_derivatives;
  View<float, 3> grad_attributes;
  View<float, 4> grad_samples;
  View<float, 4> grad_derivatives;

  template <Target>
  void run(const Context& ctx) const;
};

struct TopologyJob {
  View<const int32_t, 2> faces;
  View<int32_t, 2> topology;

  template <Target>
  void run(const Context& ctx) const;
};

struct AntialiasJob {
  Mesh mesh;
  View<const float, 4> color;
  View<const float, 4> samples;
  View<const int32_t, 2> topology;
  View<float, 4> blended;
  View<uint8_t, 3> crossings;

  template <Target>
  void run(const Context& ctx) const;
};

struct AntialiasBackwardJob {
  Mesh mesh;
  View<const float, 4> color;
  View<const float, 4> samples;
  View<const uint8_t, 3> crossings;
  View<const float, 4> grad_blended;
  View<float, 4> grad_color;
  View<float, 3> grad_positions;

  template <Target>
  void run(const Context& ctx) const;
};

}  // namespace situ3d
