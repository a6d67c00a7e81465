// Calls that count devices or name one, and need only have the number translated.
#include <cstdlib>

#include "check/devices.hpp"
#include "check/environment.hpp"
#include "check/symbols.hpp"

// NOLINTBEGIN(bugprone-macro-parentheses): the lists bring their own.
#define SITU3D_TRANSLATE(name, parameters, arguments) \
  SITU3D_HOOK Status name parameters { return SITU3D_REAL(name) arguments; }
// NOLINTEND(bugprone-macro-parentheses)

namespace situ3d::check {

SITU3D_HOOK Status cudaGetDeviceCount(int* count) {
  const Status status = SITU3D_REAL(cudaGetDeviceCount)(count);
  if (status == kSuccess && is_virtual()) *count = device_count();
  return status;
}

// clang-format off
SITU3D_TRANSLATE(cudaGetDeviceProperties, (void* out, int device), (out, physical(device)))
SITU3D_TRANSLATE(cudaGetDeviceProperties_v2, (void* out, int device), (out, physical(device)))
SITU3D_TRANSLATE(cudaDeviceGetAttribute, (int* out, int which, int device), (out, which, physical(device)))
SITU3D_TRANSLATE(cudaDeviceGetPCIBusId, (char* out, int size, int device), (out, size, physical(device)))
SITU3D_TRANSLATE(cudaDeviceGetDefaultMemPool, (void** out, int device), (out, physical(device)))
SITU3D_TRANSLATE(cudaDeviceGetMemPool, (void** out, int device), (out, physical(device)))
SITU3D_TRANSLATE(cudaDeviceSetMemPool, (int device, void* pool), (physical(device), pool))
SITU3D_TRANSLATE(cudaDeviceGraphMemTrim, (int device), (physical(device)))
SITU3D_TRANSLATE(cudaDeviceGetGraphMemAttribute, (int device, int which, void* out), (physical(device), which, out))
SITU3D_TRANSLATE(cudaDeviceSetGraphMemAttribute, (int device, int which, void* value), (physical(device), which, value))
SITU3D_TRANSLATE(cudaDeviceGetTexture1DLinearMaxWidth, (size_t* out, const void* format, int device), (out, format, physical(device)))
SITU3D_TRANSLATE(cudaArrayGetMemoryRequirements, (void* out, void* array, int device), (out, array, physical(device)))
SITU3D_TRANSLATE(cudaMipmappedArrayGetMemoryRequirements, (void* out, void* array, int device), (out, array, physical(device)))
SITU3D_TRANSLATE(cudaKernelSetAttributeForDevice, (Function kernel, int which, int value, int device), (kernel, which, value, physical(device)))
SITU3D_TRANSLATE(cudaMemcpyPeer, (void* to, int target, const void* from, int source, size_t size),
                 (to, physical(target), from, physical(source), size))
SITU3D_TRANSLATE(cudaMemcpyPeerAsync, (void* to, int target, const void* from, int source, size_t size, Stream stream),
                 (to, physical(target), from, physical(source), size, stream))

SITU3D_TRANSLATE(cuDeviceGetAttribute, (int* out, int which, int device), (out, which, physical(device)))
SITU3D_TRANSLATE(cuDeviceGetName, (char* out, int size, int device), (out, size, physical(device)))
SITU3D_TRANSLATE(cuDeviceGetPCIBusId, (char* out, int size, int device), (out, size, physical(device)))
SITU3D_TRANSLATE(cuDeviceTotalMem_v2, (size_t* out, int device), (out, physical(device)))
SITU3D_TRANSLATE(cuDeviceGet, (int* out, int device), (out, physical(device)))
SITU3D_TRANSLATE(cuDevicePrimaryCtxRelease_v2, (int device), (physical(device)))
SITU3D_TRANSLATE(cuDeviceGraphMemTrim, (int device), (physical(device)))
SITU3D_TRANSLATE(cuDeviceGetGraphMemAttribute, (int device, int which, void* out), (physical(device), which, out))
SITU3D_TRANSLATE(cuDeviceSetGraphMemAttribute, (int device, int which, void* value), (physical(device), which, value))
SITU3D_TRANSLATE(cuDeviceGetDefaultMemPool, (void** out, int device), (out, physical(device)))
SITU3D_TRANSLATE(cuDeviceGetMemPool, (void** out, int device), (out, physical(device)))
SITU3D_TRANSLATE(cuDeviceSetMemPool, (int device, void* pool), (physical(device), pool))
SITU3D_TRANSLATE(cuDeviceComputeCapability, (int* major, int* minor, int device), (major, minor, physical(device)))
SITU3D_TRANSLATE(cuKernelGetAttribute, (int* out, int which, Function kernel, int device), (out, which, kernel, physical(device)))
SITU3D_TRANSLATE(cuKernelSetAttribute, (int which, int value, Function kernel, int device), (which, value, kernel, physical(device)))
SITU3D_TRANSLATE(cuKernelSetCacheConfig, (Function kernel, int config, int device), (kernel, config, physical(device)))
// clang-format on

// Without peer access, no correct kernel touches another device's memory.
SITU3D_HOOK Status cudaDeviceCanAccessPeer(int* can, int device, int peer) {
  if (!is_virtual() || physical(device) != 0 || physical(peer) != 0) {
    return SITU3D_REAL(cudaDeviceCanAccessPeer)(can, physical(device), physical(peer));
  }
  *can = 0;
  return kSuccess;
}

SITU3D_HOOK Status cudaDeviceEnablePeerAccess(int peer, unsigned flags) {
  if (is_virtual()) return kPeerAccessUnsupported;
  return SITU3D_REAL(cudaDeviceEnablePeerAccess)(peer, flags);
}

// NVML lists the whole machine, whatever CUDA_VISIBLE_DEVICES says.
SITU3D_HOOK Status nvmlDeviceGetCount_v2(unsigned* count) {
  const Status status = SITU3D_REAL(nvmlDeviceGetCount_v2)(count);
  if (status == kSuccess && is_virtual()) *count = virtual_gpus();
  return status;
}

SITU3D_HOOK Status nvmlDeviceGetHandleByIndex_v2(unsigned index, void** handle) {
  if (index < static_cast<unsigned>(virtual_gpus())) {
    index = std::strtoul(physical_gpu(), nullptr, 10);
  }
  return SITU3D_REAL(nvmlDeviceGetHandleByIndex_v2)(index, handle);
}

}  // namespace situ3d::check
