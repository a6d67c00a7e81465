// The stand-in GPU's memory, which is pages of the host's.
#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <cstring>

#include "check/ledger.hpp"
#include "check/stand_in/machine.hpp"
#include "check/stand_in/stand_in.hpp"

namespace situ3d::check {
namespace {

constexpr size_t kHugePage = size_t{2} << 20;

std::atomic<size_t> device_bytes;

/// Here a block's `device` is its `MemoryType`.
Ledger& blocks() {
  static Ledger& instance = *new Ledger;
  return instance;
}

void* map_pages(void* where, size_t size, int protection) {
  const int flags =
      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (where != nullptr ? MAP_FIXED : 0);
  void* pages = mmap(where, size, protection, flags, -1, 0);
  if (pages == MAP_FAILED) return nullptr;
  madvise(pages, size, MADV_HUGEPAGE);
  return pages;
}

Status add_block(const void* data, size_t size, int type) {
  blocks().add_block({address_of(data), address_of(data) + size, type});
  if (type == MemoryType::kDevice) device_bytes += size;
  return kSuccess;
}

size_t free_memory() { return total_memory() - std::min(device_bytes.load(), total_memory()); }

Status allocate(void** data, size_t size, int type, void* where = nullptr) {
  *data = size > free_memory() ? nullptr : map_pages(where, size, PROT_READ | PROT_WRITE);
  if (*data == nullptr) return size == 0 ? kSuccess : fail(kOutOfMemory);
  return add_block(*data, size, type);
}

Status release(void* data) {
  const std::optional<Block> block = blocks().block_at(address_of(data));
  if (data == nullptr) return kSuccess;
  if (!block || block->begin != address_of(data)) return fail(kInvalidValue);
  blocks().remove_block(block->begin);
  if (block->device == MemoryType::kDevice) device_bytes -= block->end - block->begin;
  munmap(data, block->end - block->begin);
  return kSuccess;
}

Status copy(void* to, const void* from, size_t size) {
  if (size > 0) std::memmove(to, from, size);
  return kSuccess;
}

Status fill(void* data, int value, size_t size) {
  if (size > 0) std::memset(data, value, size);
  return kSuccess;
}

}  // namespace

// Trailing arguments that make no difference, such as streams and directions, are not declared.
// clang-format off
SITU3D_HOOK Status cudaMalloc(void** data, size_t size) { return allocate(data, size, MemoryType::kDevice); }
SITU3D_HOOK Status cudaMallocAsync(void** data, size_t size) { return allocate(data, size, MemoryType::kDevice); }
SITU3D_HOOK Status cudaMallocHost(void** data, size_t size) { return allocate(data, size, MemoryType::kPinned); }
SITU3D_HOOK Status cudaHostAlloc(void** data, size_t size) { return allocate(data, size, MemoryType::kPinned); }
SITU3D_HOOK Status cudaHostRegister(void* data, size_t size) { return add_block(data, size, MemoryType::kPinned); }
SITU3D_HOOK Status cudaFree(void* data) { return release(data); }
SITU3D_HOOK Status cudaFreeAsync(void* data) { return release(data); }
SITU3D_HOOK Status cudaFreeHost(void* data) { return release(data); }

SITU3D_HOOK Status cudaMemcpy(void* to, const void* from, size_t size) { return copy(to, from, size); }
SITU3D_HOOK Status cudaMemcpyAsync(void* to, const void* from, size_t size) { return copy(to, from, size); }
SITU3D_HOOK Status cudaMemcpyPeer(void* to, int, const void* from, int, size_t size) { return copy(to, from, size); }
SITU3D_HOOK Status cudaMemcpyPeerAsync(void* to, int, const void* from, int, size_t size) { return copy(to, from, size); }
SITU3D_HOOK Status cudaMemset(void* data, int value, size_t size) { return fill(data, value, size); }
SITU3D_HOOK Status cudaMemsetAsync(void* data, int value, size_t size) { return fill(data, value, size); }
// clang-format on

SITU3D_HOOK Status cudaHostUnregister(void* data) {
  blocks().remove_block(address_of(data));
  return kSuccess;
}

SITU3D_HOOK Status cudaMemGetInfo(size_t* free, size_t* total) {
  answer(free, free_memory());
  return answer(total, total_memory());
}

SITU3D_HOOK Status cudaPointerGetAttributes(PointerAttributes* attributes, void* data) {
  const std::optional<Block> block = blocks().block_at(address_of(data));
  const int type = block ? block->device : MemoryType::kUnknown;
  *attributes = {type, 0, block ? data : nullptr, type == MemoryType::kDevice ? nullptr : data};
  return kSuccess;
}

// The pool of the stream-ordered allocator keeps nothing back.
SITU3D_SUCCEED(cudaMemPoolSetAttribute)
SITU3D_SUCCEED(cudaMemPoolSetAccess)
SITU3D_SUCCEED(cudaMemPoolTrimTo)

SITU3D_HOOK Status cudaDeviceGetDefaultMemPool(void** pool, int device) {
  *pool = &device_bytes;
  return only_device(device);
}

SITU3D_HOOK Status cudaMemPoolGetAttribute(void*, int, uint64_t* bytes) {
  return answer(bytes, device_bytes.load());
}

// Expandable segments reserve addresses, and map pieces into them. A piece needs no handle.
SITU3D_SUCCEED(cuMemRelease)
SITU3D_SUCCEED(cuMemSetAccess)

SITU3D_HOOK Status cuMemGetAllocationGranularity(size_t* size) { return answer(size, kHugePage); }

SITU3D_HOOK Status cuMemCreate(uint64_t* handle, size_t size) {
  return size > free_memory() ? kOutOfMemory : answer(handle, size);
}

SITU3D_HOOK Status cuMemAddressReserve(void** addresses, size_t size) {
  *addresses = map_pages(nullptr, size, PROT_NONE);
  return *addresses != nullptr ? kSuccess : kOutOfMemory;
}

SITU3D_HOOK Status cuMemAddressFree(void* addresses, size_t size) {
  return munmap(addresses, size) == 0 ? kSuccess : kInvalidValue;
}

SITU3D_HOOK Status cuMemMap(void* where, size_t size) {
  void* data = nullptr;
  return allocate(&data, size, MemoryType::kDevice, where);
}

SITU3D_HOOK Status cuMemUnmap(void* where, size_t size) {
  blocks().remove_range(address_of(where), address_of(where) + size);
  device_bytes -= size;
  return map_pages(where, size, PROT_NONE) != nullptr ? kSuccess : kInvalidValue;
}

}  // namespace situ3d::check
