#include "runtime/operator/checker.hpp"

#include <sstream>
#include <stdexcept>

namespace situ3d {

Text::Text(double number) : text((std::ostringstream() << number).str()) {}

Text::Text(std::span<const int64_t> shape) : text("[") {
  for (const int64_t extent : shape) {
    if (text.size() > 1) text += ", ";
    text += extent < 0 ? "?" : std::to_string(extent);
  }
  text += ']';
}

Text::Text(Device device)
    : text(device.is_cuda() ? "cuda:" + std::to_string(device.index) : "cpu") {}

void Checker::raise(std::initializer_list<Text> message) const {
  std::string whole = std::string(operation_) + ": ";
  for (const Text& part : message) whole += part.text;
  throw std::invalid_argument(whole);
}

}  // namespace situ3d
