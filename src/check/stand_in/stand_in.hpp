// A stand-in for CUDA's runtime and driver, for machines with no GPU.
//
// It is one GPU whose memory is the host's, whose work is done as soon as it is enqueued, and which
// runs no kernel. The interposer shows it as several, as it would a real one. A call that it lacks
// reaches the real runtime, which finds no driver and fails.
#pragma once

#include <string_view>

#include "check/cuda_abi.hpp"
#include "check/exports.hpp"
#include "check/symbols.hpp"

/// A call that has nothing to do here. Its arguments are never read, so it declares none.
#define SITU3D_SUCCEED(name) \
  SITU3D_HOOK Status name() { return kSuccess; }

namespace situ3d::check {

/// Returns `status`, and keeps it for `cudaGetLastError`.
Status fail(Status status);

/// Fails with an error whose text names `what`, and tells the checker in case no one reads it.
Status refuse(std::string_view what);

inline Status only_device(int device) { return device == 0 ? kSuccess : fail(kInvalidDevice); }

template <class T, class Value>
Status answer(T* out, Value value) {
  if (out != nullptr) *out = static_cast<T>(value);
  return kSuccess;
}

}  // namespace situ3d::check
