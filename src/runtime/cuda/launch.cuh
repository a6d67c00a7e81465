// The one CUDA launcher. A kernel is a struct with `kThreads` and a device `operator()()`.
#pragma once

#include <algorithm>

#include "runtime/cuda/device.hpp"

// sm_90's vector atomics and asynchronous stores came with nvcc 12.1.
#if defined(__NVCC__) && __CUDACC_VER_MAJOR__ == 12 && __CUDACC_VER_MINOR__ == 0
#define SITU3D_NVCC_KNOWS_SM90 0
#else
#define SITU3D_NVCC_KNOWS_SM90 1
#endif

namespace situ3d {

/// A kernel that waits for memory may declare `kResident`: how many of its blocks share a
/// multiprocessor, which bounds their registers. Each figure is the fastest in `make bench`.
template <class Kernel>
constexpr int kResidentOf = 0;
template <class Kernel>
  requires requires { Kernel::kResident; }
constexpr int kResidentOf<Kernel> = Kernel::kResident;

#if __CUDA_ARCH__ == 800 || __CUDA_ARCH__ == 900 || __CUDA_ARCH__ == 1000
constexpr int kMostResidentThreads = 2048;
#else
constexpr int kMostResidentThreads = 1024;  // Some hold more, but all of them this many.
#endif

// __grid_constant__ lets a kernel index tables in its argument without a copy per thread.
template <class Kernel>
__global__ void __launch_bounds__(Kernel::kThreads,
                                  std::min(kResidentOf<Kernel>,
                                           kMostResidentThreads / Kernel::kThreads))
    run(const __grid_constant__ Kernel kernel) {
  kernel();
}

template <class Kernel>
void launch(const Context& ctx, const char* name, Grid grid, const Kernel& kernel) {
  cuda_launch(ctx, name, reinterpret_cast<const void*>(run<Kernel>), grid, Kernel::kThreads,
              &kernel);
}

/// Whether `launch_clusters` may be used: both the GPU and this build must be of sm_90 or later.
template <class Kernel>
bool has_clusters(const Context& ctx) {
  return SITU3D_NVCC_KNOWS_SM90 &&
         cuda_code_version(ctx, reinterpret_cast<const void*>(run<Kernel>)) >= 90;
}

/// In clusters of `Kernel::kBlocks` blocks, which can reach each other's shared memory.
template <class Kernel>
void launch_clusters(const Context& ctx, const char* name, int64_t clusters, const Kernel& kernel) {
  cuda_launch_clusters(ctx, name, reinterpret_cast<const void*>(run<Kernel>), clusters,
                       Kernel::kBlocks, Kernel::kThreads, &kernel);
}

/// For a kernel that calls `cooperative_groups::this_grid().sync()`. It may get fewer blocks.
template <class Kernel>
void launch_together(const Context& ctx, const char* name, int64_t blocks, const Kernel& kernel) {
  cuda_launch_together(ctx, name, reinterpret_cast<const void*>(run<Kernel>), blocks,
                       Kernel::kThreads, &kernel);
}

}  // namespace situ3d
