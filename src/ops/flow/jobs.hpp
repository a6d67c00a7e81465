// Pushing and pulling pixels along a flow, which `splat` and `warp` share. Absent arrays are null.
#pragma once

#include "runtime/dispatch.hpp"
#include "situ3d/flow.hpp"

namespace situ3d {

struct FlowField {
  const float* data;
  int32_t images;
  int32_t height;
  int32_t width;

  constexpr int32_t pixels() const { return height * width; }
};

/// How the images of a call lie in memory.
struct ImageLayout {
  enum class Format { float32, float16, bfloat16 };

  Format format;
  int32_t channels;
  int64_t channel_stride;
  int64_t pixel_stride;
};

/// `SplatOptions`, with its two weights given as the metrics that would weigh as much.
struct SplatWeighting {
  SplatMode mode = SplatMode::sum;
  float added = 0;
  float least = 0;
  bool has_least = false;
  float lowest_level = 1;
};

struct SplatJob {
  FlowField flow = {};
  ImageLayout layout = {};
  SplatWeighting weighting = {};
  const void* image = nullptr;
  const float* metric = nullptr;
  void* warped = nullptr;
  float* weights = nullptr;
  float* record = nullptr;
  bool saturates = false;

  template <Target>
  void run(const Context& ctx) const;
};

/// The backward pass of a splat, in which each pixel reads the four that it was pushed to.
struct PullJob {
  FlowField flow = {};
  ImageLayout layout = {};
  SplatWeighting weighting = {};
  const void* image = nullptr;
  const float* metric = nullptr;
  const void* warped = nullptr;
  const float* record = nullptr;
  const void* grad_warped = nullptr;
  const float* grad_weights = nullptr;
  void* grad_image = nullptr;
  float* grad_flow = nullptr;
  float* grad_metric = nullptr;
  bool saturates = false;  // For a warp, whose result this is.

  constexpr bool responds() const { return grad_flow != nullptr || grad_metric != nullptr; }

  template <Target>
  void run(const Context& ctx) const;
};

}  // namespace situ3d
