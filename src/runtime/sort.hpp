// A stable sort of (key, value) pairs, on whichever device the context names.
#pragma once

#include <bit>
#include <utility>

#include "runtime/dispatch.hpp"
#include "runtime/memory.hpp"

namespace situ3d {

struct Pairs {
  uint64_t* keys;
  int32_t* values;

  constexpr Pairs from(int64_t first) const { return {keys + first, values + first}; }
};

struct SortJob {
  Pairs* pairs;  // On a GPU, swapped with `spare` if the result ends up there.
  Pairs* spare;
  int64_t count;
  int bits;
  int64_t segment;

  template <Target>
  void run(const Context& ctx) const;
};

template <>
void SortJob::run<kTarget>(const Context& ctx) const;

}  // namespace situ3d

namespace situ3d::inline SITU3D_TARGET {

/// The bits that tell `count` things apart.
constexpr int bits_for(int64_t count) {
  return count <= 1 ? 0 : static_cast<int>(std::bit_width(static_cast<uint64_t>(count - 1)));
}

/// Room for fewer than 2^31 pairs. Sorting moves them, so ask for `pairs()` again afterwards.
class Sorter {
 public:
  Sorter(const Context& ctx, int64_t count)
      : ctx_(ctx),
        count_(count),
        memory_(ctx, 3 * count),
        pairs_{memory_.data(), reinterpret_cast<int32_t*>(memory_.data() + 2 * count)},
        spare_{pairs_.keys + count, pairs_.values + count} {}

  Pairs pairs() const { return pairs_; }
  /// As much room again, which a sort overwrites.
  Pairs spare() const { return spare_; }

  /// By the low `bits` of the keys. If those rise from each run of `segment` pairs to the next,
  /// saying so lets the CPU sort the runs side by side.
  void sort(int bits, int64_t segment = 0) {
    if (count_ == 0) return;
    SortJob{&pairs_, &spare_, count_, bits, segment > 0 ? segment : count_}.run<kTarget>(ctx_);
  }

 private:
  const Context& ctx_;
  int64_t count_;
  Scratch<uint64_t> memory_;
  Pairs pairs_;
  Pairs spare_;
};

}  // namespace situ3d::inline SITU3D_TARGET
