#include "runtime/operator/call.hpp"

#include <algorithm>

namespace situ3d {

bool is_addressable(const Value& array) {
  if (std::ranges::count(array.shape, 0) > 0) return true;
  const View<char, 1> row{nullptr, {array.shape.empty() ? 1 : array.shape.back()}};
  const auto address = reinterpret_cast<uintptr_t>(array.data);
  return address != 0 && (address & (row.row_alignment() * bytes_of(array.dtype) - 1)) == 0;
}

Call::Call(const Signature& signature, Symbols* symbols)
    : signature_(signature),
      checker_(signature.name),
      values_(signature.arguments.size(), &memory_),
      sizes_(checker_, signature.axes, &memory_, symbols),
      is_symbolic_(symbols != nullptr),
      instance_(signature.instantiate()) {}

void Call::check(Device device) {
  check_devices(device);
  check_shapes();
  fill_in_fields();
  if (!is_symbolic_) {
    check_ranges();
    check_dependent_shapes();
    instance_->check(checker_);
  }
  instance_->size_outputs(sizes_);
}

void Call::check_ranges() const {
  for (size_t index = 0; const Argument& argument : signature_.arguments) {
    const Value& value = values_[index++];
    const bool is_whole =
        argument.kind == ArgumentKind::integer || argument.kind == ArgumentKind::choice;
    if (!is_whole || !value.present) continue;
    const double number = value.numbers[0];
    checker_.that(
        number >= static_cast<double>(argument.low) && number <= static_cast<double>(argument.high),
        "`", argument.name, "` must be between ", argument.low, " and ", argument.high, ", got ",
        number);
  }
}

void Call::check_devices(Device device) const {
  const auto for_each_array = [&](const auto& visit) {
    for (size_t index = 0; const Argument& argument : signature_.arguments) {
      const Value& value = values_[index++];
      if (!argument.holds_arrays() || argument.place == Argument::Place::host) continue;
      value.for_each_array([&](const Value& array) { visit(argument.name, array.device); });
    }
  };
  bool together = true;
  for_each_array([&](const std::string&, Device found) { together &= found == device; });
  if (together) return;
  std::string places;
  for_each_array([&](const std::string& name, Device found) {
    places += (places.empty() ? "`" : ", `") + name + "` on " + Text(found).text;
  });
  checker_.fail("all arguments must be on one device (", device, "), got ", places);
}

void Call::check_shapes() {
  for (const auto match : {&AxisSizes::match, &AxisSizes::match_shared_axis}) {
    for (size_t index = 0; const Argument& argument : signature_.arguments) {
      const Value& value = values_[index++];
      if (argument.shape.terms.empty()) continue;
      value.for_each_array([&](const Value& array) {
        (sizes_.*match)(argument.name, pattern_of(argument), array.shape);
      });
    }
  }
}

/// Its pattern alone would let a gradient have one item where its input has one for each image.
void Call::check_dependent_shapes() const {
  for (size_t index = 0; const Argument& argument : signature_.arguments) {
    const Value& value = values_[index++];
    if (argument.shaped_like_index < 0) continue;
    const Value& input = values_[argument.shaped_like_index];
    if (argument.is_gradient_of_input()) {
      const auto agree = [](const Value& a, const Value& b) {
        return !a.present || std::ranges::equal(a.shape, b.shape);
      };
      checker_.that(!value.present || !input.present ||
                        std::ranges::equal(value.parts(), input.parts(), agree),
                    "`", argument.name, "` must have the shape of `", argument.shaped_like, "`");
    } else if (value.present) {
      const auto agree = [](const Value& a, const Value& b) {
        return !a.present || a.shape.back() == b.shape.back();
      };
      checker_.that(std::ranges::equal(value.items, input.items, agree), "`", argument.name,
                    "` must have an item for each of `", argument.shaped_like,
                    "`, with as many channels");
    }
  }
}

bool Call::holds(const Condition& condition) const {
  const Value& value = values_[condition.argument_index];
  if (condition.choice_index >= 0) return value.numbers[0] == condition.choice_index;
  const Argument& argument = signature_.arguments[condition.argument_index];
  if (argument.kind == ArgumentKind::sizes) return std::ranges::count(value.shape, 1) > 0;
  const bool is_flag = argument.kind == ArgumentKind::flag;
  return is_flag ? value.numbers[0] != 0 : value.present;
}

const Pattern& Call::pattern_of(const Argument& argument) const {
  const bool other = argument.other_shape_if.argument_index >= 0 && holds(argument.other_shape_if);
  return other ? argument.other_shape : argument.shape;
}

bool Call::is_written(size_t output) const {
  const Argument& argument = signature_.arguments[output];
  if (argument.shaped_like_index >= 0 && !values_[argument.shaped_like_index].present) return false;
  return argument.written_if.argument_index < 0 || holds(argument.written_if);
}

size_t Call::item_count(size_t output) const {
  return values_[signature_.arguments[output].shaped_like_index].items.size();
}

bool Call::is_written(size_t output, size_t item) const {
  const Argument& argument = signature_.arguments[output];
  if (!argument.is_gradient_of_input()) return true;
  const auto wishes = values_[argument.written_if.argument_index].shape;
  return item < wishes.size() && wishes[item] != 0;
}

std::pmr::vector<int64_t> Call::output_shape(size_t output, size_t item) const {
  const Argument& argument = signature_.arguments[output];
  if (argument.shaped_like_index < 0) return sizes_.shape_of(pattern_of(argument));
  const auto like = values_[argument.shaped_like_index].parts()[item].shape;
  if (argument.is_gradient_of_input()) return {like.begin(), like.end(), values_.get_allocator()};
  std::pmr::vector<int64_t> shape = sizes_.shape_of(pattern_of(argument));
  shape.back() = like.back();
  return shape;
}

// Backwards, so that an input that was kept replaces the bare shape that is passed beside it.
void Call::fill_in_fields() {
  for (size_t index = values_.size(); index-- > 0;) {
    const Argument& argument = signature_.arguments[index];
    if (!values_[index].present || argument.field.store == nullptr) continue;
    argument.field.store(instance_->fields() + argument.field.offset, values_[index],
                         &pattern_of(argument));
  }
}

void Call::treat_as_on_cpu() {
  for (Value& value : values_) {
    value.device = Device::cpu();
    for (Value& item : value.items) item.device = Device::cpu();
  }
}

void Call::run(const Context& ctx) {
  const auto outputs = std::span(values_).subspan(signature_.first_output);
  if (std::ranges::none_of(outputs, &Value::present)) return;
  for (size_t index = 0; const Argument& argument : signature_.arguments) {
    const Value& value = values_[index++];
    for (const Value& array : argument.holds_arrays() ? value.parts() : std::span<Value>()) {
      if (!array.present) continue;
      // Only vector instructions need alignment, and they do not read what is on the host.
      if (is_addressable(array) ||
          (argument.place == Argument::Place::host && array.data != nullptr))
        continue;
      checker_.fail("`", argument.name,
                    array.data == nullptr ? "` has no data" : "` is not aligned to its rows");
    }
  }
  fill_in_fields();
  instance_->run(ctx, signature_.is_backward);
}

}  // namespace situ3d
