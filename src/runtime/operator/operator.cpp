#include "runtime/operator/operator.hpp"

#include <stdexcept>

#include "runtime/operator/call.hpp"

namespace situ3d {
namespace {

Value part_of(const Given& given, Argument::Part part) {
  if (part == Argument::Part::gradient) return given.gradient;
  if (part != Argument::Part::shape) return given.value;
  Value shape = given.value.present ? given.value : given.gradient;
  shape.data = nullptr;
  return shape;
}

}  // namespace

void call(const Context& ctx, const Signature& forward, const Signature& pass,
          std::initializer_list<Given> given) {
  std::vector<const Given*> by_source;
  by_source.reserve(forward.arguments.size());
  size_t used = 0;
  for (const Argument& argument : forward.arguments) {
    by_source.push_back(argument.field.store == nullptr ? nullptr : given.begin() + used++);
  }
  if (used != given.size()) throw std::logic_error("situ3d: " + pass.name + " has other fields");

  const Checker check(pass.name);
  Call call(pass);
  for (size_t index = 0; index < pass.arguments.size(); ++index) {
    const Argument& argument = pass.arguments[index];
    if (argument.field.store == nullptr) continue;
    call[index] = part_of(*by_source[argument.source], argument.part);
    check.that(call[index].present || argument.optional, "`", argument.name, "` must be given");
    for (const Value& array : call[index].parts()) {
      check.that(std::ranges::none_of(array.shape, is_symbolic), "`", argument.name,
                 "` must not have a negative extent");
    }
  }
  call.check(ctx.device);
  call.run(ctx);
}

}  // namespace situ3d
