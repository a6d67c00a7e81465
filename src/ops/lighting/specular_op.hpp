// The definition of `specular_light`.
#pragma once

#include "runtime/operator/definition.hpp"

namespace situ3d {

/// From roughness to mip level: two straight lines, which meet at the knee.
struct LevelRamp {
  float knee_roughness;
  float knee_level;
  float slope_below;
  float slope_above;

  constexpr float level_at(float roughness) const {
    const float slope = roughness < knee_roughness ? slope_below : slope_above;
    return knee_level + (roughness - knee_roughness) * slope;
  }
  constexpr float slope_at(float level) const {
    return level < knee_level ? slope_below : slope_above;
  }
};

struct RoughnessLevelsJob {
  LevelRamp ramp;
  View<const float, 4> roughness;
  float* levels;

  template <Target>
  void run(const Context& ctx) const;
};

/// In place, from the gradient at the level to that at the roughness.
struct RoughnessLevelsBackwardJob {
  LevelRamp ramp;
  View<const float, 4> levels;
  float* grad;

  template <Target>
  void run(const Context& ctx) const;
};

/// Looks a prefiltered cube map up, between the two levels that are nearest to each roughness.
struct SpecularLightOp : Definition {
  DiffInput<float, 4> texture = input("texture", "6, side, side, channels");
  DiffInputs<float, 4> mipmaps = input("mipmaps", "6, *, *, channels");
  DiffInput<float, 4> directions = input("directions", "..., 3");
  DiffInput<float, 4> roughness = input("roughness", "..., 1").not_kept();
  Option<float> knee_roughness = option("knee_roughness");
  Option<float> knee_level = option("knee_level");
  Option<float> slope_below = option("slope_below");
  Option<float> slope_above = option("slope_above");
  DiffOutput<float, 4> light = output("light", "..., channels");
  Output<float, 4> levels = output("levels", "..., 1").kept();

  LevelRamp ramp() const { return {knee_roughness, knee_level, slope_below, slope_above}; }

  void sample(const Context& ctx) const;
  /// Leaves the gradient at the level in `roughness.grad`.
  void sample_backward(const Context& ctx) const;

  template <Target On>
  void forward(const Context& ctx) const {
    RoughnessLevelsJob{ramp(), roughness, levels.data}.run<On>(ctx);
    sample(ctx);
  }

  template <Target On>
  void backward(const Context& ctx) const {
    sample_backward(ctx);
    if (!roughness.grad.present) return;
    RoughnessLevelsBackwardJob{ramp(), levels, roughness.grad.data}.run<On>(ctx);
  }
};

}  // namespace situ3d
