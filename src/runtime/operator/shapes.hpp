// Shapes as definitions write them, and the sizes that their axes take in one call.
//
// A pattern lists the axes of an array. Those of one name must agree within a call.
//
//   faces, 3                     a name, or a number
//   2 * channels, channels + 1   a multiple of an axis, or a sum
//   *                            any size
//   ...                          any number of axes, the same wherever it stands
//   images or 1                  a first axis with one item for each, or one for all
//   images?                      a first axis that the caller may leave out
#pragma once

#include <memory_resource>
#include <vector>

#include "runtime/operator/checker.hpp"
#include "runtime/operator/size.hpp"

namespace situ3d {

/// Twice as many still count in 32 bits, as do their bytes without a sign.
constexpr int64_t kMaxChannels = kMaxInt / 2;

struct Axis {
  std::string name;
  int64_t limit;
};

struct Pattern {
  struct Term {
    enum class Kind { number, axis, any, rest };

    Kind kind = Kind::number;
    int axis = 0;
    int64_t scale = 1;
    int64_t offset = 0;  // Or the number itself.

    bool is_plain() const { return scale == 1 && offset == 0; }
  };

  std::vector<Term> terms;
  bool first_may_be_one = false;
  bool first_may_be_missing = false;
  bool has_rest = false;
  std::string source;  ///< As it was written.
  std::string text;    ///< As errors print it.

  Pattern() = default;
  /// Adds the names that it has not seen to `axes`.
  Pattern(std::string_view written, std::vector<Axis>& axes);

  bool lacks_first(std::span<const int64_t> shape) const {
    return first_may_be_missing && shape.size() + (has_rest ? 1 : 0) < terms.size();
  }

  /// Gives a matching `shape` the rank of a view. A missing first axis becomes 1, and `...` is
  /// flattened unless it fits as it is. Leading axes are merged or added to make up the rest.
  void fit(std::span<const int64_t> shape, std::span<int64_t> fitted) const;
};

class AxisSizes {
 public:
  AxisSizes(const Checker& check, std::span<const Axis> axes, std::pmr::memory_resource* memory,
            Symbols* symbols)
      : check_(check), axes_(axes), symbols_(symbols), sizes_(axes.size(), memory) {}

  /// Checks all but an axis that may be 1, which waits until the others have been seen.
  void match(std::string_view name, const Pattern& pattern, std::span<const int64_t> shape);
  void match_shared_axis(std::string_view name, const Pattern& pattern,
                         std::span<const int64_t> shape);

  /// For `size_outputs`, which works out the axes that no pattern can express.
  Size operator[](std::string_view axis) const { return of(sizes_.at(index_of(axis)).size); }
  Size of(int64_t number) const { return {number, symbols_}; }
  void set(std::string_view axis, Size size) { sizes_.at(index_of(axis)).size = size.value(); }

  std::pmr::vector<int64_t> shape_of(const Pattern& pattern) const;

 private:
  struct Known {
    int64_t size = 1;
    std::string_view origin;  // The argument that gave it, if any has.
    bool missing = false;
  };

  struct Array {
    std::string_view name;
    const Pattern& pattern;
    std::span<const int64_t> shape;
  };

  size_t index_of(std::string_view axis) const;
  void match_axis(const Array& array, const Pattern::Term& term, int64_t extent);
  void match_rest(const Array& array, std::span<const int64_t> extents);

  template <class... Parts>
  [[noreturn]] void refuse(const Array& array, const Parts&... reason) const {
    check_.fail("`", array.name, "` must have shape ", array.pattern.text, reason..., ", got ",
                array.shape);
  }

  Checker check_;
  std::span<const Axis> axes_;
  Symbols* symbols_;
  std::pmr::vector<Known> sizes_;
  std::span<const int64_t> rest_;
  std::string_view rest_origin_;
};

}  // namespace situ3d
