#include "ops/raster/barycentrics.hpp"
#include "ops/raster/rasterize_op.hpp"

namespace situ3d {
namespace {

struct RasterizeBackward : RasterizeOp {
  template <class Sums>
  SITU3D_FN void operator()(const Strip& strip, Sums& sums) const {
    HeldTerms<3, 4, kClipDepth> held;
    for (int step = 0; step < strip.size(); ++step) {
      const Pixels pixels = strip[step];
      const Int face = decode_face(pixels.load<1>(samples, 3)[0]);
      const Mask covered = face >= 0;
      if (!any(covered)) continue;

      Float2 grad = {};
      Float4 grad_slopes = {};
      if (samples.grad.data != nullptr) grad = pixels.load_where<2>(covered, samples.grad);
      if (derivatives.grad.data != nullptr) {
        grad_slopes = pixels.load_where<4>(covered, derivatives.grad);
      }
      Corners corners = corners_of(mesh(), face, covered);
      const PixelFrame frame(pixels.x, pixels.y, extent_of(samples));
      const Barycentrics b(frame, gather_corners<4>(mesh(), pixels.image, corners), corners.valid);
      const auto grads = b.vjp({grad[0], grad[1]}, {grad_slopes[0], grad_slopes[2]},
                               {grad_slopes[1], grad_slopes[3]});
      corners.valid =
          corners.valid && b.scale != 0.0F && (is_nonzero(grad) || is_nonzero(grad_slopes));
      held.add(sums, corner_terms<4, kClipDepth>(
                         positions.grad, pixels.image, corners,
                         make_vec<3>([&](int k) { return frame.vjp(grads[k]); })));
    }
    held.flush(sums);
  }
};

}  // namespace

template <>
void RasterizeOp::backward<kTarget>(const Context& ctx) const {
  accumulate_over_pixels(ctx, "rasterize_backward", extent_of(samples), positions.grad,
                         RasterizeBackward{*this});
}

}  // namespace situ3d
