// Calls that create or destroy memory and streams, which keep the ledger.
//
// Only the shared runtime's are seen. A library with a runtime of its own takes all virtual devices
// for one and reuses its buffers among them, so those must have no owner.
#include <vector>

#include "check/devices.hpp"
#include "check/events.hpp"
#include "check/ledger.hpp"
#include "check/libraries.hpp"
#include "check/symbols.hpp"

namespace situ3d::check {
namespace {

void add_block(const void* data, size_t size, Stream stream, const void* caller) {
  const int device = ledger().owner_of(stream).value_or(current_device());
  ledger().add_block({address_of(data), address_of(data) + size, device});
  open_context(device);
  // PyTorch keeps the line of each tensor itself.
  if (!is_part_of_torch(library_at(caller))) {
    report_later(event("allocation").number("block", static_cast<int64_t>(address_of(data))));
  }
}

Status add_stream(Status status, const Stream* stream) {
  if (status != kSuccess) return status;
  ledger().add_stream(*stream, current_device());
  open_context(current_device());
  return status;
}

template <class T>
T on_physical_device(T located) {
  MemoryLocation& location = located.location;
  if (location.type == MemoryLocation::kDevice) location.id = physical(location.id);
  return located;
}

}  // namespace

SITU3D_HOOK Status cudaMalloc(void** data, size_t size) {
  const Status status = SITU3D_REAL(cudaMalloc)(data, size);
  if (status == kSuccess) add_block(*data, size, nullptr, __builtin_return_address(0));
  return status;
}

SITU3D_HOOK Status cudaMallocPitch(void** data, size_t* pitch, size_t width, size_t height) {
  const Status status = SITU3D_REAL(cudaMallocPitch)(data, pitch, width, height);
  if (status == kSuccess) add_block(*data, *pitch * height, nullptr, __builtin_return_address(0));
  return status;
}

SITU3D_HOOK Status cudaMallocAsync(void** data, size_t size, Stream stream) {
  const Status status = SITU3D_REAL(cudaMallocAsync)(data, size, stream);
  if (status == kSuccess) add_block(*data, size, stream, __builtin_return_address(0));
  return status;
}

// Entries go first, because another thread may be given the address as soon as it is free.
SITU3D_HOOK Status cudaFree(void* data) {
  ledger().remove_block(address_of(data));
  const Status status = SITU3D_REAL(cudaFree)(data);
  if (status == kSuccess && data == nullptr) open_context(current_device());
  return status;
}

SITU3D_HOOK Status cudaFreeAsync(void* data, Stream stream) {
  ledger().remove_block(address_of(data));
  return SITU3D_REAL(cudaFreeAsync)(data, stream);
}

SITU3D_HOOK Status cudaPointerGetAttributes(PointerAttributes* attributes, const void* data) {
  const Status status = SITU3D_REAL(cudaPointerGetAttributes)(attributes, data);
  const std::optional<Block> block = ledger().block_at(address_of(data));
  if (status == kSuccess && is_virtual() && block) attributes->device = block->device;
  return status;
}

// The next four serve memory that is mapped piece by piece, such as expandable segments.
SITU3D_HOOK Status cuMemGetAllocationGranularity(size_t* size, const AllocationProperties* wanted,
                                                 int option) {
  const AllocationProperties translated = on_physical_device(*wanted);
  return SITU3D_REAL(cuMemGetAllocationGranularity)(size, &translated, option);
}

SITU3D_HOOK Status cuMemCreate(void* handle, size_t size, const AllocationProperties* wanted,
                               uint64_t flags) {
  const AllocationProperties translated = on_physical_device(*wanted);
  return SITU3D_REAL(cuMemCreate)(handle, size, &translated, flags);
}

SITU3D_HOOK Status cuMemSetAccess(uintptr_t begin, size_t size, const MemoryAccess* grants,
                                  size_t count) {
  std::vector<MemoryAccess> translated(grants, grants + count);
  for (MemoryAccess& grant : translated) grant = on_physical_device(grant);
  const Status status = SITU3D_REAL(cuMemSetAccess)(begin, size, translated.data(), count);
  // The first grant goes to the owner, and later ones to its peers.
  if (status == kSuccess && count > 0 && grants->location.type == MemoryLocation::kDevice &&
      !ledger().block_at(begin)) {
    ledger().add_block({begin, begin + size, grants->location.id});
    open_context(grants->location.id);
  }
  return status;
}

SITU3D_HOOK Status cuMemUnmap(uintptr_t begin, size_t size) {
  ledger().remove_range(begin, begin + size);
  return SITU3D_REAL(cuMemUnmap)(begin, size);
}

SITU3D_HOOK Status cudaStreamCreate(Stream* stream) {
  return add_stream(SITU3D_REAL(cudaStreamCreate)(stream), stream);
}

SITU3D_HOOK Status cudaStreamCreateWithFlags(Stream* stream, unsigned flags) {
  return add_stream(SITU3D_REAL(cudaStreamCreateWithFlags)(stream, flags), stream);
}

SITU3D_HOOK Status cudaStreamCreateWithPriority(Stream* stream, unsigned flags, int priority) {
  return add_stream(SITU3D_REAL(cudaStreamCreateWithPriority)(stream, flags, priority), stream);
}

SITU3D_HOOK Status cudaStreamDestroy(Stream stream) {
  ledger().remove_stream(stream);
  return SITU3D_REAL(cudaStreamDestroy)(stream);
}

}  // namespace situ3d::check
