// The cross product of two edges is a face's normal times twice its area. Each corner sums those.
#include "geometry/faces.hpp"
#include "ops/shading/direction.hpp"
#include "ops/shading/normals_op.hpp"

namespace situ3d {
namespace {

template <class T>
Extent rows_of(int64_t meshes, const View<T, 3>& view) {
  return {meshes, 1, static_cast<int32_t>(view.shape[1])};
}

/// Adds what `Rule` gives each corner of each face to `totals`.
template <class Rule>
struct ToCorners {
  Rule rule;
  View<float, 3> totals;

  template <class Sums>
  SITU3D_FN void operator()(const Strip& strip, Sums& sums) const {
    for (int step = 0; step < strip.size(); ++step) {
      const Pixels faces = strip[step];
      const Mesh mesh = rule.meshes()[faces.image];
      const Corners corners = corners_of(mesh, faces.x, faces.active);
      const Vec<Float3, 3> points = gather_corners<3>(mesh, faces.image, corners);
      sums.add(corner_terms<3>(totals, faces.image, corners, rule(faces.image, corners, points)));
    }
  }
};

struct FaceNormal : VertexNormalsOp {
  SITU3D_FN Vec<Float3, 3> operator()(int64_t, const Corners&, const Vec<Float3, 3>& points) const {
    return filled<Float3, 3>(cross(points[1] - points[0], points[2] - points[0]));
  }
};

struct FaceNormalBackward : VertexNormalsOp {
  SITU3D_FN Vec<Float3, 3> operator()(int64_t mesh, const Corners& corners,
                                      const Vec<Float3, 3>& points) const {
    const auto totals = gather_corners<3>({sums, {}}, mesh, corners);
    const auto grads = gather_corners<3>({normals.grad, {}}, mesh, corners);
    const Float3 grad = sum(make_vec<3>([&](int k) { return Direction(totals[k]).vjp(grads[k]); }));
    return make_vec<3>(
        [&](int k) { return cross(points[(k + 1) % 3] - points[(k + 2) % 3], grad); });
  }
};

struct Normalize {
  View<const float, 4> sums;
  View<float, 4> normals;

  SITU3D_FN void operator()(const Pixels& vertices) const {
    vertices.store(normals, Direction(vertices.load<3>(sums)).unit);
  }
};

}  // namespace

template <>
void VertexNormalsOp::forward<kTarget>(const Context& ctx) const {
  accumulate_over_pixels(ctx, "vertex_normals", rows_of(sums.shape[0], faces), sums,
                         ToCorners<FaceNormal>{{*this}, sums});
  for_each_pixel(ctx, "vertex_normals", extent_of(as_row(sums)),
                 Normalize{as_row(sums), as_row(normals)});
}

template <>
void VertexNormalsOp::backward<kTarget>(const Context& ctx) const {
  accumulate_over_pixels(ctx, "vertex_normals_backward", rows_of(sums.shape[0], faces),
                         vertices.grad, ToCorners<FaceNormalBackward>{{*this}, vertices.grad});
}

}  // namespace situ3d
