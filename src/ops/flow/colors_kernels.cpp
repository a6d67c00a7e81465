// The colour code of Baker et al., "A Database and Evaluation Methodology for Optical Flow".
#include <numbers>

#include "ops/flow/flow_op.hpp"
#include "ops/flow/landing.hpp"
#include "runtime/atomics.hpp"
#include "runtime/loops.hpp"
#include "runtime/memory.hpp"

namespace situ3d {
namespace {

struct Vectors {
  FlowField flow;
  float* colors;
  float max_length;
  /// For each image, the complement of the longest length's bits, which a minimum can find.
  uint32_t* longest;

  /// Negative if the vector is unknown.
  static SITU3D_FN float length_of(const Vec<float, 2>& step) {
    const bool known = fabsf(step[0]) <= 1e9F && fabsf(step[1]) <= 1e9F;
    return known ? sqrtf(dot(step, step)) : -1;
  }
};

struct FindLongest : Vectors {
  static constexpr int kPiece = 64;

  int32_t pieces;

  SITU3D_FN void operator()(int64_t index) const {
    const auto image = static_cast<int32_t>(index / pieces);
    float length = 0;
    for (int64_t pixel = index % pieces; pixel < flow.pixels(); pixel += pieces) {
      length = fmaxf(length, length_of(flow_at(flow, image, static_cast<int32_t>(pixel))));
    }
    atomic_min(longest[image], ~scalar_bits(length));
  }
};

/// The wheel has 55 steps: red at 0, yellow at 15, green at 21, cyan at 25, blue at 36 and magenta
/// at 49. It is spaced by how well people tell the hues apart.
SITU3D_FN Vec<float, 3> hue_at(float step) {
  const auto ramp = [&](float from, float to) {
    return fminf(fmaxf((step - from) / (to - from), 0), 1);
  };
  return {1 - ramp(15, 21) + ramp(36, 49), ramp(0, 15) - ramp(25, 36), ramp(21, 25) - ramp(49, 55)};
}

struct Paint : Vectors {
  SITU3D_FN void operator()(int64_t index) const {
    const auto image = static_cast<int32_t>(index / flow.pixels());
    const auto pixel = static_cast<int32_t>(index % flow.pixels());
    const Vec<float, 2> step = flow_at(flow, image, pixel);
    const float length = length_of(step);
    const float full = longest == nullptr ? max_length : scalar_from_bits(~longest[image]);
    const float saturation = length > 0 ? length / full : 0;
    // Adding zero makes a negative zero positive, so that +x is red whatever its y's sign.
    const float turn = atan2f(-(step[1] + 0.0F), -step[0]) * std::numbers::inv_pi_v<float>;
    const Vec<float, 3> hue = hue_at((turn + 1) * 27);
    for (int channel = 0; channel < 3; ++channel) {
      const float color =
          saturation <= 1 ? 1 - saturation * (1 - hue[channel]) : 0.75F * hue[channel];
      colors[(int64_t{image} * 3 + channel) * flow.pixels() + pixel] = length < 0 ? 0 : color;
    }
  }
};

}  // namespace

template <>
void FlowColorsOp::forward<kTarget>(const Context& ctx) const {
  const FlowField field = field_of(flow);
  const Scratch<uint32_t> longest(ctx, max_length.present ? 0 : field.images);
  const Vectors vectors{field, colors.data, max_length, longest.data()};
  if (longest.data() != nullptr) {
    const auto pieces = static_cast<int32_t>(ceil_div(field.pixels(), FindLongest::kPiece));
    fill_bytes(ctx, longest.data(), 0xff, field.images * int64_t{sizeof(uint32_t)});
    for_each_index(ctx, "flow_colors", int64_t{field.images} * pieces,
                   FindLongest{vectors, pieces});
  }
  for_each_index(ctx, "flow_colors", int64_t{field.images} * field.pixels(), Paint{vectors});
}

}  // namespace situ3d
