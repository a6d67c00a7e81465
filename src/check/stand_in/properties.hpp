// Where CUDA keeps the properties of a device. tests/cpp/check_abi_test.cpp holds these to the
// toolkit that builds the tests.
#pragma once

#include <cstddef>

namespace situ3d::check {

/// The start of cudaDeviceProp, in which CUDA 12 and 13 agree.
struct CommonProperties {
  char name[256];
  char uuid[16];
  char windows_identity[12];
  size_t total_memory;
  size_t block_shared_bytes;
  int block_registers;
  int warp;
  size_t pitch;
  int block_threads;
  int block_shape[3];
  int grid_shape[3];
  size_t constant_bytes;
  int major;
  int minor;
};

/// The size of cudaDeviceProp, and the offsets of later fields.
struct PropertyLayout {
  size_t size;
  size_t multiprocessors;
  size_t unified_addressing;
  size_t cache_bytes;
  size_t resident_threads;
  size_t shared_bytes;
  size_t registers;
  size_t optional_shared_bytes;
  size_t resident_blocks;

  bool operator==(const PropertyLayout&) const = default;
};

constexpr PropertyLayout kLayoutOfCuda12{1032, 388, 604, 616, 624, 640, 648, 696, 712};
constexpr PropertyLayout kLayoutOfCuda13{1008, 384, 588, 596, 604, 624, 632, 672, 688};

/// Some of cudaDeviceAttr, whose numbers the driver shares.
enum class DeviceAttribute {
  block_threads = 1,
  block_shared_bytes = 8,
  warp = 10,
  multiprocessors = 16,
  resident_threads = 39,
  major = 75,
  optional_shared_bytes = 97,
  has_memory_pools = 115,
};

}  // namespace situ3d::check
