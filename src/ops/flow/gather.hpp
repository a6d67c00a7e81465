// The forward pass of a splat: one chunk of one result's channels, from the pixels that land there.
#pragma once

#include "ops/flow/bins.hpp"
#include "runtime/cpu/parallel.hpp"

namespace situ3d::inline SITU3D_TARGET {

/// The pixels in the four cells around a target. The two cells of a row have adjoining lists.
class Arrivals {
 public:
  struct Arrival {
    int32_t source;
    float share;
    float metric;
  };

  SITU3D_FN Arrivals(const Bins& bins, Pixel target) : sources_(bins.sources) {
    const int32_t* above = bins.starts + bins.cell(target.image, target.y, target.x);
    const int32_t* below = above + bins.pitch();
    count_above_ = above[2] - above[0];
    count_ = count_above_ + below[2] - below[0];
    first_ = {above[0], below[0] - count_above_};
    middle_ = {above[1], below[1]};
  }

  SITU3D_FN int32_t count() const { return count_; }

  /// A power of two that keeps a sum of finite values over these pixels finite.
  SITU3D_FN float headroom() const {
    return scalar_from_bits((scalar_bits(static_cast<float>(count_ + 1)) & 0x7f800000) + (2 << 23));
  }

  SITU3D_FN Arrival operator[](int32_t index) const {
    const bool above = index < count_above_;
    const int32_t slot = (above ? first_[0] : first_[1]) + index;
    const bool left = slot < (above ? middle_[0] : middle_[1]);
    const auto [pixel, right, down, metric] = Source{sources_[slot]};
    return {pixel, (left ? right : 1 - right) * (above ? down : 1 - down), metric};
  }

 private:
  const Source* sources_;
  int32_t count_;
  int32_t count_above_;
  Vec<int32_t, 2> first_;
  Vec<int32_t, 2> middle_;
};

constexpr int kWideChunk = 16;

/// Chunks of `Packets` packets of `Width` channels of type `T`.
template <class T, int Width, int Packets>
struct Gather : SplatJob {
  using Stored = T;
  static constexpr int kWidth = Width;
  static constexpr int kChannels = Width * Packets;
  /// With more arrivals than this, a target is summed in parts.
  static constexpr int kCrowd = 256;

  Bins bins;
  int32_t chunks;

  /// Weighted sums over some arrivals, relative to `level` and divided by their headroom.
  struct Blend {
    float level;
    float total;
    Vec<float, kChannels> sums;
  };

  Gather(const SplatJob& job, const Bins& bins)
      : SplatJob(job),
        bins(bins),
        chunks(static_cast<int32_t>(std::max<int64_t>(ceil_div(layout.channels, kChannels), 1))) {}

  /// Wide packets alternate among the chunks, whose threads then read neighbouring memory.
  SITU3D_FN int32_t channel_of(int32_t chunk, int packet) const {
    return Width == 1 ? chunk * Packets + packet : (packet * chunks + chunk) * Width;
  }

  SITU3D_FN int64_t offset_of(int32_t image_index, int32_t pixel, int32_t chunk) const {
    return int64_t{image_index} * layout.channels * flow.pixels() + pixel * layout.pixel_stride +
           channel_of(chunk, 0) * layout.channel_stride;
  }

  SITU3D_FN int64_t packet_stride() const { return channel_of(0, 1) * layout.channel_stride; }

  SITU3D_FN void raise(Blend& blend, float level) const {
    if (!(level > blend.level)) return;
    const float factor = relative_weight(weighting, blend.level, level);
    blend = {level, blend.total * factor, blend.sums * factor};
  }

  SITU3D_FN void merge(Blend& blend, Blend other) const {
    raise(blend, other.level);
    raise(other, blend.level);
    blend.total += other.total;
    blend.sums += other.sums;
  }

  using Values = Vec<Vec<float, Width>, Packets>;

  /// Over every `step`th arrival in [begin, end).
  SITU3D_FN Blend blend(Pixel target, int32_t chunk, const Arrivals& arrivals, int32_t begin,
                        int32_t end, int step) const {
    return blend(arrivals, begin, end, step, [&](int32_t source) {
      const int64_t from = offset_of(target.image, source, chunk);
      return make_vec<Packets>([&](int packet) {
        return load_packet<Width>(static_cast<const T*>(image), from + packet * packet_stride(),
                                  channel_of(chunk, packet) < layout.channels);
      });
    });
  }

  /// `read` gives the `Values` of a pixel.
  template <class Read>
  SITU3D_FN Blend blend(const Arrivals& arrivals, int32_t begin, int32_t end, int step,
                        const Read& read) const {
    Blend blend{weighting.lowest_level, 0, {}};
    const float scale = 1 / arrivals.headroom();
    for (int32_t index = begin; index < end; index += step) {
      const auto [source, share, importance] = arrivals[index];
      const Values values = read(source);
      if (share == 0) continue;
      raise(blend, level_of(weighting, importance));
      const float weight = share * scale * relative_weight(weighting, importance, blend.level);
      blend.total += weight;
      SITU3D_UNROLL
      for (int i = 0; i < kChannels; ++i) {
        blend.sums[i] = scalar_mad(weight, values[i / Width][i % Width], blend.sums[i]);
      }
    }
    return blend;
  }

  SITU3D_FN void finish(Pixel target, int32_t chunk, const Arrivals& arrivals,
                        const Blend& blend) const {
    const int32_t pixel = target.y * flow.width + target.x;
    const float total = blend.total * arrivals.headroom();
    const Divisor divisor = divisor_of(weighting, blend.level, total);
    const float gain = arrivals.headroom() * divisor.reciprocal;
    T* to = static_cast<T*>(warped) + offset_of(target.image, pixel, chunk);
    SITU3D_UNROLL
    for (int packet = 0; packet < Packets; ++packet) {
      if (channel_of(chunk, packet) >= layout.channels) break;
      store_packet(to + packet * packet_stride(), make_vec<Width>([&](int i) {
                     const float sum = blend.sums[packet * Width + i];
                     return saturates ? saturated<T>(sum, gain) : sum * gain;
                   }));
    }
    if (chunk > 0) return;
    const int64_t index = int64_t{target.image} * flow.pixels() + pixel;
    if (record != nullptr) store_packet<2>(record + 2 * index, {blend.level, divisor.packed()});
    if (weights != nullptr) {
      const float unit = limited(absolute_weight(weighting, blend.level), kLargest<float>);
      // Zero marks a hole, so nothing else may underflow to it.
      const bool vanishes = total > 0 && total * unit < std::numeric_limits<float>::min();
      weights[index] =
          vanishes ? std::numeric_limits<float>::min() : limited(total * unit, kLargest<float>);
    }
  }
};

/// Calls `f` with the gather that suits the job's images.
template <class Function>
void with_gather(const SplatJob& job, const Bins& bins, const Function& f) {
  with_storage(job.layout, [&]<class T>(T, auto width) {
    if constexpr (width() == 1) {
      if (job.layout.channels <= 4) return f(Gather<T, 1, 4>(job, bins));
    }
    f(Gather<T, width(), kWideChunk / width()>(job, bins));
  });
}

}  // namespace situ3d::inline SITU3D_TARGET
