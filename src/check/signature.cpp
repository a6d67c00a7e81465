#include "check/signature.hpp"

#include <cxxabi.h>

#include <cstdlib>
#include <memory>

namespace situ3d::check {
namespace {

int depth_change(char letter) {
  return static_cast<int>(std::string_view("(<{[").find(letter) != std::string_view::npos) -
         static_cast<int>(std::string_view(")>}]").find(letter) != std::string_view::npos);
}

}  // namespace

std::string demangled(const char* name) {
  if (!std::string_view(name).starts_with("_Z")) return name;
  const std::unique_ptr<char, void (*)(void*)> text(
      abi::__cxa_demangle(name, nullptr, nullptr, nullptr), std::free);
  return text ? text.get() : name;
}

std::vector<std::string> parameter_types(std::string_view signature) {
  std::vector<std::string> types;
  if (!signature.ends_with(')')) return types;
  int depth = 0;
  for (size_t at = signature.size(), end = at - 1; at-- > 0;) {
    depth -= depth_change(signature[at]);
    if (depth > 1 || (depth == 1 && signature[at] != ',')) continue;
    const size_t begin = at + (depth == 0 ? 1 : 2);
    if (begin < end) types.emplace(types.begin(), signature.substr(begin, end - begin));
    if (depth == 0) break;
    end = at;
  }
  return types;
}

std::string short_name(std::string_view signature) {
  if (signature.starts_with("void ")) signature.remove_prefix(5);
  std::string name;
  for (int depth = 0; const char letter : signature) {
    const bool outside = depth == 0 && depth_change(letter) == 0;
    // An anonymous namespace is in brackets too, and would leave its colons.
    if (outside && (letter != ':' || !(name.empty() || name.ends_with("::")))) name += letter;
    depth += depth_change(letter);
  }
  return name;
}

bool starts_with_pointer(std::string_view type) {
  return type.ends_with('*') || type.ends_with("* restrict") ||
         type.substr(0, type.find('<')).ends_with("PackedTensorAccessor");
}

}  // namespace situ3d::check
