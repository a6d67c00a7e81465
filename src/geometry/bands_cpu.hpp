// The CPU's schedule for rasterizing. A first pass notes which bands of rows each face touches.
// Then a thread takes a band and draws its faces in order, into memory that stays in cache.
#pragma once

#include <span>

#include "geometry/visibility.hpp"
#include "runtime/loops.hpp"
#include "runtime/memory.hpp"

namespace situ3d::inline SITU3D_TARGET {

constexpr int kBandRows = kTileSide;

struct BandSpan {
  int16_t first = std::numeric_limits<int16_t>::max();
  int16_t last = -1;

  bool contains(int band) const { return first <= band && band <= last; }
};

/// Neighbours in the face list tend to be neighbours on screen, so bands skip them in groups.
struct FaceGroup {
  static constexpr int32_t kSize = 64;

  BandSpan all;
  BandSpan each[kSize];

  void add(int index, const Box& box) {
    if (box.empty()) return;
    each[index] = {static_cast<int16_t>(box.bottom / kBandRows),
                   static_cast<int16_t>(box.top / kBandRows)};
    all = {std::min(all.first, each[index].first), std::max(all.last, each[index].last)};
  }
};

struct BandOfFaces {
  int64_t image;
  int32_t index;
  std::span<const FaceGroup> groups;

  int32_t bottom() const { return index * kBandRows; }
  /// May lie past the image.
  int32_t end() const { return bottom() + kBandRows; }

  /// In rising order.
  template <class Draw>
  void for_each(const Draw& draw) const {
    for (int32_t group = 0; group < std::ssize(groups); ++group) {
      if (!groups[group].all.contains(index)) continue;
      check_interrupt();
      for (int i = 0; i < FaceGroup::kSize; ++i) {
        if (groups[group].each[i].contains(index)) draw(group * FaceGroup::kSize + i);
      }
    }
  }
};

inline int band_workers(const Context& ctx, Extent extent) {
  return WorkQueue(ctx, extent.images * ceil_div(extent.height, kBandRows), 1).workers();
}

/// Calls `draw(band, worker)`, with workers under `band_workers`. `box_of(image, face)` bounds
/// each of `faces` faces.
template <class BoxOf, class Draw>
void for_each_band(const Context& ctx, Extent extent, int64_t faces, const BoxOf& box_of,
                   const Draw& draw) {
  constexpr int64_t kGroupsPerPiece = 32;
  // Bounds the scratch when there are many images.
  constexpr int64_t kGroupsPerRound = int64_t{1} << 18;
  const int64_t per_image = ceil_div(faces, FaceGroup::kSize);
  const int64_t per_round = ceil_div(kGroupsPerRound, std::max<int64_t>(per_image, 1));
  const int64_t bands = ceil_div(extent.height, kBandRows);
  for (int64_t first_image = 0; first_image < extent.images; first_image += per_round) {
    const int64_t images = std::min(per_round, extent.images - first_image);
    const Scratch<FaceGroup> groups(ctx, images * per_image);
    parallel_for(ctx, images * per_image, kGroupsPerPiece, [&](int64_t begin, int64_t end) {
      for (int64_t group = begin; group < end; ++group) {
        const auto first = static_cast<int32_t>(group % per_image * FaceGroup::kSize);
        FaceGroup binned;
        for (int32_t i = 0; i < FaceGroup::kSize && first + i < faces; ++i) {
          binned.add(i, box_of(first_image + group / per_image, first + i));
        }
        groups.data()[group] = binned;
      }
    });
    WorkQueue queue(ctx, images * bands, 1);
    queue.run([&](int worker) {
      queue.drain([&](int64_t task, int64_t) {
        const int64_t image = task / bands;
        draw(BandOfFaces{first_image + image,
                         static_cast<int32_t>(task % bands),
                         {groups.data() + image * per_image, static_cast<size_t>(per_image)}},
             worker);
      });
    });
  }
}

}  // namespace situ3d::inline SITU3D_TARGET
