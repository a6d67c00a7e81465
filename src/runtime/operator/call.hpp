// One call of an operator, from C++ or from Python: its values, its checks and its run.
#pragma once

#include "runtime/operator/signature.hpp"

namespace situ3d {

class SITU3D_API Call {
 public:
  explicit Call(const Signature& signature);

  /// Of the signature's argument at `index`.
  Value& operator[](size_t index) { return values_[index]; }

  /// Checks the values that are present. Outputs may follow later, and no data is needed yet.
  void check(Device device);
  /// Only what holds where sizes may be symbolic, which is enough for `output_shape`.
  void check_shapes();

  bool is_written(size_t output) const;
  /// Of an output that is one array, or of an `item` of one that is a list.
  std::vector<OutputExtent> output_shape(size_t output, size_t item = 0) const;

  void run(const Context& ctx);

 private:
  bool holds(const Condition& condition) const;
  const Pattern& pattern_of(const Argument& argument) const;
  void check_devices(Device device) const;
  void check_gradient_shapes() const;
  void fill_in_fields();

  const Signature& signature_;
  Checker checker_;
  std::vector<Value> values_;
  AxisSizes sizes_;
  std::unique_ptr<Instance> instance_;
};

}  // namespace situ3d
