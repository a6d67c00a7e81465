// CUB's radix sort.
#include <cub/device/device_radix_sort.cuh>

#include "runtime/cuda/device.hpp"
#include "runtime/sort.hpp"

namespace situ3d {

template <>
void SortJob::run<kTarget>(const Context& ctx) const {
  cub::DoubleBuffer<uint64_t> keys(pairs->keys, spare->keys);
  cub::DoubleBuffer<int32_t> values(pairs->values, spare->values);
  size_t bytes = 0;
  const auto sort = [&](void* workspace) {
    cuda_call(ctx, "sorting", [&] {
      return cub::DeviceRadixSort::SortPairs(workspace, bytes, keys, values,
                                             static_cast<int>(count), 0, bits,
                                             static_cast<cudaStream_t>(ctx.stream));
    });
  };
  sort(nullptr);
  sort(Scratch<char>(ctx, static_cast<int64_t>(bytes)).data());
  if (keys.Current() != pairs->keys) std::swap(*pairs, *spare);
}

}  // namespace situ3d
