// One call of an operator, from C++ or from Python: its values, its checks and its run.
#pragma once

#include "runtime/operator/signature.hpp"

namespace situ3d {

class SITU3D_API Call {
 public:
  /// With `symbols`, sizes may be symbolic. Such a call can be checked, but not run.
  explicit Call(const Signature& signature, Symbols* symbols = nullptr);

  /// Of the signature's argument at `index`.
  Value& operator[](size_t index) { return values_[index]; }

  /// For whatever must last as long as the call.
  std::pmr::memory_resource* memory() { return &memory_; }
  std::span<int64_t> new_shape(size_t rank) {
    return {std::pmr::polymorphic_allocator<int64_t>(&memory_).allocate(rank), rank};
  }

  /// Checks the values that are present. Outputs may follow later, and no data is needed yet.
  void check(Device device);

  bool is_written(size_t output) const;
  /// Of an output that is a list and is written.
  size_t item_count(size_t output) const;
  bool is_written(size_t output, size_t item) const;
  /// Of an output that is one array, or of an `item` of one that is a list.
  std::pmr::vector<int64_t> output_shape(size_t output, size_t item = 0) const;

  /// For arrays on a device whose memory is the host's. Operators that call others check again.
  void treat_as_on_cpu();

  void run(const Context& ctx);

 private:
  bool holds(const Condition& condition) const;
  const Pattern& pattern_of(const Argument& argument) const;
  void check_devices(Device device) const;
  void check_ranges() const;
  void check_shapes();
  void check_dependent_shapes() const;
  void fill_in_fields();

  // A small call would spend a tenth of its time on the heap.
  std::array<std::byte, 4096> buffer_;
  std::pmr::monotonic_buffer_resource memory_{buffer_.data(), buffer_.size()};
  const Signature& signature_;
  Checker checker_;
  std::pmr::vector<Value> values_;
  AxisSizes sizes_;
  bool is_symbolic_;
  std::unique_ptr<Instance> instance_;
};

}  // namespace situ3d
