// The math of the cube map prefilter.
//
// A rotation of the cube carries any face onto any other, along with all its lobes. So a schedule
// walks the outputs of one model face, at z = 1, and uses each weight it computes six times.
#pragma once

#include <algorithm>
#include <cmath>

#include "geometry/cube.hpp"
#include "ops/lighting/jobs.hpp"
#include "runtime/lanes.hpp"

namespace situ3d::inline SITU3D_TARGET {

using Direction = Vec<float, 3>;

SITU3D_FN Direction normalized(const Direction& v) { return v * (1.0F / sqrtf(dot(v, v))); }

SITU3D_FN Direction to_direction(const Vec<int32_t, 3>& point) {
  return make_vec<3>([&](int i) { return static_cast<float>(point[i]); });
}

SITU3D_FN Direction unit_direction(const Vec<int32_t, 3>& point) {
  return normalized(to_direction(point));
}

SITU3D_FN Direction model_direction(int32_t x, int32_t y, int32_t side) {
  return unit_direction(texel_center(x, y, side));
}

/// Near the axis the cosine has no digits left, so the lobe is a function of the squared chord c.
/// There GGX is proportional to 1 / (1 + sharpness c)^2, and the cosine is 1 - c / 2.
SITU3D_FN Float lobe_weight(const PrefilterJob& job, const Float3& axis, const Direction& source) {
  const Float3 chord = make_vec<3>([&](int i) { return axis[i] - source[i]; });
  const Float chord_squared = dot(chord, chord);
  const Float cosine = min(mad(chord_squared, splat(-0.5F), splat(1.0F)), splat(job.max_cosine));
  const Float falloff = rough_reciprocal(mad(chord_squared, splat(job.sharpness), splat(1.0F)));
  return chord_squared <= job.max_chord_squared ? cosine * falloff * falloff : 0.0F;
}

struct Window {
  int32_t left = 0;
  int32_t top = 0;
  int32_t width = 0;
  int32_t height = 0;
};

/// A cone that holds the lobes of all outputs in a window of the model face.
class Reach {
 public:
  SITU3D_FN Reach(const PrefilterJob& job, const Window& outputs) : side_(job.side) {
    const auto corners = make_vec<4>([&](int k) {
      return model_direction(std::min(outputs.left + k % 2 * (outputs.width - 1), side_ - 1),
                             std::min(outputs.top + k / 2 * (outputs.height - 1), side_ - 1),
                             side_);
    });
    axis_ = normalized(sum(corners));
    float radius_squared = 0;
    SITU3D_UNROLL
    for (int k = 0; k < 4; ++k) {
      radius_squared = fmaxf(radius_squared, dot(corners[k] - axis_, corners[k] - axis_));
    }
    constexpr float kRoundingMargin = 1e-5F;
    angle_ = job.max_angle + 2 * asinf(0.5F * sqrtf(radius_squared)) + kRoundingMargin;
    const float chord = 2 * sinf(0.5F * angle_);
    max_chord_squared_ = chord * chord;
  }

  /// For one direction, or lanes of them.
  template <class T>
  SITU3D_FN auto contains(const Vec<T, 3>& direction) const {
    const auto chord = make_vec<3>([&](int i) { return direction[i] - axis_[i]; });
    return dot(chord, chord) <= max_chord_squared_;
  }

  /// Texels of `face` that include all those in the cone.
  SITU3D_FN Window window(int face) const {
    constexpr float kCenterToCorner = 0.9554F;
    const Direction local = world_to_face(face, axis_);
    if (local[2] < cosf(fminf(angle_ + kCenterToCorner, std::numbers::pi_v<float>))) return {};
    const Vec<int32_t, 2> columns = span(local[0], local[2]);
    const Vec<int32_t, 2> rows = span(local[1], local[2]);
    return {columns[0], rows[0], columns[1], rows[1]};
  }

 private:
  /// (first, count) of the texel columns between the cone's two tangent planes.
  SITU3D_FN Vec<int32_t, 2> span(float along, float outward) const {
    constexpr float kQuarterPi = std::numbers::pi_v<float> / 4;
    const float sine = sinf(angle_) / sqrtf(along * along + outward * outward);
    if (angle_ >= 2 * kQuarterPi || !(sine < 0.99F)) return {0, side_};
    const float middle = atan2f(along, outward);
    const float low = fmaxf(middle - asinf(sine), -kQuarterPi);
    const float high = fminf(middle + asinf(sine), kQuarterPi);
    if (low > high) return {0, 0};
    const auto column = [&](float angle) {
      const float at = (tanf(angle) + 1) * 0.5F * static_cast<float>(side_);
      return std::min(static_cast<int32_t>(fmaxf(at, 0)), side_ - 1);
    };
    return {column(low), column(high) - column(low) + 1};
  }

  int32_t side_;
  Direction axis_;
  float angle_;
  float max_chord_squared_;
};

/// What the two passes read and write. Forward, a fourth channel sums the weights themselves.
template <bool Adjoint>
struct Pass {
  static constexpr int kChannels = Adjoint ? 3 : 4;
  static constexpr int kColumns = 6 * kChannels;

  /// A texel near the model face, with its scaled values under each of the six rotations.
  struct alignas(16) Source {
    Direction direction;
    Vec<float, kColumns> values;
  };

  static SITU3D_FN Source read(const PrefilterJob& job, const Vec<int32_t, 3>& center,
                               const Direction& direction) {
    Source source;
    source.direction = direction;
    SITU3D_UNROLL
    for (int face = 0; face < 6; ++face) {
      const CubeTexel<int32_t> texel = texel_at(face_to_world(face, center), job.side);
      const int64_t index = texel.index(job.side);
      const float scale =
          Adjoint ? 1.0F / job.source_normalizers[index] : job.areas[texel.y * job.side + texel.x];
      SITU3D_UNROLL
      for (int c = 0; c < kChannels; ++c) {
        source.values[face * kChannels + c] = c < 3 ? job.source[3 * index + c] * scale : scale;
      }
    }
    return source;
  }

  static SITU3D_FN void write(const PrefilterJob& job, const CubeTexel<int32_t>& texel,
                              const Vec<float, kChannels>& sums) {
    const int64_t index = texel.index(job.side);
    float scale = 0;
    if constexpr (Adjoint) {
      scale = job.areas[texel.y * job.side + texel.x];
    } else {
      const float normalizer = job.fixed_normalizer > 0 ? job.fixed_normalizer : sums[3];
      job.new_normalizers[index] = normalizer;
      scale = 1.0F / normalizer;
    }
    SITU3D_UNROLL
    for (int c = 0; c < 3; ++c) job.destination[3 * index + c] = sums[c] * scale;
  }
};

}  // namespace situ3d::inline SITU3D_TARGET
