// The hard rasterizer on the GPU: the nearest key of each pixel, and from that its sample.
#include "geometry/nearest_cuda.cuh"
#include "ops/raster/barycentrics.hpp"
#include "ops/raster/coverage.hpp"
#include "ops/raster/few_faces_cuda.cuh"

namespace situ3d {
namespace {

struct SnappedPainter {
  using Patch = situ3d::Patch;

  Mesh mesh;
  Viewport viewport;

  SITU3D_FN Box set_up(int64_t image, int32_t face, Patch& patch) const {
    const ScreenFace screen(mesh, image, face, viewport);
    if (screen.box.empty()) return {};
    if (!screen.small) return screen.box.tiles();
    patch = small_patch(screen, viewport);
    return {};
  }

  SITU3D_FN Patch tile(int64_t image, int32_t face, uint32_t index) const {
    const ScreenFace screen(mesh, image, face, viewport);
    const auto [x, y] = screen.box.tiles().place(index);
    return LargeFace(screen, viewport).patch(x, y);
  }

  struct Column {
    const Patch& patch;
    Vec<int32_t, 3> edges;
    float column;
    int32_t first = 0;
    int32_t end;
    float row = 0;

    SITU3D_FN Column(const SnappedPainter&, const Drawing<Patch>& drawing, int column)
        : patch(drawing.patch),
          edges(patch.edges + patch.edges_dx * column),
          column(column),
          end(patch.height) {
      constexpr int kFewRows = 4;
      if (patch.height > kFewRows) narrow();
    }

    /// To the rows between the edges, with a margin for rounding. A sliver covers few of them.
    SITU3D_FN void narrow() {
      constexpr float kMargin = 0x1p-6F;
      constexpr int kStartEvery = 8;
      float low = 0;
      float high = to_float(end);
      SITU3D_UNROLL
      for (int k = 0; k < 3; ++k) {
        const float crossing = -to_float(edges[k]) * rough_reciprocal(to_float(patch.edges_dy[k]));
        if (patch.edges_dy[k] >= 0) {
          low = fmaxf(low, crossing - kMargin);
        } else {
          high = fminf(high, crossing + (1 + kMargin));
        }
      }
      first = __float2int_ru(fminf(low, to_float(end)));
      end = __float2int_rd(fmaxf(high, 0));
      // Lanes that start on one row go on sharing sectors of memory.
      if (end - first >= kStartEvery) first &= -kStartEvery;
      edges += patch.edges_dy * first;
      row = to_float(first);
    }

    SITU3D_FN bool next(float& depth) {
      depth = patch.depth_at(column, row);
      const bool drawn = is_drawn(edges, depth);
      edges += patch.edges_dy;
      row += 1;
      return drawn;
    }
  };
};

struct RecallPreviousLayer {
  Mesh mesh;
  Viewport viewport;
  View<const float, 4> behind;
  Key* peeled;

  SITU3D_FN void operator()(const Pixels& pixels) const {
    if (!pixels.active) return;
    const Int face = decode_face(pixels.load<1>(behind, 3)[0]);
    peeled[pixels.index] =
        visibility_key(drawn_depth(mesh, pixels.image, face, pixels.x, pixels.y, viewport), face);
  }
};

struct ResolveKeys {
  SampleWriter write;
  const Key* nearest;

  SITU3D_FN void operator()(const Pixels& pixels) const {
    const Key key = pixels.active ? load_streaming(nearest + pixels.index) : kNoFragment;
    write(pixels, static_cast<int32_t>(key));
  }
};

}  // namespace

template <>
void RasterizeJob::run<kTarget>(const Context& ctx) const {
  const Extent extent = extent_of(samples);
  const SampleWriter write{mesh, samples, derivatives};
  if (mesh.faces.shape[0] <= DrawFewFaces::kMostFaces && extent.images <= kMaxGridYZ &&
      ranges.empty() && behind.data == nullptr) {
    return launch(
        ctx, "rasterize.few_faces",
        {ceil_div(extent.width, kTileSide), ceil_div(extent.height, kTileSide), extent.images},
        DrawFewFaces{write, viewport_of(*this)});
  }
  const int64_t pixels = extent.images * extent.height * extent.width;
  const FaceSchedule faces(ctx, extent.images, longest_range(), ranges, pixels);
  const Scratch<Key> peeled(ctx, behind.data != nullptr ? pixels : 0);
  if (behind.data != nullptr) {
    for_each_pixel(ctx, "rasterize.peel", extent,
                   RecallPreviousLayer{mesh, viewport_of(*this), behind, peeled.data()});
  }
  faces.draw(
      KeepNearest<SnappedPainter>{{mesh, viewport_of(*this)}, extent, faces.keys(), peeled.data()});
  for_each_pixel(ctx, "rasterize.samples", extent, ResolveKeys{write, faces.keys()});
}

}  // namespace situ3d
