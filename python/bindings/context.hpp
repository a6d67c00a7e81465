// A Context made of PyTorch's current stream, memory, threads and deterministic mode.
#pragma once

#include "situ3d/context.hpp"

namespace situ3d::python {

/// Needs the GIL.
Context context_on(Device device);

}  // namespace situ3d::python
