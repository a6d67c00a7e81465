// Vertex attributes in each layer of each pixel.
#include "ops/fragments/attributes_op.hpp"
#include "ops/fragments/slots.hpp"

namespace situ3d {
namespace {

template <int Width>
struct Interpolate : InterpolateFragmentsOp {
  SITU3D_FN void operator()(const Pixels& slots) const {
    const Corners corners = corners_at(slots, meshes(), ids());
    const bool filled = maybe(corners.valid);
    const Float3 weights = filled ? slots.load_where<3>(corners.valid, barycentrics) : Float3{};
    for (int channel = 0; channel < values.row_size(); channel += Width) {
      Vec<Float, Width> value = {};
      if (filled) {
        const auto a = gather_corners<Width>(meshes()[slots.image], slots.image, corners, channel);
        value = a[0] * weights[0] + a[1] * weights[1] + a[2] * weights[2];
      }
      slots.store(values, value, channel);
    }
  }
};

template <int Width>
struct InterpolateBackward : InterpolateFragmentsOp {
  template <class Sums>
  SITU3D_FN void operator()(const Strip& strip, Sums& sums) const {
    for (int step = 0; step < strip.size(); ++step) visit(strip[step], sums);
  }

  template <class Sums>
  SITU3D_FN void visit(const Pixels& slots, Sums& sums) const {
    const Corners corners = corners_at(slots, meshes(), ids());
    const int channels = any(corners.valid) ? static_cast<int>(attributes.row_size()) : 0;
    Float3 grad_weights = {};
    for (int channel = 0; channel < channels; channel += Width) {
      const auto grad = slots.load_where<Width>(corners.valid, values.grad, channel);
      if (barycentrics.grad.data != nullptr) {
        const auto a = gather_corners<Width>(meshes()[slots.image], slots.image, corners, channel);
        grad_weights += make_vec<3>([&](int k) { return dot(a[k], grad); });
      }
      if (attributes.grad.data != nullptr) {
        const Float3 weights = slots.load_where<3>(corners.valid, barycentrics);
        sums.add(corner_terms<Width>(attributes.grad, slots.image, corners,
                                     make_vec<3>([&](int k) { return grad * weights[k]; }),
                                     channel));
      }
    }
    if (barycentrics.grad.data != nullptr) slots.store(barycentrics.grad, grad_weights);
  }
};

}  // namespace

template <>
void InterpolateFragmentsOp::forward<kTarget>(const Context& ctx) const {
  with_packet_width(values.row_size(), [&](auto width) {
    for_each_pixel(ctx, "interpolate_fragments", extent_of(ids()), Interpolate<width()>{*this});
  });
}

template <>
void InterpolateFragmentsOp::backward<kTarget>(const Context& ctx) const {
  with_packet_width(attributes.row_size(), [&](auto width) {
    accumulate_over_pixels(ctx, "interpolate_fragments_backward", extent_of(ids()), attributes.grad,
                           InterpolateBackward<width()>{*this});
  });
}

}  // namespace situ3d
