// Which shared library a call came from.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace situ3d::check {

/// The paths of those whose file name starts with `prefix`, in the order of loading.
std::vector<std::string> loaded_libraries(std::string_view prefix);

/// The path of the library that holds `code`; empty for the executable.
std::string library_at(const void* code);

/// The nearest library on this thread's stack, not counting those that only pass calls on.
std::string calling_library();

std::string_view file_name(std::string_view path);

/// PyTorch's CUDA operators and NVIDIA's libraries, which select their device and stream.
bool launches_with_care(std::string_view path);

bool is_part_of_torch(std::string_view path);

/// PyTorch and NVIDIA's libraries, which never go on after a failed call as if it had worked.
bool heeds_errors(std::string_view path);

}  // namespace situ3d::check
