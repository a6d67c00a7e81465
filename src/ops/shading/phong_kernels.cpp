// Phong's reflection model, for one light.
#include <numbers>

#include "ops/shading/direction.hpp"
#include "ops/shading/phong_op.hpp"
#include "runtime/accumulate.hpp"

namespace situ3d {
namespace {

struct Lighting {
  Float3 eye;
  Float3 light;
  Float3 ambient;
  Float3 diffuse;
  Float3 specular;
  Float shininess;

  static SITU3D_FN Lighting of(const float* words) {
    const auto triple = [&](int index) {
      return make_vec<3>([&](int i) { return splat(words[3 * index + i]); });
    };
    return {triple(0), triple(1), triple(2), triple(3), triple(4), splat(words[15])};
  }

  SITU3D_FN Vec<Float4, 4> rows() const {
    return {Float4{eye[0], eye[1], eye[2], light[0]},
            Float4{light[1], light[2], ambient[0], ambient[1]},
            Float4{ambient[2], diffuse[0], diffuse[1], diffuse[2]},
            Float4{specular[0], specular[1], specular[2], shininess}};
  }
};

struct Reflection {
  Lighting lighting;
  Float3 point;
  Float3 albedo;
  Direction normal;
  Direction to_light;
  Direction to_eye;
  Float cosine;
  Float3 mirrored;
  Float alignment;
  Mask shines;
  Float highlight;

  SITU3D_FN Reflection(const PhongOp& surface, const Pixels& pixels)
      : lighting(Lighting::of(surface.lighting.item(pixels.image))),
        point(pixels.load<3>(as_row(surface.points))),
        albedo(pixels.load<3>(as_row(surface.albedo))),
        normal(pixels.load<3>(as_row(surface.normals))),
        to_light(surface.directional ? lighting.light : lighting.light - point),
        to_eye(lighting.eye - point),
        cosine(dot(normal.unit, to_light.unit)),
        mirrored(normal.unit * (2.0F * cosine) - to_light.unit),
        alignment(dot(to_eye.unit, mirrored)),
        shines(cosine > 0.0F && alignment > 0.0F),
        highlight(shines ? rough_exp2(min(lighting.shininess * log2(alignment), Float{}))
                         : (lighting.shininess == 0.0F ? splat(1.0F) : Float{})) {
    cosine = cosine < 0.0F ? 0.0F : cosine;
  }

  SITU3D_FN Float3 irradiance() const { return lighting.ambient + lighting.diffuse * cosine; }
};

struct Shade : PhongOp {
  SITU3D_FN void operator()(const Pixels& pixels) const {
    const Reflection at(*this, pixels);
    pixels.store(as_row(colors),
                 times(at.albedo, at.irradiance()) + at.lighting.specular * at.highlight);
  }
};

struct ShadeBackward : PhongOp {
  template <class Sums>
  SITU3D_FN void operator()(const Strip& strip, Sums& sums) const {
    HeldTerms<4, 4> held;
    for (int step = 0; step < strip.size(); ++step) {
      const Pixels pixels = strip[step];
      const Float3 grad = pixels.load<3>(as_row(colors.grad));
      const Lighting grad_of_each = visit(pixels, grad);
      if (lighting.grad.data == nullptr) continue;
      const auto where = make_vec<4>(
          [&](int row) { return rows_at(lighting.grad.item(pixels.image), splat(row), 4); });
      held.add(sums, {grad_of_each.rows(), where, filled<Mask, 4>(uniform(true)), Int{},
                      is_nonzero(grad)});
    }
    held.flush(sums);
  }

  SITU3D_FN Lighting visit(const Pixels& pixels, const Float3& grad) const {
    const Reflection at(*this, pixels);
    const Float3 grad_irradiance = times(grad, at.albedo);
    const Float grad_log = dot(grad, at.lighting.specular) * at.highlight;
    const Float grad_alignment = at.shines ? grad_log * at.lighting.shininess / at.alignment : 0.0F;
    const Float3 grad_mirrored = at.to_eye.unit * grad_alignment;
    const Float grad_cosine = at.cosine > 0.0F ? dot(grad_irradiance, at.lighting.diffuse) +
                                                     2.0F * dot(grad_mirrored, at.normal.unit)
                                               : 0.0F;
    const Float3 grad_eye = at.to_eye.vjp(at.mirrored * grad_alignment);
    const Float3 grad_light = at.to_light.vjp(at.normal.unit * grad_cosine - grad_mirrored);
    if (points.grad.data != nullptr) {
      pixels.store(as_row(points.grad), (directional ? grad_eye : grad_eye + grad_light) * -1.0F);
    }
    if (normals.grad.data != nullptr) {
      pixels.store(as_row(normals.grad), at.normal.vjp(at.to_light.unit * grad_cosine +
                                                       grad_mirrored * (2.0F * at.cosine)));
    }
    if (albedo.grad.data != nullptr)
      pixels.store(as_row(albedo.grad), times(grad, at.irradiance()));
    return {grad_eye,
            grad_light,
            grad_irradiance,
            grad_irradiance * at.cosine,
            grad * at.highlight,
            at.shines ? grad_log * log2(at.alignment) * std::numbers::ln2_v<float> : 0.0F};
  }
};

}  // namespace

template <>
void PhongOp::forward<kTarget>(const Context& ctx) const {
  for_each_pixel(ctx, "phong", extent_of(as_row(colors)), Shade{*this});
}

template <>
void PhongOp::backward<kTarget>(const Context& ctx) const {
  accumulate_over_pixels(ctx, "phong_backward", extent_of(as_row(colors.grad)), lighting.grad,
                         ShadeBackward{*this});
}

}  // namespace situ3d
