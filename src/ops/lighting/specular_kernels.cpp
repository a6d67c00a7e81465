// From roughness to the mip level of a specular lookup, and back for the gradient.
#include "ops/lighting/specular_op.hpp"
#include "runtime/loops.hpp"

namespace situ3d {
namespace {

struct ToLevels : RoughnessLevelsJob {
  SITU3D_FN void operator()(int64_t i) const { levels[i] = ramp.level_at(roughness.data[i]); }
};

struct ToLevelsBackward : RoughnessLevelsBackwardJob {
  SITU3D_FN void operator()(int64_t i) const { grad[i] *= ramp.slope_at(levels.data[i]); }
};

}  // namespace

template <>
void RoughnessLevelsJob::run<kTarget>(const Context& ctx) const {
  for_each_index(ctx, "specular_light", roughness.size(), ToLevels{*this});
}

template <>
void RoughnessLevelsBackwardJob::run<kTarget>(const Context& ctx) const {
  for_each_index(ctx, "specular_light_backward", levels.size(), ToLevelsBackward{*this});
}

}  // namespace situ3d
