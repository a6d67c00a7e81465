// Of two neighbouring pixels with different faces, the nearer owns the pair. If a silhouette edge
// of its face passes between them at distance t from the owner, whichever pixel lies within half a
// pixel of the edge takes a share |t - 1/2| of the other's colour.
//
// A first pass records, in a byte per pixel, which edge the pixel owns in each direction. Blending
// and its gradient then gather, and only the gradient of the positions is scattered.
#include "geometry/faces.hpp"
#include "ops/raster/antialias_op.hpp"

namespace situ3d {
namespace {

/// +x, -x, +y or -y.
struct Direction {
  static constexpr int kCount = 4;

  int index;

  SITU3D_FN bool vertical() const { return index >= 2; }
  SITU3D_FN int sign() const { return index % 2 == 0 ? 1 : -1; }
  SITU3D_FN int dx() const { return vertical() ? 0 : sign(); }
  SITU3D_FN int dy() const { return vertical() ? sign() : 0; }
  SITU3D_FN Direction reversed() const { return {index ^ 1}; }
  SITU3D_FN Float along(const Float3& v) const { return vertical() ? v[1] : v[0]; }
  SITU3D_FN Float across(const Float3& v) const { return vertical() ? v[0] : v[1]; }

  /// Two bits per direction hold the corner opposite the crossing edge, plus one.
  SITU3D_FN Int encode(int corner) const { return splat((corner + 1) << 2 * index); }
  SITU3D_FN Int decode(Int crossings) const { return (crossings >> 2 * index & 3) - 1; }

  SITU3D_FN Mask has_neighbor(const Pixels& pixels, Extent extent) const {
    return pixels.active && (vertical() ? in_range(pixels.y + dy(), splat(extent.height))
                                        : in_range(pixels.x + dx(), splat(extent.width)));
  }

  /// Addresses of the neighbours in `view`.
  template <class T, int Rank>
  SITU3D_FN Pointers<T> neighbors(const Pixels& pixels, const View<T, Rank>& view) const {
    return pixels.pointers(view) + (dx() + dy() * view.shape[2]) * pixel_size(view);
  }
};

struct FindCrossings : AntialiasOp {
  /// Samples may come from a rasterizer that decides coverage on a grid as coarse as this.
  static constexpr float kSlack = 1.0F / 16;

  SITU3D_FN void operator()(const Pixels& pixels) const {
    pixels.store_bytes(crossings, find(pixels));
  }

  SITU3D_FN Int find(const Pixels& pixels) const {
    const Float2 own = pixels.load<2>(samples, 2);
    const Mask covered = own[1] > 0.0F;
    if (!any(covered)) return Int{};
    const auto owns = make_vec<Direction::kCount>([&](int index) -> Mask {
      const Direction to{index};
      const Mask paired = covered && to.has_neighbor(pixels, extent_of(samples));
      const Float2 other = gather<2>(to.neighbors(pixels, samples) + 2, paired);
      const Mask nearer = to.sign() > 0 ? own[0] < other[0] : !(other[0] < own[0]);
      return paired && own[1] != other[1] && (nearer || !(other[1] > 0.0F));
    });
    const Mask owner = owns[0] || owns[1] || owns[2] || owns[3];
    if (!any(owner)) return Int{};

    const Mesh mesh = this->mesh();
    const Corners corners = corners_of(mesh, decode_face(own[1]), owner);
    const Int3 far = gather<3>(rows_at(topology.data, corners.face, 3), corners.valid);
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
        const Direction d{index};
        const Float descent = d.along(line) * static_cast<float>(-d.sign());
        // Each edge is blended along one axis only: the one that it crosses more squarely.
        const Mask crosses = (d.across(from) < 0.0F) != (d.across(to) < 0.0F) &&
                             descent >= abs(d.across(line)) && line[2] > -kSlack * descent &&
                             line[2] < (1 + kSlack) * descent;
        found = silhouette && owns[index] && crosses && d.decode(found) < 0 ? found | d.encode(k)
                                                                            : found;
      }
    }
    return found;
  }
};

/// The crossings of a pixel and of its neighbours.
struct Neighborhood {
  Int own;
  Int facing_us = {};  // Each neighbour's crossing towards us, filed under its direction.

  SITU3D_FN Neighborhood(const Pixels& pixels, const View<const uint8_t, 3>& crossings)
      : own(gather_bytes(pixels.pointers(crossings), pixels.active)) {
    SITU3D_UNROLL
    for (int index = 0; index < Direction::kCount; ++index) {
      const Direction to{index};
      const Int theirs = gather_bytes(to.neighbors(pixels, crossings),
                                      to.has_neighbor(pixels, extent_of(crossings)));
      facing_us |= (to.reversed().decode(theirs) + 1) << 2 * index;
    }
  }

  SITU3D_FN bool any_crossing() const { return any((own | facing_us) != 0); }
  SITU3D_FN Mask crossed(Direction to) const { return to.decode(own | facing_us) >= 0; }
};

/// The edge between a pixel and one neighbour. Both compute it in the owner's frame, and so agree.
struct Crossing {
  Direction to;
  Mask owned;
  Mask valid;
  Int key;
  Vec<Int, 2> vertices;
  PixelFrame frame;
  Vec<Float3, 2> ends;
  Float descent;
  Float distance;
  Float taken;  // The share of the neighbour's colour in this pixel,
  Float given;  // and of this pixel's in the neighbour.

  SITU3D_FN Crossing(const Pixels& pixels, Direction to, const Neighborhood& near, const Mesh& mesh,
                     const View<const float, 4>& samples)
      : to(to),
        owned(to.decode(near.own) >= 0),
        valid(near.crossed(to) && to.has_neighbor(pixels, extent_of(samples))),
        frame(owned ? pixels.x : pixels.x + to.dx(), owned ? pixels.y : pixels.y + to.dy(),
              extent_of(samples)) {
    const Float id = gather<1>(pixels.pointers(samples) + 3, valid && owned)[0] +
                     gather<1>(to.neighbors(pixels, samples) + 3, valid && !owned)[0];
    const Corners corners = corners_of(mesh, decode_face(id), valid);
    const Int corner = to.decode(owned ? near.own : near.facing_us);
    const Int3& v = corners.vertices;
    valid = corners.valid;
    key = (valid ? corners.face : Int{}) * 3 + corner;
    vertices = {corner == 0 ? v[1] : (corner == 1 ? v[2] : v[0]),
                corner == 0 ? v[2] : (corner == 1 ? v[0] : v[1])};
    ends = make_vec<2>(
        [&](int i) { return frame(gather_vertex<4>(mesh, pixels.image, vertices[i], valid)); });
    const Float3 line = cross(ends[0], ends[1]);
    descent = (owned ? -to.along(line) : to.along(line)) * static_cast<float>(to.sign());
    distance = line[2] / descent;
    const Float beyond_middle = clamp(distance, 0, 1) - 0.5F;
    const Float share = valid ? (owned ? -beyond_middle : beyond_middle) : 0.0F;
    taken = max(share, Float{});
    given = max(-share, Float{});
  }

  /// The gradient at both ends, where this pixel is the owner.
  SITU3D_FN Vec<Float4, 2> vjp(Float grad_distance) const {
    const Float grad_offset = grad_distance / descent;
    const Float grad_slope = grad_offset * distance * static_cast<float>(to.sign());
    const Float3 grad_line = {to.vertical() ? Float{} : grad_slope,
                              to.vertical() ? grad_slope : Float{}, grad_offset};
    return {frame.vjp(cross(ends[1], grad_line)), frame.vjp(cross(grad_line, ends[0]))};
  }
};

template <int Width>
SITU3D_FN void copy_pixels(const Pixels& pixels, const View<const float, 4>& from,
                           const View<float, 4>& to) {
  for (int channel = 0; channel < from.row_size(); channel += Width) {
    pixels.store(to, pixels.load<Width>(from, channel), channel);
  }
}

template <int Width>
struct Blend : AntialiasOp {
  SITU3D_FN void operator()(const Pixels& pixels) const {
    const Neighborhood near(pixels, crossings);
    copy_pixels<Width>(pixels, color, blended);
    if (!near.any_crossing()) return;
    SITU3D_NO_UNROLL
    for (int index = 0; index < Direction::kCount; ++index) {
      const Direction to{index};
      if (!any(near.crossed(to))) continue;
      const Float taken = Crossing(pixels, to, near, mesh(), samples).taken;
      for (int channel = 0; channel < color.row_size(); channel += Width) {
        const auto contrast = gather<Width>(to.neighbors(pixels, color) + channel, taken > 0.0F) -
                              pixels.load_where<Width>(taken > 0.0F, color, channel);
        pixels.store(blended, pixels.load<Width>(blended, channel) + contrast * taken, channel);
      }
    }
  }
};

template <int Width>
struct BlendBackward : AntialiasOp {
  static constexpr int kWidth = 4;

  template <class Sums>
  SITU3D_FN void operator()(const Strip& strip, Sums& sums) const {
    for (int step = 0; step < strip.size(); ++step) {
      const Pixels pixels = strip[step];
      const Neighborhood near(pixels, crossings);
      if (color.grad.data != nullptr) copy_pixels<Width>(pixels, blended.grad, color.grad);
      if (!near.any_crossing()) continue;
      SITU3D_NO_UNROLL
      for (int index = 0; index < Direction::kCount; ++index) {
        const Direction to{index};
        if (any(near.crossed(to))) visit(pixels, Crossing(pixels, to, near, mesh(), samples), sums);
      }
    }
  }

  template <class Sums>
  SITU3D_FN void visit(const Pixels& pixels, const Crossing& edge, Sums& sums) const {
    const Mask takes = edge.taken > 0.0F;
    const Mask moves = edge.valid && edge.owned && edge.distance > 0.0F && edge.distance < 1.0F;
    Float grad_distance = {};
    for (int channel = 0; channel < color.row_size(); channel += Width) {
      const auto ours = pixels.load_where<Width>(takes, blended.grad, channel);
      const auto theirs =
          gather<Width>(edge.to.neighbors(pixels, blended.grad) + channel, edge.valid && !takes);
      const auto contrast = pixels.load_where<Width>(moves, color, channel) -
                            gather<Width>(edge.to.neighbors(pixels, color) + channel, moves);
      grad_distance += dot(ours + theirs, contrast);
      if (color.grad.data == nullptr) continue;
      pixels.store(
          color.grad,
          pixels.load<Width>(color.grad, channel) + theirs * edge.given - ours * edge.taken,
          channel);
    }
    if (positions.grad.data == nullptr) return;
    const auto where = make_vec<2>(
        [&](int i) { return rows_at(positions.grad.item(pixels.image), edge.vertices[i], 4); });
    sums.add(Terms<2, kWidth>{edge.vjp(grad_distance), where, filled<Mask, 2>(uniform(true)),
                              edge.key, moves && grad_distance != 0.0F});
  }
};

}  // namespace

template <>
void AntialiasOp::forward<kTarget>(const Context& ctx) const {
  for_each_pixel(ctx, "antialias.crossings", extent_of(samples), FindCrossings{*this});
  with_packet_width(color.row_size(), [&](auto width) {
    for_each_pixel(ctx, "antialias.blend", extent_of(samples), Blend<width()>{*this});
  });
}

template <>
void AntialiasOp::backward<kTarget>(const Context& ctx) const {
  with_packet_width(color.row_size(), [&](auto width) {
    accumulate_over_pixels(ctx, "antialias_backward", extent_of(samples), positions.grad,
                           BlendBackward<width()>{*this});
  });
}

}  // namespace situ3d
