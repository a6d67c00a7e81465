// The few public CUDA types that the interposer looks inside. They are declared here so that it
// builds with no toolkit and serves any version. tests/cpp/check_abi_test.cpp holds them to cuda.h.
#pragma once

#include <cstddef>
#include <cstdint>

namespace situ3d::check {

/// cudaError_t, CUresult and nvmlReturn_t.
using Status = int;
constexpr Status kSuccess = 0;
constexpr Status kInvalidValue = 1;
constexpr Status kOutOfMemory = 2;
constexpr Status kNoDevice = 100;
constexpr Status kInvalidDevice = 101;
constexpr Status kPeerAccessUnsupported = 217;
constexpr Status kNotSupported = 801;
constexpr Status kUnknownError = 999;

using Stream = void*;
using Function = void*;  // A CUfunction or a CUkernel.

/// The null stream, cudaStreamLegacy or cudaStreamPerThread.
inline bool is_default_stream(Stream stream) { return reinterpret_cast<uintptr_t>(stream) <= 2; }

constexpr uint64_t kPerThreadDefaultStream = 2;

/// The start of CUlaunchConfig.
struct LaunchConfig {
  unsigned grid[3];
  unsigned block[3];
  unsigned shared_bytes;
  Stream stream;
};

/// The start of cudaLaunchConfig_t.
struct RuntimeLaunchConfig {
  unsigned grid[3];
  unsigned block[3];
  size_t shared_bytes;
  Stream stream;
};

/// In a launch's `extra` list, the key before a buffer that holds all arguments.
constexpr uintptr_t kArgumentBufferKey = 1;

struct MemoryLocation {
  static constexpr int kDevice = 1;

  int type;
  int id;
};

struct AllocationProperties {
  int type;
  int handle_types;
  MemoryLocation location;
  void* windows_metadata;
  unsigned char flags[8];
};

struct MemoryAccess {
  MemoryLocation location;
  int flags;
};

struct MemoryType {
  static constexpr int kUnknown = 0;
  static constexpr int kPinned = 1;
  static constexpr int kDevice = 2;
};

/// The start of cudaPointerAttributes.
struct PointerAttributes {
  int type;
  int device;
  void* on_device;
  void* on_host;
};

}  // namespace situ3d::check
