// Finds the silhouette edges that pass between pixels. See crossings.hpp.
#include "ops/raster/barycentrics.hpp"
#include "ops/raster/crossings.hpp"
#include "ops/raster/jobs.hpp"

namespace situ3d {

template <>
void PairEdgesJob::run<kTarget>(const Context& ctx) const;

namespace {

struct FindCrossings : FindCrossingsJob {
  [[maybe_unused]] static constexpr int kResident = 8;
  /// Samples may come from a rasterizer that decides coverage on a grid as coarse as this.
  static constexpr float kSlack = 1.0F / 16;

  SITU3D_FN void operator()(const Pixels& pixels) const {
    const Float id = pixels.load<1>(samples, id_channel(samples))[0];
    Int found = {};
    if (any(id > 0.0F)) {
      Int borders = {};
      for_each_neighbor(pixels, extent_of(samples), [&](Direction to, int64_t offset, Mask exists) {
        const Float other = pixels.load_beside<1>(offset, exists, samples, id_channel(samples))[0];
        borders |= exists && id > 0.0F && id != other ? to.encode(2) : Int{};
      });
      if (any(borders != 0)) found = silhouettes(pixels, decode_face(id), borders != 0) & borders;
      found = where_nearer(pixels, id, found);
    }
    pixels.store_bytes(crossings, found);
  }

  /// The first silhouette edge of `face` that lies within a pixel in each direction.
  SITU3D_FN Int silhouettes(const Pixels& pixels, Int face, Mask wanted) const {
    const Corners corners = corners_of(mesh, face, wanted);
    const Mask listed = wanted && in_range(face, splat(static_cast<int32_t>(topology.shape[0])));
    const Int3 far = gather<3>(short_rows_at(topology.data, face, 3), listed);
    const PixelFrame frame(pixels.x, pixels.y, extent_of(samples));
    const auto clip = gather_corners<4>(mesh, pixels.image, corners);
    const auto points = make_vec<3>([&](int k) { return frame(clip[k]); });
    const auto far_points = make_vec<3>([&](int k) {
      const Mask shared = corners.valid && is_vertex(mesh, far[k]);
      return frame(gather_vertex<4>(mesh, pixels.image, far[k], shared));
    });
    const Float facing =
        dot(cross(points[1], points[2]), points[0]) < 0.0F ? splat(-1.0F) : splat(1.0F);

    Int found = {};
    SITU3D_UNROLL
    for (int k = 0; k < 3; ++k) {
      const Float3& from = points[(k + 1) % 3];
      const Float3& to = points[(k + 2) % 3];
      const Float3 line = cross(from, to) * facing;  // Positive on the face's side.
      // An edge with no other face has a far point of zero, and passes.
      const Mask silhouette = corners.valid && dot(line, far_points[k]) >= 0.0F;
      if (!any(silhouette)) continue;
      SITU3D_UNROLL
      for (int index = 0; index < Direction::kCount; ++index) {
        const Direction d{splat(index)};
        const Float descent = d.along(line) * to_float(-d.sign());
        // Each edge is blended along one axis only: the one that it crosses more squarely.
        const Mask crosses = (d.across(from) < 0.0F) != (d.across(to) < 0.0F) &&
                             descent >= abs(d.across(line)) && line[2] > -kSlack * descent &&
                             line[2] < (1 + kSlack) * descent;
        found = silhouette && crosses && d.decode(found) < 0 ? found | d.encode(k) : found;
      }
    }
    return found;
  }

  /// Those of `found` that lead to the background or to a surface farther away.
  SITU3D_FN Int where_nearer(const Pixels& pixels, Float id, Int found) const {
    for (Int left = found; any(left != 0);) {
      const Direction to = Direction::first_in(left);
      const auto theirs = to.neighbors(pixels, samples) + id_channel(samples);
      const Float other = gather<1>(theirs, left != 0)[0];
      const Mask contested = other > 0.0F;
      left = to.without(left);
      if (!any(contested)) continue;
      Float2 depths = {};
      if (samples.row_size() > 1) {
        depths = {pixels.load_where<1>(contested, samples, 2)[0],
                  gather<1>(theirs + -1, contested)[0]};
      } else {
        SITU3D_NO_UNROLL
        for (int far = 0; far < 2; ++far) {
          depths = {depths[1],
                    depth_at(pixels.image, pixels.x + far * to.dx(), pixels.y + far * to.dy(),
                             far == 0 ? id : other, contested)};
        }
      }
      const Mask nearer = to.sign() > 0 ? depths[0] < depths[1] : !(depths[1] < depths[0]);
      found = contested && !nearer ? to.without(found) : found;
    }
    return found;
  }

  /// As a whole sample would hold it.
  SITU3D_FN Float depth_at(int64_t image, Int x, Int y, Float id, Mask wanted) const {
    const auto clip = gather_corners<4>(mesh, image, corners_of(mesh, decode_face(id), wanted));
    return Barycentrics(PixelFrame(x, y, extent_of(samples)), clip, wanted).depth;
  }
};

}  // namespace

template <>
void FindCrossingsJob::run<kTarget>(const Context& ctx) const {
  FindCrossings kernel{*this};
  const Scratch<int32_t> built(ctx, topology.data == nullptr ? mesh.faces.size() : 0);
  if (topology.data == nullptr) {
    const View<int32_t, 2> pairs{built.data(), mesh.faces.shape};
    PairEdgesJob{mesh.faces, pairs}.run<kTarget>(ctx);
    kernel.topology = pairs;
  }
  for_each_pixel(ctx, "antialias.crossings", extent_of(samples), kernel);
}

}  // namespace situ3d
