#include "runtime/operator/shapes.hpp"

#include <algorithm>
#include <charconv>
#include <stdexcept>

#include "situ3d/raster.hpp"

namespace situ3d {
namespace {

using Kind = Pattern::Term::Kind;

/// Kernels count along an axis in 32 bits, so one that is not named here is held to those.
int64_t limit_of(std::string_view axis) {
  if (axis == "faces") return kMaxFaces;
  if (axis == "channels") return kMaxChannels;
  return axis == "images" || axis == "floats" ? std::numeric_limits<int64_t>::max() : kMaxInt;
}

bool cut_suffix(std::string_view& text, std::string_view suffix) {
  if (!text.ends_with(suffix)) return false;
  text.remove_suffix(suffix.size());
  return true;
}

/// False if `text` is not a number.
bool read_number(std::string_view text, int64_t& number) {
  const char* end = std::to_address(text.end());
  return std::from_chars(std::to_address(text.begin()), end, number).ptr == end;
}

Pattern::Term parse_term(std::string_view text, std::vector<Axis>& axes) {
  if (text == "*") return {Kind::any};
  if (text == "...") return {Kind::rest};
  if (int64_t number = 0; read_number(text, number)) return {Kind::number, 0, 1, number};
  Pattern::Term term{Kind::axis};
  if (const size_t at = text.find(" * "); at != text.npos) {
    if (read_number(text.substr(0, at), term.scale)) text.remove_prefix(at + 3);
  }
  if (const size_t at = text.find(" + "); at != text.npos) {
    if (read_number(text.substr(at + 3), term.offset)) text = text.substr(0, at);
  }
  if (text.find_first_not_of("abcdefghijklmnopqrstuvwxyz_") != text.npos) {
    throw std::logic_error("situ3d: a definition has the unreadable axis " + std::string(text));
  }
  term.axis = static_cast<int>(std::ranges::find(axes, text, &Axis::name) - axes.begin());
  if (term.axis == std::ssize(axes)) axes.push_back({std::string(text), limit_of(text)});
  return term;
}

/// The largest integer if it overflows, as that of an empty array's axes can.
int64_t product(std::span<const int64_t> extents) {
  int64_t total = 1;
  for (const int64_t extent : extents) {
    if (__builtin_mul_overflow(total, extent, &total)) return std::numeric_limits<int64_t>::max();
  }
  return total;
}

bool agree(int64_t a, int64_t b) { return a == b || is_symbolic(a) || is_symbolic(b); }

}  // namespace

Pattern::Pattern(std::string_view written, std::vector<Axis>& axes) : source(written) {
  const size_t comma = std::min(written.find(", "), written.size());
  std::string_view first = written.substr(0, comma);
  first_may_be_one = cut_suffix(first, " or 1");
  first_may_be_missing = cut_suffix(first, "?");
  terms.push_back(parse_term(first, axes));
  for (size_t at = comma; at < written.size();) {
    const size_t end = std::min(written.find(", ", at + 2), written.size());
    terms.push_back(parse_term(written.substr(at + 2, end - at - 2), axes));
    at = end;
  }
  has_rest = std::ranges::count(terms, Kind::rest, &Term::kind) > 0;

  const std::string others(written.substr(comma));
  text = "[" + std::string(first) + (first_may_be_one ? " or 1" : "") + others + "]";
  if (first_may_be_missing && !has_rest)
    text += " or [" + others.substr(others.empty() ? 0 : 2) + "]";
}

void Pattern::fit(std::span<const int64_t> shape, std::span<int64_t> fitted) const {
  std::ranges::fill(fitted, 1);
  if (shape.size() <= fitted.size() && (!has_rest || shape.size() == fitted.size())) {
    std::ranges::copy(shape, fitted.end() - std::ssize(shape));
  } else if (!has_rest) {
    const size_t merged = shape.size() - fitted.size() + 1;
    std::ranges::copy(shape.subspan(merged), fitted.begin() + 1);
    fitted[0] = product(shape.first(merged));
  } else {
    const size_t rest = std::ranges::find(terms, Kind::rest, &Term::kind) - terms.begin();
    const size_t before = lacks_first(shape) ? 0 : rest;
    const size_t after = terms.size() - rest - 1;
    std::ranges::copy(shape.first(before), fitted.begin());
    std::ranges::copy(shape.last(after), fitted.last(after).begin());
    fitted[fitted.size() - after - 1] = product(shape.first(shape.size() - after).subspan(before));
  }
}

void AxisSizes::match(std::string_view name, const Pattern& pattern,
                      std::span<const int64_t> shape) {
  const Array array{name, pattern, shape};
  const bool lacks_first = pattern.lacks_first(shape);
  const auto terms = std::span(pattern.terms).subspan(lacks_first ? 1 : 0);
  const size_t single_axes = terms.size() - (pattern.has_rest ? 1 : 0);
  if (pattern.has_rest ? shape.size() < single_axes : shape.size() != single_axes) refuse(array);

  if (pattern.first_may_be_missing && !pattern.first_may_be_one) {
    Known& first = sizes_[pattern.terms[0].axis];
    if (first.origin.empty()) first = {1, lacks_first ? name : "", lacks_first};
    if (first.missing != lacks_first) refuse(array, ", with the axes of `", first.origin, "`");
  }
  size_t at = 0;
  for (const Pattern::Term& term : terms) {
    if (term.kind == Kind::rest) {
      match_rest(array, shape.subspan(at, shape.size() - single_axes));
      at += shape.size() - single_axes;
      continue;
    }
    const int64_t extent = shape[at++];
    if (term.kind == Kind::number && !agree(extent, term.offset)) refuse(array);
    const bool waits = pattern.first_may_be_one && &term == pattern.terms.data();
    if (term.kind == Kind::axis && !waits) match_axis(array, term, extent);
  }
}

void AxisSizes::match_shared_axis(std::string_view name, const Pattern& pattern,
                                  std::span<const int64_t> shape) {
  if (!pattern.first_may_be_one || pattern.lacks_first(shape) || shape[0] == 1) return;
  match_axis({name, pattern, shape}, pattern.terms[0], shape[0]);
}

void AxisSizes::match_axis(const Array& array, const Pattern::Term& term, int64_t extent) {
  const Axis& axis = axes_[term.axis];
  Known& known = sizes_[term.axis];
  const bool is_plain = term.is_plain();
  if (is_symbolic(extent)) {
    if (is_plain && known.origin.empty()) known = {extent, array.name};
  } else if (known.origin.empty() || is_symbolic(known.size)) {
    if (!is_plain && (extent < term.offset || (extent - term.offset) % term.scale != 0))
      refuse(array);
    known = {is_plain ? extent : (extent - term.offset) / term.scale, array.name};
    check_.at_most(array.name, known.size, axis.name, axis.limit);
  } else if (extent != term.scale * known.size + term.offset) {
    if (known.origin == array.name) refuse(array);
    refuse(array, ", where ", axis.name, " is ", known.size, " as in `", known.origin, "`");
  }
}

void AxisSizes::match_rest(const Array& array, std::span<const int64_t> extents) {
  if (rest_origin_.empty()) {
    rest_ = extents;
    rest_origin_ = array.name;
    if (std::ranges::any_of(extents, is_symbolic)) return;
    check_.at_most(array.name, product(extents), "rows in an item of the batch", kMaxInt);
  } else if (!std::ranges::equal(extents, rest_, agree)) {
    refuse(array, ", where ... is ", rest_, " as in `", rest_origin_, "`");
  }
}

size_t AxisSizes::index_of(std::string_view axis) const {
  return std::ranges::find(axes_, axis, &Axis::name) - axes_.begin();
}

std::pmr::vector<int64_t> AxisSizes::shape_of(const Pattern& pattern) const {
  const bool lacks_first = pattern.first_may_be_missing && sizes_[pattern.terms[0].axis].missing;
  std::pmr::vector<int64_t> shape(sizes_.get_allocator());
  shape.reserve(pattern.terms.size() + rest_.size());
  for (const Pattern::Term& term : std::span(pattern.terms).subspan(lacks_first ? 1 : 0)) {
    if (term.kind == Kind::rest) {
      shape.insert(shape.end(), rest_.begin(), rest_.end());
    } else if (term.kind == Kind::axis) {
      const Size size = of(sizes_[term.axis].size);
      shape.push_back((term.is_plain() ? size : size * term.scale + term.offset).value());
    } else {
      shape.push_back(term.offset);
    }
  }
  return shape;
}

}  // namespace situ3d
