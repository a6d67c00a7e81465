// The only door to the CUDA runtime. Each function selects the context's device for its duration.
#pragma once

#include <functional>

#include "situ3d/context.hpp"

namespace situ3d {

struct Grid {
  int64_t x = 1;
  int64_t y = 1;
  int64_t z = 1;
  size_t shared_bytes = 0;  ///< For `extern __shared__`; with the static ones, 48 KiB at most.
};

inline constexpr int64_t kMaxGridYZ = 65535;

/// Launches a kernel of one by-value argument on the context's stream. Skips an empty grid.
void cuda_launch(const Context& ctx, const char* name, const void* kernel, Grid grid, int threads,
                 const void* argument);

/// The same with as many blocks as the GPU can hold at once, up to `blocks`, so that they can wait
/// for each other.
void cuda_launch_together(const Context& ctx, const char* name, const void* kernel, int64_t blocks,
                          int threads, const void* argument);

void cuda_launch_clusters(const Context& ctx, const char* name, const void* kernel,
                          int64_t clusters, int blocks, int threads, const void* argument);

/// The architecture, such as 90, whose features the kernel was compiled with for this device.
int cuda_code_version(const Context& ctx, const void* kernel);

/// For a library that launches by itself. `call` returns a cudaError_t.
void cuda_call(const Context& ctx, const char* name, const std::function<int()>& call);

void cuda_fill(const Context& ctx, void* data, uint8_t value, int64_t bytes);

int multiprocessor_count(const Context& ctx);

Allocator& cuda_allocator();

}  // namespace situ3d
