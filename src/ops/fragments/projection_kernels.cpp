// From the world to the positions that the soft rasterizer takes.
#include "ops/fragments/projection_op.hpp"
#include "runtime/accumulate.hpp"

namespace situ3d {
namespace {

/// Row vectors times these take a point to view space, and from there to its position.
struct Camera {
  Vec<Float3, 4> to_view;
  Vec<Float4, 4> to_position;

  SITU3D_FN Camera(const ProjectOp& cameras, int64_t image) {
    const float sign = cameras.half_turn ? -1 : 1;
    SITU3D_UNROLL
    for (int row = 0; row < 4; ++row) {
      const float* pose =
          row < 3 ? cameras.rotations.item(image) + 3 * row : cameras.translations.item(image);
      const float* lens = cameras.projections.item(image) + 4 * row;
      to_view[row] = {splat(pose[0]), splat(pose[1]), splat(pose[2])};
      to_position[row] = {splat(sign * lens[0]), splat(sign * lens[1]),
                          splat(row == 2 ? 1.0F : 0.0F), splat(lens[3])};
    }
  }
};

template <class Row>
SITU3D_FN Row apply(const Vec<Row, 4>& matrix, const Float3& point) {
  return matrix[0] * point[0] + matrix[1] * point[1] + matrix[2] * point[2] + matrix[3];
}

template <class Row>
SITU3D_FN Float3 apply_vjp(const Vec<Row, 4>& matrix, const Row& grad) {
  return make_vec<3>([&](int row) { return dot(matrix[row], grad); });
}

struct Project : ProjectOp {
  SITU3D_FN void operator()(const Pixels& vertices) const {
    const Camera camera(*this, vertices.image);
    vertices.store(
        as_row(positions),
        apply(camera.to_position, apply(camera.to_view, vertices.load<3>(as_row(points)))));
  }
};

struct ProjectBackward : ProjectOp {
  template <class Sums>
  SITU3D_FN void operator()(const Strip& strip, Sums& sums) const {
    HeldTerms<8, 4> held;
    const Camera camera(*this, strip.image);
    for (int step = 0; step < strip.size(); ++step) {
      const Pixels vertices = strip[step];
      const Float4 grad = vertices.load<4>(as_row(positions.grad));
      const Float3 grad_view = apply_vjp(camera.to_position, grad);
      if (points.grad.data != nullptr)
        vertices.store(as_row(points.grad), apply_vjp(camera.to_view, grad_view));
      if (projections.grad.data == nullptr) continue;

      const Float3 point = vertices.load<3>(as_row(points));
      const Float3 view = apply(camera.to_view, point);
      const float sign = half_turn ? -1 : 1;
      const Float4 of_pose{grad_view[0], grad_view[1], grad_view[2], Float{}};
      const Float4 of_lens{grad[0] * sign, grad[1] * sign, Float{}, grad[3]};
      const auto where = make_vec<8>(
          [&](int row) { return rows_at(projections.grad.item(strip.image), splat(row), 4); });
      held.add(sums, {{of_pose * point[0], of_pose * point[1], of_pose * point[2], of_pose,
                       of_lens * view[0], of_lens * view[1], of_lens * view[2], of_lens},
                      where,
                      filled<Mask, 8>(uniform(true)),
                      Int{},
                      is_nonzero(grad)});
    }
    held.flush(sums);
  }
};

}  // namespace

template <>
void ProjectOp::forward<kTarget>(const Context& ctx) const {
  for_each_pixel(ctx, "project", extent_of(as_row(points)), Project{*this});
}

template <>
void ProjectOp::backward<kTarget>(const Context& ctx) const {
  accumulate_over_pixels(ctx, "project_backward", extent_of(as_row(points)), projections.grad,
                         ProjectBackward{*this});
}

}  // namespace situ3d
