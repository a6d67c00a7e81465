// Python's numbers, strings and tuples as the values of options.
#pragma once

#include "runtime/operator/call.hpp"
#include "torch.hpp"

namespace situ3d::python {

/// False unless `object` is valid and of the very type that the option takes. Whatever else may
/// stand for one is converted, or refused by name, in Python.
bool read_option(const Argument& option, nb::handle object, Value& value, Call& call);

}  // namespace situ3d::python
