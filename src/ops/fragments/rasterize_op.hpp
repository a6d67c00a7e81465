// The definitions of `rasterize_soft`, `soft_silhouette` and `layered_silhouette`.
#pragma once

#include <algorithm>
#include <cmath>

#include "ops/fragments/jobs.hpp"
#include "runtime/memory.hpp"
#include "runtime/operator/definition.hpp"

namespace situ3d {

struct SoftMeshes : Definition {
  DiffInput<float, 3> positions =
      input("positions", "images? or 1, vertices, 4").at_most("images", kMaxInt);
  Input<int32_t, 3> faces = input("faces", "images? or 1, faces, 3");
  Input<int32_t, 1> first_faces = input("first_faces", "images").optional();
  Sizes resolution = sizes("resolution", "height, width").between(0, kMaxResolution);
  Option<float> blur = option("blur");
  Input<float, 1> near = input("near", "images? or 1").optional().from_host();
  Option<bool> clip_barycentrics = option("clip_barycentrics");
  Option<bool> cull_backfaces = option("cull_backfaces");

  void check(const Checker& check) const { check.finite_and_not_negative("blur", blur); }

  template <class T, int Rank>
  SoftScene scene(const View<T, Rank>& result, int64_t layers) const {
    const int64_t height = result.shape[1];
    const int64_t width = result.shape[2];
    return {{positions, faces, first_faces.data},
            near,
            static_cast<int32_t>(result.shape[0]),
            static_cast<int32_t>(height),
            static_cast<int32_t>(width),
            static_cast<int32_t>(layers),
            1 / static_cast<float>(std::max<int64_t>(std::min(height, width), 1)),
            blur,
            clip_barycentrics,
            cull_backfaces};
  }
};

struct RasterizeSoftOp : SoftMeshes {
  Sizes k = sizes("k", "layers").between(1, kMaxLayers);
  DiffOutput<float, 4> depths = output("depths", "images, height, width, layers");
  DiffOutput<float, 5> barycentrics = output("barycentrics", "images, height, width, layers, 3");
  DiffOutput<float, 4> distances = output("distances", "images, height, width, layers");
  Output<int64_t, 4> fragments = output("fragments", "images, height, width, layers").kept();

  template <Target On>
  void forward(const Context& ctx) const {
    if (fragments.size() == 0) return;
    SoftRasterJob{scene(fragments, fragments.row_size()), as_words<int32_t>(fragments),
                  as_slots(depths), as_slots(barycentrics), as_slots(distances)}
        .run<On>(ctx);
  }

  template <Target On>
  void backward(const Context& ctx) const {
    SoftRasterBackwardJob{scene(fragments, fragments.row_size()),
                          as_words<const int32_t>(fragments),
                          as_slots(depths.grad),
                          as_slots(barycentrics.grad),
                          as_slots(distances.grad),
                          positions.grad}
        .run<On>(ctx);
  }
};

struct SoftSilhouettes : SoftMeshes {
  Option<float> sigma = option("sigma");

  void check(const Checker& check) const {
    check.that(std::isfinite(sigma.value) && sigma >= 1e-20F,
               "`sigma` must be finite and positive, got ", sigma.value);
    SoftMeshes::check(check);
  }
};

/// Its scene is that of fragments with no layers.
struct SoftSilhouetteOp : SoftSilhouettes {
  DiffOutput<float, 3> alpha = output("alpha", "images, height, width").kept_unless_edited();

  template <Target On>
  void forward(const Context& ctx) const {
    if (alpha.size() > 0) SilhouetteJob{scene(alpha, 0), 1 / sigma, alpha.data}.run<On>(ctx);
  }

  template <Target On>
  void backward(const Context& ctx) const {
    if (alpha.size() == 0) return fill_zero(ctx, positions.grad.data, positions.grad.size());
    SilhouetteBackwardJob{scene(alpha, 0), 1 / sigma, alpha.data, alpha.grad.data, positions.grad}
        .run<On>(ctx);
  }
};

/// The picture that `rasterize_soft` and a sigmoid `blend` give of white faces. It keeps only each
/// pixel's last layer, and then lets the faces up to that one count as in `soft_silhouette`.
struct LayeredSilhouetteOp : SoftSilhouettes {
  Option<int32_t> k = option("k").between(1, kMaxLayers);
  DiffOutput<float, 4> picture = output("picture", "images, height, width, 4");
  Output<float, 3> alpha = output("alpha", "images, height, width").kept();
  Output<int64_t, 4> last_layers = output("last_layers", "images, height, width, 1").kept();

  int32_t* last_words() const { return as_words<int32_t>(last_layers).data; }

  template <Target On>
  void forward(const Context& ctx) const {
    if (alpha.size() == 0) return;
    SilhouetteJob{scene(alpha, k), 1 / sigma, alpha.data, last_words(), picture.data}.run<On>(ctx);
  }

  template <Target On>
  void backward(const Context& ctx) const {
    if (alpha.size() == 0) return fill_zero(ctx, positions.grad.data, positions.grad.size());
    const float* grad_alpha = picture.grad.data + 3;
    SilhouetteBackwardJob{scene(alpha, k), 1 / sigma,    alpha.data, grad_alpha,
                          positions.grad,  last_words(), 4}
        .run<On>(ctx);
  }
};

}  // namespace situ3d
