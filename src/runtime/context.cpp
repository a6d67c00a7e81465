#include "situ3d/context.hpp"

#include <algorithm>
#include <thread>

#include "runtime/cpu/parallel.hpp"
#include "runtime/cuda/device.hpp"
#include "runtime/dispatch.hpp"
#include "runtime/memory.hpp"

namespace situ3d {

Context Context::cpu() {
  static const int cores = std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
  return {Device::cpu(), nullptr, &heap_allocator(), &shared_thread_pool(), cores, false};
}

Context Context::cuda([[maybe_unused]] int index, [[maybe_unused]] void* stream) {
#ifdef SITU3D_WITH_CUDA
  return {Device::cuda(index), stream, &cuda_allocator(), &shared_thread_pool(), 1, false};
#else
  throw_built_without_cuda();
#endif
}

}  // namespace situ3d
