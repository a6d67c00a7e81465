// Lanes on the GPU: the 32 threads of a warp. See lanes.hpp.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>

#include "runtime/vec.hpp"

namespace situ3d::inline SITU3D_TARGET {

constexpr int kLanes = 32;
constexpr unsigned kAllLanes = 0xffffffffU;

using Float = float;
using Int = int32_t;
using Mask = bool;
template <class T>
using Pointers = T*;

SITU3D_FN Int lane_index() { return static_cast<int>(threadIdx.x % kLanes); }
SITU3D_FN int warp_index() { return static_cast<int>(threadIdx.x / kLanes); }
SITU3D_FN bool any(Mask mask) { return __any_sync(kAllLanes, mask) != 0; }
SITU3D_FN bool maybe(Mask mask) { return mask; }
SITU3D_FN float first_lane(Float x) { return x; }

SITU3D_FN Float splat(float x) { return x; }
SITU3D_FN Int splat(int32_t x) { return x; }
SITU3D_FN Float to_float(Int x) { return static_cast<float>(x); }
SITU3D_FN Int to_int(Float x) { return static_cast<int32_t>(x); }
SITU3D_FN uint32_t as_unsigned(Int x) { return static_cast<uint32_t>(x); }
SITU3D_FN Int bits_of(Float x) { return __float_as_int(x); }
SITU3D_FN Float from_bits(Int x) { return __int_as_float(x); }
SITU3D_FN uint32_t scalar_bits(float x) { return __float_as_uint(x); }
SITU3D_FN float scalar_from_bits(uint32_t x) { return __uint_as_float(x); }

SITU3D_FN Float min(Float x, Float bound) { return fminf(x, bound); }
SITU3D_FN Float max(Float x, Float bound) { return fmaxf(x, bound); }
SITU3D_FN Float abs(Float x) { return fabsf(x); }
SITU3D_FN Float floor(Float x) { return floorf(x); }
SITU3D_FN Float sqrt(Float x) { return sqrtf(x); }
SITU3D_FN Float mad(Float a, Float b, Float c) { return fmaf(a, b, c); }
SITU3D_FN float scalar_mad(float a, float b, float c) { return fmaf(a, b, c); }
SITU3D_FN Float rough_reciprocal(Float x) {
  float result;
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(x));
  return result;
}

SITU3D_FN Float rough_exp2(Float x) {
  float result;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(x));
  return result;
}

template <class T>
SITU3D_FN T inclusive_warp_sum(T value) {
  SITU3D_UNROLL
  for (int distance = 1; distance < kLanes; distance *= 2) {
    const T lower = __shfl_up_sync(kAllLanes, value, distance);
    if (lane_index() >= distance) value += lower;
  }
  return value;
}

/// The lane whose share holds `index`, where `end` is the inclusive sum of the shares.
SITU3D_FN int owner_of(int32_t index, int32_t end) {
  int owner = 0;
  SITU3D_UNROLL
  for (int step = kLanes / 2; step > 0; step /= 2) {
    if (__shfl_sync(kAllLanes, end, owner + step - 1) <= index) owner += step;
  }
  return owner;
}

template <class T>
SITU3D_FN Pointers<T> rows_at(T* base, Int row, int64_t row_size) {
  return base + row * row_size;
}

template <class T>
SITU3D_FN Pointers<T> short_rows_at(T* base, Int row, int64_t row_size) {
  using Byte = std::conditional_t<std::is_const_v<T>, const char, char>;
  const uint32_t bytes = static_cast<uint32_t>(row_size) * uint32_t{sizeof(T)};
  return reinterpret_cast<T*>(reinterpret_cast<Byte*>(base) + uint64_t{as_unsigned(row)} * bytes);
}

template <class T, size_t Size>
SITU3D_FN T look_up(const T (&table)[Size], Int index) {
  return table[index];
}

/// Lets the compiler move a row of 2 or 4 words with one instruction.
template <class T, int N>
struct alignas(sizeof(T) * (N == 3 ? 1 : N)) AlignedRow {
  Vec<T, N> row;
};

template <int N, class T>
SITU3D_FN Vec<std::remove_const_t<T>, N> gather(Pointers<T> where, Mask mask) {
  AlignedRow<std::remove_const_t<T>, N> result = {};
  if (mask) result = *reinterpret_cast<const decltype(result)*>(where);
  return result.row;
}

// The cache serves one request a cycle for each line that the lanes touch, whatever its width.
SITU3D_FN Vec<Vec<Float, 3>, 2> gather_pair(Pointers<const float> where, Mask mask) {
  const bool odd = (reinterpret_cast<uintptr_t>(where) & sizeof(float)) != 0;
  const float* aligned = where - (odd ? 1 : 0);
  const auto twos = make_vec<3>([&](int i) { return gather<2>(aligned + 2 * i, mask); });
  const float last = gather<1>(aligned + 6, mask && odd)[0];
  const auto word = [&](int i) { return i < 6 ? twos[i / 2 % 3][i % 2] : last; };
  return make_vec<2>([&](int packet) {
    return make_vec<3>(
        [&](int i) { return odd ? word(3 * packet + i + 1) : word(3 * packet + i); });
  });
}

SITU3D_FN Int gather_bytes(Pointers<const uint8_t> where, Mask mask) { return mask ? *where : 0; }

}  // namespace situ3d::inline SITU3D_TARGET
