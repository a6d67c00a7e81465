#include "check/symbols.hpp"

#include <dlfcn.h>

#include <string_view>

#include "check/environment.hpp"
#include "check/libraries.hpp"

namespace situ3d::check {
namespace {

Status missing_function() { return kUnknownError; }

void* find_in(const char* library, int flags, const char* name) {
  void* handle = dlopen(library, RTLD_LAZY | flags);
  return handle == nullptr ? nullptr : real_dlsym()(handle, name);
}

void* find_in_cuda(const char* name) {
  const std::string_view text = name;
  if (text.starts_with("nvml")) return find_in("libnvidia-ml.so.1", 0, name);
  // The stand-in takes the driver's name, and holds the runtime too.
  if (!text.starts_with("cuda") || is_backed_by_cpu()) return find_in("libcuda.so.1", 0, name);
  // The runtime comes in many versions and places, and the program has chosen one by now.
  for (const std::string& path : loaded_libraries("libcudart")) {
    if (void* function = find_in(path.c_str(), RTLD_NOLOAD, name)) return function;
  }
  return nullptr;
}

}  // namespace

SymbolLookup real_dlsym() {
  static std::atomic<void*> cache;
  if (cache == nullptr) {
    for (const char* version : {"GLIBC_2.34", "GLIBC_2.17", "GLIBC_2.2.5"}) {
      if (cache == nullptr) cache = dlvsym(RTLD_NEXT, "dlsym", version);
    }
  }
  return reinterpret_cast<SymbolLookup>(cache.load());
}

void* find_real(std::atomic<void*>& cache, const char* name) {
  if (cache == nullptr) cache = find_in_cuda(name);
  return cache == nullptr ? reinterpret_cast<void*>(missing_function) : cache.load();
}

void* find_hook(const char* name) {
  const std::string_view text = name;
  const bool of_cuda = text.starts_with("cuda") || text.starts_with("nvml") ||
                       (text.starts_with("cu") && name[2] >= 'A' && name[2] <= 'Z');
  if (!of_cuda) return nullptr;
  static std::atomic<void*> self;
  if (self == nullptr) {
    self = dlopen(library_at(reinterpret_cast<void*>(find_hook)).c_str(), RTLD_LAZY | RTLD_NOLOAD);
  }
  void* hook = real_dlsym()(self, name);
  dlerror();  // A miss is no error of the caller's.
  return hook;
}

}  // namespace situ3d::check
