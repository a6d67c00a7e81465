// A stand-in for NVML, through which PyTorch counts GPUs without starting CUDA. It is a library of
// its own, because programs open it by name.
#include <cstdio>

#include "check/stand_in/machine.hpp"
#include "check/stand_in/stand_in.hpp"

namespace situ3d::check {
namespace {

constexpr Status kNvmlInvalidArgument = 2;
constexpr Status kNvmlNotSupported = 3;

char the_gpu;

Status answer_text(char* out, unsigned size, const char* text) {
  std::snprintf(out, size, "%s", text);
  return kSuccess;
}

}  // namespace

SITU3D_SUCCEED(nvmlInit)
SITU3D_SUCCEED(nvmlInit_v2)
SITU3D_SUCCEED(nvmlInitWithFlags)
SITU3D_SUCCEED(nvmlShutdown)

SITU3D_HOOK Status nvmlDeviceGetCount_v2(unsigned* count) { return answer(count, 1); }

SITU3D_HOOK Status nvmlDeviceGetHandleByIndex_v2(unsigned index, void** handle) {
  return index == 0 ? answer(handle, &the_gpu) : kNvmlInvalidArgument;
}

SITU3D_HOOK Status nvmlDeviceGetHandleByPciBusId_v2(const char*, void** handle) {
  return answer(handle, &the_gpu);
}

SITU3D_HOOK Status nvmlDeviceGetName(void*, char* name, unsigned size) {
  return answer_text(name, size, kGpuName);
}

SITU3D_HOOK Status nvmlDeviceGetUUID(void*, char* uuid, unsigned size) {
  return answer_text(uuid, size, kUuidText);
}

SITU3D_HOOK Status nvmlSystemGetCudaDriverVersion_v2(int* version) {
  return answer(version, kCudaVersion);
}

// PyTorch needs these three to word its out-of-memory error.
SITU3D_HOOK Status nvmlDeviceGetComputeRunningProcesses(void*, unsigned* count) {
  return answer(count, 0);
}

SITU3D_HOOK Status nvmlDeviceGetNvLinkRemoteDeviceType() { return kNvmlNotSupported; }
SITU3D_HOOK Status nvmlDeviceGetNvLinkRemotePciInfo_v2() { return kNvmlNotSupported; }

}  // namespace situ3d::check
