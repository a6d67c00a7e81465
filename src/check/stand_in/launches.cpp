// Kernels cannot run here. A launch is checked as far as the kernel's name allows, and refused.
#include <algorithm>
#include <mutex>
#include <string>
#include <vector>

#include "check/signature.hpp"
#include "check/stand_in/stand_in.hpp"

namespace situ3d::check {
namespace {

/// PyTorch registers tens of thousands as it loads, and few are ever looked up.
class KernelNames {
 public:
  void add(const void* kernel, const char* name) {
    const std::lock_guard lock(mutex_);
    names_.emplace_back(kernel, name);
  }

  /// The latest, because an unloaded library's addresses may have been taken by another.
  const char* find(const void* kernel) {
    const std::lock_guard lock(mutex_);
    const auto found = std::ranges::find(names_.rbegin(), names_.rend(), kernel, &Entry::first);
    return found == names_.rend() ? "an unnamed kernel" : found->second;
  }

 private:
  using Entry = std::pair<const void*, const char*>;

  std::mutex mutex_;
  std::vector<Entry> names_;
};

KernelNames& kernel_names() {
  static KernelNames& instance = *new KernelNames;
  return instance;
}

struct Shape {
  unsigned x;
  unsigned y;
  unsigned z;
};

/// What `<<< >>>` says, on its way to the launch. Only the stream is ever read.
thread_local Stream configured_stream = nullptr;

Status refuse_kernel(const void* kernel) {
  return refuse("kernel `" + short_name(demangled(kernel_names().find(kernel))) + "`");
}

Status launch(Function kernel, Stream stream, void** arguments) {
  situ3d_check_launch(kernel, stream, arguments);
  return refuse_kernel(kernel);
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier): these are the names that nvcc's code calls.
SITU3D_HOOK void __cudaRegisterFunction(void**, const void* kernel, char*, const char* name) {
  kernel_names().add(kernel, name);
}

SITU3D_HOOK Status __cudaPushCallConfiguration(Shape, Shape, size_t, Stream stream) {
  return answer(&configured_stream, stream);
}

SITU3D_HOOK Status __cudaPopCallConfiguration(Shape*, Shape*, size_t*, Stream* stream) {
  return answer(stream, configured_stream);
}

SITU3D_HOOK Status __cudaGetKernel(Function* handle, Function kernel) {
  return answer(handle, kernel);
}

#define SITU3D_LAUNCH(name)                                                                     \
  SITU3D_HOOK Status name(Function kernel, Shape, Shape, void** arguments, size_t, Stream on) { \
    return launch(kernel, on, arguments);                                                       \
  }

SITU3D_LAUNCH(__cudaLaunchKernel)
SITU3D_LAUNCH(__cudaLaunchKernel_ptsz)
// NOLINTEND(bugprone-reserved-identifier)
SITU3D_LAUNCH(cudaLaunchKernel)
SITU3D_LAUNCH(cudaLaunchKernel_ptsz)
SITU3D_LAUNCH(cudaLaunchCooperativeKernel)
SITU3D_LAUNCH(cudaLaunchCooperativeKernel_ptsz)

SITU3D_HOOK Status cudaLaunchKernelExC(const RuntimeLaunchConfig* config, Function kernel,
                                       void** arguments) {
  return launch(kernel, config->stream, arguments);
}

SITU3D_HOOK Status cudaLaunchKernelExC_ptsz(const RuntimeLaunchConfig* config, Function kernel,
                                            void** arguments) {
  return launch(kernel, config->stream, arguments);
}

// What code asks before a launch lets it get that far, where that is simple.
SITU3D_SUCCEED(cudaFuncSetAttribute)
SITU3D_SUCCEED(cudaFuncSetCacheConfig)

SITU3D_HOOK Status cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks) {
  return answer(blocks, 1);
}

SITU3D_HOOK Status cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks) {
  return answer(blocks, 1);
}

SITU3D_HOOK Status cudaFuncGetAttributes(void*, Function kernel) { return refuse_kernel(kernel); }

// The next two are how the interposer learns about a kernel.
SITU3D_HOOK Status cuFuncGetName(const char** name, Function kernel) {
  return answer(name, kernel_names().find(kernel));
}

/// A type's name does not give its size, so a parameter is a pointer or has none.
SITU3D_HOOK Status cuFuncGetParamInfo(Function kernel, size_t index, size_t* offset, size_t* size) {
  const std::vector<std::string> types = parameter_types(demangled(kernel_names().find(kernel)));
  if (index >= types.size()) return kInvalidValue;
  *offset = 0;
  return answer(size, starts_with_pointer(types[index]) ? sizeof(void*) : 0);
}

}  // namespace situ3d::check
