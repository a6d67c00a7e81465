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
    const bool responds = job_.grad_flow != nullptr || job_.grad_metric != nullptr;
    if (job_.grad_warped == nullptr) return visit_channels<false, false>(first, step);
    return responds ? visit_channels<true, true>(first, step)
                    : visit_channels<true, false>(first, step);
  }

  SITU3D_FN void finish(const Responses& responses) const {
    Vec<float, 2> grad_step = {};
    float grad_metric = 0;
    SITU3D_UNROLL
    for (int k = 0; k < 4; ++k) {
      const Corner& corner = corners_[k];
      if (!corner.used) continue;
      float grad_share = responses[k] * corner.gain;
      float grad_weight = responses[k] * corner.gain_per_metric;
      if (job_.grad_weights != nullptr) {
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
    if (job_.grad_metric != nullptr) job_.grad_metric[index(pixel_)] = grad_metric;
    if (job_.grad_flow != nullptr) {
      float* grad_x = job_.grad_flow + index(pixel_) + index(0);
      grad_x[0] = grad_step[0];
      grad_x[job_.flow.pixels()] = grad_step[1];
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
  };

  SITU3D_FN int64_t index(int32_t pixel) const {
    return int64_t{image_} * job_.flow.pixels() + pixel;
  }
  SITU3D_FN float along_x(int k) const { return k % 2 == 1 ? to_.right : 1 - to_.right; }
  SITU3D_FN float along_y(int k) const { return k / 2 == 1 ? to_.down : 1 - to_.down; }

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
          SITU3D_UNROLL
          for (int i = 0; i < Width; ++i) {
            pulled[j][i] = scalar_mad(corner.share * corner.gain, grad[i], pulled[j][i]);
            if (Responds) responses[k] = scalar_mad(grad[i], value[i] - result[i], responses[k]);
          }
        }
      }
      SITU3D_UNROLL
      for (int j = 0; j < kBatch; ++j) {
        const int32_t channel = batch + j * step * Width;
        if (job_.grad_image == nullptr || channel >= layout.channels) break;
        // Rounded shares may sum to a little over one, so they were halved.
        if (job_.saturates) {
          pulled[j] = make_vec<Width>([&](int i) { return saturated<T>(pulled[j][i], 2); });
        }
        store_packet(static_cast<T*>(job_.grad_image) + channel * layout.channel_stride + own,
                     pulled[j]);
      }
    }
    return responses;
  }

  const PullJob& job_;
  int32_t image_;
  int32_t pixel_;
  Landing to_;
  float metric_;
  Vec<Corner, 4> corners_ = {};
};

}  // namespace situ3d::inline SITU3D_TARGET
