// A value is third + u (first - third) + v (second - third), over the corners of the sample's face.
#include "geometry/faces.hpp"
#include "ops/raster/interpolate_op.hpp"

namespace situ3d {
namespace {

/// The screen derivatives of a packet of channels.
template <int Width>
struct Slopes {
  // In memory they alternate (d/dx, d/dy), and move in the widest pieces that stay aligned.
  static constexpr int kPiece = Width % 2 == 0 ? 4 : 2;

  Vec<Float, Width> dx;
  Vec<Float, Width> dy;

  SITU3D_FN void store(const Pixels& pixels, const View<float, 4>& view, int channel) const {
    SITU3D_UNROLL
    for (int at = 0; at < 2 * Width; at += kPiece) {
      const auto word = [&](int i) { return (i % 2 == 0 ? dx : dy)[(at + i) / 2]; };
      pixels.store(view, make_vec<kPiece>(word), 2 * channel + at);
    }
  }

  SITU3D_FN void load(const Pixels& pixels, Mask mask, const View<const float, 4>& view,
                      int channel) {
    SITU3D_UNROLL
    for (int at = 0; at < 2 * Width; at += kPiece) {
      const auto piece = pixels.load_where<kPiece>(mask, view, 2 * channel + at);
      SITU3D_UNROLL
      for (int i = 0; i < kPiece; ++i) (i % 2 == 0 ? dx : dy)[(at + i) / 2] = piece[i];
    }
  }
};

/// What a pixel knows about its face; all zero on the background.
struct Sample {
  Corners corners;
  Float3 weights;
  Float4 slopes = {};

  SITU3D_FN Sample(const Pixels& pixels, const Mesh& mesh, const View<const float, 4>& samples,
                   const View<const float, 4>& derivatives) {
    const Float4 sample = pixels.load<4>(samples);
    const Int face = decode_face(sample[3]);
    if (derivatives.data != nullptr) slopes = pixels.load_where<4>(face >= 0, derivatives);
    corners = corners_of(mesh, face, pixels.active);
    weights = only_where(corners.valid, Float3{sample[0], sample[1], 1.0F - sample[0] - sample[1]});
  }
};

template <int Width>
struct Interpolate : InterpolateOp {
  SITU3D_FN void operator()(const Pixels& pixels) const {
    const Sample at(pixels, mesh(), samples, derivatives);
    for (int channel = 0; channel < values.row_size(); channel += Width) {
      const auto a = gather_corners<Width>(mesh(), pixels.image, at.corners, channel);
      pixels.store(values, a[0] * at.weights[0] + a[1] * at.weights[1] + a[2] * at.weights[2],
                   channel);
      if (derivatives.data == nullptr) continue;
      const auto along_u = a[0] - a[2];
      const auto along_v = a[1] - a[2];
      Slopes<Width>{along_u * at.slopes[0] + along_v * at.slopes[2],
                    along_u * at.slopes[1] + along_v * at.slopes[3]}
          .store(pixels, value_derivatives, channel);
    }
  }
};

template <int Width>
struct InterpolateBackward : InterpolateOp {
  static constexpr int kWidth = Width;

  template <class Sums>
  SITU3D_FN void operator()(const Strip& strip, Sums& sums) const {
    HeldTerms<3, Width> held;
    for (int step = 0; step < strip.size(); ++step) visit(strip[step], held, sums);
    held.flush(sums);
  }

  template <class Sums>
  SITU3D_FN void visit(const Pixels& pixels, HeldTerms<3, Width>& held, Sums& sums) const {
    const Sample at(pixels, mesh(), samples, derivatives);
    const Mask valid = at.corners.valid;
    const int channels = any(valid) ? static_cast<int>(attributes.row_size()) : 0;
    Float4 grad_sample = {};
    Float4 grad_slopes = {};
    for (int channel = 0; channel < channels; channel += Width) {
      Vec<Float, Width> grad = {};
      Slopes<Width> grad_d = {};
      if (values.grad.data != nullptr) grad = pixels.load_where<Width>(valid, values.grad, channel);
      if (value_derivatives.grad.data != nullptr) {
        grad_d.load(pixels, valid, value_derivatives.grad, channel);
      }
      if (samples.grad.data != nullptr || derivatives.grad.data != nullptr) {
        const auto a = gather_corners<Width>(mesh(), pixels.image, at.corners, channel);
        const auto along_u = a[0] - a[2];
        const auto along_v = a[1] - a[2];
        grad_sample += Float4{dot(grad, along_u), dot(grad, along_v)};
        grad_slopes += Float4{dot(grad_d.dx, along_u), dot(grad_d.dy, along_u),
                              dot(grad_d.dx, along_v), dot(grad_d.dy, along_v)};
      }
      if (attributes.grad.data != nullptr) {
        const auto via_u = grad_d.dx * at.slopes[0] + grad_d.dy * at.slopes[1];
        const auto via_v = grad_d.dx * at.slopes[2] + grad_d.dy * at.slopes[3];
        // The key is the face alone, so terms of different packets must not meet.
        if (channels > Width) held.flush(sums);
        held.add(sums,
                 corner_terms<Width>(attributes.grad, pixels.image, at.corners,
                                     {grad * at.weights[0] + via_u, grad * at.weights[1] + via_v,
                                      grad * at.weights[2] - via_u - via_v},
                                     channel));
      }
    }
    if (samples.grad.data != nullptr) pixels.store(samples.grad, grad_sample);
    if (derivatives.grad.data != nullptr) pixels.store(derivatives.grad, grad_slopes);
  }
};

}  // namespace

template <>
void InterpolateOp::forward<kTarget>(const Context& ctx) const {
  with_packet_width(values.row_size(), [&](auto width) {
    for_each_pixel(ctx, "interpolate", extent_of(samples), Interpolate<width()>{*this});
  });
}

template <>
void InterpolateOp::backward<kTarget>(const Context& ctx) const {
  with_packet_width(attributes.row_size(), [&](auto width) {
    accumulate_over_pixels(ctx, "interpolate_backward", extent_of(samples), attributes.grad,
                           InterpolateBackward<width()>{*this});
  });
}

}  // namespace situ3d
