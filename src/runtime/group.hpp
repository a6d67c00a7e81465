// Groups: 32 slots that work on one task together, such as the children of a node of a tree. On
// the GPU a group is a warp. On the CPU it is one thread with several SIMD registers.
//
// A `Wide<Lanes>` holds a value for each slot, in `kParts` parts. Plain scalars are the same in all
// slots, and only they may steer control flow.
//
//   load_wide, store_wide     32 consecutive words, of which `load_part` loads one part
//   from_slots(f), for_each_slot(f)   scalar code for each slot, which reads `own(wide, slot)`
//   ballot(masks)             a bit per slot
//   least, greatest           over all slots
//   pick(wide, slot), put(wide, slot, value)
//   prefetch(address)         a hint that the next group will use it
//   is_pair_less(a, b, c, d)  (a, b) < (c, d), where b and d are not negative if a equals c
//   for_each_group(ctx, name, count, kernel)   calls kernel(int64_t) once per group
#pragma once

#include "runtime/loops.hpp"

namespace situ3d::inline SITU3D_TARGET {

constexpr int kGroup = 32;
constexpr int kParts = kGroup / kLanes;

template <class Lanes>
using Wide = Vec<Lanes, kParts>;

/// From a function of the part.
template <class Function>
SITU3D_FN auto wide(const Function& f) {
  return make_vec<kParts>(f);
}

SITU3D_FN Int slot_index(int part) { return lane_index() + part * kLanes; }

}  // namespace situ3d::inline SITU3D_TARGET

#ifdef __CUDACC__
#include "runtime/cuda/group.cuh"
#else
#include "runtime/cpu/group.hpp"
#endif
