// Which device owns each block of memory and each stream.
#pragma once

#include <atomic>
#include <map>
#include <optional>
#include <shared_mutex>
#include <unordered_map>

#include "check/cuda_abi.hpp"
#include "check/devices.hpp"

namespace situ3d::check {

inline uintptr_t address_of(const void* data) { return reinterpret_cast<uintptr_t>(data); }

struct Block {
  uintptr_t begin;
  uintptr_t end;
  int device;
};

/// Safe to use from any thread.
class Ledger {
 public:
  /// Replaces whatever it overlaps.
  void add_block(Block block);
  void remove_block(uintptr_t begin);
  /// Keeps the parts of blocks that stick out on either side.
  void remove_range(uintptr_t begin, uintptr_t end);
  std::optional<Block> block_at(uintptr_t address) const;

  /// False only if no other device has ever owned a block.
  bool has_owners_besides(int device) const { return (owners_ & ~bit_of(device)) != 0; }

  void add_stream(Stream stream, int device);
  void remove_stream(Stream stream);
  std::optional<int> owner_of(Stream stream) const;

 private:
  void carve(uintptr_t begin, uintptr_t end);

  mutable std::shared_mutex mutex_;
  std::map<uintptr_t, Block> blocks_by_end_;
  std::unordered_map<Stream, int> streams_;
  std::atomic<uint64_t> owners_ = 0;
  // Most words are not addresses, and these bounds turn them away without the lock.
  std::atomic<uintptr_t> lowest_ = UINTPTR_MAX;
  std::atomic<uintptr_t> highest_ = 0;
};

/// The ledger of this process. Never destroyed, because CUDA is still called during exit.
Ledger& ledger();

}  // namespace situ3d::check
