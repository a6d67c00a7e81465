// The shortlist on the CPU. See shortlist.hpp.
//
// An entry is kept as the double that has its rank and id for bits, since positive doubles sort
// like their bits and have a SIMD minimum and maximum. Inserting is then one of each per register,
// with no branch. Consecutive places lie in consecutive registers, so only one needs a shuffle.
#pragma once

#include "ops/points/shortlist.hpp"

namespace situ3d::inline SITU3D_TARGET {

class Shortlist {
 public:
  Shortlist() = default;
  SITU3D_FN explicit Shortlist(int size)
      : size_(size), room_bits_(std::max(bits_for(size), kLeastRoomBits)) {
    SITU3D_UNROLL
    for (Keys& keys : keys_) keys = kEmpty - Keys{};
  }

  SITU3D_FN int32_t limit() const { return limit_; }
  SITU3D_FN Entry worst() const { return at(size_ - 1); }

  SITU3D_FN void offer(const Wide<Int>& ranks, const Wide<Int>& ids) {
    const int32_t limit = limit_ < kNever - 1 ? limit_ : std::min(bound_among(ranks), limit_);
    const uint32_t slots = ballot(wide([&](int part) -> Mask { return ranks[part] <= limit; }));
    if (slots == 0) return;
    insert<kLeastRoomBits>(slots, ranks, ids);
    limit_ = std::min(worst().rank, kNever - 1);
  }

  template <class Function>
  SITU3D_FN void for_each(const Function& f) const {
    for (int place = 0; place < size_; ++place) f(place, at(place));
  }

 private:
  using Keys = double __attribute__((vector_size(sizeof(Float))));
  static constexpr int kKeysPerRegister = kLanes / 2;
  static constexpr int kLeastRoomBits = 2;
  static constexpr double kEmpty = std::numeric_limits<double>::infinity();
  /// Keeps keys clear of denormals, which a program may have set the processor to read as zero.
  static constexpr int32_t kRankBias = 1 << 20;

  SITU3D_FN Entry at(int place) const {
    const int register_bits = room_bits_ - bits_for(kKeysPerRegister);
    const double key = keys_[place & ((1 << register_bits) - 1)][place >> register_bits];
    const auto bits = std::bit_cast<int64_t>(key);
    return {key == kEmpty ? kNever : static_cast<int32_t>(bits >> 32) - kRankBias,
            static_cast<int32_t>(bits)};
  }

  /// A rank that at least `size_` of these do not exceed: the worst of the best of as many sets.
  SITU3D_FN int32_t bound_among(Wide<Int> ranks) const {
    if (size_ == 1) return least(ranks);
    SITU3D_UNROLL
    for (int parts = kParts / 2; parts > 0; parts /= 2) {
      if (size_ > parts * kLanes) break;
      ranks = wide([&](int part) { return min(ranks[part], ranks[part ^ parts]); });
    }
    return greatest(ranks);
  }

  template <int RoomBits>
  SITU3D_FN void insert(uint32_t slots, const Wide<Int>& ranks, const Wide<Int>& ids) {
    if constexpr (1 << RoomBits < kGroup) {
      if (room_bits_ > RoomBits) return insert<RoomBits + 1>(slots, ranks, ids);
    }
    constexpr int kRegisters = (1 << RoomBits) / kKeysPerRegister;
    auto keys = make_vec<kRegisters>([&](int i) { return keys_[i]; });
    for (; slots != 0; slots &= slots - 1) {
      const int slot = lowest_slot(slots);
      const int64_t bits = int64_t{pick(ranks, slot) + kRankBias} << 32 | pick(ids, slot);
      const Keys key = std::bit_cast<double>(bits) - Keys{};
      keys = make_vec<kRegisters>([&](int i) {
        const Keys lower = i > 0 ? keys[i - 1] : moved_up(keys[kRegisters - 1]);
        const Keys next = lower > key ? lower : key;
        return keys[i] < next ? keys[i] : next;
      });
    }
    SITU3D_UNROLL
    for (int i = 0; i < kRegisters; ++i) keys_[i] = keys[i];
  }

  static SITU3D_FN Keys moved_up(Keys keys) {
#ifdef __AVX2__
    return shuffle<0, 4, 5, 6>(Keys{}, keys);
#else
    return shuffle<0, 2>(Keys{}, keys);
#endif
  }

  int size_ = 0;
  int room_bits_ = 0;  // Of the number of places that are kept in order.
  int32_t limit_ = kNever - 1;
  Keys keys_[kGroup / kKeysPerRegister];
};

}  // namespace situ3d::inline SITU3D_TARGET
