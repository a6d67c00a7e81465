// The definitions of the operators that list where texels lie on the sphere.
#pragma once

#include <cmath>

#include "runtime/operator/definition.hpp"
#include "situ3d/lighting.hpp"

namespace situ3d {

struct CubemapDirectionsOp : OnDeviceOf {
  Sizes side = sizes("side", "side").between(1, kMaxPrefilterSide);
  Output<float, 4> directions = output("directions", "6, side, side, 3");

  template <Target>
  void forward(const Context& ctx) const;
};

struct CubemapPanoramaUvOp : OnDeviceOf {
  Sizes side = sizes("side", "side").between(1, kMaxPrefilterSide);
  Option<int64_t> rows = option("rows").between(1, kMaxInt);
  Output<float, 4> uv = output("uv", "6, side, side, 2");

  template <Target>
  void forward(const Context& ctx) const;
};

struct PanoramaDirectionsOp : OnDeviceOf {
  Sizes resolution = sizes("resolution", "rows, columns");
  Option<float> pole_margin = option("pole_margin");
  Output<float, 3> directions = output("directions", "rows, columns, 3");

  void check(const Checker& check) const {
    check.that(std::isfinite(pole_margin.value), "`pole_margin` must be finite, got ",
               pole_margin.value);
  }

  template <Target>
  void forward(const Context& ctx) const;
};

}  // namespace situ3d
