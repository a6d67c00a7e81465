// Which pixels a face covers, and at what depth. Scalar code that every back end runs unchanged.
//
// A face becomes one or more patches: rectangles of pixels with three 32-bit edge functions and a
// depth plane. Vertices snap to 1/256 pixel, so edge functions are exact, and the two faces of an
// edge get opposite ones. Nothing is clipped geometrically: edges that reach far off screen or
// behind the camera come from homogeneous coordinates, and depth is clipped per pixel.
#pragma once

#include <algorithm>
#include <cmath>

#include "geometry/visibility.hpp"
#include "ops/raster/jobs.hpp"

namespace situ3d::inline SITU3D_TARGET {

constexpr int kSubpixelBits = 8;
constexpr int kSubpixels = 1 << kSubpixelBits;
constexpr int kHalfPixel = kSubpixels / 2;
/// Vertices within this many subpixels of the image's centre snap, so edge slopes stay under 2^24.
constexpr float kGuardBand = 0x1p23F - 1;
/// A face no more pixels across than this is one patch, set up in 32-bit arithmetic. Others
/// get a patch per tile.
constexpr int kSmallSide = 64;

struct Viewport {
  int32_t width;
  int32_t height;
  bool cull_backfaces;

  SITU3D_FN Box box() const { return {0, 0, width - 1, height - 1}; }
};

struct alignas(16) Patch {
  int32_t left = 0;
  int32_t bottom = 0;
  int32_t width = 0;
  int32_t height = 0;
  // At (left, bottom), and per pixel. A pixel is inside where no edge function is negative.
  Vec<int32_t, 3> edges = {};
  Vec<int32_t, 3> edges_dx = {};
  Vec<int32_t, 3> edges_dy = {};
  float depth = 0;
  float depth_dx = 0;
  float depth_dy = 0;

  /// For scalars or lanes. Adding zero turns -0 into +0, so that bits order like values.
  template <class Columns>
  SITU3D_FN Columns depth_at(Columns column, float row) const {
    return (depth + column * depth_dx) + (row * depth_dy + 0.0F);
  }

  SITU3D_FN bool may_cover() const {
    bool possible = width > 0 && height > 0;
    SITU3D_UNROLL
    for (int k = 0; k < 3; ++k) {
      possible = possible && edges[k] + std::max(edges_dx[k], 0) * (width - 1) +
                                     std::max(edges_dy[k], 0) * (height - 1) >=
                                 0;
    }
    return possible;
  }
};

SITU3D_FN bool is_drawn(const Vec<int32_t, 3>& edges, float depth) {
  return (edges[0] | edges[1] | edges[2]) >= 0 && fabsf(depth) <= 1;
}

SITU3D_FN Patch patch_over(const Box& box) {
  return {box.left, box.bottom, box.width(), box.height()};
}

/// The fill rule: a pixel centre exactly on an edge belongs to the face on its right, or on a
/// horizontal edge to the face above. Returns what to subtract from the edge function.
SITU3D_FN int32_t fill_bias(int32_t dx, int32_t dy) {
  return dx > 0 || (dx == 0 && dy > 0) ? 0 : 1;
}

/// In subpixels from the centre of pixel (0, 0).
struct Snapped {
  int32_t x = 0;
  int32_t y = 0;
  float depth = 0;
  bool valid = false;
};

SITU3D_FN Snapped snap(const ClipPosition& clip, const Viewport& viewport) {
  const int32_t half_width = viewport.width * kHalfPixel;
  const int32_t half_height = viewport.height * kHalfPixel;
  const float scale = 1.0F / clip[3];
  const float x = clip[0] * scale * static_cast<float>(half_width);
  const float y = clip[1] * scale * static_cast<float>(half_height);
  if (!(scale > 0 && fabsf(x) < kGuardBand && fabsf(y) < kGuardBand)) return {};
  return {static_cast<int32_t>(rintf(x)) + half_width - kHalfPixel,
          static_cast<int32_t>(rintf(y)) + half_height - kHalfPixel, clip[2] * scale, true};
}

/// The subpixel frame of `Snapped` as homogeneous (x, y, w).
SITU3D_FN Vec<double, 3> to_subpixels(const ClipPosition& clip, const Viewport& viewport) {
  const double w = clip[3];
  return {(clip[0] + w) * (viewport.width * kHalfPixel) - w * kHalfPixel,
          (clip[1] + w) * (viewport.height * kHalfPixel) - w * kHalfPixel, w};
}

SITU3D_FN bool outside_frustum(const Vec<ClipPosition, 3>& clip) {
  bool outside = clip[0][3] <= 0 && clip[1][3] <= 0 && clip[2][3] <= 0;
  SITU3D_UNROLL
  for (int axis = 0; axis < 3; ++axis) {
    const auto above = [&](int k) { return clip[k][axis] > clip[k][3]; };
    const auto below = [&](int k) { return clip[k][axis] < -clip[k][3]; };
    outside = outside || (above(0) && above(1) && above(2)) || (below(0) && below(1) && below(2));
  }
  return outside;
}

/// Bounds, with a pixel to spare, of the part of a face that is beyond the near plane.
SITU3D_FN Box clipped_bounds(const Vec<ClipPosition, 3>& clip, const Viewport& viewport) {
  Box box{viewport.width, viewport.height, -1, -1};
  const auto include = [&](const Vec<double, 3>& point) {
    const auto pixel = [&](int axis, double if_behind) {
      const double at = point[2] > 0 ? point[axis] / (point[2] * kSubpixels) : if_behind;
      return static_cast<int32_t>(fmin(fmax(at, -4.0), kMaxResolution + 4.0));
    };
    box = {std::min(box.left, pixel(0, 0) - 1), std::min(box.bottom, pixel(1, 0) - 1),
           std::max(box.right, pixel(0, kMaxResolution) + 2),
           std::max(box.top, pixel(1, kMaxResolution) + 2)};
  };
  ClipPosition from = clip[0];
  ClipPosition to = clip[1];
  ClipPosition rest = clip[2];
  for (int edge = 0; edge < 3; ++edge) {
    const double from_ahead = double{from[2]} + from[3];
    const double to_ahead = double{to[2]} + to[3];
    if (from_ahead >= 0) include(to_subpixels(from, viewport));
    if ((from_ahead >= 0) != (to_ahead >= 0)) {
      include(to_subpixels(from, viewport) * fabs(to_ahead) +
              to_subpixels(to, viewport) * fabs(from_ahead));
    }
    const ClipPosition done = from;
    from = to;
    to = rest;
    rest = done;
  }
  return box;
}

/// A face of one image, snapped and bounded. `box` is empty if it cannot cover a pixel.
struct ScreenFace {
  Vec<ClipPosition, 3> clip = {};
  Vec<Snapped, 3> snapped = {};
  Box box;
  bool small = false;

  ScreenFace() = default;

  /// Complete only if it turns out `small`.
  SITU3D_FN ScreenFace(const Vec<Snapped, 3>& corners, const Viewport& viewport)
      : snapped(corners) {
    const auto& [a, b, c] = corners.items;
    if (a.valid && b.valid && c.valid) {
      const Box subpixels{std::min(std::min(a.x, b.x), c.x), std::min(std::min(a.y, b.y), c.y),
                          std::max(std::max(a.x, b.x), c.x), std::max(std::max(a.y, b.y), c.y)};
      box = {(subpixels.left + kSubpixels - 1) >> kSubpixelBits,
             (subpixels.bottom + kSubpixels - 1) >> kSubpixelBits, subpixels.right >> kSubpixelBits,
             subpixels.top >> kSubpixelBits};
      // Depths far outside the clip range would swamp a plane computed in floats.
      small = subpixels.right - subpixels.left < kSmallSide * kSubpixels &&
              subpixels.top - subpixels.bottom < kSmallSide * kSubpixels && fabsf(a.depth) <= 2 &&
              fabsf(b.depth) <= 2 && fabsf(c.depth) <= 2;
    }
    box = box & viewport.box();
  }

  SITU3D_FN ScreenFace(const Vec<ClipPosition, 3>& corners, const Viewport& viewport)
      : ScreenFace(Vec<Snapped, 3>{snap(corners[0], viewport), snap(corners[1], viewport),
                                   snap(corners[2], viewport)},
                   viewport) {
    clip = corners;
    if (small) return;
    const bool finite = sum(clip[0] * 0.0F + clip[1] * 0.0F + clip[2] * 0.0F) == 0;
    if (!finite || outside_frustum(clip)) {
      box = {};
    } else if (!(snapped[0].valid && snapped[1].valid && snapped[2].valid)) {
      box = clipped_bounds(clip, viewport) & viewport.box();
    }
  }

  SITU3D_FN ScreenFace(const Mesh& mesh, int64_t image, int32_t face, const Viewport& viewport)
      : ScreenFace(face_positions(mesh, image, face), viewport) {}
};

/// The one patch of a small face whose box is not empty.
SITU3D_FN Patch small_patch(const ScreenFace& face, const Viewport& viewport) {
  const auto& [a, b, c] = face.snapped.items;
  const int32_t area = (b.x - a.x) * (c.y - a.y) - (c.x - a.x) * (b.y - a.y);
  if (area == 0 || (area < 0 && viewport.cull_backfaces)) return {};
  const int32_t sign = area > 0 ? 1 : -1;

  Patch patch = patch_over(face.box);
  Vec<int32_t, 3> exact;
  SITU3D_UNROLL
  for (int k = 0; k < 3; ++k) {
    const Snapped& from = face.snapped[(k + 1) % 3];
    const Snapped& to = face.snapped[(k + 2) % 3];
    const int32_t dx = patch.edges_dx[k] = sign * (from.y - to.y);
    const int32_t dy = patch.edges_dy[k] = sign * (to.x - from.x);
    exact[k] = dx * (patch.left * kSubpixels - from.x) + dy * (patch.bottom * kSubpixels - from.y);
    // Pixel centres are whole multiples of kSubpixels apart, so flooring keeps every sign.
    patch.edges[k] = (exact[k] - fill_bias(dx, dy)) >> kSubpixelBits;
  }
  const float scale = 1.0F / static_cast<float>(sign * area);
  const float rise_to_b = b.depth - a.depth;
  const float rise_to_c = c.depth - a.depth;
  const auto rise = [&](const Vec<int32_t, 3>& weights) {
    return (static_cast<float>(weights[1]) * rise_to_b +
            static_cast<float>(weights[2]) * rise_to_c) *
           scale;
  };
  patch.depth = a.depth + rise(exact);
  patch.depth_dx = rise(patch.edges_dx) * kSubpixels;
  patch.depth_dy = rise(patch.edges_dy) * kSubpixels;
  return patch;
}

/// Any face, set up in doubles and 64-bit integers.
class LargeFace {
 public:
  SITU3D_FN LargeFace(const ScreenFace& face, const Viewport& viewport) : box_(face.box) {
    Vec<Vec<double, 3>, 3> points;
    Vec<double, 3> depths;
    SITU3D_UNROLL
    for (int k = 0; k < 3; ++k) {
      const Snapped& snapped = face.snapped[k];
      points[k] = snapped.valid ? Vec<double, 3>{1.0 * snapped.x, 1.0 * snapped.y, 1.0}
                                : to_subpixels(face.clip[k], viewport);
      depths[k] = snapped.valid ? double{face.clip[k][2]} / face.clip[k][3] : face.clip[k][2];
    }
    const auto lines =
        make_vec<3>([&](int k) { return cross(points[(k + 1) % 3], points[(k + 2) % 3]); });
    const double area = dot(Vec<double, 3>{points[0][2], points[1][2], points[2][2]},
                            Vec<double, 3>{lines[0][2], lines[1][2], lines[2][2]});
    if (area == 0 || (area < 0 && viewport.cull_backfaces)) {
      box_ = {};
      return;
    }
    plane_ = (lines[0] * depths[0] + lines[1] * depths[1] + lines[2] * depths[2]) * (1 / area);
    SITU3D_UNROLL
    for (int k = 0; k < 3; ++k) {
      edges_[k] = quantize(lines[k] * (area > 0 ? 1.0 : -1.0), face.snapped[(k + 1) % 3],
                           face.snapped[(k + 2) % 3]);
    }
  }

  /// Has no pixels if the face misses the tile.
  SITU3D_FN Patch patch(int32_t tile_x, int32_t tile_y) const {
    const Box box = box_ & Box::of_tile(tile_x, tile_y);
    if (box.empty()) return {};
    Patch patch = patch_over(box);
    SITU3D_UNROLL
    for (int k = 0; k < 3; ++k) {
      const Edge& edge = edges_[k];
      // An edge function this far from zero keeps its sign across the tile.
      constexpr int64_t kFar = int64_t{1} << 30;
      const int64_t value = edge.at(box.left, box.bottom);
      patch.edges[k] = static_cast<int32_t>(value < -kFar ? -kFar : value > kFar ? kFar : value);
      patch.edges_dx[k] = edge.dx;
      patch.edges_dy[k] = edge.dy;
    }
    if (!patch.may_cover()) return {};
    set_depth(patch);
    return patch;
  }

  SITU3D_FN const Box& box() const { return box_; }

  /// What the patch in its tile would say, for a pixel in the narrow band around a snapped sliver.
  /// Edge functions stay below 2^28 there, so their low words are exact.
  SITU3D_FN bool sliver_covers(uint32_t x, uint32_t y) const {
    const auto low_word = [&](const Edge& edge) {
      return static_cast<uint32_t>(edge.origin) + edge.dx * x + edge.dy * y;
    };
    return (low_word(edges_[0]) | low_word(edges_[1]) | low_word(edges_[2])) >> 31 == 0;
  }

  SITU3D_FN float depth_at(int32_t x, int32_t y) const {
    Patch patch{std::max(x & -kTileSide, box_.left), std::max(y & -kTileSide, box_.bottom)};
    set_depth(patch);
    return patch.depth_at(static_cast<float>(x - patch.left), static_cast<float>(y - patch.bottom));
  }

 private:
  struct Edge {
    int64_t origin;
    int32_t dx;
    int32_t dy;

    SITU3D_FN int64_t at(int32_t x, int32_t y) const {
      return origin + int64_t{dx} * x + int64_t{dy} * y;
    }
  };

  SITU3D_FN void set_depth(Patch& patch) const {
    const Vec<double, 3> corner{1.0 * (patch.left * kSubpixels), 1.0 * (patch.bottom * kSubpixels),
                                1.0};
    patch.depth = static_cast<float>(dot(plane_, corner));
    patch.depth_dx = static_cast<float>(plane_[0] * kSubpixels);
    patch.depth_dy = static_cast<float>(plane_[1] * kSubpixels);
  }

  // Between snapped vertices the line is already integral, and the one `small_patch` makes.
  // Otherwise it is rounded, alike for both signs, and pinned to a snapped end if there is one,
  // so that the faces around that vertex leave no gap.
  static SITU3D_FN Edge quantize(const Vec<double, 3>& line, const Snapped& from,
                                 const Snapped& to) {
    const double steepest = fmax(fmax(fabs(line[0]), fabs(line[1])), 1e-150);
    const double scale = from.valid && to.valid ? 1 : 0x1p23 / steepest;
    const auto dx = static_cast<int32_t>(rint(line[0] * scale));
    const auto dy = static_cast<int32_t>(rint(line[1] * scale));
    const int32_t pin_x = from.valid ? from.x : to.x;
    const int32_t pin_y = from.valid ? from.y : to.y;
    const int64_t origin =
        from.valid || to.valid
            ? -(int64_t{dx} * pin_x + int64_t{dy} * pin_y)
            : static_cast<int64_t>(rint(fmin(fmax(line[2] * scale, -0x1p60), 0x1p60)));
    return {(origin - fill_bias(dx, dy)) >> kSubpixelBits, dx, dy};
  }

  Box box_;
  Vec<Edge, 3> edges_ = {};
  Vec<double, 3> plane_ = {};
};

/// The depth with which `face` was drawn at a pixel, for peeling; infinity for the background.
/// Recomputing it keeps peeling free of state, and exact, which the depth in a sample is not.
SITU3D_FN float drawn_depth(const Mesh& mesh, int64_t image, int32_t face, int32_t x, int32_t y,
                            const Viewport& viewport) {
  constexpr float kNothing = std::numeric_limits<float>::infinity();
  if (face < 0 || face >= mesh.faces.shape[0]) return kNothing;
  const ScreenFace screen(mesh, image, face, viewport);
  if (screen.box.empty()) return kNothing;
  if (!screen.small) return LargeFace(screen, viewport).depth_at(x, y);
  const Patch patch = small_patch(screen, viewport);
  return patch.depth_at(static_cast<float>(x - patch.left), static_cast<float>(y - patch.bottom));
}

inline Viewport viewport_of(const RasterizeJob& job) {
  return {static_cast<int32_t>(job.samples.shape[2]), static_cast<int32_t>(job.samples.shape[1]),
          job.cull_backfaces};
}

}  // namespace situ3d::inline SITU3D_TARGET
