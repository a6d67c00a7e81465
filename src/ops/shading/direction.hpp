#pragma once

#include "runtime/lanes.hpp"

namespace situ3d::inline SITU3D_TARGET {

/// A vector scaled to unit length. One too short to have a direction becomes zero, with no
/// gradient.
struct Direction {
  Float scale;
  Float3 unit;

  SITU3D_FN explicit Direction(const Float3& vector)
      : scale(dot(vector, vector) < 1e-36F ? Float{} : 1.0F / sqrt(dot(vector, vector))),
        unit(vector * scale) {}

  SITU3D_FN Float3 vjp(const Float3& grad) const { return (grad - unit * dot(grad, unit)) * scale; }
};

}  // namespace situ3d::inline SITU3D_TARGET
