// The CPU prefilter. A thread owns a tile of outputs and stages the sources in reach in batches.
// Each pack of outputs, one per lane, then picks the sources in its own reach and sums them.
#include <bit>
#include <optional>

#include "ops/lighting/prefilter.hpp"
#include "runtime/cpu/parallel.hpp"

namespace situ3d {
namespace {

constexpr int kTileSide = 16;
constexpr int kPackWidth = kLanes / 2;
constexpr int kPackHeight = 2;
constexpr int kPacks = kTileSide * kTileSide / kLanes;
/// A batch and its weights fit in the first-level cache.
constexpr int kBatch = 128;

template <bool Adjoint>
class Tile {
  using Math = Pass<Adjoint>;

 public:
  Tile(const PrefilterJob& job, int left, int top)
      : job_(job), reach_(job, {left, top, kTileSide, kTileSide}) {
    for (int y = top; y < std::min(top + kTileSide, job.side); y += kPackHeight) {
      for (int x = left; x < std::min(left + kTileSide, job.side); x += kPackWidth) {
        packs_[pack_count_++].emplace(job, x, y);
      }
    }
  }

  __attribute__((flatten)) void filter() {
    for (int face = 0; face < 6; ++face) {
      const Window window = reach_.window(face);
      for (int y = window.top; y < window.top + window.height; ++y) {
        for (int x = window.left; x < window.left + window.width; ++x) {
          stage(face_to_world(face, texel_center(x, y, job_.side)));
        }
      }
    }
    sum_batch();
    for (int i = 0; i < pack_count_; ++i) write(*packs_[i]);
  }

 private:
  struct Pack {
    int left;
    int top;
    Reach reach;
    Float3 axes = {};
    Vec<Float, Math::kColumns> sums = {};

    Pack(const PrefilterJob& job, int left, int top)
        : left(left), top(top), reach(job, {left, top, kPackWidth, kPackHeight}) {
      for (int lane = 0; lane < kLanes; ++lane) {
        const Direction axis = model_direction(x(lane), y(lane), job.side);
        for (int i = 0; i < 3; ++i) axes[i][lane] = axis[i];
      }
    }

    int x(int lane) const { return left + lane % kPackWidth; }
    int y(int lane) const { return top + lane / kPackWidth; }
  };

  void stage(const Vec<int32_t, 3>& center) {
    const Direction direction = unit_direction(center);
    if (!reach_.contains(direction)) return;
    for (int i = 0; i < 3; ++i) directions_[i][staged_] = direction[i];
    sources_[staged_] = Math::read(job_, center, direction);
    if (++staged_ == kBatch) sum_batch();
  }

  __attribute__((noinline)) void sum_batch() {
    check_interrupt();
    for (int i = 0; i < pack_count_; ++i) sum_into(*packs_[i]);
    staged_ = 0;
  }

  SITU3D_FN void sum_into(Pack& pack) const {
    Float weights[kBatch];
    const float* values[kBatch];
    int count = 0;
    for (int first = 0; first < staged_; first += kLanes) {
      const Float3 lanes =
          make_vec<3>([&](int i) { return load_lanes<Float>(directions_[i] + first); });
      const Mask wanted = pack.reach.contains(lanes) && first + lane_index() < staged_;
      for (unsigned left = lane_bits(wanted); left != 0; left &= left - 1, ++count) {
        const auto& source = sources_[first + std::countr_zero(left)];
        weights[count] = lobe_weight(job_, pack.axes, source.direction);
        values[count] = source.values.items;
      }
    }
    // Half the sums at a time stay in sixteen registers.
    constexpr int kHalf = Math::kColumns / 2;
    for (int start = 0; count > 0 && start < Math::kColumns; start += kHalf) {
      Vec<Float, kHalf> sums = {};
      for (int k = 0; k < count; ++k) {
        SITU3D_UNROLL
        for (int c = 0; c < kHalf; ++c)
          sums[c] = mad(splat(values[k][start + c]), weights[k], sums[c]);
      }
      SITU3D_UNROLL
      for (int c = 0; c < kHalf; ++c) pack.sums[start + c] += sums[c];
    }
  }

  void write(const Pack& pack) const {
    for (int lane = 0; lane < kLanes; ++lane) {
      if (pack.x(lane) >= job_.side || pack.y(lane) >= job_.side) continue;
      for (int face = 0; face < 6; ++face) {
        const auto channel = [&](int c) { return pack.sums[face * Math::kChannels + c][lane]; };
        Math::write(job_, {face, pack.x(lane), pack.y(lane)}, make_vec<Math::kChannels>(channel));
      }
    }
  }

  const PrefilterJob& job_;
  Reach reach_;
  int pack_count_ = 0;
  int staged_ = 0;
  std::optional<Pack> packs_[kPacks];
  float directions_[3][kBatch] = {};
  typename Math::Source sources_[kBatch];
};

}  // namespace

template <>
void PrefilterJob::run<kTarget>(const Context& ctx) const {
  const int64_t tiles = ceil_div(side, kTileSide);
  parallel_for(ctx, tiles * tiles, 1, [&](int64_t tile, int64_t) {
    const auto left = static_cast<int>(tile % tiles * kTileSide);
    const auto top = static_cast<int>(tile / tiles * kTileSide);
    if (source_normalizers != nullptr) return Tile<true>(*this, left, top).filter();
    Tile<false>(*this, left, top).filter();
  });
}

}  // namespace situ3d
