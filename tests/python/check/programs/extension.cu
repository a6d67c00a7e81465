// A CUDA extension with the usual mistakes on offer. Python calls it through ctypes.
#include <cuda_runtime.h>

#include <algorithm>
#include <cstdint>

#define EXPORT extern "C" __attribute__((visibility("default")))

namespace planted {

struct Params {
  int count;
  const float* source;
  float* target;
  uintptr_t leftovers;
};

/// Like the arguments of a multi-tensor optimizer. Slots from `used` on hold leftovers.
struct Table {
  float* slots[384];
  int used;
};

__global__ void twice(const float* source, float* target, int count) {
  if (const int i = threadIdx.x; i < count) target[i] = 2 * source[i];
}

__global__ void twice_packed(Params params) {
  if (const int i = threadIdx.x; i < params.count) params.target[i] = 2 * params.source[i];
}

__global__ void increment_all(Table table) {
  if (const int i = threadIdx.x; i < table.used) *table.slots[i] += 1;
}

}  // namespace planted

EXPORT int twice(const float* source, float* target, int count, cudaStream_t stream) {
  planted::twice<<<1, count, 0, stream>>>(source, target, count);
  return cudaGetLastError();
}

EXPORT int twice_packed(const float* source, float* target, int count, const void* leftovers) {
  planted::twice_packed<<<1, count>>>(
      {count, source, target, reinterpret_cast<uintptr_t>(leftovers)});
  return cudaGetLastError();
}

EXPORT int clear_on(int device, bool switch_back, float* target, int count) {
  int previous = 0;
  cudaGetDevice(&previous);
  cudaSetDevice(device);
  const int status = cudaMemset(target, 0, count * sizeof(float));
  if (switch_back) cudaSetDevice(previous);
  return status;
}

/// Its workspace is made once, on whichever device is current then.
EXPORT int twice_into_workspace(const float* source, int count) {
  static float* workspace = nullptr;
  if (workspace == nullptr) cudaMalloc(&workspace, 1024 * sizeof(float));
  return twice_packed(source, workspace, count, nullptr);
}

EXPORT int increment_all(float* const* values, int count) {
  static planted::Table table;
  std::copy_n(values, count, table.slots);
  table.used = count;
  planted::increment_all<<<1, count>>>(table);
  return cudaGetLastError();
}
