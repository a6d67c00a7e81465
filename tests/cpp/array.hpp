#pragma once

#include <algorithm>
#include <random>
#include <vector>

#include "situ3d/view.hpp"

namespace situ3d::test {

/// A view that owns its memory, on the CPU.
template <class T, int Rank>
class Array : public View<T, Rank> {
 public:
  explicit Array(std::array<int64_t, Rank> shape, std::vector<T> values = {})
      : View<T, Rank>{nullptr, shape}, values_(std::move(values)) {
    values_.resize(this->size());
    this->data = values_.data();
  }
  Array(const Array&) = delete;
  Array& operator=(const Array&) = delete;

  const std::vector<T>& values() const { return values_; }

  void randomize(unsigned seed) {
    std::mt19937 generator(seed);
    std::uniform_real_distribution<float> uniform(-1, 1);
    std::generate(values_.begin(), values_.end(), [&] { return uniform(generator); });
  }

 private:
  std::vector<T> values_;
};

/// Seeded by the line that makes it.
template <int Rank>
struct Random : Array<float, Rank> {
  explicit Random(std::array<int64_t, Rank> shape, unsigned line = __builtin_LINE())
      : Array<float, Rank>(shape) {
    this->randomize(line);
  }
};

template <int Rank>
double inner_product(const Array<float, Rank>& a, const Array<float, Rank>& b) {
  double total = 0;
  for (int64_t i = 0; i < a.size(); ++i) total += double{a.data[i]} * b.data[i];
  return total;
}

/// A triangle with its right angle at the bottom left, which covers 1/2 of the image.
struct Triangle {
  Array<float, 3> positions{{1, 3, 4}, {-1, -1, 0.5F, 1, 1, -1, 0.5F, 1, -1, 1, 0.5F, 1}};
  Array<int32_t, 2> faces{{1, 3}, {0, 1, 2}};
};

}  // namespace situ3d::test
