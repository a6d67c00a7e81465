// Gathers of channels-first features on the GPU. The lanes of a warp name points all over a
// channel, which global memory serves a line at a time and shared memory a word at a time. So a
// block keeps a few whole channels of a cloud there, and gathers a slice of the rows from them.
#include "ops/points/grouping.hpp"
#include "runtime/loops.hpp"

namespace situ3d::inline SITU3D_TARGET {
namespace {

struct GatherHeldChannels : Transfer {
  static constexpr int kThreads = 512;
  static constexpr int kResident = 4;
  /// Rows whose indices wait for memory together.
  static constexpr int kAtOnce = 4;

  const float* features;
  float* gathered;
  int32_t channels_per_block;
  int32_t blocks_per_cloud;
  int32_t rows_per_slice;

  SITU3D_FN void operator()() const {
    extern __shared__ float held[];  // [channels, source rows]
    const int64_t cloud = blockIdx.x / blocks_per_cloud;
    const int32_t first_channel = blockIdx.x % blocks_per_cloud * channels_per_block;
    const int channels = min(source.channels - first_channel, channels_per_block);
    const float* from = features + source.at(cloud, 0, first_channel);
#pragma unroll 4
    for (int32_t i = threadIdx.x; i < channels * source.rows; i += kThreads) held[i] = from[i];
    __syncthreads();

    const int32_t* ids = indices + cloud * target.rows;
    float* to = gathered + target.at(cloud, 0, first_channel);
    const int32_t begin = blockIdx.y * rows_per_slice;
    const int32_t end = min(begin + rows_per_slice, target.rows);
    for (int32_t row = begin + threadIdx.x; row < end; row += kAtOnce * kThreads) {
      const auto id = make_vec<kAtOnce>(
          [&](int i) { return row + i * kThreads < end ? ids[row + i * kThreads] : -1; });
      SITU3D_NO_UNROLL
      for (int c = 0; c < channels; ++c) {
        float* results = to + int64_t{c} * target.rows + row;
        SITU3D_UNROLL
        for (int i = 0; i < kAtOnce; ++i) {
          const float value = in_range(id[i], source.rows) ? held[c * source.rows + id[i]] : 0.0F;
          if (row + i * kThreads < end) store_streaming(results + i * kThreads, value);
        }
      }
    }
  }
};

}  // namespace

bool gather_in_shared_memory(const Context& ctx, const Transfer& transfer, const float* features,
                             float* gathered) {
  using Kernel = GatherHeldChannels;
  constexpr int32_t kMostWords = 48 * 1024 / sizeof(float);
  constexpr int32_t kMostChannels = 4;
  const auto [clouds, source, target, indices, k] = transfer;
  // Holding a channel is repaid if each of its points is named a few times.
  if (!source.channels_first || source.rows == 0 || source.rows > kMostWords ||
      target.rows < 2 * source.rows) {
    return false;
  }
  const int32_t channels = std::min(kMostWords / source.rows, kMostChannels);
  const auto blocks = static_cast<int32_t>(ceil_div(source.channels, channels));
  constexpr int64_t kStep = Kernel::kAtOnce * Kernel::kThreads;
  const int64_t wanted = std::max(int64_t{4} * source.rows, ceil_div(target.rows, kMaxGridYZ));
  const auto rows = static_cast<int32_t>(ceil_div(wanted, kStep) * kStep);
  const Grid grid{clouds * blocks, ceil_div(target.rows, rows), 1,
                  sizeof(float) * channels * source.rows};
  launch(ctx, "gather_features", grid,
         Kernel{transfer, features, gathered, channels, blocks, rows});
  return true;
}

}  // namespace situ3d::inline SITU3D_TARGET
