// Sums and maxima of features over lists of points. A work item is one row and a few channels,
// which share the cost of reading the row's indices.
#include <cmath>

#include "ops/points/features_op.hpp"
#include "ops/points/grouping.hpp"
#include "runtime/accumulate.hpp"

namespace situ3d {
namespace {

constexpr int kChunk = 8;

constexpr int64_t chunks_of(const Transfer& transfer) {
  return ceil_div(transfer.source.channels, kChunk);
}

/// Consecutive items write consecutive memory, in either layout.
struct Item {
  int64_t cloud;
  int64_t row;
  int64_t channel;
  int channels;

  SITU3D_FN Item(const Transfer& transfer, int64_t index) {
    const bool first = transfer.target.channels_first;
    const int64_t inner = first ? transfer.target.rows : chunks_of(transfer);
    const int64_t outer = first ? chunks_of(transfer) : transfer.target.rows;
    const int64_t rest = index / inner;
    cloud = rest / outer;
    row = first ? index % inner : rest % outer;
    channel = (first ? rest % outer : index % inner) * kChunk;
    channels = static_cast<int>(std::min(transfer.source.channels - channel, int64_t{kChunk}));
  }

  static int64_t count(const Transfer& transfer) {
    return transfer.clouds * transfer.target.rows * chunks_of(transfer);
  }

  /// Calls `f(slot in the indices, point, its features)` for each point of the row that exists.
  template <class Function>
  SITU3D_FN void for_each_point(const Transfer& transfer, const float* features,
                                const Function& f) const {
    const int64_t first = (cloud * transfer.target.rows + row) * transfer.k;
    for (int64_t slot = first; slot < first + transfer.k; ++slot) {
      check_interrupt_every<4096>(slot);
      const int32_t id = transfer.indices[slot];
      if (id >= 0 && id < transfer.source.rows) f(slot, id, load(transfer, features, id));
    }
  }

  SITU3D_FN Vec<float, kChunk> load(const Transfer& transfer, const float* features,
                                    int32_t id) const {
    const float* start = features + transfer.source.at(cloud, id, channel);
    return make_vec<kChunk>(
        [&](int c) { return c < channels ? start[c * transfer.source.channel_stride()] : 0.0F; });
  }

  template <class T>
  SITU3D_FN void store(const Transfer& transfer, T* target, const Vec<T, kChunk>& values) const {
    T* start = target + transfer.target.at(cloud, row, channel);
    SITU3D_UNROLL
    for (int c = 0; c < kChunk; ++c) {
      if (c < channels) start[c * transfer.target.channel_stride()] = values[c];
    }
  }
};

struct GatherFeatures : Transfer {
  const float* features;
  float* gathered;

  SITU3D_FN void operator()(int64_t index) const {
    const Item item(*this, index);
    const int32_t id = indices[item.cloud * target.rows + item.row];
    const bool exists = id >= 0 && id < source.rows;
    item.store(*this, gathered, exists ? item.load(*this, features, id) : Vec<float, kChunk>{});
  }
};

struct SumFeatures : Transfer {
  const float* features;
  const float* weights;
  float* sums;

  SITU3D_FN void operator()(int64_t index) const {
    const Item item(*this, index);
    Vec<float, kChunk> total = {};
    item.for_each_point(*this, features, [&](int64_t slot, int32_t, const auto& values) {
      total += weights == nullptr ? values : values * weights[slot];
    });
    item.store(*this, sums, total);
  }
};

struct MaxFeatures : Transfer {
  const float* features;
  float* maxima;
  int32_t* sources;

  SITU3D_FN void operator()(int64_t index) const {
    const Item item(*this, index);
    Vec<float, kChunk> best = {};
    auto from = filled<int32_t, kChunk>(-1);
    item.for_each_point(*this, features, [&](int64_t, int32_t id, const auto& values) {
      SITU3D_UNROLL
      for (int c = 0; c < kChunk; ++c) {
        const bool wins = from[c] < 0 || (!std::isnan(best[c]) && !(values[c] <= best[c]));
        best[c] = wins ? values[c] : best[c];
        from[c] = wins ? id : from[c];
      }
    });
    item.store(*this, maxima, best);
    if (sources != nullptr) item.store(*this, sources, from);
  }
};

struct WeightGradients : Transfer {
  const float* features;
  const float* grad_sums;
  float* grad_weights;

  SITU3D_FN void operator()(int64_t slot) const {
    const int64_t cloud = slot / k / target.rows;
    const int64_t row = slot / k % target.rows;
    const int32_t id = indices[slot];
    float total = 0;
    for (int c = 0; id >= 0 && id < source.rows && c < source.channels; ++c) {
      total += features[source.at(cloud, id, c)] * grad_sums[target.at(cloud, row, c)];
    }
    grad_weights[slot] = total;
  }
};

/// Hands each element of the target's gradient back to its sources. An image is a chunk of the
/// channels of a cloud, and a pixel a row.
struct ScatterToSources : Transfer {
  const float* weights;
  const float* grad_target;
  float* grad_source;
  bool index_per_element;

  template <class Sums>
  SITU3D_FN void operator()(const Strip& strip, Sums& sums) const {
    for (int step = 0; step < strip.size(); ++step) {
      const Pixels rows = strip[step];
      const int64_t cloud = rows.image / chunks_of(*this);
      const int64_t first = rows.image % chunks_of(*this) * kChunk;
      for (int64_t c = first; c < first + kChunk && c < source.channels; ++c) {
        const int64_t element = target.at(cloud, 0, c);
        const Float grad =
            gather<1>(rows_at(grad_target + element, rows.x, target.row_stride()), rows.active)[0];
        for (int slot = 0; slot < k; ++slot) {
          check_interrupt_every<256>(slot);
          const int64_t start = index_per_element ? element : cloud * target.rows * k + slot;
          const int64_t stride = index_per_element ? target.row_stride() : k;
          const Int id = gather<1>(rows_at(indices + start, rows.x, stride), rows.active)[0];
          const Mask valid = rows.active && in_range(id, splat(source.rows));
          const Float term = weights == nullptr
                                 ? grad
                                 : grad * gather<1>(rows_at(weights + start, rows.x, k), valid)[0];
          const auto where = rows_at(grad_source + source.at(cloud, 0, c), id, source.row_stride());
          sums.add(Terms<1, 1>{{{{term}}}, {where}, {uniform(true)}, id, valid});
        }
      }
    }
  }
};

/// As above, for sums, with the channels of a chunk side by side in `chunks`, which is [clouds,
/// chunks, source rows, kChunk]. That takes a quarter of the atomics.
struct ScatterToChunks : Transfer {
  static constexpr int kWidth = 4;
  /// On a GPU, neighbouring lanes take the halves of a chunk, so that their atomics share a sector.
  static constexpr int kLanesPerRow = kTarget == Target::cuda ? 2 : 1;
  static constexpr int kPackets = kChunk / kWidth / kLanesPerRow;
  static constexpr bool kScattersWidely = true;

  const float* weights;
  const float* grad_target;
  float* chunks;

  template <class Sums>
  SITU3D_FN void operator()(const Strip& strip, Sums& sums) const {
    for (int step = 0; step < strip.size(); ++step) {
      const Pixels rows = strip[step];
      const int64_t cloud = rows.image / chunks_of(*this);
      const int64_t first = rows.image % chunks_of(*this) * kChunk;
      const Int row = rows.x / kLanesPerRow;
      const Int offset = rows.x % kLanesPerRow * kWidth;
      const auto has_channel = [&](int64_t c) -> Mask {
        return offset < static_cast<int32_t>(source.channels - first - c);
      };
      const auto grad = make_vec<kPackets * kWidth>([&](int c) {
        if (first + c >= source.channels) return Float{};
        const auto of_row =
            rows_at(grad_target + target.at(cloud, 0, first + c), row, target.row_stride());
        return gather<1>(rows_at(of_row, offset, target.channel_stride()),
                         rows.active && has_channel(c))[0];
      });
      for (int slot = 0; slot < k; ++slot) {
        check_interrupt_every<256>(slot);
        const int64_t start = cloud * target.rows * k + slot;
        const Int id = gather<1>(rows_at(indices + start, row, k), rows.active)[0];
        const Mask valid = rows.active && in_range(id, splat(source.rows));
        const Float weight = weights == nullptr
                                 ? splat(1.0F)
                                 : gather<1>(rows_at(weights + start, row, k), valid)[0];
        const auto chunk =
            rows_at(rows_at(chunks + rows.image * source.rows * kChunk, id, kChunk), offset, 1);
        sums.add(Terms<kPackets, kWidth>{
            make_vec<kPackets>([&](int i) {
              return make_vec<kWidth>([&](int c) { return grad[i * kWidth + c] * weight; });
            }),
            make_vec<kPackets>([&](int i) { return chunk + i * kWidth; }),
            make_vec<kPackets>([&](int i) { return has_channel(i * kWidth); }),
            offset == 0 ? id : ~id, valid});
      }
    }
  }
};

/// Copies the chunks into the layout of `target`.
struct UnpackChunks : Transfer {
  const float* chunks;
  float* features;

  SITU3D_FN void operator()(int64_t index) const {
    const Item item(*this, index);
    const int64_t chunk = item.cloud * chunks_of(*this) + item.channel / kChunk;
    const float* values = chunks + (chunk * target.rows + item.row) * kChunk;
    item.store(*this, features, make_vec<kChunk>([&](int c) { return values[c]; }));
  }
};

void scatter_to_sources(const Context& ctx, const char* name, const View<float, 3>& grad_features,
                        const ScatterToSources& kernel) {
  const Extent extent{kernel.clouds * chunks_of(kernel), 1, kernel.target.rows};
  if (grad_features.size() > 0) accumulate_over_pixels(ctx, name, extent, grad_features, kernel);
}

void scatter_sums(const Context& ctx, const Transfer& transfer, const float* weights,
                  const float* grad_sums, const View<float, 3>& grad_features) {
  constexpr const char* kName = "sum_features_backward";
  const auto [clouds, source, target, indices, k] = transfer;
  // Going through chunks costs a copy, which is repaid once most points are hit.
  const int64_t lanes = int64_t{target.rows} * ScatterToChunks::kLanesPerRow;
  if (grad_features.size() == 0 || source.channels <= 1 || int64_t{target.rows} * k < source.rows ||
      lanes > kMaxPoints) {
    return scatter_to_sources(ctx, kName, grad_features,
                              {transfer, weights, grad_sums, grad_features.data, false});
  }
  const Transfer sources{clouds, source, source, nullptr, 0};
  const int64_t words = Item::count(sources) * kChunk;
  const Scratch<float> chunks(ctx, words);
  accumulate_over_pixels(ctx, kName, {clouds * chunks_of(transfer), 1, static_cast<int32_t>(lanes)},
                         View<float, 1>{chunks.data(), {words}},
                         ScatterToChunks{transfer, weights, grad_sums, chunks.data()});
  for_each_index(ctx, kName, Item::count(sources),
                 UnpackChunks{sources, chunks.data(), grad_features.data});
}

Transfer transfer_of(const GatherFeaturesOp& op) {
  return transfer_of(op.features, op.channels_first, op.indices.data, op.indices.shape[1], 1);
}

template <class Op>
Transfer transfer_of(const Op& op) {
  const auto [clouds, rows, k] = op.indices.shape;
  return transfer_of(op.features, op.channels_first, op.indices.data, rows, k);
}

}  // namespace

template <>
void GatherFeaturesOp::forward<kTarget>(const Context& ctx) const {
  if constexpr (kTarget == Target::cuda) {
    if (gather_in_shared_memory(ctx, transfer_of(*this), features.data, gathered.data)) return;
  }
  const GatherFeatures kernel{transfer_of(*this), features.data, gathered.data};
  for_each_index(ctx, "gather_features", Item::count(kernel), kernel);
}

template <>
void GatherFeaturesOp::backward<kTarget>(const Context& ctx) const {
  scatter_sums(ctx, transfer_of(*this), nullptr, gathered.grad.data, features.grad);
}

template <>
void SumFeaturesOp::forward<kTarget>(const Context& ctx) const {
  const SumFeatures kernel{transfer_of(*this), features.data, weights.data, sums.data};
  for_each_index(ctx, "sum_features", Item::count(kernel), kernel);
}

template <>
void SumFeaturesOp::backward<kTarget>(const Context& ctx) const {
  Checker("sum_features_backward")
      .that(features.data != nullptr || features.size() == 0 || !weights.grad.present,
            "`grad_weights` needs `features`, got none");
  scatter_sums(ctx, transfer_of(*this), weights.data, sums.grad.data, features.grad);
  for_each_index(
      ctx, "sum_features_backward.weights", weights.grad.size(),
      WeightGradients{transfer_of(*this), features.data, sums.grad.data, weights.grad.data});
}

template <>
void MaxPoolFeaturesOp::forward<kTarget>(const Context& ctx) const {
  const MaxFeatures kernel{transfer_of(*this), features.data, maxima.data, sources.data};
  for_each_index(ctx, "max_pool_features", Item::count(kernel), kernel);
}

template <>
void MaxPoolFeaturesOp::backward<kTarget>(const Context& ctx) const {
  const int64_t rows = sources.shape[channels_first ? 2 : 1];
  scatter_to_sources(ctx, "max_pool_features_backward", features.grad,
                     {transfer_of(features, channels_first, sources.data, rows, 1), nullptr,
                      maxima.grad.data, features.grad.data, true});
}

}  // namespace situ3d
