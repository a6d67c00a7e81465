#include "situ3d/flow.hpp"

#include <cmath>

#include "ops/flow/jobs.hpp"
#include "runtime/check.hpp"

namespace situ3d {
namespace {

template <class T>
T* data_of(const OptionalView<T, 4>& view) {
  return or_null(view).data;
}

FlowField check_flow(const Checker& check, const View<const float, 4>& flow) {
  const auto [images, two, height, width] = flow.shape;
  if (flow.size() == 0) return {};
  check.that(images * (height + 1) * (width + 2) <= kMaxFlowPixels,
             "`flow` may have about 2^31 pixels at most, got shape ", Shape(flow.shape));
  return {flow.data, static_cast<int32_t>(images), static_cast<int32_t>(height),
          static_cast<int32_t>(width)};
}

/// What the shape of an image implies for the other arguments.
struct Frames {
  FlowField flow;
  ImageLayout layout;
  std::array<int64_t, 4> map;
  std::array<int64_t, 4> record;

  template <class T>
  Frames(const Checker& check, const SplatInputs<T>& inputs, bool channels_last) {
    const auto& shape = inputs.image.shape;
    const int64_t channels = shape[channels_last ? 3 : 1];
    const int64_t height = shape[channels_last ? 1 : 2];
    const int64_t width = shape[channels_last ? 2 : 3];
    map = {shape[0], 1, height, width};
    record = {shape[0], height, width, 2};
    check.views({{"image", inputs.image, {kAny, kAny, kAny, kAny}},
                 {"flow", inputs.flow, {shape[0], 2, height, width}},
                 {"metric", inputs.metric, map}});
    check.at_most("image", channels, "channels", kMaxInt / 2);
    flow = check_flow(check, inputs.flow);
    using enum ImageLayout::Format;
    layout = {
        std::is_same_v<T, float> ? float32 : (std::is_same_v<T, Float16> ? float16 : bfloat16),
        static_cast<int32_t>(channels), channels_last ? 1 : flow.pixels(),
        channels_last ? channels : 1};
  }
};

Weighting check_weighting(const Checker& check, const SplatOptions& options, bool has_metric) {
  const bool softmax = options.mode == SplatMode::softmax;
  const bool needs_metric = softmax || options.mode == SplatMode::linear;
  check.that(has_metric || !needs_metric, "this mode needs a `metric`, got none");
  check.that(!has_metric || needs_metric, "this mode takes no `metric`, got one");
  const auto as_metric = [&](const char* name, float weight) {
    check.that(std::isfinite(weight) && weight >= 0, '`', name,
               "` must be finite and not negative, got ", weight);
    return softmax ? std::log(weight) : weight;
  };
  const float added = as_metric("epsilon", options.epsilon);
  const float least = as_metric("min_divisor", options.min_divisor);
  if (options.mode == SplatMode::sum) return {};
  using Limits = std::numeric_limits<float>;
  const float lowest = softmax ? Limits::lowest() : (has_metric ? Limits::min() : 1);
  return {options.mode, added, least, options.min_divisor > 0, std::max({added, least, lowest})};
}

template <class Job>
void dispatch_unless_empty(const Context& ctx, const Job& job) {
  if (job.flow.images > 0) dispatch(ctx, job);
}

}  // namespace

template <class T>
void splat(const Context& ctx, const SplatInputs<T>& inputs, const SplatOutputs<T>& outputs,
           SplatOptions options) {
  const Checker check("splat", ctx);
  const Frames frames(check, inputs, options.channels_last);
  const Weighting weighting = check_weighting(check, options, inputs.metric.has_value());
  check.views({{"warped", outputs.warped, inputs.image.shape},
               {"weights", outputs.weights, frames.map},
               {"record", outputs.record, frames.record}});
  dispatch_unless_empty(ctx, SplatJob{frames.flow, frames.layout, weighting, inputs.image.data,
                                      data_of(inputs.metric), outputs.warped.data,
                                      data_of(outputs.weights), data_of(outputs.record), true});
}

template <class T>
void splat_backward(const Context& ctx, const SplatInputs<T>& inputs,
                    const SplatResults<T>& results, OptionalView<const T, 4> grad_warped,
                    OptionalView<const float, 4> grad_weights, const FlowGradients<T>& gradients,
                    SplatOptions options) {
  const Checker check("splat_backward", ctx);
  const Frames frames(check, inputs, options.channels_last);
  const Weighting weighting = check_weighting(check, options, inputs.metric.has_value());
  check.views({{"warped", results.warped, inputs.image.shape},
               {"record", results.record, frames.record},
               {"grad_warped", grad_warped, inputs.image.shape},
               {"grad_weights", grad_weights, frames.map},
               {"grad_image", gradients.image, inputs.image.shape},
               {"grad_flow", gradients.flow, inputs.flow.shape},
               {"grad_metric", gradients.metric, frames.map}});
  check.that(options.mode == SplatMode::sum || (results.warped && results.record),
             "this mode needs both `warped` and `record`");
  check.that(inputs.metric || !gradients.metric, "`grad_metric` needs a `metric`, got none");
  dispatch_unless_empty(
      ctx, PullJob{frames.flow, frames.layout, weighting, inputs.image.data, data_of(inputs.metric),
                   data_of(results.warped), data_of(results.record), data_of(grad_warped),
                   data_of(grad_weights), data_of(gradients.image), data_of(gradients.flow),
                   data_of(gradients.metric)});
}

template <class T>
void warp(const Context& ctx, View<const T, 4> image, View<const float, 4> flow, View<T, 4> warped,
          bool channels_last) {
  const Checker check("warp", ctx);
  const Frames frames(check, SplatInputs<T>{image, flow}, channels_last);
  check.views({{"warped", warped, image.shape}});
  PullJob pull = {};
  pull.flow = frames.flow;
  pull.layout = frames.layout;
  pull.grad_warped = image.data;
  pull.grad_image = warped.data;
  pull.saturates = true;
  dispatch_unless_empty(ctx, pull);
}

template <class T>
void warp_backward(const Context& ctx, View<const T, 4> image, View<const float, 4> flow,
                   View<const T, 4> grad_warped, OptionalView<T, 4> grad_image,
                   OptionalView<float, 4> grad_flow, bool channels_last) {
  const Checker check("warp_backward", ctx);
  const Frames frames(check, SplatInputs<T>{image, flow}, channels_last);
  check.views({{"grad_warped", grad_warped, image.shape},
               {"grad_image", grad_image, image.shape},
               {"grad_flow", grad_flow, flow.shape}});
  if (grad_image) {
    // A gradient must overflow rather than saturate, or a loss scaler would not notice.
    dispatch_unless_empty(ctx, SplatJob{frames.flow, frames.layout, Weighting{}, grad_warped.data,
                                        nullptr, grad_image->data, nullptr, nullptr, false});
  }
  if (grad_flow) {
    splat_backward<T>(ctx, {grad_warped, flow}, {}, image, {}, {{}, grad_flow},
                      {.mode = SplatMode::sum, .channels_last = channels_last});
  }
}

void flow_colors(const Context& ctx, View<const float, 4> flow, View<float, 4> colors,
                 float max_length) {
  const Checker check("flow_colors", ctx);
  const auto [images, two, height, width] = flow.shape;
  check.views(
      {{"flow", flow, {kAny, 2, kAny, kAny}}, {"colors", colors, {images, 3, height, width}}});
  check.that(std::isfinite(max_length) && max_length >= 0,
             "`max_length` must be finite and not negative, got ", max_length);
  dispatch_unless_empty(ctx, FlowColorsJob{check_flow(check, flow), colors.data, max_length});
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define SITU3D_INSTANTIATE(T)                                                                   \
  template void splat(const Context&, const SplatInputs<T>&, const SplatOutputs<T>&,            \
                      SplatOptions);                                                            \
  template void splat_backward(const Context&, const SplatInputs<T>&, const SplatResults<T>&,   \
                               OptionalView<const T, 4>, OptionalView<const float, 4>,          \
                               const FlowGradients<T>&, SplatOptions);                          \
  template void warp(const Context&, View<const T, 4>, View<const float, 4>, View<T, 4>, bool); \
  template void warp_backward(const Context&, View<const T, 4>, View<const float, 4>,           \
                              View<const T, 4>, OptionalView<T, 4>, OptionalView<float, 4>, bool)
// NOLINTEND(bugprone-macro-parentheses)

SITU3D_INSTANTIATE(float);
SITU3D_INSTANTIATE(Float16);
SITU3D_INSTANTIATE(BFloat16);

}  // namespace situ3d
