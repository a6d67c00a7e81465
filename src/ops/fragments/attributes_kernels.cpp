// Vertex attributes in each layer of each pixel.
#include "ops/fragments/slots.hpp"

namespace situ3d {
namespace {

template <int Width>
struct Interpolate : InterpolateFragmentsJob {
  SITU3D_FN void operator()(const Pixels& slots) const {
    const Corners corners = corners_at(slots, meshes, ids);
    const bool filled = maybe(corners.valid);
    const Float3 weights = filled ? slots.load_where<3>(corners.valid, barycentrics) : Float3{};
    for (int channel = 0; channel < values.row_size(); channel += Width) {
      Vec<Float, Width> value = {};
      if (filled) {
        const auto a = gather_corners<Width>(meshes[slots.image], slots.image, corners, channel);
        value = a[0] * weights[0] + a[1] * weights[1] + a[2] * weights[2];
      }
      slots.store(values, value, channel);
    }
  }
};

template <int Width>
struct InterpolateBackward : InterpolateFragmentsBackwardJob {
  static constexpr int kWidth = Width;

  template <class Sums>
  SITU3D_FN void operator()(const Strip& strip, Sums& sums) const {
    for (int step = 0; step < strip.size(); ++step) visit(strip[step], sums);
  }

  template <class Sums>
  SITU3D_FN void visit(const Pixels& slots, Sums& sums) const {
    const Corners corners = corners_at(slots, meshes, ids);
    const int channels = any(corners.valid) ? static_cast<int>(meshes.vertices.row_size()) : 0;
    Float3 grad_weights = {};
    for (int channel = 0; channel < channels; channel += Width) {
      const auto grad = slots.load_where<Width>(corners.valid, grad_values, channel);
      if (grad_barycentrics.data != nullptr) {
        const auto a = gather_corners<Width>(meshes[slots.image], slots.image, corners, channel);
        grad_weights += make_vec<3>([&](int k) { return dot(a[k], grad); });
      }
      if (grad_attributes.data != nullptr) {
        const Float3 weights = slots.load_where<3>(corners.valid, barycentrics);
        sums.add(corner_terms<Width>(grad_attributes, slots.image, corners,
                                     make_vec<3>([&](int k) { return grad * weights[k]; }),
                                     channel));
      }
    }
    if (grad_barycentrics.data != nullptr) slots.store(grad_barycentrics, grad_weights);
  }
};

}  // namespace

template <>
void InterpolateFragmentsJob::run<kTarget>(const Context& ctx) const {
  with_packet_width(values.row_size(), [&](auto width) {
    for_each_pixel(ctx, "interpolate_fragments", extent_of(ids), Interpolate<width()>{*this});
  });
}

template <>
void InterpolateFragmentsBackwardJob::run<kTarget>(const Context& ctx) const {
  with_packet_width(meshes.vertices.row_size(), [&](auto width) {
    accumulate_over_pixels(ctx, "interpolate_fragments_backward", extent_of(ids), grad_attributes,
                           InterpolateBackward<width()>{*this});
  });
}

}  // namespace situ3d
