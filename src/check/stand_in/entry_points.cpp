// The driver's functions, as the shared runtime hands them out.
#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <mutex>
#include <string>
#include <utility>

#include "check/stand_in/stand_in.hpp"

namespace situ3d::check {
namespace {

/// Functions that fail, each under its own name. The last serves for all that find no room.
class MissingFunctions {
 public:
  static void* named(const std::string& name) {
    static constexpr auto kFunctions = []<size_t... Index>(std::index_sequence<Index...>) {
      return std::array{call<Index>...};
    }(std::make_index_sequence<kCount>());
    static std::mutex mutex;
    const std::lock_guard lock(mutex);
    auto* const slot = std::find_if(names().begin(), names().end() - 1, [&](const auto& taken) {
      return taken.empty() || taken == name;
    });
    if (slot->empty()) *slot = slot == &names().back() ? "a function" : name;
    return reinterpret_cast<void*>(kFunctions[slot - names().begin()]);
  }

 private:
  static constexpr size_t kCount = 128;

  static std::array<std::string, kCount>& names() {
    static auto& instance = *new std::array<std::string, kCount>;
    return instance;
  }

  template <size_t Index>
  static Status call() {
    return refuse(names()[Index] + " of the CUDA driver");
  }
};

}  // namespace

/// PyTorch insists on finding many functions that it may never call.
SITU3D_HOOK Status cudaGetDriverEntryPoint(const char* name, void** function, uint64_t,
                                           int* outcome) {
  static void* const self = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  void* own = dlsym(self, name);
  *function = own != nullptr ? own : MissingFunctions::named(name);
  return answer(outcome, 0);
}

SITU3D_HOOK Status cudaGetDriverEntryPointByVersion(const char* name, void** function, unsigned,
                                                    uint64_t flags, int* outcome) {
  return cudaGetDriverEntryPoint(name, function, flags, outcome);
}

}  // namespace situ3d::check
