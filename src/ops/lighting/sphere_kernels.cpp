// Where the texels of cube maps and panoramas lie on the sphere, and how much of it they cover.
#include "ops/lighting/prefilter.hpp"
#include "ops/lighting/sphere_op.hpp"
#include "runtime/loops.hpp"

namespace situ3d {
namespace {

constexpr float kPi = std::numbers::pi_v<float>;

SITU3D_FN Direction texel_direction(int64_t index, int64_t cube_side) {
  const auto side = static_cast<int32_t>(cube_side);
  const auto i = static_cast<int32_t>(index);
  return to_direction(
      face_to_world(i / (side * side), texel_center(i % side, i / side % side, side)));
}

struct TexelAreas : TexelAreasJob {
  /// Van Oosterom and Strackee's formula, on the texel's two triangles. Unlike a difference of
  /// arctangents at its corners, it cancels nothing.
  SITU3D_FN float solid_angle(int32_t x, int32_t y) const {
    const auto corners = make_vec<4>([&](int k) {
      return to_direction({2 * (x + k % 2) - side, 2 * (y + k / 2) - side, side});
    });
    const auto triangle = [&](const Direction& a, const Direction& b, const Direction& c) {
      const Direction lengths{sqrtf(dot(a, a)), sqrtf(dot(b, b)), sqrtf(dot(c, c))};
      const float volume = 4.0F * static_cast<float>(side);
      return 2 * atan2f(volume, lengths[0] * lengths[1] * lengths[2] +
                                    dot(lengths, Direction{dot(b, c), dot(a, c), dot(a, b)}));
    };
    return triangle(corners[0], corners[1], corners[3]) +
           triangle(corners[0], corners[3], corners[2]);
  }

  /// The angle of a column as envlight takes it, which is one texel off in the face's first half.
  SITU3D_FN float envlight_angle(int32_t i) const {
    const int32_t half = side / 2;
    if (half == 0) return 1;
    const auto steps = static_cast<float>(i < half ? half - i : i - half);
    const auto radius = static_cast<float>(half);
    return atanf(radius / (radius * radius + steps * (steps + 1)));
  }

  SITU3D_FN void operator()(int64_t index) const {
    const int32_t x = static_cast<int32_t>(index) % side;
    const int32_t y = static_cast<int32_t>(index) / side;
    areas[index] = exact ? solid_angle(x, y) : envlight_angle(x) * envlight_angle(y);
  }
};

struct CubemapDirections : CubemapDirectionsOp {
  SITU3D_FN void operator()(int64_t index) const {
    const Direction direction = texel_direction(index, directions.shape[1]);
    for (int axis = 0; axis < 3; ++axis) directions.data[3 * index + axis] = direction[axis];
  }
};

struct CubemapPanoramaUv : CubemapPanoramaUvOp {
  SITU3D_FN void operator()(int64_t index) const {
    const Direction d = texel_direction(index, uv.shape[1]);
    const float half_row = 0.5F / static_cast<float>(rows.value);
    const float polar = atan2f(sqrtf(d[0] * d[0] + d[2] * d[2]), d[1]);
    uv.data[2 * index] = atan2f(d[0], -d[2]) / (2 * kPi) + 0.5F;
    uv.data[2 * index + 1] = fminf(fmaxf(polar / kPi, half_row), 1 - half_row);
  }
};

struct PanoramaDirections : PanoramaDirectionsOp {
  SITU3D_FN void operator()(int64_t index) const {
    const int64_t row = index / directions.shape[1];
    const int64_t column = index % directions.shape[1];
    const auto rows = static_cast<float>(directions.shape[0]);
    const auto columns = static_cast<float>(directions.shape[1]);
    const float row_step = rows > 1 ? (rows - 2 * pole_margin) / (rows - 1) : 0;
    const float polar = (pole_margin + static_cast<float>(row) * row_step) * (kPi / rows);
    const float azimuth = (static_cast<float>(2 * column + 1) - columns) * (kPi / columns);
    directions.data[3 * index] = sinf(polar) * sinf(azimuth);
    directions.data[3 * index + 1] = cosf(polar);
    directions.data[3 * index + 2] = -sinf(polar) * cosf(azimuth);
  }
};

}  // namespace

template <>
void TexelAreasJob::run<kTarget>(const Context& ctx) const {
  for_each_index(ctx, "texel_areas", int64_t{side} * side, TexelAreas{*this});
}

template <>
void CubemapDirectionsOp::forward<kTarget>(const Context& ctx) const {
  for_each_index(ctx, "cubemap_directions", directions.size() / 3, CubemapDirections{*this});
}

template <>
void CubemapPanoramaUvOp::forward<kTarget>(const Context& ctx) const {
  for_each_index(ctx, "cubemap_panorama_uv", uv.size() / 2, CubemapPanoramaUv{*this});
}

template <>
void PanoramaDirectionsOp::forward<kTarget>(const Context& ctx) const {
  for_each_index(ctx, "panorama_directions", directions.size() / 3, PanoramaDirections{*this});
}

}  // namespace situ3d
