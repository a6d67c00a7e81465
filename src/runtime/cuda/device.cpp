#include "runtime/cuda/device.hpp"

#include <cuda.h>
#include <cuda_runtime_api.h>
#include <dlfcn.h>

#include <algorithm>
#include <stdexcept>
#include <string>

// Toolkits that are installed piece by piece often lack this. It only names launches in profilers.
#if __has_include(<nvtx3/nvToolsExt.h>)
#include <nvtx3/nvToolsExt.h>
#else
#define nvtxRangePushA(name)
#define nvtxRangePop()
#endif

namespace situ3d {
namespace {

/// For a card that can run none of this build's code.
std::string cure_for_card(int device) {
  cudaDeviceProp card{};
  if (cudaGetDeviceProperties(&card, device) != cudaSuccess) return "";
  const int architecture = card.major * 10 + card.minor;
  const std::string lead = ". This build has " + back_ends() + "; for the " + card.name;
  if (architecture < 70) {
    return lead + " there is none, as situ3d needs compute capability 7.0. Use another device";
  }
  return lead + ", install it again with CUDAARCHS=" + std::to_string(architecture) +
         (architecture < 75 ? " and nvcc 12" : "");
}

std::string cure_for(cudaError_t status, int device) {
  const std::string major = std::to_string(CUDART_VERSION / 1000);
  switch (status) {
    case cudaErrorNoKernelImageForDevice:
    case cudaErrorJitCompilerNotFound:
    case cudaErrorJitCompilationDisabled:
      return cure_for_card(device);
    case cudaErrorUnsupportedPtxVersion:
      return cure_for_card(device) +
             ". Without machine code for the card, as after a build on a machine with no GPU, the "
             "driver must be for CUDA " +
             major + "." + std::to_string(CUDART_VERSION % 1000 / 10) + " or later";
    case cudaErrorInsufficientDriver:
      return ". This build needs a driver for CUDA " + major +
             "; update the driver, or build situ3d with an older toolkit";
    default:
      return "";
  }
}

void check_cuda(cudaError_t status, const char* action, int device) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // Or the caller's next CUDA call would report it again.
  throw std::runtime_error(std::string("situ3d: ") + action +
                           " failed on cuda:" + std::to_string(device) + ": " +
                           cudaGetErrorString(status) + cure_for(status, device));
}

/// The driver's context stack. Looked up at run time, so that the library loads with no driver.
struct Driver {
  void* library = dlopen("libcuda.so.1", RTLD_LAZY);

  template <class Function>
  Function* find(const char* name) const {
    return library == nullptr ? nullptr : reinterpret_cast<Function*>(dlsym(library, name));
  }

  decltype(cuCtxGetCurrent)* current = find<decltype(cuCtxGetCurrent)>("cuCtxGetCurrent");
  decltype(cuCtxSetCurrent)* bind = find<decltype(cuCtxSetCurrent)>("cuCtxSetCurrent");
  decltype(cuDevicePrimaryCtxRetain)* retain =
      find<decltype(cuDevicePrimaryCtxRetain)>("cuDevicePrimaryCtxRetain");
  decltype(cuDevicePrimaryCtxRelease)* release =
      find<decltype(cuDevicePrimaryCtxRelease)>("cuDevicePrimaryCtxRelease_v2");
};

const Driver& driver() {
  static const Driver loaded;
  return loaded;
}

class DeviceScope {
 public:
  explicit DeviceScope(int device) : device_(device) {
    check_cuda(cudaGetDevice(&previous_), "selecting the device", device);
    // A thread that has used no GPU yet reports device 0, and switching back to that would open a
    // context there. Such a thread borrows the device's context and ends up with none again.
    CUcontext context = nullptr;
    borrowed_ = driver().current != nullptr && driver().current(&context) == CUDA_SUCCESS &&
                context == nullptr && driver().retain(&context, device) == CUDA_SUCCESS;
    if (borrowed_) {
      driver().bind(context);
    } else if (previous_ != device) {
      check_cuda(cudaSetDevice(device), "selecting the device", device);
    }
  }
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;
  ~DeviceScope() {
    if (borrowed_) {
      driver().bind(nullptr);
      driver().release(device_);
    } else if (previous_ != device_) {
      cudaSetDevice(previous_);
    }
  }

 private:
  int device_;
  int previous_ = 0;
  bool borrowed_ = false;
};

class StreamOrderedAllocator final : public Allocator {
 public:
  Block allocate(size_t bytes, Device device, void* stream) override {
    const DeviceScope scope(device.index);
    Block block;
    check_cuda(cudaMallocAsync(&block.data, bytes, static_cast<cudaStream_t>(stream)),
               "allocating scratch", device.index);
    return block;
  }

  void release(Block block, Device device, void* stream) noexcept override {
    try {
      const DeviceScope scope(device.index);
      cudaFreeAsync(block.data, static_cast<cudaStream_t>(stream));
    } catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch)
      // The device is gone, and its memory with it.
    }
  }
};

}  // namespace

void cuda_launch(const Context& ctx, const char* name, const void* kernel, Grid grid, int threads,
                 const void* argument) {
  if (grid.x == 0 || grid.y == 0 || grid.z == 0) return;
  const DeviceScope scope(ctx.device.index);
  void* arguments = const_cast<void*>(argument);
  nvtxRangePushA(name);
  const cudaError_t status =
      cudaLaunchKernel(kernel, dim3(grid.x, grid.y, grid.z), dim3(threads), &arguments,
                       grid.shared_bytes, static_cast<cudaStream_t>(ctx.stream));
  nvtxRangePop();
  check_cuda(status, name, ctx.device.index);
}

void cuda_launch_together(const Context& ctx, const char* name, const void* kernel, int64_t blocks,
                          int threads, const void* argument) {
  if (blocks == 0) return;
  cuda_call(ctx, name, [&] {
    int resident = 0;
    check_cuda(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&resident, kernel, threads, 0), name,
               ctx.device.index);
    const dim3 grid(std::min<int64_t>(blocks, resident * multiprocessor_count(ctx)));
    void* arguments = const_cast<void*>(argument);
    return cudaLaunchCooperativeKernel(kernel, grid, dim3(threads), &arguments, 0,
                                       static_cast<cudaStream_t>(ctx.stream));
  });
}

void cuda_launch_clusters(const Context& ctx, const char* name, const void* kernel,
                          int64_t clusters, int blocks, int threads, const void* argument) {
  if (clusters == 0) return;
  cudaLaunchAttribute cluster{};
  cluster.id = cudaLaunchAttributeClusterDimension;
  cluster.val.clusterDim = {static_cast<unsigned>(blocks), 1, 1};
  const cudaLaunchConfig_t config{dim3(clusters * blocks),
                                  dim3(threads),
                                  0,
                                  static_cast<cudaStream_t>(ctx.stream),
                                  &cluster,
                                  1};
  void* arguments = const_cast<void*>(argument);
  cuda_call(ctx, name, [&] { return cudaLaunchKernelExC(&config, kernel, &arguments); });
}

int cuda_code_version(const Context& ctx, const void* kernel) {
  cudaFuncAttributes attributes{};
  cuda_call(ctx, "querying a kernel", [&] { return cudaFuncGetAttributes(&attributes, kernel); });
  return attributes.ptxVersion;
}

void cuda_call(const Context& ctx, const char* name, const std::function<int()>& call) {
  const DeviceScope scope(ctx.device.index);
  check_cuda(static_cast<cudaError_t>(call()), name, ctx.device.index);
}

void cuda_fill(const Context& ctx, void* data, uint8_t value, int64_t bytes) {
  const DeviceScope scope(ctx.device.index);
  check_cuda(cudaMemsetAsync(data, value, bytes, static_cast<cudaStream_t>(ctx.stream)),
             "filling memory", ctx.device.index);
}

int multiprocessor_count(const Context& ctx) {
  int count = 0;
  check_cuda(cudaDeviceGetAttribute(&count, cudaDevAttrMultiProcessorCount, ctx.device.index),
             "querying the device", ctx.device.index);
  return count;
}

Allocator& cuda_allocator() {
  static StreamOrderedAllocator allocator;
  return allocator;
}

}  // namespace situ3d
