// Soft silhouettes on the CPU: a thread takes a band of rows, and for the gradient some faces.
#include "geometry/bands_cpu.hpp"
#include "geometry/faces.hpp"
#include "ops/fragments/silhouette.hpp"

namespace situ3d {
namespace {

/// Calls `visit(x, y, mask)` on lanes along the rows of a box.
template <class Visit>
void for_each_run(const Box& box, const Visit& visit) {
  for (int32_t y = box.bottom; y <= box.top; ++y) {
    check_interrupt_every<32>(y - box.bottom);
    for (int32_t x = box.left; x <= box.right; x += kLanes)
      visit(x, y, x + lane_index() <= box.right);
  }
}

__attribute__((flatten)) void draw_band(const SilhouetteJob& job, const BandOfFaces& faces,
                                        Key* sums) {
  const SoftScene& scene = job.scene;
  const Box band{0, faces.bottom(), scene.width - 1, std::min(faces.end(), scene.height) - 1};
  const int32_t pixels = band.width() * band.height();
  std::fill_n(sums, pixels, 0);
  faces.for_each([&](int32_t face) {
    Box box;
    const SoftFace shape = SoftFace::of(scene, faces.image, face, box);
    for_each_run(box & band, [&](int32_t x, int32_t y, Mask within) {
      const Float density = density_at(
          job, shape, {faces.image, face, x + lane_index(), splat(y), within, job.last_layers});
      for (unsigned left = lane_bits(within && density > 0.0F); left != 0; left &= left - 1) {
        const int lane = std::countr_zero(left);
        sums[(y - band.bottom) * scene.width + x + lane] += density_units(density[lane]);
      }
    });
  });
  const int64_t first = (faces.image * scene.height + band.bottom) * scene.width;
  for (int32_t pixel = 0; pixel < pixels; ++pixel) write_alpha(job, first + pixel, sums[pixel]);
}

__attribute__((flatten)) void add_gradient(const SilhouetteBackwardJob& job, int64_t image,
                                           int32_t face, ThreadSums& sums) {
  Box box;
  const SoftFace shape = SoftFace::of(job.scene, image, face, box);
  if (box.empty()) return;
  FaceGradient gradient(job, shape, image, face);
  for_each_run(box, [&](int32_t x, int32_t y, Mask within) {
    gradient.add(x + lane_index(), splat(y), within);
  });
  const Corners corners = corners_of(job.scene.meshes[image], splat(face), uniform(true));
  sums.add(corner_terms<4>(job.grad_positions, image, corners, gradient.total()));
}

}  // namespace

template <>
void SilhouetteJob::run<kTarget>(const Context& ctx) const {
  find_last_layers(ctx, *this);
  const Extent extent{scene.images, scene.height, scene.width};
  const int64_t band_size = int64_t{kBandRows} * scene.width;
  const Scratch<Key> sums(ctx, band_size * band_workers(ctx, extent));
  const auto box_of = [&](int64_t image, int32_t face) {
    return SoftFace::box_of(scene, image, face);
  };
  for_each_band(ctx, extent, scene.meshes.faces.shape[1], box_of,
                [&](const BandOfFaces& faces, int worker) {
                  draw_band(*this, faces, sums.data() + worker * band_size);
                });
}

template <>
void SilhouetteBackwardJob::run<kTarget>(const Context& ctx) const {
  const int64_t faces = scene.meshes.faces.shape[1];
  const std::span<float> totals(grad_positions.data, grad_positions.size());
  accumulate(ctx, "soft_silhouette_backward", std::span(&totals, 1), [&](const auto& sink) {
    ShardedTotals shared(sink);
    WorkQueue queue(ctx, scene.images * faces, 64);
    queue.run([&](int) {
      ThreadSums sums(shared);
      queue.drain([&](int64_t begin, int64_t end) {
        for (int64_t task = begin; task < end; ++task) {
          add_gradient(*this, task / faces, static_cast<int32_t>(task % faces), sums);
        }
      });
      sums.finish();
    });
  });
}

}  // namespace situ3d
