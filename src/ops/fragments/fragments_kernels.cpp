// The values of each fragment, once its face is known, and their gradient.
#include "ops/fragments/selection.hpp"
#include "ops/fragments/slots.hpp"

namespace situ3d {
namespace {

struct Slot {
  Int x;
  Int layer;

  SITU3D_FN Slot(const SoftScene& scene, const Pixels& slots)
      : x(slots.x / scene.layers), layer(slots.x - x * scene.layers) {}
};

struct Values {
  Float depth;
  Float3 barycentrics;
  Float distance;
};

SITU3D_FN Values values_at(const SoftScene& scene, const Triangle& triangle, const Float2& point) {
  const Location at(triangle, point);
  const Weights weights(scene, triangle, at);
  return {weights.depth, weights.values, at.signed_distance(triangle)};
}

SITU3D_RARE Values cut_values_at(const SoftScene& scene, Positions positions, float near,
                                 Float2 point) {
  const Piece piece = NearPlane(positions, near).piece_at(scene, point);
  const Values values = values_at(scene, piece.triangle(positions), point);
  return {values.depth, Piece::mix(values.barycentrics, piece.corners), values.distance};
}

/// Replaces each key by its face's id.
struct WriteFragments : SoftRasterJob {
  [[maybe_unused]] static constexpr int kResident = 10;

  const int32_t* counts;

  SITU3D_FN void operator()(const Pixels& slots) const {
    const Slot slot(scene, slots);
    Mask filled = slots.active;
    if (counts != nullptr) {
      const int32_t* of_image = counts + slots.image * scene.height * scene.width;
      filled =
          filled &&
          slot.layer < gather<1>(rows_at(of_image, slots.y * scene.width + slot.x, 1), filled)[0];
    }
    const Int face = gather<1>(slots.pointers(ids), filled)[0];
    filled = filled && face >= 0;
    Values values = {};
    if (maybe(filled)) {
      const Mesh mesh = scene.meshes[slots.image];
      const Positions positions =
          gather_corners<4>(mesh, slots.image, corners_of(mesh, face, filled));
      const Float2 point = pixel_center(scene, slot.x, slots.y);
      const float near = scene.near_of(slots.image);
      values = maybe(filled && NearPlane(positions, near).cuts)
                   ? cut_values_at(scene, positions, near, point)
                   : values_at(scene, Triangle::of(positions), point);
    }
    const Int id = filled ? face + scene.meshes.first_face(slots.image) : splat(-1);
    slots.store(View<float, 4>{reinterpret_cast<float*>(ids.data), ids.shape},
                Float2{from_bits(id), from_bits(id >> 31)});
    slots.store(depths, Vec<Float, 1>{filled ? values.depth : -1.0F});
    slots.store(barycentrics,
                select(filled, values.barycentrics, situ3d::filled<Float, 3>(splat(-1.0F))));
    slots.store(distances, Vec<Float, 1>{filled ? values.distance : -1.0F});
  }
};

struct ScatterGradients : SoftRasterBackwardJob {
  static constexpr int kLookAhead = 8;
  [[maybe_unused]] static constexpr int kResident = 10;

  SITU3D_FN bool through_weights() const {
    return grad_depths.data != nullptr || grad_barycentrics.data != nullptr;
  }

  SITU3D_FN Triangle triangle_vjp(const Triangle& triangle, const Location& at,
                                  const Values& grad) const {
    Triangle result =
        grad_distances.data != nullptr ? distance_vjp(triangle, at, grad.distance) : Triangle{};
    if (through_weights()) {
      add_weights_vjp(scene, triangle, at, Weights(scene, triangle, at), grad.barycentrics,
                      grad.depth, result);
    }
    return result;
  }

  SITU3D_RARE Positions cut_vjp(Positions positions, float near, Float2 point, Values grad) const {
    const NearPlane plane(positions, near);
    const Piece piece = plane.piece_at(scene, point);
    const Triangle triangle = piece.triangle(positions);
    const Location at(triangle, point);
    const Float3 weights = Weights(scene, triangle, at).values;
    const auto grad_corners = make_vec<3>([&](int k) { return grad.barycentrics * weights[k]; });
    grad.barycentrics =
        make_vec<3>([&](int k) { return dot(grad.barycentrics, piece.corners[k]); });
    return plane.vjp(piece, projection_vjp(triangle, triangle_vjp(triangle, at, grad)),
                     grad_corners);
  }

  /// A bit for each of the next steps, set where `grad` is not zero.
  template <int Width, int Rank>
  static SITU3D_FN Int pulls(const Strip& strip, int first, const View<const float, Rank>& grad) {
    if (grad.data == nullptr) return Int{};
    const auto values = make_vec<kLookAhead>(
        [&](int i) { return strip[std::min(first + i, strip.size() - 1)].load<Width>(grad); });
    return sum(make_vec<kLookAhead>(
        [&](int i) -> Int { return is_nonzero(values[i]) ? splat(1 << i) : Int{}; }));
  }

  /// Most slots are empty, so the time goes into finding that out. Several steps share one wait.
  template <class Sums>
  SITU3D_FN void operator()(const Strip& strip, Sums& sums) const {
    for (int first = 0; first < strip.size(); first += kLookAhead) {
      const Int pulled = pulls<1>(strip, first, grad_depths) |
                         pulls<1>(strip, first, grad_distances) |
                         pulls<3>(strip, first, grad_barycentrics);
      if (!any(pulled != 0)) continue;
      const int steps = std::min(strip.size() - first, +kLookAhead);
      SITU3D_NO_UNROLL
      for (int i = 0; i < steps; ++i) {
        const Mask now = (pulled >> i & 1) != 0;
        if (any(now)) visit(strip[first + i], now, sums);
      }
    }
  }

  template <class Sums>
  SITU3D_FN void visit(const Pixels& slots, Mask pulled, Sums& sums) const {
    Values grad = {};
    if (grad_depths.data != nullptr) grad.depth = slots.load<1>(grad_depths)[0];
    if (grad_barycentrics.data != nullptr) grad.barycentrics = slots.load<3>(grad_barycentrics);
    if (grad_distances.data != nullptr) grad.distance = slots.load<1>(grad_distances)[0];
    Corners corners = corners_at(slots, scene.meshes, ids);
    corners.valid = corners.valid && pulled;
    Positions result = {};
    if (maybe(corners.valid)) {
      const Positions positions =
          gather_corners<4>(scene.meshes[slots.image], slots.image, corners);
      const Float2 point = pixel_center(scene, Slot(scene, slots).x, slots.y);
      const float near = scene.near_of(slots.image);
      if (maybe(corners.valid && NearPlane(positions, near).cuts)) {
        result = cut_vjp(positions, near, point, grad);
      } else {
        const Triangle triangle = Triangle::of(positions);
        result = projection_vjp(triangle, triangle_vjp(triangle, Location(triangle, point), grad));
      }
    }
    sums.add(corner_terms<4>(grad_positions, slots.image, corners, result));
  }
};

}  // namespace

template <>
void SoftRasterJob::run<kTarget>(const Context& ctx) const {
  const Scratch<int32_t> counts(ctx, scene.layers > 1 ? scene.pixels() : 0);
  select_faces(ctx, scene, reinterpret_cast<Key*>(ids.data), counts.data());
  Extent slots = extent_of(ids);
  slots.by_rows = true;
  for_each_pixel(ctx, "rasterize_soft.fragments", slots, WriteFragments{*this, counts.data()});
}

template <>
void SoftRasterBackwardJob::run<kTarget>(const Context& ctx) const {
  accumulate_over_pixels(ctx, "rasterize_soft_backward", extent_of(ids), grad_positions,
                         ScatterGradients{*this});
}

}  // namespace situ3d
