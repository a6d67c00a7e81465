#include "options.hpp"

#include <nanobind/stl/string_view.h>

#include <algorithm>
#include <cmath>

namespace situ3d::python {
namespace {

bool read_integer(nb::handle object, int64_t low, int64_t high, int64_t& number) {
  int overflow = 0;
  if (!PyLong_Check(object.ptr())) return false;
  number = PyLong_AsLongLongAndOverflow(object.ptr(), &overflow);
  return overflow == 0 && number >= low && number <= high;
}

bool read_real(nb::handle object, double& number) {
  if (int64_t whole = 0; read_integer(object, -kMaxInt, kMaxInt, whole)) {
    number = static_cast<double>(whole);
    return true;
  }
  if (!PyFloat_Check(object.ptr())) return false;
  number = PyFloat_AS_DOUBLE(object.ptr());
  return !std::isnan(number);
}

/// Empty unless `object` is a tuple or a list.
std::span<PyObject*> items_of(nb::handle object) {
  if (!PyTuple_Check(object.ptr()) && !PyList_Check(object.ptr())) return {};
  return {PySequence_Fast_ITEMS(object.ptr()),
          static_cast<size_t>(PySequence_Fast_GET_SIZE(object.ptr()))};
}

bool read_sizes(const Argument& option, nb::handle object, Value& value, Call& call) {
  // A shape, or the flags for a list of gradients, may be of any length.
  const bool is_free = option.part != Argument::Part::itself;
  const int64_t high = is_free ? std::numeric_limits<int64_t>::max() : option.high;
  if (option.part == Argument::Part::wish && object.ptr() == Py_False) return true;  // No list.
  PyObject* single = object.ptr();
  const auto items =
      option.shape.terms.size() == 1 && !is_free ? std::span(&single, 1) : items_of(object);
  const std::span<int64_t> sizes = call.new_shape(items.size());
  value.shape = sizes;
  for (size_t axis = 0; axis < items.size(); ++axis) {
    if (!read_integer(items[axis], option.low, high, sizes[axis])) return false;
  }
  if (is_free) return PyTuple_Check(object.ptr()) || PyList_Check(object.ptr());
  return items.size() == option.shape.terms.size();
}

bool read_choice(const Argument& option, nb::handle object, double& index) {
  std::string_view name;
  if (!nb::try_cast(object, name)) return false;
  const auto found = std::ranges::find(option.choices, name);
  index = static_cast<double>(found - option.choices.begin());
  return found != option.choices.end();
}

}  // namespace

bool read_option(const Argument& option, nb::handle object, Value& value, Call& call) {
  value.present = true;
  auto& [first, second] = value.numbers;
  switch (option.kind) {
    case ArgumentKind::flag:
      first = object.ptr() == Py_True ? 1 : 0;
      return PyBool_Check(object.ptr());
    case ArgumentKind::integer: {
      int64_t number = 0;
      if (!read_integer(object, option.low, option.high, number)) return false;
      first = static_cast<double>(number);
      return true;
    }
    case ArgumentKind::real:
      return read_real(object, first);
    case ArgumentKind::pair: {
      const auto items = items_of(object);
      return items.size() == 2 && read_real(items[0], first) && read_real(items[1], second);
    }
    case ArgumentKind::choice:
      return read_choice(option, object, first);
    default:
      return read_sizes(option, object, value, call);
  }
}

}  // namespace situ3d::python
