// A Context made of PyTorch's current stream, memory, threads and deterministic mode.
#pragma once

#include "situ3d/context.hpp"

namespace situ3d::python {

/// Needs the GIL.
Context context_on(Device device);

/// Whether this process is on virtual GPUs whose memory is the host's, where CPU kernels do the
/// work.
bool gpus_are_on_cpu();

}  // namespace situ3d::python
