// The backward pass of a splat. A result is sum(share * weight * value) / divisor, so a pixel's
// gradients need only the four results that it reached, and no atomics.
#pragma once

#include "ops/flow/landing.hpp"

namespace situ3d::inline SITU3D_TARGET {

/// One pixel of type `T`, whose channels move `Width` at a time.
template <class T, int Width>
class Pull {
 public:
  /// For each corner, the dot product over channels of the result's gradient with its response.
  using Responses = Vec<float, 4>;

  SITU3D_FN Pull(const PullJob& job, Pixel from)
      : job_(job),
        image_(from.image),
        pixel_(from.y * job.flow.width + from.x),
        to_(job.flow, from),
        metric_(job.metric == nullptr ? 1 : job.metric[index(pixel_)]) {
    SITU3D_UNROLL
    for (int k = 0; k < 4; ++k) {
      const int32_t x = to_.cell_x - 1 + k % 2;
      const int32_t y = to_.cell_y - 1 + k / 2;
      Corner& corner = corners_[k];
      corner.share = along_x(k) * along_y(k);
      corner.used = x >= 0 && x < job.flow.width && y >= 0 && y < job.flow.height &&
                    (corner.share != 0 || job.grad_flow != nullptr);
      corner.pixel = corner.used ? y * job.flow.width + x : 0;
      corner.gain = corner.used ? (job.saturates ? 0.5F : 1) : 0;
    }
    if (job.weighting.mode == SplatMode::sum) return;
    const auto records = make_vec<4>(
        [&](int k) { return load_packet<2>(job.record, 2 * index(corners_[k].pixel)); });
    SITU3D_UNROLL
    for (int k = 0; k < 4; ++k) {
      Corner& corner = corners_[k];
      if (!corner.used) continue;
      const Vec<float, 2>& record = records[k];
      const Divisor divisor = Divisor::unpack(job.weighting, record[1]);
      const float weight = limited(relative_weight(job.weighting, metric_, record[0]), kSteepest);
      corner.gain = limited(weight * divisor.reciprocal, kSteepest);
      corner.follows_weights = divisor.follows_weights;
      if (job.weighting.mode == SplatMode::linear) {
        corner.gain_per_metric = limited(divisor.reciprocal / record[0], kSteepest);
      }
    }
  }

  /// Writes the image's gradient in every `step`th packet, and sums the responses there.
  SITU3D_FN Responses channels(int first, int step) const {
    if (job_.grad_warped == nullptr) return visit_channels<false, false>(first, step);
    return job_.responds() ? visit_channels<true, true>(first, step)
                           : visit_channels<true, false>(first, step);
  }

  /// The same for four planes from `first` on. Each pixel of `slab` has the gradients of its four
  /// results, and then those results.
  SITU3D_FN Responses channels_in_slab(int32_t first, const float* slab) const {
    const int32_t channels = job_.layout.channels;
    const auto own = [&](int i) {
      return index(0) * channels + (first + i) * job_.layout.channel_stride + pixel_;
    };
    const auto value = make_vec<4>([&](int i) {
      return load_packet<1>(static_cast<const T*>(job_.image), own(i),
                            job_.responds() && first + i < channels)[0];
    });
    Vec<float, 4> pulled = {};
    Responses responses = {};
    SITU3D_UNROLL
    for (int k = 0; k < 4; ++k) {
      const Corner& corner = corners_[k];
      const int64_t at = 8 * index(corner.pixel);
      corner.pull(value, load_packet<4>(slab, at, corner.used),
                  load_packet<4>(slab, at + 4, job_.responds() && corner.follows_weights), pulled,
                  responses[k]);
    }
    SITU3D_UNROLL
    for (int i = 0; i < 4; ++i) {
      if (job_.grad_image != nullptr && first + i < channels) store<1>(own(i), {pulled[i]});
    }
    return responses;
  }

  /// With `adds`, the responses are those of further channels, and add to what has been written.
  SITU3D_FN void finish(const Responses& responses, bool adds = false) const {
    Vec<float, 2> grad_step = {};
    float grad_metric = 0;
    SITU3D_UNROLL
    for (int k = 0; k < 4; ++k) {
      const Corner& corner = corners_[k];
      if (!corner.used) continue;
      float grad_share = responses[k] * corner.gain;
      float grad_weight = responses[k] * corner.gain_per_metric;
      if (job_.grad_weights != nullptr && !adds) {
        const float grad_total = job_.grad_weights[index(corner.pixel)];
        grad_share +=
            limited(grad_total * limited(absolute_weight(job_.weighting, metric_), kLargest<float>),
                    kLargest<float> / 8);
        grad_weight += grad_total;
      }
      grad_step[0] += grad_share * (k % 2 == 1 ? along_y(k) : -along_y(k));
      grad_step[1] += grad_share * (k / 2 == 1 ? along_x(k) : -along_x(k));
      grad_metric +=
          corner.share * (job_.weighting.mode == SplatMode::softmax ? grad_share : grad_weight);
    }
    const auto write = [&](float& total, float part) { total = adds ? total + part : part; };
    if (job_.grad_metric != nullptr) write(job_.grad_metric[index(pixel_)], grad_metric);
    if (job_.grad_flow != nullptr) {
      float* grad_x = job_.grad_flow + index(pixel_) + index(0);
      write(grad_x[0], grad_step[0]);
      write(grad_x[job_.flow.pixels()], grad_step[1]);
    }
  }

 private:
  /// A pixel about to enter a result that it far outweighs has a slope beyond any float.
  static constexpr float kSteepest = 0x1p64F;

  struct Corner {
    bool used = false;
    bool follows_weights = false;
    int32_t pixel = 0;
    float share = 0;
    float gain = 0;  // The pixel's weight over the divisor.
    float gain_per_metric = 0;

    /// Adds this corner's part of the gradient of some channels, and their response.
    template <int Count>
    SITU3D_FN void pull(const Vec<float, Count>& value, const Vec<float, Count>& grad,
                        const Vec<float, Count>& result, Vec<float, Count>& pulled,
                        float& response) const {
      SITU3D_UNROLL
      for (int i = 0; i < Count; ++i) {
        pulled[i] = scalar_mad(share * gain, grad[i], pulled[i]);
        response = scalar_mad(grad[i], value[i] - result[i], response);
      }
    }
  };

  SITU3D_FN int64_t index(int32_t pixel) const {
    return int64_t{image_} * job_.flow.pixels() + pixel;
  }
  SITU3D_FN float along_x(int k) const { return k % 2 == 1 ? to_.right : 1 - to_.right; }
  SITU3D_FN float along_y(int k) const { return k / 2 == 1 ? to_.down : 1 - to_.down; }

  template <int Count>
  SITU3D_FN void store(int64_t offset, Vec<float, Count> pulled) const {
    // Rounded shares may sum to a little over one, so they were halved.
    if (job_.saturates) pulled = make_vec<Count>([&](int i) { return saturated<T>(pulled[i], 2); });
    store_packet(static_cast<T*>(job_.grad_image) + offset, pulled);
  }

  template <bool HasGradient, bool Responds>
  SITU3D_FN Responses visit_channels(int first, int step) const {
    using Values = Vec<float, Width>;
    // Packets are taken several at a time, so that their loads all come before the first store.
    constexpr int kBatch = Width == 1 ? 2 : 1;
    const ImageLayout& layout = job_.layout;
    const int64_t start = index(0) * layout.channels;
    const auto at = [&](int32_t pixel) { return start + pixel * layout.pixel_stride; };
    const int64_t own = at(pixel_);
    const auto reached = make_vec<4>([&](int k) { return at(corners_[k].pixel); });
    const auto load = [&](bool wanted, const void* array, int32_t channel, int64_t offset) {
      const int64_t plane = channel * layout.channel_stride;
      return load_packet<Width>(static_cast<const T*>(array), plane + offset, wanted);
    };
    Responses responses = {};
    for (int32_t batch = first * Width; batch < layout.channels; batch += kBatch * step * Width) {
      Vec<Values, kBatch> pulled = {};
      SITU3D_UNROLL
      for (int j = 0; j < (HasGradient ? kBatch : 0); ++j) {
        const int32_t channel = batch + j * step * Width;
        const bool exists = channel < layout.channels;
        const Values value = load(Responds && exists, job_.image, channel, own);
        SITU3D_UNROLL
        for (int k = 0; k < 4; ++k) {
          const Corner& corner = corners_[k];
          const Values grad = load(exists && corner.used, job_.grad_warped, channel, reached[k]);
          const Values result =
              load(Responds && exists && corner.follows_weights, job_.warped, channel, reached[k]);
          corner.pull(value, grad, result, pulled[j], responses[k]);
        }
      }
      SITU3D_UNROLL
      for (int j = 0; j < kBatch; ++j) {
        const int32_t channel = batch + j * step * Width;
        if (job_.grad_image == nullptr || channel >= layout.channels) break;
        store(channel * layout.channel_stride + own, pulled[j]);
      }
    }
    return Responds ? responses : Responses{};
  }

  const PullJob& job_;
  int32_t image_;
  int32_t pixel_;
  Landing to_;
  float metric_;
  Vec<Corner, 4> corners_ = {};
};

}  // namespace situ3d::inline SITU3D_TARGET
