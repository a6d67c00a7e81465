#include "runtime/memory.hpp"

#include <cstring>
#include <new>

#include "runtime/cpu/parallel.hpp"
#include "runtime/cuda/device.hpp"
#include "runtime/dispatch.hpp"

namespace situ3d {
namespace {

class HeapAllocator final : public Allocator {
 public:
  Block allocate(size_t bytes, Device, void*) override {
    return {::operator new(bytes, kCacheLine)};
  }
  void release(Block block, Device, void*) noexcept override {
    ::operator delete(block.data, kCacheLine);
  }

 private:
  static constexpr std::align_val_t kCacheLine{64};
};

}  // namespace

Allocator& heap_allocator() {
  static HeapAllocator allocator;
  return allocator;
}

void fill_bytes(const Context& ctx, void* data, uint8_t value, int64_t bytes) {
  if (bytes == 0) return;
  if (ctx.device.is_cuda()) {
#ifdef SITU3D_WITH_CUDA
    return cuda_fill(ctx, data, value, bytes);
#else
    throw_built_without_cuda();
#endif
  }
  parallel_for(ctx, bytes, int64_t{1} << 20, [&](int64_t begin, int64_t end) {
    std::memset(static_cast<char*>(data) + begin, value, end - begin);
  });
}

}  // namespace situ3d
