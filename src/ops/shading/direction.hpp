#pragma once

#include "runtime/lanes.hpp"

namespace situ3d::inline SITU3D_TARGET {

/// One over the length, or zero for a vector whose coordinates are all zero or denormal.
SITU3D_FN Float inverse_length(const Float3& vector) {
  // A power of two changes no digit, and keeps the squares within range in any unit of length.
  constexpr int32_t kExponent = 0x7f800000;
  const Int exponent =
      bits_of(max(max(abs(vector[0]), abs(vector[1])), abs(vector[2]))) & kExponent;
  const Float unit = from_bits(0x7f000000 - min(exponent, splat(0x7e800000)));
  const Float3 scaled = vector * unit;
  return exponent == 0 ? Float{} : unit / sqrt(dot(scaled, scaled));
}

/// A vector scaled to unit length. One with no direction becomes zero, and has no gradient.
struct Direction {
  Float scale;
  Float3 unit;

  SITU3D_FN explicit Direction(const Float3& vector)
      : scale(inverse_length(vector)), unit(vector * scale) {}

  SITU3D_FN Float3 vjp(const Float3& grad) const { return (grad - unit * dot(grad, unit)) * scale; }
};

}  // namespace situ3d::inline SITU3D_TARGET
