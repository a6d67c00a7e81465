// The images of a fused step. No image exists before it is antialiased: a pixel beside a silhouette
// shades the neighbours that it takes from, and then itself.
#include "ops/textured/shade.hpp"

namespace situ3d {
namespace {

struct Shade : LayerGroup {
  [[maybe_unused]] static constexpr int kResident = 8;

  SITU3D_FN void operator()(const Pixels& pixels) const {
    const Int own_face = face_at(pixels);
    Neighborhood near = crossings_near(pixels);
    Float covered = coverage_of(own_face);
    if (near.any_left() || any(own_face >= 0)) {
      Float kept = splat(1.0F);
      bool is_begun = false;
      // One loop serves both, so that the code of `shade` stands once.
      for (bool is_own = false; !is_own;) {
        is_own = !near.any_left();
        Source source{pixels.x, pixels.y, own_face, kept};
        if (!is_own) {
          source = taken_across(pixels, Crossing(pixels, near, positions, samples));
          if (!any(source.share > 0.0F)) continue;
          kept -= source.share;
          covered += source.share * (coverage_of(source.face) - coverage_of(own_face));
        }
        add(pixels, source, is_begun);
        is_begun = true;
      }
    } else {
      clear(pixels);
    }
    if (coverage.image.data != nullptr) pixels.store(coverage.image, Vec<Float, 1>{covered});
  }

  struct Source {
    Int x;
    Int y;
    Int face;
    Float share;
  };

  static SITU3D_FN Source taken_across(const Pixels& pixels, const Crossing& edge) {
    return {pixels.x + edge.to.dx(), pixels.y + edge.to.dy(),
            edge.taken > 0.0F ? edge.neighbor_face : splat(-1), edge.taken};
  }

  SITU3D_FN void add(const Pixels& pixels, const Source& source, bool is_begun) const {
    shade(*this, pixels.image, source.x, source.y, source.face,
          [&]<int Width>(const ImageLayer& layer, const Vec<Float, Width>& packet, int channel) {
            auto value = packet * source.share;
            if (is_begun) value += pixels.load<Width>(layer.image, channel);
            pixels.store(layer.image, value, channel);
          });
  }

  SITU3D_FN void clear(const Pixels& pixels) const {
    for_each_layer([&](const ImageLayer& layer) {
      for_each_packet(static_cast<int32_t>(layer.image.row_size()), [&](auto width, int channel) {
        pixels.store(layer.image, Vec<Float, decltype(width)::value>{}, channel);
      });
    });
  }
};

}  // namespace

template <>
void ShadeJob::run<kTarget>(const Context& ctx) const {
  for (int64_t group = 0; group < LayerGroup::count_in(*this); ++group) {
    for_each_pixel(ctx, "render_mesh", extent_of(mesh.samples), Shade{{*this, group}});
  }
}

}  // namespace situ3d
