// What the stand-in for CUDA calls in the interposer, which is always loaded with it.
#pragma once

#include "check/symbols.hpp"

namespace situ3d::check {

/// Checks a launch that will not reach the driver.
SITU3D_HOOK void situ3d_check_launch(Function kernel, Stream stream, void** arguments);

/// Reports that `what` cannot be done, unless the caller is one that heeds its errors.
SITU3D_HOOK void situ3d_check_refuse(const char* what);

/// Reports a library whose own CUDA runtime has looked for a driver. None of its calls will be
/// seen.
SITU3D_HOOK void situ3d_check_note_own_runtime();

}  // namespace situ3d::check
