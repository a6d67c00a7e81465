// Soft faces, for the schedule of geometry/schedule_cuda.cuh.
#pragma once

#include "geometry/schedule_cuda.cuh"
#include "ops/fragments/selection.hpp"

namespace situ3d::inline SITU3D_TARGET {

struct SoftPainter {
  SoftScene scene;

  struct Patch {
    int32_t left = 0;
    int32_t bottom = 0;
    int32_t width = 0;
    int32_t height = 0;
    SoftFace shape;
  };

  static SITU3D_FN Patch over(const Box& box, const SoftFace& shape) {
    return box.empty() ? Patch{} : Patch{box.left, box.bottom, box.width(), box.height(), shape};
  }

  SITU3D_FN Box set_up(int64_t image, int32_t face, Patch& patch) const {
    Box box;
    const SoftFace shape = SoftFace::of(scene, image, face, box);
    if (!box.empty() && std::max(box.width(), box.height()) > kTileSide) return box.tiles();
    patch = over(box, shape);
    return {};
  }

  SITU3D_FN Patch tile(int64_t image, int32_t face, uint32_t index) const {
    Box box;
    const SoftFace shape = SoftFace::of(scene, image, face, box);
    const auto [x, y] = box.tiles().place(index);
    return over(box & Box::of_tile(x, y), shape);
  }

  struct Column {
    const SoftScene& scene;
    const Drawing<Patch>& drawing;
    int32_t x;
    int32_t y;
    int32_t first = 0;
    int32_t end;

    SITU3D_FN Column(const SoftPainter& painter, const Drawing<Patch>& drawing, int column)
        : scene(painter.scene),
          drawing(drawing),
          x(drawing.patch.left + column),
          y(drawing.patch.bottom),
          end(drawing.patch.height) {}

    SITU3D_FN bool next(float& depth) {
      const Hit hit = drawing.patch.shape.at(scene, drawing.image, drawing.face, x, y++);
      depth = hit.depth;
      return hit.found;
    }
  };
};

}  // namespace situ3d::inline SITU3D_TARGET
