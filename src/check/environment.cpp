#include "check/environment.hpp"

#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <cstring>

namespace situ3d::check {

const char* environment(const char* name) {
  const size_t length = std::strlen(name);
  for (char* const* entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    if (std::strncmp(*entry, name, length) == 0 && (*entry)[length] == '=') {
      return *entry + length + 1;
    }
  }
  return nullptr;
}

int virtual_gpus() {
  static const int count = [] {
    const char* text = environment("SITU3D_CHECK_VIRTUAL_GPUS");
    return text == nullptr ? 0 : static_cast<int>(std::strtol(text, nullptr, 10));
  }();
  return count;
}

bool is_backed_by_cpu() {
  static const bool backed = environment("SITU3D_CHECK_ON_CPU") != nullptr;
  return backed;
}

const char* physical_gpu() {
  const char* text = environment("SITU3D_CHECK_PHYSICAL_GPU");
  return text == nullptr ? "0" : text;
}

int count_visible(const char* selection, int gpus) {
  if (selection == nullptr) return gpus;
  // All virtual GPUs have the UUID of the physical one.
  if (std::strncmp(selection, "GPU-", 4) == 0 || std::strncmp(selection, "MIG-", 4) == 0) return 1;
  uint64_t seen = 0;
  for (int count = 0;; ++count) {
    char* end = nullptr;
    const long index = std::strtol(selection, &end, 10);
    if (end == selection || index < 0 || index >= gpus) return count;
    if ((seen >> index & 1) != 0) return 0;
    seen |= uint64_t{1} << index;
    selection = std::strchr(end, ',');
    if (selection == nullptr) return count + 1;
    ++selection;
  }
}

int visible_virtual_gpus() {
  return count_visible(environment("CUDA_VISIBLE_DEVICES"), virtual_gpus());
}

}  // namespace situ3d::check
