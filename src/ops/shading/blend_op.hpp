// The definition of `blend`.
#pragma once

#include "runtime/operator/definition.hpp"
#include "situ3d/shading.hpp"

namespace situ3d {

struct BlendOp : Definition {
  Input<int64_t, 4> fragments = input("fragments", "images, height, width, layers");
  DiffInput<float, 5> colors =
      input("colors", "images, height, width, layers, channels").optional();
  DiffInput<float, 4> distances = input("distances", "images, height, width, layers").optional();
  DiffInput<float, 4> depths = input("depths", "images, height, width, layers").optional();
  /// The kernel gives each pixel's part of the gradient, for the caller to sum.
  DiffInput<float, 4> background =
      input("background", "channels").optional().gradient_shape("images, height, width, channels");
  Input<float, 2> depth_range = input("depth_range", "images or 1, 2").optional();
  Sizes channels = sizes("channels", "channels");
  Option<BlendMode> mode = option("mode").choices({"hard", "sigmoid", "softmax"});
  Option<float> sigma = option("sigma");
  Option<float> gamma = option("gamma");
  DiffOutput<float, 4> image =
      output("image", "images, height, width, channels + 1").kept_unless_edited();
  Output<float, 4> record = output("record", "images, height, width, 4").on_request().kept();

  void check(const Checker& check) const {
    check.that(fragments.row_size() > 0, "`fragments` must have a layer, got shape ",
               fragments.shape);
    check.at_most("fragments", fragments.row_size(), "layers", kMaxLayers);
    const auto require = [&](const char* name, bool present, bool needed) {
      check.that(present || !needed, "this mode needs `", name, "`, got none");
    };
    require("distances", distances.present, mode != BlendMode::hard);
    require("background", background.present, mode != BlendMode::sigmoid);
    require("depths", depths.present, mode == BlendMode::softmax);
    require("depth_range", depth_range.present, mode == BlendMode::softmax);
    require("record", record.present, image.grad.present && mode != BlendMode::hard);
    check.finite_and_not_negative("sigma", sigma);
    check.finite_and_not_negative("gamma", gamma);
  }

  template <Target>
  void forward(const Context& ctx) const;
  template <Target>
  void backward(const Context& ctx) const;
};

}  // namespace situ3d
