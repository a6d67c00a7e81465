// Shading the faces that pixels see, and its gradient. Absent views have null data.
#pragma once

#include "ops/raster/jobs.hpp"
#include "ops/texture/jobs.hpp"

namespace situ3d {

struct VisibleMesh {
  Mesh positions;
  Mesh uvs;
  View<const float, 4> samples;  // Only the last channel is read.
};

struct ShadeTexturedJob {
  VisibleMesh mesh;
  Sampling sampling;
  View<float, 4> image;

  template <Target>
  void run(const Context& ctx) const;
};

struct ShadeTexturedBackwardJob {
  VisibleMesh mesh;
  SamplingBackward sampling;
  View<float, 3> grad_positions;
  View<float, 3> grad_uvs;

  template <Target>
  void run(const Context& ctx) const;
};

}  // namespace situ3d
