// The hard rasterizer's schedule, for any number of layers: a thread draws a band of rows.
#include "geometry/bands_cpu.hpp"
#include "ops/fragments/selection.hpp"

namespace situ3d::inline SITU3D_TARGET {
namespace {

struct Canvas {
  const SoftScene& scene;
  Key* keys;
  int32_t* counts;
  Key* lasts = nullptr;  // If given, the heaps are left unsorted.

  Layers layers(int64_t pixel) const {
    return {keys + pixel * scene.layers, 1, scene.layers, counts[pixel]};
  }

  void offer(int64_t pixel, Key key) const {
    if (counts == nullptr) {
      keys[pixel] = std::min(keys[pixel], key);
      return;
    }
    Layers heap = layers(pixel);
    heap.offer(key);
    counts[pixel] = heap.count;
  }

  void draw(int64_t image, int32_t face, const Box& band) const {
    Box box;
    const SoftFace shape = SoftFace::of(scene, image, face, box);
    box = box & band;
    for (int32_t y = box.bottom; y <= box.top; ++y) {
      for (int32_t x = box.left; x <= box.right; x += kLanes) {
        const Int columns = x + lane_index();
        const Hit hit = shape.at(scene, image, face, columns, splat(y));
        const int64_t first = (image * scene.height + y) * scene.width + x;
        for (unsigned left = lane_bits(hit.found && columns <= box.right); left != 0;
             left &= left - 1) {
          const int lane = std::countr_zero(left);
          offer(first + lane, visibility_key(hit.depth[lane], face));
        }
      }
    }
  }

  __attribute__((flatten)) void draw(const BandOfFaces& faces) const {
    const Box band{0, faces.bottom(), scene.width - 1, std::min(faces.end(), scene.height) - 1};
    const int64_t first = (faces.image * scene.height + band.bottom) * scene.width;
    const int64_t end = (faces.image * scene.height + band.top + 1) * scene.width;
    if (counts == nullptr) {
      std::fill(keys + first, keys + end, kNoFragment);
    } else {
      std::fill(counts + first, counts + end, 0);
    }
    faces.for_each([&](int32_t face) { draw(faces.image, face, band); });
    for (int64_t pixel = first; counts != nullptr && pixel < end; ++pixel) {
      check_interrupt_every<1024>(pixel);
      if (lasts == nullptr) {
        layers(pixel).sort_into(layers(pixel).keys);
      } else {
        lasts[pixel] = layers(pixel).limit();
      }
    }
  }

  void draw_all(const Context& ctx) const {
    const auto box_of = [&](int64_t image, int32_t face) {
      return SoftFace::box_of(scene, image, face);
    };
    for_each_band(ctx, {scene.images, scene.height, scene.width}, scene.meshes.faces.shape[1],
                  box_of, [&](const BandOfFaces& faces, int) { draw(faces); });
  }
};

}  // namespace

void select_faces(const Context& ctx, const SoftScene& scene, Key* keys, int32_t* counts) {
  Canvas{scene, keys, counts}.draw_all(ctx);
}

void select_last_faces(const Context& ctx, const SoftScene& scene, Key* lasts) {
  if (scene.layers == 1) return select_faces(ctx, scene, lasts, nullptr);
  const Scratch<Key> keys(ctx, scene.pixels() * scene.layers);
  const Scratch<int32_t> counts(ctx, scene.pixels());
  Canvas{scene, keys.data(), counts.data(), lasts}.draw_all(ctx);
}

}  // namespace situ3d::inline SITU3D_TARGET
