// The steps of a prefilter, which its forward and backward passes share.
#pragma once

#include "runtime/dispatch.hpp"
#include "situ3d/lighting.hpp"

namespace situ3d {

struct TexelAreasJob {
  int32_t side;
  bool exact;
  float* areas;  // [side, side], the same on every face.

  template <Target>
  void run(const Context& ctx) const;
};

/// The prefilter is N^-1 K A, with diagonal normalizers N and texel areas A around a symmetric
/// lobe K. Its adjoint A K N^-1 is therefore the same gather with the two scalings swapped.
struct PrefilterJob {
  int32_t side;
  const float* source;
  float* destination;
  const float* areas;
  float* new_normalizers;           // Forward only.
  const float* source_normalizers;  // Adjoint only.
  float fixed_normalizer;           // Zero to use the sum of the weights.
  float sharpness;
  float max_cosine;
  float max_angle;
  float max_chord_squared;

  template <Target>
  void run(const Context& ctx) const;
};

}  // namespace situ3d
