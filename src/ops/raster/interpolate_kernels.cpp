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

  template <int Width>
  SITU3D_FN Slopes<Width> slopes_of(const Vec<Vec<Float, Width>, 3>& at_corners) const {
    const auto along_u = at_corners[0] - at_corners[2];
    const auto along_v = at_corners[1] - at_corners[2];
    return {along_u * slopes[0] + along_v * slopes[2], along_u * slopes[1] + along_v * slopes[3]};
  }
};

/// With the chosen channels where a GPU can read them.
struct Interpolation : InterpolateOp {
  int32_t chosen_channels[kMostChosen] = {};
  int32_t chosen_count;
  bool all_slopes;

  explicit Interpolation(const InterpolateOp& op)
      : InterpolateOp(op),
        chosen_count(derivatives.data != nullptr ? static_cast<int32_t>(chosen.size()) : 0),
        all_slopes(derivatives.data != nullptr && !chosen.present) {
    for (int index = 0; index < chosen_count; ++index) {
      const int32_t channel = chosen_channels[index] = chosen.data[index];
      Checker("interpolate")
          .that(channel >= 0 && channel < attributes.row_size(), "`chosen` must lie within the ",
                attributes.row_size(), " channels, got ", channel);
    }
  }
};

template <int Width>
struct Interpolate : Interpolation {
  SITU3D_FN void operator()(const Pixels& pixels) const {
    const Sample at(pixels, mesh(), samples, derivatives);
    for (int channel = 0; channel < values.row_size(); channel += Width) {
      const auto a = gather_corners<Width>(mesh(), pixels.image, at.corners, channel);
      pixels.store(values, a[0] * at.weights[0] + a[1] * at.weights[1] + a[2] * at.weights[2],
                   channel);
      if (all_slopes) at.slopes_of(a).store(pixels, value_derivatives, channel);
    }
    SITU3D_NO_UNROLL
    for (int index = 0; index < chosen_count; ++index) {
      at.slopes_of(gather_corners<1>(mesh(), pixels.image, at.corners, chosen_channels[index]))
          .store(pixels, value_derivatives, index);
    }
  }
};

struct SampleGradient {
  Float4 weights = {};
  Float4 slopes = {};
};

template <int Width>
struct InterpolateBackward : Interpolation {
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
    SampleGradient total;
    for (int channel = 0; channel < channels; channel += Width) {
      Vec<Float, Width> grad = {};
      Slopes<Width> grad_d = {};
      if (values.grad.data != nullptr) grad = pixels.load_where<Width>(valid, values.grad, channel);
      if (all_slopes && value_derivatives.grad.data != nullptr) {
        grad_d.load(pixels, valid, value_derivatives.grad, channel);
      }
      add_to_sample(pixels.image, at, channel, grad, grad_d, total);
      if (attributes.grad.data == nullptr) continue;
      // The key is the face alone, so terms of different packets must not meet.
      if (channels > Width) held.flush(sums);
      held.add(sums, attribute_terms(pixels.image, at, channel, grad, grad_d));
    }
    const int count = channels > 0 && value_derivatives.grad.data != nullptr ? chosen_count : 0;
    SITU3D_NO_UNROLL
    for (int index = 0; index < count; ++index) {
      Slopes<1> grad_d = {};
      grad_d.load(pixels, valid, value_derivatives.grad, index);
      add_to_sample(pixels.image, at, chosen_channels[index], {}, grad_d, total);
      if (attributes.grad.data == nullptr) continue;
      sums.add(attribute_terms(pixels.image, at, chosen_channels[index], {}, grad_d));
    }
    if (samples.grad.data != nullptr) pixels.store(samples.grad, total.weights);
    if (derivatives.grad.data != nullptr) pixels.store(derivatives.grad, total.slopes);
  }

  template <int N>
  SITU3D_FN void add_to_sample(int64_t image, const Sample& at, int channel,
                               const Vec<Float, N>& grad, const Slopes<N>& grad_d,
                               SampleGradient& total) const {
    if (samples.grad.data == nullptr && derivatives.grad.data == nullptr) return;
    const auto a = gather_corners<N>(mesh(), image, at.corners, channel);
    const auto along_u = a[0] - a[2];
    const auto along_v = a[1] - a[2];
    total.weights += Float4{mad_dot(grad, along_u), mad_dot(grad, along_v)};
    total.slopes += Float4{mad_dot(grad_d.dx, along_u), mad_dot(grad_d.dy, along_u),
                           mad_dot(grad_d.dx, along_v), mad_dot(grad_d.dy, along_v)};
  }

  template <int N>
  SITU3D_FN Terms<3, N> attribute_terms(int64_t image, const Sample& at, int channel,
                                        const Vec<Float, N>& grad, const Slopes<N>& grad_d) const {
    const auto via_u = grad_d.dx * at.slopes[0] + grad_d.dy * at.slopes[1];
    const auto via_v = grad_d.dx * at.slopes[2] + grad_d.dy * at.slopes[3];
    return corner_terms<N>(attributes.grad, image, at.corners,
                           {grad * at.weights[0] + via_u, grad * at.weights[1] + via_v,
                            grad * at.weights[2] - via_u - via_v},
                           channel);
  }
};

}  // namespace

template <>
void InterpolateOp::forward<kTarget>(const Context& ctx) const {
  with_packet_width(values.row_size(), [&](auto width) {
    for_each_pixel(ctx, "interpolate", extent_of(samples),
                   Interpolate<width()>{Interpolation(*this)});
  });
}

template <>
void InterpolateOp::backward<kTarget>(const Context& ctx) const {
  with_packet_width(attributes.row_size(), [&](auto width) {
    accumulate_over_pixels(ctx, "interpolate_backward", extent_of(samples), attributes.grad,
                           InterpolateBackward<width()>{Interpolation(*this)});
  });
}

}  // namespace situ3d
