#include "check/libraries.hpp"

#include <execinfo.h>
#include <link.h>

#include <algorithm>
#include <array>
#include <span>

namespace situ3d::check {
namespace {

/// Stops once `visit` returns true.
template <class Visitor>
void for_each_library(Visitor visit) {
  dl_iterate_phdr(
      [](dl_phdr_info* library, size_t, void* erased) {
        return static_cast<int>((*static_cast<Visitor*>(erased))(*library));
      },
      &visit);
}

bool is_one_of(std::string_view path, std::initializer_list<std::string_view> prefixes) {
  return std::ranges::any_of(
      prefixes, [&](std::string_view prefix) { return file_name(path).starts_with(prefix); });
}

}  // namespace

std::vector<std::string> loaded_libraries(std::string_view prefix) {
  std::vector<std::string> paths;
  for_each_library([&](const dl_phdr_info& library) {
    if (is_one_of(library.dlpi_name, {prefix})) paths.emplace_back(library.dlpi_name);
    return false;
  });
  return paths;
}

// dladdr would do, but searches the symbols too, which takes a millisecond in PyTorch.
std::string library_at(const void* code) {
  std::string path;
  for_each_library([&](const dl_phdr_info& library) {
    const uintptr_t offset = reinterpret_cast<uintptr_t>(code) - library.dlpi_addr;
    for (const auto& segment : std::span(library.dlpi_phdr, library.dlpi_phnum)) {
      if (segment.p_type == PT_LOAD && offset - segment.p_vaddr < segment.p_memsz) {
        path = library.dlpi_name;
        return true;
      }
    }
    return false;
  });
  return path;
}

std::string calling_library() {
  std::array<void*, 32> frames{};
  const int depth = backtrace(frames.data(), frames.size());
  for (const void* frame : std::span(frames).first(depth)) {
    std::string path = library_at(frame);
    const bool passes_on = is_one_of(
        path, {"libsitu3d_check", "libcudart", "libcuda.", "libc10", "libc.so", "libpthread"});
    if (!passes_on) return path;
  }
  return {};
}

std::string_view file_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

bool launches_with_care(std::string_view path) {
  return is_one_of(path, {"libtorch_cuda", "libcublas", "libcudnn", "libcufft", "libcurand",
                          "libcusolver", "libcusparse", "libnccl", "libnvshmem"});
}

bool is_part_of_torch(std::string_view path) {
  return is_one_of(path, {"libc10", "libtorch_cpu", "libtorch_cuda", "libtorch_python"});
}

bool heeds_errors(std::string_view path) {
  return is_part_of_torch(path) || launches_with_care(path) ||
         is_one_of(path, {"libcupti", "libcufile", "libnvrtc", "libnvJitLink"});
}

}  // namespace situ3d::check
