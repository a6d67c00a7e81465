// Refusing bad arguments, once and above the back ends. Messages put argument names in backticks.
#pragma once

#include <concepts>
#include <initializer_list>
#include <limits>
#include <span>
#include <string>
#include <string_view>

#include "situ3d/view.hpp"

namespace situ3d {

inline constexpr int64_t kMaxInt = std::numeric_limits<int32_t>::max();

/// A part of a message.
struct Text {
  std::string text;

  Text(const char* words) : text(words) {}
  Text(std::string_view words) : text(words) {}
  template <std::integral Integer>
  Text(Integer number) : text(std::to_string(number)) {}
  Text(double number);
  Text(std::span<const int64_t> shape);
  Text(Device device);
};

class Checker {
 public:
  explicit Checker(std::string_view operation) : operation_(operation) {}

  template <class... Parts>
  void that(bool condition, const Parts&... message) const {
    if (!condition) fail(message...);
  }

  void at_most(std::string_view name, int64_t count, std::string_view what, int64_t limit) const {
    that(count <= limit, "`", name, "` may have at most ", limit, " ", what, ", got ", count);
  }

  void finite_and_not_negative(std::string_view name, float value) const {
    that(value >= 0 && value <= std::numeric_limits<float>::max(), "`", name,
         "` must be finite and not negative, got ", value);
  }

  /// Throws std::invalid_argument.
  template <class... Parts>
  [[noreturn, gnu::cold]] void fail(const Parts&... message) const {
    raise({Text(message)...});
  }

 private:
  [[noreturn]] void raise(std::initializer_list<Text> message) const;

  std::string_view operation_;
};

}  // namespace situ3d
