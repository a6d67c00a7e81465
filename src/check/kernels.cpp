#include "check/kernels.hpp"

#include <mutex>

#include "check/events.hpp"
#include "check/libraries.hpp"
#include "check/signature.hpp"
#include "check/symbols.hpp"

namespace situ3d::check {

extern "C" {
Status cuDriverGetVersion(int* version);
Status cuFuncGetName(const char** name, Function function);
Status cuKernelGetName(const char** name, Function kernel);
Status cuFuncGetParamInfo(Function function, size_t index, size_t* offset, size_t* size);
Status cuKernelGetParamInfo(Function kernel, size_t index, size_t* offset, size_t* size);
}

namespace {

struct Cache {
  std::shared_mutex mutex;
  std::unordered_map<Function, std::shared_ptr<const Kernel>> kernels;
};

Cache& cache() {
  static Cache& instance = *new Cache;
  return instance;
}

void report_first_launch() {
  static std::atomic_flag reported;
  if (reported.test_and_set()) return;
  int version = 0;
  SITU3D_REAL(cuDriverGetVersion)(&version);
  write_to_journal(event("first_launch").number("driver", version));
}

Kernel query(Function function) {
  const char* name = "an unnamed kernel";
  const bool is_function = SITU3D_REAL(cuFuncGetName)(&name, function) == kSuccess;
  if (!is_function) SITU3D_REAL(cuKernelGetName)(&name, function);
  const std::string library = calling_library();
  Kernel kernel{demangled(name), std::string(file_name(library)), launches_with_care(library), {}};
  const auto parameter_at =
      is_function ? SITU3D_REAL(cuFuncGetParamInfo) : SITU3D_REAL(cuKernelGetParamInfo);
  Parameter next{};
  while (parameter_at(function, kernel.parameters.size(), &next.offset, &next.size) == kSuccess) {
    kernel.parameters.push_back(next);
  }
  return kernel;
}

}  // namespace

std::shared_ptr<const Kernel> describe(Function function) {
  {
    const std::shared_lock lock(cache().mutex);
    const auto found = cache().kernels.find(function);
    if (found != cache().kernels.end()) return found->second;
  }
  report_first_launch();
  auto kernel = std::make_shared<const Kernel>(query(function));
  const std::unique_lock lock(cache().mutex);
  return cache().kernels[function] = std::move(kernel);
}

void forget_kernels() {
  const std::unique_lock lock(cache().mutex);
  cache().kernels.clear();
}

}  // namespace situ3d::check
