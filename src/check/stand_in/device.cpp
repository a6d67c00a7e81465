// The stand-in GPU's description, and its one context.
#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "check/stand_in/machine.hpp"
#include "check/stand_in/properties.hpp"
#include "check/stand_in/stand_in.hpp"

namespace situ3d::check {
namespace {

char the_context;
thread_local void* current_context = nullptr;

/// The interposer's `getenv` gives an empty list if the program has hidden every virtual GPU.
bool is_visible() {
  static const bool visible = [] {
    const char* selection = std::getenv("CUDA_VISIBLE_DEVICES");
    return selection == nullptr || *selection != '\0';
  }();
  return visible;
}

Status describe(const PropertyLayout& layout, void* properties, int device) {
  std::memset(properties, 0, layout.size);
  auto& common = *static_cast<CommonProperties*>(properties);
  std::snprintf(common.name, sizeof common.name, "%s", kGpuName);
  std::ranges::copy(kUuid, common.uuid);
  common.total_memory = total_memory();
  common.block_shared_bytes = kBlockSharedBytes;
  common.block_registers = kRegisters;
  common.warp = kWarp;
  common.block_threads = kBlockThreads;
  std::ranges::copy(std::array{kBlockThreads, kBlockThreads, 64}, common.block_shape);
  std::ranges::copy(std::array{INT32_MAX, 65535, 65535}, common.grid_shape);
  common.major = kMajor;
  const auto put = [&](size_t offset, auto value) {
    std::memcpy(static_cast<char*>(properties) + offset, &value, sizeof value);
  };
  put(layout.multiprocessors, kMultiprocessors);
  put(layout.unified_addressing, 1);
  put(layout.cache_bytes, kCacheBytes);
  put(layout.resident_threads, kResidentThreads);
  put(layout.shared_bytes, size_t{kSharedBytes});
  put(layout.registers, kRegisters);
  put(layout.optional_shared_bytes, size_t{kSharedBytes});
  put(layout.resident_blocks, kResidentBlocks);
  return only_device(device);
}

int attribute(int which) {
  switch (static_cast<DeviceAttribute>(which)) {
    case DeviceAttribute::block_threads:
      return kBlockThreads;
    case DeviceAttribute::block_shared_bytes:
      return kBlockSharedBytes;
    case DeviceAttribute::warp:
      return kWarp;
    case DeviceAttribute::multiprocessors:
      return kMultiprocessors;
    case DeviceAttribute::resident_threads:
      return kResidentThreads;
    case DeviceAttribute::major:
      return kMajor;
    case DeviceAttribute::optional_shared_bytes:
      return kSharedBytes;
    case DeviceAttribute::has_memory_pools:
      return 1;
  }
  return 0;
}

}  // namespace

/// situ3d's operators look for this name, and then run their CPU kernels on GPU tensors.
SITU3D_SUCCEED(situ3d_check_gpus_are_on_cpu)

SITU3D_SUCCEED(cuInit)
SITU3D_SUCCEED(cuLogsRegisterCallback)
SITU3D_SUCCEED(cuLogsUnregisterCallback)
SITU3D_SUCCEED(cuDevicePrimaryCtxRelease_v2)
SITU3D_SUCCEED(cudaDeviceSynchronize)
SITU3D_SUCCEED(cudaProfilerStart)
SITU3D_SUCCEED(cudaProfilerStop)

SITU3D_HOOK Status cuDriverGetVersion(int* version) { return answer(version, kCudaVersion); }
SITU3D_HOOK Status cudaDriverGetVersion(int* version) { return answer(version, kCudaVersion); }

SITU3D_HOOK Status cudaGetDeviceCount(int* count) {
  *count = is_visible() ? 1 : 0;
  return is_visible() ? kSuccess : fail(kNoDevice);
}

SITU3D_HOOK Status cuDeviceGetCount(int* count) { return cudaGetDeviceCount(count); }
SITU3D_HOOK Status cudaGetDevice(int* device) { return answer(device, 0); }

SITU3D_HOOK Status cuDeviceGet(int* handle, int device) {
  *handle = 0;
  return only_device(device);
}

SITU3D_HOOK Status cudaSetDevice(int device) {
  if (device == 0) current_context = &the_context;
  return only_device(device);
}

SITU3D_HOOK Status cudaGetDeviceProperties(void* properties, int device) {
  return describe(kLayoutOfCuda13, properties, device);
}

SITU3D_HOOK Status cudaGetDeviceProperties_v2(void* properties, int device) {
  return describe(kLayoutOfCuda12, properties, device);
}

SITU3D_HOOK Status cudaDeviceGetAttribute(int* value, int which, int device) {
  *value = attribute(which);
  return only_device(device);
}

SITU3D_HOOK Status cuDeviceGetAttribute(int* value, int which, int device) {
  return cudaDeviceGetAttribute(value, which, device);
}

SITU3D_HOOK Status cudaDeviceGetPCIBusId(char* text, int size, int device) {
  std::snprintf(text, size, "%s", kBusId);
  return only_device(device);
}

SITU3D_HOOK Status cudaDeviceCanAccessPeer(int*, int, int) { return fail(kInvalidDevice); }

SITU3D_HOOK Status cuCtxGetCurrent(void** context) { return answer(context, current_context); }

SITU3D_HOOK Status cuCtxSetCurrent(void* context) { return answer(&current_context, context); }

SITU3D_HOOK Status cuDevicePrimaryCtxRetain(void** context, int device) {
  *context = &the_context;
  return only_device(device);
}

SITU3D_HOOK Status cuDevicePrimaryCtxGetState(int device, unsigned* flags, int* active) {
  *flags = 0;
  *active = 1;
  return only_device(device);
}

}  // namespace situ3d::check
