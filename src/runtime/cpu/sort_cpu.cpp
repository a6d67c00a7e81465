// A radix sort from the lowest digit up, which skips the digits that all keys share.
#include <algorithm>
#include <numeric>

#include "runtime/cpu/parallel.hpp"
#include "runtime/sort.hpp"

namespace situ3d {
namespace {

constexpr int kDigitBits = 10;
constexpr uint64_t kDigitMask = (1 << kDigitBits) - 1;

void sort_segment(Pairs pairs, Pairs spare, int64_t count, int bits) {
  const Pairs home = pairs;
  uint64_t varying = 0;
  serial_for(count, [&](int64_t i) { varying |= pairs.keys[i] ^ pairs.keys[0]; });
  varying &= ~uint64_t{0} >> (64 - bits);
  while (varying != 0) {
    const int shift = std::countr_zero(varying);
    const uint64_t mask = varying >> shift & kDigitMask;
    varying &= ~(kDigitMask << shift);
    std::array<int32_t, kDigitMask + 1> next = {};
    serial_for(count, [&](int64_t i) { ++next[pairs.keys[i] >> shift & mask]; });
    std::exclusive_scan(next.begin(), next.end(), next.begin(), 0);
    serial_for(count, [&](int64_t i) {
      const int32_t to = next[pairs.keys[i] >> shift & mask]++;
      spare.keys[to] = pairs.keys[i];
      spare.values[to] = pairs.values[i];
    });
    std::swap(pairs, spare);
  }
  if (pairs.keys == home.keys) return;
  std::copy_n(pairs.keys, count, home.keys);
  std::copy_n(pairs.values, count, home.values);
}

}  // namespace

template <>
void SortJob::run<kTarget>(const Context& ctx) const {
  parallel_for(ctx, count, segment, [&](int64_t begin, int64_t end) {
    sort_segment({pairs->keys + begin, pairs->values + begin},
                 {spare->keys + begin, spare->values + begin}, end - begin, bits);
  });
}

}  // namespace situ3d
