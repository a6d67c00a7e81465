// The ways in which programs find CUDA, other than by linking to it, and Python finds the agent.
#include <dlfcn.h>

#include <cstdlib>
#include <cstring>
#include <string>

#include "check/environment.hpp"
#include "check/symbols.hpp"

// Clang refuses the attribute in a `noexcept` function.
#if __has_cpp_attribute(clang::musttail) && !defined(__clang__)
#define SITU3D_TAIL_CALL [[clang::musttail]]
#else
#define SITU3D_TAIL_CALL  // The compiler makes one because this file is always optimised.
#endif

namespace situ3d::check {
namespace {

__attribute__((noinline)) void* find_and_replace(void* library, const char* name) {
  void* hook = find_hook(name);
  void* real = real_dlsym()(library, name);
  return real != nullptr && hook != nullptr ? hook : real;
}

/// Every CUDA runtime, even one linked statically, gets the driver's functions this way. It knows
/// only the physical GPU, so it is given no hook but those that watch.
void replace_for_runtimes(const std::string& name, void** function, int version, uint64_t flags) {
  if (function == nullptr || *function == nullptr) return;
  if (name == "cuLaunchKernel" || name == "cuLaunchKernelEx" ||
      name == "cuLaunchCooperativeKernel") {
    *function = find_hook(((flags & kPerThreadDefaultStream) != 0 ? name + "_ptsz" : name).c_str());
  } else if (name == "cuModuleUnload" || name == "cuLibraryUnload") {
    *function = find_hook(name.c_str());
  } else if (name == "cuGetProcAddress") {
    *function = find_hook(version >= 12000 ? "cuGetProcAddress_v2" : "cuGetProcAddress");
  }
}

/// Users of the shared runtime count devices as it does, so they get every hook.
Status replace_for_programs(Status status, const std::string& name, void** function) {
  if (status != kSuccess || *function == nullptr || name.starts_with("cuLaunch")) return status;
  for (const char* suffix : {"", "_v2"}) {
    if (void* hook = find_hook((name + suffix).c_str())) *function = hook;
  }
  return status;
}

/// Scripts often say `PYTHONPATH=. python ...`, which would leave the agent out.
__attribute__((constructor)) void keep_agent_in_python_path() {
  const char* folder = environment("SITU3D_CHECK_JOURNALS");
  if (folder == nullptr || real_dlsym()(RTLD_DEFAULT, "Py_Initialize") == nullptr) {
    dlerror();
    return;
  }
  const std::string boot = std::string(folder) + "/situ3d-boot";
  const char* given = environment("PYTHONPATH");
  const std::string path = given == nullptr ? "" : given;
  if (path.starts_with(boot)) return;
  setenv("PYTHONPATH", (path.empty() ? boot : boot + ":" + path).c_str(), 1);
}

}  // namespace

// The real dlsym finds its scope from its return address, so it must return to our caller.
SITU3D_HOOK void* dlsym(void* handle, const char* name) noexcept {
  if (handle != RTLD_DEFAULT && handle != RTLD_NEXT) return find_and_replace(handle, name);
  SITU3D_TAIL_CALL return real_dlsym()(handle, name);
}

// The program may select among the virtual GPUs, and pass that on to its children. The driver must
// still open the physical one.
SITU3D_HOOK char* getenv(const char* name) noexcept {
  const bool selects_gpus = std::strcmp(name, "CUDA_VISIBLE_DEVICES") == 0 && virtual_gpus() > 0;
  if (!selects_gpus) return const_cast<char*>(environment(name));
  return const_cast<char*>(visible_virtual_gpus() > 0 ? physical_gpu() : "");
}

SITU3D_HOOK Status cuGetProcAddress(const char* name, void** function, int version,
                                    uint64_t flags) {
  const Status status = SITU3D_REAL(cuGetProcAddress)(name, function, version, flags);
  if (status == kSuccess) replace_for_runtimes(name, function, version, flags);
  return status;
}

SITU3D_HOOK Status cuGetProcAddress_v2(const char* name, void** function, int version,
                                       uint64_t flags, int* outcome) {
  const Status status = SITU3D_REAL(cuGetProcAddress_v2)(name, function, version, flags, outcome);
  if (status == kSuccess) replace_for_runtimes(name, function, version, flags);
  return status;
}

SITU3D_HOOK Status cudaGetDriverEntryPoint(const char* name, void** function, uint64_t flags,
                                           int* outcome) {
  const Status status = SITU3D_REAL(cudaGetDriverEntryPoint)(name, function, flags, outcome);
  return replace_for_programs(status, name, function);
}

SITU3D_HOOK Status cudaGetDriverEntryPointByVersion(const char* name, void** function,
                                                    unsigned version, uint64_t flags,
                                                    int* outcome) {
  const Status status =
      SITU3D_REAL(cudaGetDriverEntryPointByVersion)(name, function, version, flags, outcome);
  return replace_for_programs(status, name, function);
}

}  // namespace situ3d::check
