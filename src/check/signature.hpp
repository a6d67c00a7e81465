// What the name of a kernel says about it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace situ3d::check {

/// A C name stays as it is.
std::string demangled(const char* name);

/// Of a demangled signature. A C name has none.
std::vector<std::string> parameter_types(std::string_view signature);

/// Without the result, the template arguments and the parameters.
std::string short_name(std::string_view signature);

/// Whether the first word of a value of this type is an address.
bool starts_with_pointer(std::string_view type);

}  // namespace situ3d::check
