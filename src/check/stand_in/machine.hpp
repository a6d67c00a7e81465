// What the stand-in GPU says of itself.
#pragma once

#include <unistd.h>

#include <cstddef>
#include <string_view>

namespace situ3d::check {

constexpr const char* kGpuName = "situ3d virtual GPU (CPU)";
constexpr const char* kBusId = "0000:00:00.0";
/// Its 16 bytes, and how NVML writes them.
constexpr std::string_view kUuid = "situ3d-on-a-CPU!";
constexpr const char* kUuidText = "GPU-73697475-3364-2d6f-6e2d-612d43505521";
constexpr int kCudaVersion = 13000;

// The limits of an A100, which is the first on which programs expect bfloat16.
constexpr int kMajor = 8;
constexpr int kMultiprocessors = 108;
constexpr int kWarp = 32;
constexpr int kBlockThreads = 1024;
constexpr int kResidentThreads = 2048;
constexpr int kResidentBlocks = 32;
constexpr int kRegisters = 65536;
constexpr int kBlockSharedBytes = 48 << 10;
constexpr int kSharedBytes = 163 << 10;
constexpr int kCacheBytes = 40 << 20;

inline size_t total_memory() { return sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE); }

}  // namespace situ3d::check
