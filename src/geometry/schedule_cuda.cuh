// Visits the pixels of every face, on the GPU. One kernel draws small faces and queues the rest,
// and a second draws those tile by tile. Nothing waits for the host.
//
// A painter says what a face covers, and what to do there:
//
//   Patch                         a rectangle of one face, with `left`, `bottom`, `width`, `height`
//   set_up(image, face, patch)    fills in a small face's patch, or returns a large one's tiles
//   tile(image, face, index)      the patch in one of those tiles, unless it has drawn that itself
//   draw_column(drawing, column)  called by single lanes
#pragma once

#include "geometry/visibility.hpp"
#include "runtime/loops.hpp"
#include "runtime/memory.hpp"
#include "situ3d/raster.hpp"

namespace situ3d::inline SITU3D_TARGET {

template <class Patch>
struct Drawing {
  Patch patch;
  int64_t image = 0;
  int32_t face = 0;
  int32_t first_column = 0;  // Among the columns of all the warp's drawings.
};

constexpr int kDrawThreads = 128;
constexpr int kDrawWarps = kDrawThreads / kLanes;

template <class Painter>
struct Canvas {
  using Drawing = situ3d::Drawing<typename Painter::Patch>;

  Painter painter;

  /// Draws one patch per lane. Their columns are dealt out evenly, which keeps the lanes busy
  /// whatever the sizes, and puts neighbouring lanes on neighbouring pixels.
  SITU3D_FN void draw(Drawing drawing) const {
    constexpr int kFewColumns = 3;
    if (!any(drawing.patch.width > kFewColumns)) {
      for (int column = 0; column < drawing.patch.width; ++column) {
        painter.draw_column(drawing, column);
      }
      return;
    }
    __shared__ alignas(Drawing) char storage[kDrawWarps][kLanes * sizeof(Drawing)];
    Drawing* drawings = reinterpret_cast<Drawing*>(storage[warp_index()]);
    const int end = inclusive_warp_sum(drawing.patch.width);
    const int columns = __shfl_sync(kAllLanes, end, kLanes - 1);
    drawing.first_column = end - drawing.patch.width;
    drawings[lane_index()] = drawing;
    __syncwarp();
    for (int first = 0; first < columns; first += kLanes) {
      const int column = first + lane_index();
      const int owner = owner_of(column, end);
      if (column < columns) {
        const Drawing theirs = drawings[owner];
        painter.draw_column(theirs, column - theirs.first_column);
      }
    }
    __syncwarp();
  }
};

/// The faces drawn by one pair of launches: up to `faces` from the range of each of `images`.
struct Round {
  static constexpr int64_t kMaxTasks = int64_t{1} << 21;
  static constexpr int64_t kMaxRanges = 64;

  int64_t first_image;
  int32_t images;
  int32_t faces;
  bool ranged;
  FaceRange ranges[kMaxRanges];  // Only the first is used unless `ranged`.

  SITU3D_FN FaceRange range(int image) const { return ranges[ranged ? image : 0]; }
};

/// The large faces of a round. One atomic advances both the count of entries and the sum of their
/// tiles, so entries come out sorted by first tile and can be searched without a scan. It has room
/// for every face of the round.
struct LargeQueue {
  static constexpr int kTaskBits = 22;
  static constexpr Key kTaskMask = (Key{1} << kTaskBits) - 1;
  static_assert(Round::kMaxTasks <= kTaskMask);
  static_assert(Round::kMaxTasks * (kMaxResolution / kTileSide) * (kMaxResolution / kTileSide) >>
                    (64 - kTaskBits) ==
                0);

  Key* entries;  // (first tile, task)
  // (tiles, entries) - 1: it starts as all ones, filled along with the canvas.
  Key* total_less_one;

  /// Called by the whole warp. Lanes with no tiles add nothing.
  SITU3D_FN void push(uint32_t task, uint32_t tiles) const {
    if (!any(tiles > 0)) return;
    const Key own = tiles > 0 ? Key{tiles} << kTaskBits | 1 : 0;
    const Key end = inclusive_warp_sum(own);
    Key before = 0;
    if (lane_index() == kLanes - 1) before = atomicAdd(total_less_one, end) + 1;
    const Key start = __shfl_sync(kAllLanes, before, kLanes - 1) + end - own;
    if (tiles > 0) entries[start & kTaskMask] = (start & ~kTaskMask) | task;
  }

  SITU3D_FN Key entry_of(Key tile, Key total) const {
    uint32_t low = 0;
    for (auto count = static_cast<uint32_t>(total & kTaskMask); count > 1;) {
      const uint32_t half = count / 2;
      if (entries[low + half] >> kTaskBits <= tile) low += half;
      count -= half;
    }
    return entries[low];
  }
};

template <class Painter>
struct DrawSmallFaces {
  static constexpr int kThreads = kDrawThreads;

  Round round;
  Canvas<Painter> canvas;
  LargeQueue queue;
  int faces_per_warp;

  SITU3D_FN void operator()() const {
    const int index = (blockIdx.x * kDrawWarps + warp_index()) * faces_per_warp + lane_index();
    const FaceRange range = round.range(blockIdx.y);
    typename Canvas<Painter>::Drawing drawing{
        {}, round.first_image + blockIdx.y, range.first + index};
    Box tiles;
    if (lane_index() < faces_per_warp && index < range.count) {
      tiles = canvas.painter.set_up(drawing.image, drawing.face, drawing.patch);
    }
    queue.push(blockIdx.y * round.faces + index, tiles.width() * tiles.height());
    canvas.draw(drawing);
  }
};

template <class Painter>
struct DrawLargeFaces {
  using Drawing = typename Canvas<Painter>::Drawing;
  static constexpr int kThreads = kDrawThreads;
  static constexpr int kResident = kResidentOf<Painter>;

  Round round;
  Canvas<Painter> canvas;
  LargeQueue queue;

  SITU3D_FN Drawing set_up(Key tile, Key total) const {
    const Key entry = queue.entry_of(tile, total);
    const auto task = static_cast<uint32_t>(entry & LargeQueue::kTaskMask);
    const auto index = static_cast<uint32_t>(tile - (entry >> LargeQueue::kTaskBits));
    const int image = task / round.faces;
    const auto face = static_cast<int32_t>(round.range(image).first + task % round.faces);
    return {canvas.painter.tile(round.first_image + image, face, index), round.first_image + image,
            face};
  }

  SITU3D_FN void operator()() const {
    const Key total = *queue.total_less_one + 1;
    const Key tiles = total >> LargeQueue::kTaskBits;
    // Neighbouring tiles go to different warps, so each gets its share of full and of empty ones.
    const Key warps = gridDim.x * kDrawWarps;
    for (Key first = blockIdx.x * kDrawWarps + warp_index(); first < tiles;
         first += warps * kLanes) {
      const Key tile = first + lane_index() * warps;
      canvas.draw(tile < tiles ? set_up(tile, total) : Drawing{});
    }
  }
};

class FaceSchedule {
 public:
  /// Each image has `faces` faces, or those of its range, of which the longest has that many.
  /// `keys` more words of scratch start as all ones, which spares the caller a fill.
  FaceSchedule(const Context& ctx, int64_t images, int64_t faces,
               std::span<const FaceRange> ranges = {}, int64_t keys = 0)
      : ctx_(ctx),
        images_(images),
        faces_(faces),
        ranges_(ranges),
        round_faces_(std::clamp<int64_t>(faces, 1, Round::kMaxTasks)),
        round_images_(std::min({images, Round::kMaxTasks / round_faces_,
                                ranges.empty() ? kMaxGridYZ : Round::kMaxRanges})),
        rounds_(ceil_div(images, round_images_) * ceil_div(faces, round_faces_)),
        own_keys_(keys),
        memory_(ctx, own_keys_ + rounds_ + round_images_ * round_faces_) {
    fill_bytes(ctx, memory_.data(), 0xff, (own_keys_ + rounds_) * sizeof(Key));
  }

  Key* keys() const { return memory_.data(); }

  /// Once only.
  template <class Painter>
  void draw(const Painter& painter) const {
    // With few faces, warps take fewer each, so that there are still enough to fill the GPU.
    constexpr int64_t kWarpsPerMultiprocessor = 80;
    const int64_t warps = multiprocessor_count(ctx_) * kWarpsPerMultiprocessor;
    const Canvas<Painter> canvas{painter};
    LargeQueue queue{memory_.data() + own_keys_ + rounds_, memory_.data() + own_keys_};
    for (int64_t image = 0; image < images_; image += round_images_) {
      for (int64_t face = 0; face < faces_; face += round_faces_, ++queue.total_less_one) {
        const Round round = round_from(image, face);
        const int64_t tasks = int64_t{round.images} * round.faces;
        const auto faces_per_warp = static_cast<int>(std::clamp<int64_t>(tasks / warps, 1, kLanes));
        launch(ctx_, "rasterize.small_faces",
               {ceil_div(round.faces, faces_per_warp * kDrawWarps), round.images},
               DrawSmallFaces<Painter>{round, canvas, queue, faces_per_warp});
        launch(ctx_, "rasterize.large_faces", {warps / kDrawWarps},
               DrawLargeFaces<Painter>{round, canvas, queue});
      }
    }
  }

 private:
  Round round_from(int64_t first_image, int64_t first_face) const {
    Round round{first_image,
                static_cast<int32_t>(std::min(round_images_, images_ - first_image)),
                static_cast<int32_t>(round_faces_),
                !ranges_.empty(),
                {}};
    for (int64_t i = 0; i < (round.ranged ? round.images : 1); ++i) {
      const FaceRange range =
          round.ranged ? ranges_[first_image + i] : FaceRange{0, static_cast<int32_t>(faces_)};
      round.ranges[i] = {static_cast<int32_t>(range.first + first_face),
                         static_cast<int32_t>(std::min(range.count - first_face, round_faces_))};
    }
    return round;
  }

  const Context& ctx_;
  int64_t images_;
  int64_t faces_;
  std::span<const FaceRange> ranges_;
  int64_t round_faces_;
  int64_t round_images_;
  int64_t rounds_;
  int64_t own_keys_;
  Scratch<Key> memory_;
};

}  // namespace situ3d::inline SITU3D_TARGET
