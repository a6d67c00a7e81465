// What PyTorch's profiler calls of CUPTI, some versions of which crash on a driver like this one.
#include "check/stand_in/stand_in.hpp"

namespace situ3d::check {

constexpr int kCuptiNotInitialized = 15;

#define SITU3D_NO_CUPTI(name) \
  SITU3D_HOOK int cupti##name() { return kCuptiNotInitialized; }

SITU3D_NO_CUPTI(ActivityDisable)
SITU3D_NO_CUPTI(ActivityEnable)
SITU3D_NO_CUPTI(ActivityEnableCudaEventDeviceTimestamps)
SITU3D_NO_CUPTI(ActivityEnableDriverApi)
SITU3D_NO_CUPTI(ActivityEnableRuntimeApi)
SITU3D_NO_CUPTI(ActivityFlushAll)
SITU3D_NO_CUPTI(ActivityPopExternalCorrelationId)
SITU3D_NO_CUPTI(ActivityPushExternalCorrelationId)
SITU3D_NO_CUPTI(ActivityRegisterCallbacks)
SITU3D_NO_CUPTI(ActivityRegisterTimestampCallback)
SITU3D_NO_CUPTI(ActivitySetAttribute)
SITU3D_NO_CUPTI(EnableCallback)
SITU3D_NO_CUPTI(EnableDomain)
SITU3D_NO_CUPTI(Finalize)
SITU3D_NO_CUPTI(GetVersion)
SITU3D_NO_CUPTI(Subscribe)
SITU3D_NO_CUPTI(Unsubscribe)

SITU3D_HOOK Status cuptiGetResultString(int, const char** text) {
  return answer(text, "profiling a GPU needs a real one, and situ3d's are backed by the CPU");
}

}  // namespace situ3d::check
