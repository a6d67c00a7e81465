// The definitions of the operators that move features between clouds.
#pragma once

#include <algorithm>

#include "runtime/operator/definition.hpp"
#include "situ3d/points.hpp"

namespace situ3d {

struct MovesFeatures : Definition {
  Declaration features_input() const {
    return input("features", "clouds, points, channels")
        .when("channels_first", "clouds, channels, points");
  }

  Declaration rows_output(const char* name) const {
    return output(name, "clouds, rows, channels").when("channels_first", "clouds, channels, rows");
  }

  template <class T, int Rank>
  static void check_extents(const Checker& check, const char* name, const View<T, Rank>& view) {
    check.at_most(name, std::max(view.shape[1], view.row_size()), "points, channels or neighbours",
                  kMaxPoints);
  }
};

struct GatherFeaturesOp : MovesFeatures {
  DiffInput<float, 3> features = features_input().not_kept();
  Input<int32_t, 2> indices = input("indices", "clouds, ...");
  Option<bool> channels_first = option("channels_first");
  DiffOutput<float, 3> gathered =
      output("gathered", "clouds, ..., channels").when("channels_first", "clouds, channels, ...");

  void check(const Checker& check) const {
    check_extents(check, "features", features);
    check_extents(check, "indices", indices);
  }

  template <Target>
  void forward(const Context& ctx) const;
  template <Target>
  void backward(const Context& ctx) const;
};

struct SumFeaturesOp : MovesFeatures {
  /// They are large and often edited in place, and only the gradient of the weights needs them.
  DiffInput<float, 3> features = features_input().kept_for("weights");
  Input<int32_t, 3> indices = input("indices", "clouds, rows, k");
  DiffInput<float, 3> weights = input("weights", "clouds, rows, k").optional();
  Option<bool> channels_first = option("channels_first");
  DiffOutput<float, 3> sums = rows_output("sums");

  void check(const Checker& check) const {
    check_extents(check, "features", features);
    check_extents(check, "indices", indices);
  }

  template <Target>
  void forward(const Context& ctx) const;
  template <Target>
  void backward(const Context& ctx) const;
};

struct MaxPoolFeaturesOp : MovesFeatures {
  DiffInput<float, 3> features = features_input().not_kept();
  Input<int32_t, 3> indices = input("indices", "clouds, rows, k").not_kept();
  Option<bool> channels_first = option("channels_first");
  DiffOutput<float, 3> maxima = rows_output("maxima");
  Output<int32_t, 3> sources = rows_output("sources").optional().kept();

  void check(const Checker& check) const {
    check_extents(check, "features", features);
    check_extents(check, "indices", indices);
  }

  template <Target>
  void forward(const Context& ctx) const;
  template <Target>
  void backward(const Context& ctx) const;
};

}  // namespace situ3d
