// The definitions of `splat`, `warp` and `flow_colors`.
#pragma once

#include <algorithm>
#include <cmath>

#include "ops/flow/jobs.hpp"
#include "runtime/operator/definition.hpp"

namespace situ3d {

inline void check_flow(const Checker& check, const View<const float, 4>& flow) {
  const auto [images, two, height, width] = flow.shape;
  check.that(flow.size() == 0 || images <= kMaxFlowPixels / ((height + 1) * (width + 2)),
             "`flow` may have about 2^31 pixels at most, got shape ", flow.shape);
}

/// With no images if the flow is empty.
inline FlowField field_of(const View<const float, 4>& flow) {
  if (flow.size() == 0) return {};
  return {flow.data, static_cast<int32_t>(flow.shape[0]), static_cast<int32_t>(flow.shape[2]),
          static_cast<int32_t>(flow.shape[3])};
}

struct AlongFlow : Definition {
  static constexpr const char* kPlanes = "images, channels, height, width";
  static constexpr const char* kPixels = "images, height, width, channels";

  DiffInput<AnyFloat, 4> image = input("image", kPlanes).when("channels_last", kPixels);
  DiffInput<float, 4> flow = input("flow", "images, 2, height, width");
  Option<bool> channels_last = option("channels_last");

  void check(const Checker& check) const { check_flow(check, flow); }

  /// Runs `job` on this flow and on images that are laid out like `image`.
  template <Target On, class Job>
  void run(const Context& ctx, Job job) const {
    using enum ImageLayout::Format;
    const int64_t channels = image.shape[channels_last ? 3 : 1];
    job.flow = field_of(flow);
    job.layout = {image.dtype == DType::float32
                      ? float32
                      : (image.dtype == DType::float16 ? float16 : bfloat16),
                  static_cast<int32_t>(channels), channels_last ? 1 : job.flow.pixels(),
                  channels_last ? channels : 1};
    if (job.flow.images > 0) job.template run<On>(ctx);
  }
};

struct SplatOp : AlongFlow {
  DiffInput<float, 4> metric = input("metric", "images, 1, height, width").optional();
  Option<SplatMode> mode = option("mode").choices({"sum", "average", "linear", "softmax"});
  Option<float> epsilon = option("epsilon");
  Option<float> min_divisor = option("min_divisor");
  DiffOutput<AnyFloat, 4> warped =
      output("warped", kPlanes).when("channels_last", kPixels).optional().kept_unless_edited();
  DiffOutput<float, 4> weights = output("weights", "images, 1, height, width").on_request();
  Output<float, 4> record = output("record", "images, height, width, 2").on_request().kept();

  void check(const Checker& check) const {
    check_flow(check, flow);
    const bool needs_metric = mode == SplatMode::softmax || mode == SplatMode::linear;
    check.that(metric.present || !needs_metric, "this mode needs a `metric`, got none");
    check.that(!metric.present || needs_metric, "this mode takes no `metric`, got one");
    check.finite_and_not_negative("epsilon", epsilon);
    check.finite_and_not_negative("min_divisor", min_divisor);
  }

  SplatWeighting weighting() const {
    if (mode == SplatMode::sum) return {};
    using Limits = std::numeric_limits<float>;
    const bool softmax = mode == SplatMode::softmax;
    const float added = softmax ? std::log(epsilon.value) : epsilon.value;
    const float least = softmax ? std::log(min_divisor.value) : min_divisor.value;
    const float lowest = softmax ? Limits::lowest() : (metric.present ? Limits::min() : 1);
    return {mode, added, least, min_divisor > 0, std::max({added, least, lowest})};
  }

  template <Target On>
  void forward(const Context& ctx) const {
    run<On>(ctx, SplatJob{.weighting = weighting(),
                          .image = image.data,
                          .metric = metric.data,
                          .warped = warped.data,
                          .weights = weights.data,
                          .record = record.data,
                          .saturates = true});
  }

  template <Target On>
  void backward(const Context& ctx) const {
    const Checker check("splat_backward");
    check.that(mode == SplatMode::sum || (warped.present && record.present),
               "this mode needs both `warped` and `record`");
    check.that(metric.present || !metric.grad.present, "`grad_metric` needs a `metric`, got none");
    run<On>(ctx, PullJob{.weighting = weighting(),
                         .image = image.data,
                         .metric = metric.data,
                         .warped = warped.data,
                         .record = record.data,
                         .grad_warped = warped.grad.data,
                         .grad_weights = weights.grad.data,
                         .grad_image = image.grad.data,
                         .grad_flow = flow.grad.data,
                         .grad_metric = metric.grad.data});
  }
};

/// The transpose of a splat that sums, so each pass of one is the other's opposite pass.
struct WarpOp : AlongFlow {
  DiffOutput<AnyFloat, 4> warped = output("warped", kPlanes).when("channels_last", kPixels);

  template <Target On>
  void forward(const Context& ctx) const {
    run<On>(ctx, PullJob{.grad_warped = image.data, .grad_image = warped.data, .saturates = true});
  }

  template <Target On>
  void backward(const Context& ctx) const {
    // A gradient must overflow rather than saturate, or a loss scaler would not notice.
    if (image.grad.present)
      run<On>(ctx, SplatJob{.image = warped.grad.data, .warped = image.grad.data});
    if (!flow.grad.present) return;
    run<On>(
        ctx,
        PullJob{.image = warped.grad.data, .grad_warped = image.data, .grad_flow = flow.grad.data});
  }
};

struct FlowColorsOp : Definition {
  Input<float, 4> flow = input("flow", "images?, 2, height, width");
  Option<float> max_length = option("max_length").optional();
  Output<float, 4> colors = output("colors", "images?, 3, height, width");

  void check(const Checker& check) const {
    check_flow(check, flow);
    check.that(!max_length.present || (std::isfinite(max_length.value) && max_length > 0),
               "`max_length` must be finite and positive, got ", max_length.value);
  }

  template <Target>
  void forward(const Context& ctx) const;
};

}  // namespace situ3d
