// Lets Python's signal handlers run during a long call on the CPU, and end it by raising.
#pragma once

#include "runtime/operator/call.hpp"

namespace situ3d::python {

/// Needs the GIL, and releases it for the call.
void run_interruptibly(Call& call, const Context& ctx);

}  // namespace situ3d::python
