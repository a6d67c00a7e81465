// The blends of Liu et al., "Soft Rasterizer". Forward visits pixels, and backward their layers.
#include "ops/shading/blend_op.hpp"
#include "runtime/formats.hpp"
#include "runtime/loops.hpp"

namespace situ3d {
namespace {

constexpr float kLeastBackground = 1e-10F;

/// The layers of every pixel, with what the kernels would otherwise work out for each.
struct Stack {
  const int64_t* faces;
  const float* colors;
  const float* distances;
  const float* depths;
  const float* background;
  View<const float, 2> depth_range;
  int64_t pixels;
  int64_t pixels_per_image;
  int32_t layers;
  int32_t channels;
  BlendMode mode;
  float sharpness;  // 1 / sigma
  float gamma;
};

Stack stack_of(const BlendOp& op) {
  // Zero asks for a step, which a very small width gives without dividing by it.
  constexpr float kLeastWidth = 1e-20F;
  const auto [images, height, width, layers] = op.fragments.shape;
  return {op.fragments.data,
          op.colors.data,
          op.distances.data,
          op.depths.data,
          op.background.data,
          op.depth_range,
          images * height * width,
          height * width,
          static_cast<int32_t>(layers),
          static_cast<int32_t>(op.image.row_size() - 1),
          op.mode,
          1 / std::max(op.sigma.value, kLeastWidth),
          std::max(op.gamma.value, kLeastWidth)};
}

/// What the layers of a pixel have in common.
struct alignas(16) Record {
  float clear = 1;  // One less alpha.
  float front = 0;  // The depth at which an opaque layer weighs one.
  float scale = 0;  // One over the sum of weights.
  float front_layer = -1;
};

SITU3D_FN float sigmoid(float x) { return 1 / (1 + expf(-x)); }

struct DepthWeights {
  float far;
  float rate;  // Negative for a camera whose far plane is the nearer one.

  SITU3D_FN DepthWeights(const Stack& stack, int64_t pixel) {
    const float* range = stack.depth_range.item(pixel / stack.pixels_per_image);
    far = range[1];
    rate = copysignf(1 / (stack.gamma * fmaxf(fabsf(far - range[0]), 1e-10F)), far - range[0]);
  }

  SITU3D_FN float at(const Record& record, float depth) const {
    return expf((record.front - depth) * rate);
  }
  SITU3D_FN float background(const Record& record) const {
    return fmaxf(at(record, far), kLeastBackground);
  }
};

SITU3D_FN float color_of(const Stack& stack, int64_t slot, int channel) {
  return stack.colors == nullptr ? 1 : stack.colors[slot * stack.channels + channel];
}

struct Blend {
  Stack stack;
  float* image;
  float* record;

  /// Layers are read in runs, so that a thread waits for memory once in each.
  SITU3D_FN float transparency(int64_t first) const {
    constexpr int kRun = 8;
    float clear = 1;
    for (int layer = 0; layer < stack.layers; layer += kRun) {
      const auto filled = make_vec<kRun>(
          [&](int i) { return layer + i < stack.layers && stack.faces[first + layer + i] >= 0; });
      const auto distances = make_vec<kRun>(
          [&](int i) { return filled[i] ? stack.distances[first + layer + i] : 0.0F; });
      SITU3D_UNROLL
      for (int i = 0; i < kRun; ++i) {
        if (filled[i]) clear *= sigmoid(distances[i] * stack.sharpness);
      }
    }
    return clear;
  }

  SITU3D_FN void operator()(int64_t pixel) const {
    const int64_t first = pixel * stack.layers;
    float* result = image + pixel * (stack.channels + 1);
    Record common;
    if (stack.mode == BlendMode::hard) {
      common.clear = stack.faces[first] < 0 ? 1 : 0;
    } else {
      common.clear = transparency(first);
    }
    const bool is_background = stack.mode == BlendMode::hard && stack.faces[first] < 0;
    const auto front_color = [&](int c) {
      return is_background ? stack.background[c] : color_of(stack, first, c);
    };
    if (stack.mode == BlendMode::softmax) {
      mix(pixel, common, result);
      result[stack.channels] = 1 - common.clear;
    } else if (stack.channels == 3) {
      store_packet<4>(result, {front_color(0), front_color(1), front_color(2), 1 - common.clear});
    } else {
      for (int c = 0; c < stack.channels; ++c) result[c] = front_color(c);
      result[stack.channels] = 1 - common.clear;
    }
    if (record != nullptr) reinterpret_cast<Record*>(record)[pixel] = common;
  }

  SITU3D_FN void mix(int64_t pixel, Record& common, float* result) const {
    constexpr int kPacket = 4;
    const int64_t first = pixel * stack.layers;
    const DepthWeights by_depth(stack, pixel);
    common.front = by_depth.far;
    int layers = 0;
    for (int layer = 0; layer < stack.layers; ++layer) {
      if (stack.faces[first + layer] < 0) continue;
      layers = layer + 1;
      if ((common.front - stack.depths[first + layer]) * by_depth.rate > 0) {
        common.front = stack.depths[first + layer];
        common.front_layer = static_cast<float>(layer);
      }
    }
    for (int packet = 0; packet == 0 || packet < stack.channels; packet += kPacket) {
      const auto channels = [&](const auto& value) {
        return make_vec<kPacket>(
            [&](int i) { return packet + i < stack.channels ? value(packet + i) : 0.0F; });
      };
      float total = by_depth.background(common);
      auto sums = channels([&](int c) { return stack.background[c]; }) * total;
      for (int64_t slot = first; slot < first + layers; ++slot) {
        if (stack.faces[slot] < 0) continue;
        const float weight = sigmoid(-stack.distances[slot] * stack.sharpness) *
                             by_depth.at(common, stack.depths[slot]);
        total += weight;
        sums += channels([&](int c) { return color_of(stack, slot, c); }) * weight;
      }
      common.scale = 1 / total;
      SITU3D_UNROLL
      for (int i = 0; i < kPacket; ++i) {
        if (packet + i < stack.channels) result[packet + i] = sums[i] * common.scale;
      }
    }
  }
};

struct BlendBackward : BlendOp {
  Stack stack;

  struct Gradient {
    float share = 0;  // Of the layer's colour in the result.
    float distance = 0;
    float depth = 0;
  };

  SITU3D_FN const float* grad_at(int64_t pixel) const {
    return image.grad.data + pixel * (stack.channels + 1);
  }

  /// How the loss responds to more of a colour in the mean.
  template <class Color>
  SITU3D_FN float response(int64_t pixel, const Color& color) const {
    const float* result = image.data + pixel * (stack.channels + 1);
    float total = 0;
    for (int c = 0; c < stack.channels; ++c) total += grad_at(pixel)[c] * (color(c) - result[c]);
    return total;
  }

  SITU3D_FN Gradient of_layer(int64_t pixel, int layer, int64_t slot) const {
    const bool is_first = layer == 0;
    if (stack.faces[slot] < 0) return {is_first && stack.mode == BlendMode::sigmoid ? 1.0F : 0.0F};
    if (stack.mode == BlendMode::hard) return {is_first ? 1.0F : 0.0F};
    const Record common = reinterpret_cast<const Record*>(record.data)[pixel];
    const float outside = stack.distances[slot] * stack.sharpness;
    const float opacity = sigmoid(-outside);
    const float via_alpha =
        -grad_at(pixel)[stack.channels] * common.clear * opacity * stack.sharpness;
    if (stack.mode == BlendMode::sigmoid) return {is_first ? 1.0F : 0.0F, via_alpha};

    const DepthWeights by_depth(stack, pixel);
    const float share = opacity * by_depth.at(common, stack.depths[slot]) * common.scale;
    const float grad_log = share * response(pixel, [&](int c) { return color_of(stack, slot, c); });
    float grad_depth = -grad_log;
    // At its floor, the background's weight is tied to the front layer's.
    if (static_cast<float>(layer) == common.front_layer &&
        by_depth.at(common, by_depth.far) < kLeastBackground) {
      grad_depth -= kLeastBackground * common.scale *
                    response(pixel, [&](int c) { return stack.background[c]; });
    }
    return {share, via_alpha - grad_log * sigmoid(outside) * stack.sharpness,
            grad_depth * by_depth.rate};
  }

  SITU3D_FN float background_share(int64_t pixel) const {
    if (stack.mode != BlendMode::softmax) {
      return stack.mode == BlendMode::hard && stack.faces[pixel * stack.layers] < 0 ? 1 : 0;
    }
    const Record common = reinterpret_cast<const Record*>(record.data)[pixel];
    return DepthWeights(stack, pixel).background(common) * common.scale;
  }

  SITU3D_FN void spread(int64_t pixel, float share, float* grad) const {
    for (int c = 0; c < stack.channels; ++c) grad[c] = share == 0 ? 0 : share * grad_at(pixel)[c];
  }

  SITU3D_FN void operator()(int64_t slot) const {
    const int64_t pixel = slot / stack.layers;
    const auto layer = static_cast<int>(slot - pixel * stack.layers);
    const Gradient grad = of_layer(pixel, layer, slot);
    if (colors.grad.data != nullptr)
      spread(pixel, grad.share, colors.grad.data + slot * stack.channels);
    if (distances.grad.data != nullptr) distances.grad.data[slot] = grad.distance;
    if (depths.grad.data != nullptr) depths.grad.data[slot] = grad.depth;
    if (background.grad.data != nullptr && layer == 0) {
      spread(pixel, background_share(pixel), background.grad.data + pixel * stack.channels);
    }
  }
};

}  // namespace

template <>
void BlendOp::forward<kTarget>(const Context& ctx) const {
  const Stack stack = stack_of(*this);
  for_each_index(ctx, "blend", stack.pixels, Blend{stack, image.data, record.data});
}

template <>
void BlendOp::backward<kTarget>(const Context& ctx) const {
  for_each_index(ctx, "blend_backward", fragments.size(), BlendBackward{*this, stack_of(*this)});
}

}  // namespace situ3d
