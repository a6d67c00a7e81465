// Soft silhouettes on the GPU: a lane takes a column of one face's pixels, in both directions.
#include "ops/fragments/painter.cuh"
#include "ops/fragments/silhouette.hpp"
#include "runtime/accumulate.hpp"

namespace situ3d {
namespace {

/// Without the test of layers, it is a seventh faster.
template <bool HasLayers>
struct AddDensities : SoftPainter {
  SilhouetteJob job;
  Key* sums_less_one;

  SITU3D_FN void draw_column(const Drawing<Patch>& drawing, int column) const {
    const Patch& patch = drawing.patch;
    const int32_t x = patch.left + column;
    for (int32_t y = patch.bottom; y < patch.bottom + patch.height; ++y) {
      const Sample sample{
          drawing.image, drawing.face, x, y, true, HasLayers ? job.last_layers : nullptr};
      const float density = density_at(job, patch.shape, sample);
      if (density > 0) {
        atomicAdd(sums_less_one + (drawing.image * scene.height + y) * scene.width + x,
                  density_units(density));
      }
    }
  }
};

struct WriteAlpha {
  SilhouetteJob job;
  const Key* sums_less_one;

  SITU3D_FN void operator()(int64_t pixel) const {
    write_alpha(job, pixel, sums_less_one[pixel] + 1);
  }
};

template <class Sink>
struct AddGradients : SoftPainter {
  SilhouetteBackwardJob job;
  Sink sink;

  SITU3D_FN void draw_column(const Drawing<Patch>& drawing, int column) const {
    const Patch& patch = drawing.patch;
    FaceGradient gradient(job, patch.shape, drawing.image, drawing.face);
    for (int32_t row = 0; row < patch.height; ++row)
      gradient.add(patch.left + column, patch.bottom + row, true);
    const Positions total = gradient.total();
    const int32_t* vertices = scene.meshes[drawing.image].faces.data + int64_t{drawing.face} * 3;
    SITU3D_UNROLL
    for (int k = 0; k < 3; ++k) {
      if (is_nonzero(total[k]))
        sink.commit(rows_at(job.grad_positions.item(drawing.image), vertices[k], 4), total[k]);
    }
  }
};

}  // namespace

template <>
void SilhouetteJob::run<kTarget>(const Context& ctx) const {
  find_last_layers(ctx, *this);
  const FaceSchedule faces(ctx, scene.images, scene.meshes.faces.shape[1], {}, scene.pixels());
  if (last_layers == nullptr) {
    faces.draw(AddDensities<false>{{scene}, *this, faces.keys()});
  } else {
    faces.draw(AddDensities<true>{{scene}, *this, faces.keys()});
  }
  for_each_index(ctx, "soft_silhouette", scene.pixels(), WriteAlpha{*this, faces.keys()});
}

template <>
void SilhouetteBackwardJob::run<kTarget>(const Context& ctx) const {
  const std::span<float> totals(grad_positions.data, grad_positions.size());
  accumulate(ctx, "soft_silhouette_backward", std::span(&totals, 1),
             [&]<class Sink>(const Sink& sink) {
               FaceSchedule(ctx, scene.images, scene.meshes.faces.shape[1])
                   .draw(AddGradients<Sink>{{scene}, *this, sink});
             });
}

}  // namespace situ3d
