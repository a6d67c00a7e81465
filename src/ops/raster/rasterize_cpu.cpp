// The hard rasterizer on the CPU: a band's faces go into a depth buffer, and from there to samples.
#include "geometry/bands_cpu.hpp"
#include "ops/raster/barycentrics.hpp"
#include "ops/raster/coverage.hpp"

namespace situ3d {
namespace {

/// The depth and face of each pixel of a band.
struct Layer {
  float* depths;
  int32_t* faces;
};

/// Snaps each vertex once, rather than twice for each face that uses it.
class SnappedMesh {
 public:
  SnappedMesh(const Context& ctx, const RasterizeJob& job)
      : mesh_(job.mesh),
        viewport_(viewport_of(job)),
        memory_(ctx, mesh_.vertices.size() / 4),
        snapped_{memory_.data(), {mesh_.vertices.shape[0], mesh_.vertices.shape[1]}} {
    for_each_index(ctx, "rasterize.snap", snapped_.size(), [&](int64_t vertex) {
      const auto clip = make_vec<4>([&](int i) { return mesh_.vertices.data[4 * vertex + i]; });
      memory_.data()[vertex] = snap(clip, viewport_);
    });
  }

  /// Complete only if it turns out `small`. Merging it with `any_face` would send it through
  /// memory.
  SITU3D_FN ScreenFace small_face(int64_t image, int32_t face) const {
    static constexpr Snapped kNoVertex;
    const Snapped* vertices = snapped_.item(image);
    const auto corner = [&](int k) -> Snapped {
      const int32_t index = mesh_.faces.data[int64_t{face} * 3 + k];
      const Snapped& at =
          static_cast<uint32_t>(index) < snapped_.shape[1] ? vertices[index] : kNoVertex;
      return {at.x, at.y, at.depth, at.valid};
    };
    return {Vec<Snapped, 3>{corner(0), corner(1), corner(2)}, viewport_};
  }

  SITU3D_RARE ScreenFace any_face(int64_t image, int32_t face) const {
    return {mesh_, image, face, viewport_};
  }

  SITU3D_FN Box box(int64_t image, int32_t face) const {
    const ScreenFace screen = small_face(image, face);
    return screen.small ? screen.box : any_face(image, face).box;
  }

 private:
  Mesh mesh_;
  Viewport viewport_;
  Scratch<Snapped> memory_;
  View<const Snapped, 2> snapped_;
};

class Band {
 public:
  /// Rows are padded so that a full register can start at any column.
  static int64_t pitch(const RasterizeJob& job) { return job.samples.shape[2] + kLanes; }

  Band(const RasterizeJob& job, const SnappedMesh& mesh, const BandOfFaces& faces, Layer nearest,
       Layer peeled)
      : job_(job),
        mesh_(mesh),
        viewport_(viewport_of(job)),
        image_(faces.image),
        index_(faces.index),
        bottom_(faces.bottom()),
        end_(std::min(faces.end(), viewport_.height)),
        pitch_(pitch(job)),
        nearest_(nearest),
        peeled_(peeled) {}

  __attribute__((flatten)) void render(const BandOfFaces& faces) const {
    std::fill_n(nearest_.depths, kBandRows * pitch_, std::nextafter(1.0F, 2.0F));
    std::fill_n(nearest_.faces, kBandRows * pitch_, -1);
    if (peeling()) recall_previous_layer();
    const int32_t first_face = job_.range(image_).first;
    faces.for_each([&](int32_t index) { draw_face(first_face + index); });
    const SampleWriter write{job_.mesh, job_.samples, job_.derivatives};
    for_each_pack([&](const Pixels& pixels, int64_t at) {
      write(pixels, load_lanes<Int>(nearest_.faces + at));
    });
  }

 private:
  bool peeling() const { return job_.behind.data != nullptr; }
  int64_t offset(int x, int y) const { return (y - bottom_) * pitch_ + x; }

  template <class Body>
  void for_each_pack(const Body& body) const {
    for (int y = bottom_; y < end_; ++y) {
      const Strip row{extent_of(job_.samples), image_, y, 0, viewport_.width};
      for (int step = 0; step < row.size(); ++step) body(row[step], offset(step * kLanes, y));
    }
  }

  void recall_previous_layer() const {
    for_each_pack([&](const Pixels& pixels, int64_t at) {
      const Int faces = decode_face(pixels.load<1>(job_.behind, 3)[0]);
      store_lanes(peeled_.faces + at, faces);
      for (int lane = 0; lane < pixels.count; ++lane) {
        peeled_.depths[at + lane] =
            drawn_depth(job_.mesh, image_, faces[lane], pixels.x[lane], pixels.y[lane], viewport_);
      }
    });
  }

  void draw_face(int32_t face) const {
    if (const ScreenFace screen = mesh_.small_face(image_, face); screen.small) {
      return draw_patch(small_patch(screen, viewport_), face);
    }
    const ScreenFace screen = mesh_.any_face(image_, face);
    const LargeFace large(screen, viewport_);
    for (int tile = screen.box.tiles().left; tile <= screen.box.tiles().right; ++tile) {
      draw_patch(large.patch(tile, index_), face);
    }
  }

  void draw_patch(const Patch& patch, int32_t face) const {
    const int first_row = std::max(bottom_ - patch.bottom, 0);
    const int end_row = std::min(end_ - patch.bottom, patch.height);
    for (int column = 0; column < patch.width; column += kLanes) {
      const Int columns = column + lane_index();
      const Mask within = columns < patch.width;
      const Int3 at_bottom =
          make_vec<3>([&](int k) { return patch.edges[k] + columns * patch.edges_dx[k]; });
      for (int row = first_row; row < end_row; ++row) {
        const auto edge = [&](int k) { return at_bottom[k] + row * patch.edges_dy[k]; };
        const Float depth = patch.depth_at(to_float(columns), static_cast<float>(row));
        const int64_t at = offset(patch.left + column, patch.bottom + row);
        const auto nearest = load_lanes<Float>(nearest_.depths + at);
        // Faces come in rising order, so a strict test leaves ties to the lower one.
        Mask wins =
            within & ((edge(0) | edge(1) | edge(2)) >= 0) & (depth >= -1.0F) & (depth < nearest);
        if (peeling()) {
          const auto floor = load_lanes<Float>(peeled_.depths + at);
          wins &=
              (depth > floor) | ((depth == floor) & (face > load_lanes<Int>(peeled_.faces + at)));
        }
        store_lanes(nearest_.depths + at, wins ? depth : nearest);
        store_lanes(nearest_.faces + at, wins ? splat(face) : load_lanes<Int>(nearest_.faces + at));
      }
    }
  }

  const RasterizeJob& job_;
  const SnappedMesh& mesh_;
  Viewport viewport_;
  int64_t image_;
  int index_;
  int bottom_;
  int end_;
  int64_t pitch_;
  Layer nearest_;
  Layer peeled_;
};

}  // namespace

template <>
void RasterizeJob::run<kTarget>(const Context& ctx) const {
  const int64_t band_size = kBandRows * Band::pitch(*this);
  const int layers = behind.data != nullptr ? 2 : 1;
  const int64_t size = band_size * layers * band_workers(ctx, extent_of(samples));
  const Scratch<float> depths(ctx, size);
  const Scratch<int32_t> faces(ctx, size);
  const SnappedMesh snapped(ctx, *this);
  const auto box_of = [&](int64_t image, int32_t index) {
    const auto [first, count] = range(image);
    return index < count ? snapped.box(image, first + index) : Box{};
  };
  for_each_band(ctx, extent_of(samples), longest_range(), box_of,
                [&](const BandOfFaces& band, int worker) {
                  const auto layer = [&](int index) {
                    const int64_t start = (worker * layers + index) * band_size;
                    return Layer{depths.data() + start, faces.data() + start};
                  };
                  Band(*this, snapped, band, layer(0), layer(layers - 1)).render(band);
                });
}

}  // namespace situ3d
