#include <algorithm>

#include "runtime/operator/signature.hpp"

namespace situ3d {

Declaration::Declaration(Signature& signature, const void* owner, const char* name,
                         const char* shape, bool is_output)
    : signature_(&signature), owner_(static_cast<const char*>(owner)) {
  Argument& added = signature.arguments.emplace_back();
  added.name = name;
  added.is_output = is_output;
  added.keep = is_output ? Argument::Keep::never : Argument::Keep::always;
  if (shape != nullptr) added.shape = Pattern(shape, signature.axes);
}

Argument& Declaration::argument() const { return signature_->arguments.back(); }

Declaration Declaration::optional() const {
  argument().optional = true;
  return *this;
}

Declaration Declaration::when(const char* condition, const char* shape) const {
  return when(condition, "", shape);
}

Declaration Declaration::when(const char* condition, const char* choice, const char* shape) const {
  argument().other_shape_if = {condition, choice};
  argument().other_shape = Pattern(shape, signature_->axes);
  return *this;
}

Declaration Declaration::on_host() const {
  argument().place = Argument::Place::host;
  return *this;
}

Declaration Declaration::from_host() const {
  argument().place = Argument::Place::from_host;
  return *this;
}

Declaration Declaration::gradient_shape(const char* shape) const {
  argument().gradient_shape = Pattern(shape, signature_->axes);
  return *this;
}

Declaration Declaration::not_kept() const {
  argument().keep = Argument::Keep::never;
  return *this;
}

Declaration Declaration::kept() const {
  argument().keep = Argument::Keep::always;
  return *this;
}

Declaration Declaration::kept_for(const char* other) const {
  argument().keep = Argument::Keep::for_other;
  argument().kept_for = other;
  return *this;
}

Declaration Declaration::kept_unless_edited() const {
  argument().keep = Argument::Keep::unless_edited;
  return *this;
}

Declaration Declaration::on_request() const {
  argument().written_if = {"with_" + argument().name, ""};
  return optional();
}

Declaration Declaration::only_with(const char* other) const {
  argument().written_if = {other, ""};
  return optional();
}

Declaration Declaration::one_for_each(const char* other) const {
  argument().shaped_like = other;
  return *this;
}

Declaration Declaration::at_most(const char* axis, int64_t limit) const {
  std::ranges::find(signature_->axes, axis, &Axis::name)->limit = limit;
  return *this;
}

Declaration Declaration::between(int64_t low, int64_t high) const {
  argument().low = low;
  argument().high = high;
  for (const Pattern::Term& term : argument().shape.terms) signature_->axes[term.axis].limit = high;
  return *this;
}

Declaration Declaration::choices(std::initializer_list<const char*> names) const {
  argument().choices.assign(names.begin(), names.end());
  return between(0, std::ssize(names) - 1);
}

void Declaration::attach(const void* field, FieldAddress::Store store, ArgumentKind kind,
                         DType dtype) const {
  argument().field = {static_cast<const char*>(field) - owner_, store};
  argument().kind = kind;
  argument().dtype = dtype;
}

void Declaration::attach_gradient(const void* field, FieldAddress::Store store) const {
  argument().gradient_field = {static_cast<const char*>(field) - owner_, store};
  argument().differentiable = true;
}

void fit_shape(const Pattern& pattern, const Value& array, std::span<int64_t> fitted) {
  pattern.fit(array.shape, fitted);
}

}  // namespace situ3d
