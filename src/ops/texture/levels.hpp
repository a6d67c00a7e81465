// The checks of a mip chain, for every operator that samples one.
#pragma once

#include "ops/texture/jobs.hpp"
#include "runtime/check.hpp"

namespace situ3d {

/// With no lookups yet.
Sampling checked_levels(const Checker& check, std::span<const View<const float, 4>> levels,
                        int64_t images, TextureOptions options);

void take_level_gradients(const Checker& check, std::span<const View<const float, 4>> levels,
                          std::span<const View<float, 4>> gradients, SamplingBackward& job);

}  // namespace situ3d
