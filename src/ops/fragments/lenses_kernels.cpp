// The projection matrices of cameras, from their intrinsic parameters.
#include <cmath>
#include <numbers>

#include "ops/fragments/lenses_op.hpp"
#include "runtime/loops.hpp"

namespace situ3d {
namespace {

/// Takes (x, y) to `focal` (x, y) / w + `center`, where w is the depth or one.
SITU3D_FN void write_lens(float* matrix, const Vec<float, 2>& focal, const Vec<float, 2>& center,
                          bool perspective) {
  for (int i = 0; i < 16; ++i) matrix[i] = 0;
  matrix[0] = focal[0];
  matrix[5] = focal[1];
  float* row_of_w = matrix + (perspective ? 8 : 12);
  row_of_w[0] = center[0];
  row_of_w[1] = center[1];
  row_of_w[3] = 1;
}

struct FromViewAngles : ViewAngleLensesOp {
  SITU3D_FN void operator()(int64_t image) const {
    const auto to_half_angle = static_cast<float>(degrees ? std::numbers::pi / 360 : 0.5);
    // In double, so that the back ends round it alike.
    const double half_angle = *angles.item(image) * to_half_angle;
    const float focal = 1 / static_cast<float>(std::tan(half_angle));
    write_lens(lenses.item(image), {focal / *aspect_ratios.item(image), focal}, {}, true);
  }
};

struct FromCalibration : CalibratedLensesOp {
  SITU3D_FN void operator()(int64_t image) const {
    auto focal = make_vec<2>([&](int i) { return focals.item(image)[i]; });
    auto center = make_vec<2>([&](int i) { return principal_points.item(image)[i]; });
    if (image_sizes.data != nullptr) {
      const float* size = image_sizes.item(image);
      const Vec<float, 2> middle{size[1] / 2, size[0] / 2};
      const float unit = fminf(middle[0], middle[1]);
      focal = focal * (1 / unit);
      // Pixels count against the axes of view space.
      center = make_vec<2>([&](int i) { return (middle[i] - center[i]) / unit; });
    }
    write_lens(lenses.item(image), focal, center, perspective);
  }
};

}  // namespace

template <>
void ViewAngleLensesOp::forward<kTarget>(const Context& ctx) const {
  for_each_index(ctx, "view_angle_lenses", lenses.shape[0], FromViewAngles{*this});
}

template <>
void CalibratedLensesOp::forward<kTarget>(const Context& ctx) const {
  for_each_index(ctx, "calibrated_lenses", lenses.shape[0], FromCalibration{*this});
}

}  // namespace situ3d
