// The hard rasterizer on the GPU: the nearest key of each pixel, and from that its sample.
#include "geometry/nearest_cuda.cuh"
#include "ops/raster/barycentrics.hpp"
#include "ops/raster/coverage.hpp"
#include "ops/raster/few_faces_cuda.cuh"
#include "ops/raster/slivers_cuda.cuh"

namespace situ3d {
namespace {

struct SnappedPainter {
  using Patch = situ3d::Patch;

  Mesh mesh;
  Viewport viewport;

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

struct HardPainter : KeepNearest<SnappedPainter> {
  static constexpr int kResident = 8;

  /// For each tile, a key that none of its pixels will end behind. Null when peeling.
  Key* backdrops;

  static constexpr int64_t tiles_in(Extent extent) {
    return extent.images * ceil_div(extent.height, kTileSide) * ceil_div(extent.width, kTileSide);
  }

  SITU3D_FN Box set_up(int64_t image, int32_t face, Patch& patch) const {
    const ScreenFace screen(mesh, image, face, viewport);
    if (screen.box.empty()) return {};
    if (screen.small) {
      patch = small_patch(screen, viewport);
      return {};
    }
    const Sliver sliver(screen);
    return sliver.is_thin() ? sliver.stretches(screen.box) : screen.box.tiles();
  }

  SITU3D_FN Patch tile(int64_t image, int32_t face, uint32_t index) const {
    const ScreenFace screen(mesh, image, face, viewport);
    const LargeFace large(screen, viewport);
    if (const Sliver sliver(screen); sliver.is_thin()) {
      const int64_t first_pixel = image * extent.height * extent.width;
      sliver.for_each_pixel(large.box(), index, [&](int32_t x, int32_t y) {
        if (!large.sliver_covers(x, y)) return;
        const float depth = large.depth_at(x, y);
        if (fabsf(depth) <= 1)
          offer(first_pixel + y * extent.width + x, visibility_key(depth, face));
      });
      return {};
    }
    const auto [x, y] = screen.box.tiles().place(index);
    const Patch patch = large.patch(x, y);
    const bool hidden =
        patch.width > 0 && backdrops != nullptr && is_hidden(image, face, patch, x, y);
    return hidden ? Patch{} : patch;
  }

  /// A patch that fills its tile becomes the backdrop, unless it is hidden itself. Rounding keeps
  /// depth monotonic along rows and columns, so the corners bound it exactly.
  SITU3D_FN bool is_hidden(int64_t image, int32_t face, const Patch& patch, int32_t tile_x,
                           int32_t tile_y) const {
    const Box tile = Box::of_tile(tile_x, tile_y) & viewport.box();
    bool fills = patch.width == tile.width() && patch.height == tile.height();
    float nearest_depth = kInfinity;
    float farthest_depth = -kInfinity;
    SITU3D_UNROLL
    for (int corner = 0; corner < 4; ++corner) {
      const int32_t column = corner % 2 * (patch.width - 1);
      const int32_t row = corner / 2 * (patch.height - 1);
      const float depth = patch.depth_at(to_float(column), to_float(row));
      if (!is_finite(depth)) return false;
      fills =
          fills && is_drawn(patch.edges + patch.edges_dx * column + patch.edges_dy * row, depth);
      nearest_depth = fminf(nearest_depth, depth);
      farthest_depth = fmaxf(farthest_depth, depth);
    }
    const Box tiles = viewport.box().tiles();
    Key* backdrop = backdrops + (image * tiles.height() + tile_y) * tiles.width() + tile_x;
    // The first level of the cache may hold an older value, which hides less.
    const Key known =
        fills ? atomicMin(backdrop, visibility_key(farthest_depth, face)) : __ldcg(backdrop);
    return visibility_key(nearest_depth, face) > known;
  }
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
  const FaceSchedule faces(ctx, extent.images, longest_range(), ranges,
                           pixels + HardPainter::tiles_in(extent));
  const Scratch<Key> peeled(ctx, behind.data != nullptr ? pixels : 0);
  if (behind.data != nullptr) {
    for_each_pixel(ctx, "rasterize.peel", extent,
                   RecallPreviousLayer{mesh, viewport_of(*this), behind, peeled.data()});
  }
  faces.draw(HardPainter{{{mesh, viewport_of(*this)}, extent, faces.keys(), peeled.data()},
                         behind.data == nullptr ? faces.keys() + pixels : nullptr});
  for_each_pixel(ctx, "rasterize.samples", extent, ResolveKeys{write, faces.keys()});
}

}  // namespace situ3d
