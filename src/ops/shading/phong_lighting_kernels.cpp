// The sixteen numbers that light an image, from its camera, its light and its material.
#include "ops/shading/phong_lighting_op.hpp"
#include "runtime/loops.hpp"

namespace situ3d {
namespace {

using Triple = Vec<float, 3>;

/// Where the parts of a row of `lighting` begin.
enum Column {
  kEye = 0,
  kLight = 3,
  kAmbient = 6,
  kDiffuse = 9,
  kSpecular = 12,
  kShininess = 15,
};

SITU3D_FN Triple triple_at(const float* words) { return {words[0], words[1], words[2]}; }

SITU3D_FN void write_triple(float* words, const Triple& values) {
  for (int i = 0; i < 3; ++i) words[i] = values[i];
}

/// The point p with p R + T = 0. R may hold a scale, so it is inverted rather than transposed. It
/// is zero for a camera that sits on its target, whose eye is then the origin.
struct Eye {
  Vec<Triple, 3> minors;
  float determinant;
  Triple position;

  SITU3D_FN Eye(const float* rotation, const Triple& translation) {
    const auto row = [&](int index) { return triple_at(rotation + index % 3 * 3); };
    minors = make_vec<3>([&](int k) { return cross(row(k + 1), row(k + 2)); });
    determinant = dot(row(0), minors[0]);
    if (determinant == 0) determinant = 1;
    position = make_vec<3>([&](int k) { return -dot(minors[k], translation) / determinant; });
  }

  /// The gradient at T. That at row k of R is this times coordinate k of the position.
  SITU3D_FN Triple vjp(const Triple& grad) const {
    return (minors[0] * grad[0] + minors[1] * grad[1] + minors[2] * grad[2]) * (-1 / determinant);
  }
};

struct LightingParts : PhongLightingOp {
  SITU3D_FN Eye eye_of(int64_t image) const {
    return {rotations.item(image), triple_at(translations.item(image))};
  }

  template <class Visit>
  SITU3D_FN void for_each_color(const Visit& visit) const {
    visit(kAmbient, light_ambient, material_ambient);
    visit(kDiffuse, light_diffuse, material_diffuse);
    visit(kSpecular, light_specular, material_specular);
  }
};

struct JoinLighting : LightingParts {
  SITU3D_FN void operator()(int64_t image) const {
    float* row = lighting.item(image);
    write_triple(row + kEye, eye_of(image).position);
    write_triple(row + kLight, triple_at(light.item(image)));
    for_each_color([&](Column column, const auto& emitted, const auto& reflected) {
      write_triple(row + column,
                   times(triple_at(emitted.item(image)), triple_at(reflected.item(image))));
    });
    row[kShininess] = *shininess.item(image);
  }
};

struct JoinLightingBackward : LightingParts {
  SITU3D_FN void operator()(int64_t image) const {
    const float* row = lighting.grad.item(image);
    const auto give = [&](const auto& input, const Triple& grad, int offset = 0) {
      if (input.grad.data != nullptr) write_triple(input.grad.item(image) + offset, grad);
    };
    const Eye eye = eye_of(image);
    const Triple grad_translation = eye.vjp(triple_at(row + kEye));
    give(translations, grad_translation);
    for (int k = 0; k < 3; ++k) give(rotations, grad_translation * eye.position[k], 3 * k);
    give(light, triple_at(row + kLight));
    for_each_color([&](Column column, const auto& emitted, const auto& reflected) {
      give(emitted, times(triple_at(row + column), triple_at(reflected.item(image))));
      give(reflected, times(triple_at(row + column), triple_at(emitted.item(image))));
    });
    if (shininess.grad.data != nullptr) *shininess.grad.item(image) = row[kShininess];
  }
};

}  // namespace

template <>
void PhongLightingOp::forward<kTarget>(const Context& ctx) const {
  for_each_index(ctx, "phong_lighting", lighting.shape[0], JoinLighting{{*this}});
}

template <>
void PhongLightingOp::backward<kTarget>(const Context& ctx) const {
  for_each_index(ctx, "phong_lighting_backward", lighting.grad.shape[0],
                 JoinLightingBackward{{*this}});
}

}  // namespace situ3d
