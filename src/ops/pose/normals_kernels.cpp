// Normals of a depth image, and of a cloud.
#include "geometry/matrix.hpp"
#include "ops/pose/normals_op.hpp"
#include "runtime/loops.hpp"
#include "runtime/memory.hpp"

namespace situ3d {
namespace {

struct FitSlopes {
  View<const float, 3> depth;
  View<float, 4> normals;
  Vec<float, 2> focal;
  Vec<float, 2> center;
  float perspective;  // 1 with a principal point, else 0.
  int radius;
  float max_depth;
  float max_difference;

  SITU3D_FN void operator()(const Pixels& pixels) const {
    const Extent extent = extent_of(depth);
    const Float z = pixels.load<1>(depth)[0];
    const Mask valid = pixels.active && z > 0.0F && z < max_depth &&
                       in_range(pixels.x - radius, splat(extent.width - 2 * radius)) &&
                       in_range(pixels.y - radius, splat(extent.height - 2 * radius));
    // The normal equations, in steps of one radius.
    Float xx = {};
    Float xy = {};
    Float yy = {};
    Float2 moments = {};
    SITU3D_UNROLL
    for (int i = 0; i < 9; ++i) {
      const int dx = i % 3 - 1;
      const int dy = i / 3 - 1;
      if (dx == 0 && dy == 0) continue;
      const int64_t offset = (int64_t{dy} * extent.width + dx) * radius;
      const Float theirs = gather<1>(pixels.pointers(depth) + offset, valid)[0];
      const Mask counts = theirs > 0.0F && abs(theirs - z) < max_difference;
      xx += counts ? splat(static_cast<float>(dx * dx)) : 0.0F;
      xy += counts ? splat(static_cast<float>(dx * dy)) : 0.0F;
      yy += counts ? splat(static_cast<float>(dy * dy)) : 0.0F;
      moments += only_where(counts, Float2{(theirs - z) * static_cast<float>(dx),
                                           (theirs - z) * static_cast<float>(dy)});
    }
    const Float scale = 1.0F / ((xx * yy - xy * xy) * static_cast<float>(radius) * z);
    const Float along_x = (yy * moments[0] - xy * moments[1]) * scale;
    const Float along_y = (xx * moments[1] - xy * moments[0]) * scale;
    const Float off_axis =
        along_x * (to_float(pixels.x) - center[0]) + along_y * (to_float(pixels.y) - center[1]);
    const Float3 normal = {along_x * focal[0], along_y * focal[1], -1.0F - off_axis * perspective};
    const Float length = sqrt(dot(normal, normal));
    pixels.store(normals, only_where(valid && is_finite(length), normal * (1.0F / length)));
  }
};

SITU3D_FN Float median(Float a, Float b, Float c) { return max(min(a, b), min(max(a, b), c)); }

struct MedianFilter {
  View<const float, 4> source;
  View<float, 4> target;

  SITU3D_FN void operator()(const Pixels& pixels) const {
    const Extent extent = extent_of(source);
    const auto near = make_vec<9>([&](int i) {
      const Int x = min(max(pixels.x + (i % 3 - 1), Int{}), splat(extent.width - 1));
      const Int y = min(max(pixels.y + (i / 3 - 1), Int{}), splat(extent.height - 1));
      return gather<3>(rows_at(source.item(pixels.image), y * extent.width + x, 3), pixels.active);
    });
    // The median of nine is that of the rows' greatest low, middle middle and least high.
    pixels.store(target, make_vec<3>([&](int c) {
                   const auto rows = make_vec<3>([&](int row) {
                     const Float a = near[3 * row][c];
                     const Float b = near[3 * row + 1][c];
                     const Float d = near[3 * row + 2][c];
                     return Float3{min(min(a, b), d), median(a, b, d), max(max(a, b), d)};
                   });
                   return median(max(max(rows[0][0], rows[1][0]), rows[2][0]),
                                 median(rows[0][1], rows[1][1], rows[2][1]),
                                 min(min(rows[0][2], rows[1][2]), rows[2][2]));
                 }));
  }
};

struct PointNormals : PointNormalsOp {
  Batch batch;

  /// Calls `f` with the offset to each neighbour.
  template <class Function>
  SITU3D_FN void for_each_neighbor(int64_t index, const Function& f) const {
    const int64_t cloud = index / batch.capacity;
    for (int64_t slot = 0; slot < neighbors.row_size(); ++slot) {
      const int32_t id = neighbors.data[index * neighbors.row_size() + slot];
      if (id < 0 || id >= batch.capacity) continue;
      f(widened(batch.point(cloud, id)) - widened(batch.points + 3 * index));
    }
  }

  SITU3D_FN void operator()(int64_t index) const {
    double count = 0;
    Double3 total = {};
    Matrix<3> squares = {};
    for_each_neighbor(index, [&](const Double3& offset) {
      ++count;
      total += offset;
      squares += outer(offset, offset);
    });
    Double3 normal = {};
    if (count > 0) normal = dominant_eigenvector<3>(outer(total, total * (1 / count)) - squares);
    double ahead = 0;
    for_each_neighbor(index,
                      [&](const Double3& offset) { ahead += dot(offset, normal) > 0 ? 1 : 0; });
    SITU3D_UNROLL
    for (int axis = 0; axis < 3; ++axis) {
      normals.data[3 * index + axis] =
          static_cast<float>(2 * ahead < count ? -normal[axis] : normal[axis]);
    }
  }
};

}  // namespace

template <>
void DepthNormalsOp::forward<kTarget>(const Context& ctx) const {
  const Scratch<float> unfiltered(ctx, median ? normals.size() : 0);
  const View<float, 4> fitted{median ? unfiltered.data() : normals.data, normals.shape};
  const auto [focal_x, focal_y] = focal_length.value;
  const auto [center_x, center_y] = principal_point.value;
  for_each_pixel(ctx, "depth_normals", extent_of(depth),
                 FitSlopes{depth,
                           fitted,
                           {focal_x, focal_y},
                           {center_x, center_y},
                           principal_point.present ? 1.0F : 0.0F,
                           radius,
                           max_depth,
                           max_difference});
  if (!median) return;
  for_each_pixel(ctx, "depth_normals.median", extent_of(depth), MedianFilter{fitted, normals});
}

template <>
void PointNormalsOp::forward<kTarget>(const Context& ctx) const {
  for_each_index(ctx, "point_normals", points.size() / 3, PointNormals{*this, batch_of(points)});
}

}  // namespace situ3d
