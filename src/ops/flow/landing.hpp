// Where a pixel's flow takes it, and what it weighs there.
#pragma once

#include "ops/flow/jobs.hpp"
#include "runtime/formats.hpp"

namespace situ3d::inline SITU3D_TARGET {

struct Pixel {
  int32_t image;
  int32_t y;
  int32_t x;
};

SITU3D_FN Pixel pixel_at(const FlowField& flow, uint32_t index) {
  const uint32_t row = index / flow.width;
  const uint32_t image = row / flow.height;
  return {static_cast<int32_t>(image), static_cast<int32_t>(row - image * flow.height),
          static_cast<int32_t>(index - row * flow.width)};
}

/// In multiples of 2^-23, so that a product of two shares is zero or far from underflow.
SITU3D_FN float fraction(float x) { return (x - floorf(x) + 1.0F) - 1.0F; }

SITU3D_FN Vec<float, 2> flow_at(const FlowField& flow, int32_t image, int32_t pixel) {
  const float* x = flow.data + int64_t{image} * 2 * flow.pixels() + pixel;
  return {x[0], x[flow.pixels()]};
}

/// A cell is the square between four pixels, and has the coordinates of its lower right one.
struct Landing {
  int32_t cell_x = -1;
  int32_t cell_y = -1;
  float right = 0;  // The share of the right column.
  float down = 0;

  SITU3D_FN Landing(const FlowField& flow, Pixel from) {
    const Vec<float, 2> step = flow_at(flow, from.image, from.y * flow.width + from.x);
    if (!(fabsf(step[0]) < 0x1p30F && fabsf(step[1]) < 0x1p30F)) return;
    // Adding the position to the flow itself would round away its last bits.
    cell_x = from.x + static_cast<int32_t>(floorf(step[0])) + 1;
    cell_y = from.y + static_cast<int32_t>(floorf(step[1])) + 1;
    right = fraction(step[0]);
    down = fraction(step[1]);
  }

  /// Whether any of the cell's four pixels is in the image.
  SITU3D_FN bool is_within(const FlowField& flow) const {
    return cell_x >= 0 && cell_x <= flow.width && cell_y >= 0 && cell_y <= flow.height;
  }
};

// Weights are kept relative to a level, the largest metric at their pixel, so none overflows.

SITU3D_FN float level_of(const SplatWeighting& weighting, float metric) {
  return weighting.mode == SplatMode::softmax ? metric : fabsf(metric);
}

SITU3D_FN float relative_weight(const SplatWeighting& weighting, float metric, float level) {
  return weighting.mode == SplatMode::softmax ? expf(metric - level) : metric / level;
}

SITU3D_FN float absolute_weight(const SplatWeighting& weighting, float metric) {
  return weighting.mode == SplatMode::softmax ? expf(metric) : metric;
}

/// NaN stays NaN.
SITU3D_FN float limited(float x, float bound) { return fabsf(x) > bound ? copysignf(bound, x) : x; }

/// The product, kept within `T` unless `sum` was not finite to begin with.
template <class T>
SITU3D_FN float saturated(float sum, float gain) {
  return fabsf(sum) < kInfinity ? limited(sum * gain, kLargest<T>) : sum * gain;
}

/// What turns a pixel's weighted sum into its result.
struct Divisor {
  float reciprocal;
  bool follows_weights;

  /// A divisor that has a lower bound is positive, so its sign is free to say that it was raised.
  SITU3D_FN float packed() const { return follows_weights ? reciprocal : -reciprocal; }

  static SITU3D_FN Divisor unpack(const SplatWeighting& weighting, float packed) {
    const bool raised = weighting.has_least && packed < 0;
    return {raised ? -packed : packed, !raised};
  }
};

SITU3D_FN Divisor divisor_of(const SplatWeighting& weighting, float level, float total) {
  if (weighting.mode == SplatMode::sum) return {1, false};
  const float sum = total + relative_weight(weighting, weighting.added, level);
  const float least =
      weighting.has_least ? relative_weight(weighting, weighting.least, level) : -kInfinity;
  const float divisor = sum < least ? least : sum;
  return {fabsf(divisor) < 0x1p-90F ? 0 : 1 / divisor, !(sum < least)};
}

/// Calls `f(T{}, width)` with the stored type and the number of channels that move together.
template <class Function>
void with_storage(const ImageLayout& layout, const Function& f) {
  const auto with_width = [&](auto number) {
    const bool packed = layout.channels % 4 == 0 && layout.pixel_stride == layout.channels;
    if (packed) return f(number, std::integral_constant<int, 4>{});
    f(number, std::integral_constant<int, 1>{});
  };
  if (layout.format == ImageLayout::Format::float16) return with_width(Float16{});
  if (layout.format == ImageLayout::Format::bfloat16) return with_width(BFloat16{});
  with_width(float{});
}

}  // namespace situ3d::inline SITU3D_TARGET
