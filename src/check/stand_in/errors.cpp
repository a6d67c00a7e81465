// The last error and its text, and the calls that can only fail.
#include <string>
#include <utility>

#include "check/stand_in/stand_in.hpp"

namespace situ3d::check {
namespace {

thread_local Status last_error = kSuccess;
thread_local std::string last_refusal;

struct Wording {
  const char* name;
  const char* text;
};

Wording wording_of(Status status) {
  switch (status) {
    case kSuccess:
      return {"cudaSuccess", "no error"};
    case kInvalidValue:
      return {"cudaErrorInvalidValue", "invalid argument"};
    case kOutOfMemory:
      return {"cudaErrorMemoryAllocation", "out of memory"};
    case kNoDevice:
      return {"cudaErrorNoDevice", "no CUDA-capable device is detected"};
    case kInvalidDevice:
      return {"cudaErrorInvalidDevice", "invalid device ordinal"};
    default:
      return {"cudaErrorNotSupported",
              status == kNotSupported && !last_refusal.empty()
                  ? last_refusal.c_str()
                  : "this call needs a real GPU, and situ3d's virtual GPUs are backed by the CPU"};
  }
}

}  // namespace

Status fail(Status status) { return last_error = status; }

Status refuse(std::string_view what) {
  last_refusal = what;
  situ3d_check_refuse(last_refusal.c_str());
  last_refusal += " needs a real GPU, and situ3d's virtual GPUs are backed by the CPU";
  return fail(kNotSupported);
}

SITU3D_HOOK Status cudaGetLastError() { return std::exchange(last_error, kSuccess); }
SITU3D_HOOK Status cudaPeekAtLastError() { return last_error; }
SITU3D_HOOK const char* cudaGetErrorName(Status status) { return wording_of(status).name; }
SITU3D_HOOK const char* cudaGetErrorString(Status status) { return wording_of(status).text; }
SITU3D_HOOK Status cuGetErrorString(Status status, const char** text) {
  return answer(text, wording_of(status).text);
}

/// The first thing that a statically linked runtime asks for. It then reports that it has no
/// driver.
SITU3D_HOOK Status cuGetProcAddress_v2(const char*, void** function) {
  situ3d_check_note_own_runtime();
  *function = nullptr;
  return kNotSupported;
}

SITU3D_HOOK Status cuGetProcAddress(const char* name, void** function) {
  return cuGetProcAddress_v2(name, function);
}

/// NVRTC calls this in any driver that it finds, and can do without an answer.
SITU3D_HOOK Status cuGetExportTable(void** table) {
  *table = nullptr;
  return kNotSupported;
}

#define SITU3D_REFUSE(name, what) \
  SITU3D_HOOK Status name() { return refuse(what); }

SITU3D_REFUSE(cudaStreamBeginCapture, "a CUDA graph")
SITU3D_REFUSE(cudaIpcGetMemHandle, "passing a GPU tensor to another process")
SITU3D_REFUSE(cudaIpcGetEventHandle, "passing a CUDA event to another process")
SITU3D_REFUSE(cuModuleLoad, "a kernel that is loaded at run time")
SITU3D_REFUSE(cuModuleLoadData, "a kernel that is compiled at run time")
SITU3D_REFUSE(cuModuleLoadDataEx, "a kernel that is compiled at run time")
SITU3D_REFUSE(cuLibraryLoadData, "a kernel that is compiled at run time")

// Each of NVIDIA's libraries has its own number for "not supported", or for failing to start.
#define SITU3D_REFUSE_LIBRARY(name, what, status) \
  SITU3D_HOOK int name() {                        \
    refuse(what);                                 \
    cudaGetLastError();                           \
    return status;                                \
  }

SITU3D_REFUSE_LIBRARY(cublasCreate_v2, "cuBLAS", 15)
SITU3D_REFUSE_LIBRARY(cudnnCreate, "cuDNN", 1001)
SITU3D_REFUSE_LIBRARY(cufftCreate, "cuFFT", 16)
SITU3D_REFUSE_LIBRARY(curandCreateGenerator, "cuRAND", 203)
SITU3D_REFUSE_LIBRARY(cusolverDnCreate, "cuSOLVER", 9)
SITU3D_REFUSE_LIBRARY(cusparseCreate, "cuSPARSE", 10)

}  // namespace situ3d::check
