// The definition of `rasterize`.
#pragma once

#include "ops/raster/jobs.hpp"
#include "runtime/operator/definition.hpp"

namespace situ3d {

struct RasterizeOp : Definition {
  DiffInput<float, 3> positions = input("positions", "images? or 1, vertices, 4");
  Input<int32_t, 2> faces = input("faces", "faces, 3");
  Sizes resolution = sizes("resolution", "height, width").between(0, kMaxResolution);
  Input<int32_t, 2> ranges = input("ranges", "images, 2").optional().on_host().not_kept();
  Input<float, 4> behind = input("behind", "images, height, width, 4").optional().not_kept();
  Option<bool> cull_backfaces = option("cull_backfaces");
  DiffOutput<float, 4> samples = output("samples", "images, height, width, 4").kept();
  DiffOutput<float, 4> derivatives = output("derivatives", "images, height, width, 4").on_request();

  constexpr Mesh mesh() const { return {positions, faces}; }

  template <Target On>
  void forward(const Context& ctx) const {
    // Not in `check`, which may run before the data can be read.
    const std::span rows(reinterpret_cast<const FaceRange*>(ranges.data), ranges.shape[0]);
    for (int64_t image = 0; const auto [first, count] : rows) {
      Checker("rasterize")
          .that(first >= 0 && count >= 0 && int64_t{first} + count <= faces.shape[0], "row ",
                image++, " of `ranges` must lie within the ", faces.shape[0], " faces, got first ",
                first, " and count ", count);
    }
    if (samples.size() == 0) return;
    RasterizeJob{mesh(), samples, derivatives, behind, rows, cull_backfaces}.run<On>(ctx);
  }

  template <Target>
  void backward(const Context& ctx) const;
};

}  // namespace situ3d
