// From a pixel's face to its colour and back. Barycentrics cost less to compute again than to read,
// so each gradient, whose terms have a width of their own, has a pass of its own.
#include "ops/raster/barycentrics.hpp"
#include "ops/texture/sample.hpp"
#include "ops/textured/jobs.hpp"

namespace situ3d {
namespace {

SITU3D_FN Int face_at(const Pixels& pixels, const VisibleMesh& mesh) {
  return decode_face(
      pixels.load<1>(mesh.samples, static_cast<int>(mesh.samples.row_size()) - 1)[0]);
}

struct SurfacePoint {
  Corners corners;
  Corners uv_corners;
  PixelFrame frame;
  Barycentrics barycentrics;
  Vec<Float2, 3> uvs;

  SITU3D_FN SurfacePoint(const Pixels& pixels, const VisibleMesh& mesh, Int face)
      : corners(corners_of(mesh.positions, face, face >= 0)),
        uv_corners(corners_of(mesh.uvs, face, face >= 0)),
        frame(pixels.x, pixels.y, extent_of(mesh.samples)),
        barycentrics(frame, gather_corners<4>(mesh.positions, pixels.image, corners),
                     corners.valid),
        uvs(gather_corners<2>(mesh.uvs, pixels.image, uv_corners)) {}

  SITU3D_FN Float2 edge(int k) const { return uvs[k] - uvs[2]; }

  SITU3D_FN PlanarLookup lookup(const Sampling& sampling) const {
    const Barycentrics& b = barycentrics;
    const Float2 dx = edge(0) * b.weights_dx[0] + edge(1) * b.weights_dx[1];
    const Float2 dy = edge(0) * b.weights_dy[0] + edge(1) * b.weights_dy[1];
    const Mask valid = corners.valid && uv_corners.valid;
    return {uvs[0] * b.weights[0] + uvs[1] * b.weights[1] + uvs[2] * b.weights[2],
            only_where(valid, Float4{dx[0], dy[0], dx[1], dy[1]}), valid, sampling};
  }
};

template <int Width>
struct Shade : ShadeTexturedJob {
  SITU3D_FN void operator()(const Pixels& pixels) const {
    const Int face = face_at(pixels, mesh);
    if (any(face >= 0)) {
      return store_samples<Width>(pixels, SurfacePoint(pixels, mesh, face).lookup(sampling),
                                  sampling, image);
    }
    for (int channel = 0; channel < sampling.channels; channel += Width) {
      pixels.store(image, Vec<Float, Width>{}, channel);
    }
  }
};

enum class Receiver { texels, positions, uvs };

template <int Width, Receiver To>
struct ShadeBackward : ShadeTexturedBackwardJob {
  static constexpr int kWidth = To == Receiver::texels ? Width : (To == Receiver::uvs ? 2 : 4);

  template <class Sums>
  SITU3D_FN void operator()(const Strip& strip, Sums& sums) const {
    HeldTerms<3, kWidth> held;  // NOLINT(misc-const-correctness): unused for texels.
    for (int step = 0; step < strip.size(); ++step) {
      const Pixels pixels = strip[step];
      const Int face = face_at(pixels, mesh);
      if (!any(face >= 0)) continue;
      const SampleGradients<Width> gradients{sampling, pixels};
      const SurfacePoint point(pixels, mesh, face);
      const PlanarLookup at = point.lookup(sampling);
      const Mask matters = at.valid && gradients.matters();
      if constexpr (To == Receiver::texels) {
        gradients.run(at, matters, false, &sums);
      } else {
        held.add(sums,
                 terms(pixels.image, point, gradients.run(at, matters, true, nullptr), matters));
      }
    }
    if constexpr (To != Receiver::texels) held.flush(sums);
  }

  SITU3D_FN auto terms(int64_t image, const SurfacePoint& point, const LookupGradient& grad,
                       Mask matters) const {
    const Barycentrics& b = point.barycentrics;
    const Float2 grad_dx{grad.slopes[0], grad.slopes[2]};
    const Float2 grad_dy{grad.slopes[1], grad.slopes[3]};
    if constexpr (To == Receiver::uvs) {
      const auto values = make_vec<3>([&](int k) {
        return grad.at * b.weights[k] + grad_dx * b.weights_dx[k] + grad_dy * b.weights_dy[k];
      });
      return corner_terms<2>(grad_uvs, image,
                             {point.uv_corners.face, point.uv_corners.vertices, matters}, values);
    } else {
      const auto at_weights = [&](const Float2& of_uv) {
        return Float3{dot(of_uv, point.edge(0)), dot(of_uv, point.edge(1)), Float{}};
      };
      const auto grads = b.vjp(at_weights(grad.at), at_weights(grad_dx), at_weights(grad_dy));
      return corner_terms<4>(
          grad_positions, image,
          {point.corners.face, point.corners.vertices, matters && b.scale != 0.0F},
          make_vec<3>([&](int k) { return point.frame.vjp(grads[k]); }));
    }
  }
};

}  // namespace

template <>
void ShadeTexturedJob::run<kTarget>(const Context& ctx) const {
  with_packet_width(sampling.channels, [&](auto width) {
    for_each_pixel(ctx, "render_textured", extent_of(image), Shade<width()>{*this});
  });
}

template <>
void ShadeTexturedBackwardJob::run<kTarget>(const Context& ctx) const {
  const char* name = "render_textured_backward";
  const Extent extent = extent_of(mesh.samples);
  with_packet_width(sampling.channels, [&](auto width) {
    if (sampling.grad_levels[0] != nullptr) {
      accumulate_over_pixels(ctx, name, extent, sampling.totals(),
                             ShadeBackward<width(), Receiver::texels>{*this});
    }
    if (grad_positions.data != nullptr) {
      accumulate_over_pixels(ctx, name, extent, grad_positions,
                             ShadeBackward<width(), Receiver::positions>{*this});
    }
    if (grad_uvs.data != nullptr) {
      accumulate_over_pixels(ctx, name, extent, grad_uvs,
                             ShadeBackward<width(), Receiver::uvs>{*this});
    }
  });
}

}  // namespace situ3d
