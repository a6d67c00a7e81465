"""Warping images along optical flow, and pictures of flow."""

from typing import Literal, overload

import torch
from torch import Tensor

from situ3d._runtime.arguments import choice, floats, real, stored_floats
from situ3d._runtime.kernel import Backward, Kernel, Outputs, Run, empty_like_if

_MODES = {"sum": 0, "average": 1, "linear": 2, "softmax": 3}


@overload
def splat(
    image: Tensor,
    flow: Tensor,
    metric: Tensor | None = None,
    *,
    mode: str | None = None,
    epsilon: float = 0.0,
    min_divisor: float = 0.0,
    return_weights: Literal[False] = False,
) -> Tensor: ...
@overload
def splat(
    image: Tensor,
    flow: Tensor,
    metric: Tensor | None = None,
    *,
    mode: str | None = None,
    epsilon: float = 0.0,
    min_divisor: float = 0.0,
    return_weights: Literal[True],
) -> tuple[Tensor, Tensor]: ...
def splat(
    image: Tensor,
    flow: Tensor,
    metric: Tensor | None = None,
    *,
    mode: str | None = None,
    epsilon: float = 0.0,
    min_divisor: float = 0.0,
    return_weights: bool = False,
) -> Tensor | tuple[Tensor, Tensor]:
    """Forward warping: pushes each pixel along its flow, onto the four pixels where it lands.

    Args:
        image: [images, channels, height, width]. The result keeps a channels-last memory format,
            and the dtypes float16 and bfloat16.
        flow: [images, 2, height, width], in pixels to the right and down. A pixel whose flow is not
            finite contributes nothing.
        metric: [images, 1, height, width], how much each pixel counts where several meet.
        mode: `"sum"` adds up what arrives. `"average"`, `"linear"` and `"softmax"` take a mean,
            weighted by one, the metric and its exponential; it is zero where the weights sum to
            zero. Default: `"softmax"` if there is a metric, else `"average"`.
        epsilon: Added to the sum of weights where a mean divides by it, to fade the rims of holes.
        min_divisor: If positive, smaller divisors are raised to it.
        return_weights: Also gives the sum of weights, as float32 [images, 1, height, width].
    """
    image, channels_last = _as_stored(image)
    flow = _flow_of(flow)
    if metric is not None:
        metric = floats("metric", metric, (4,), "[images, 1, height, width]")
    if mode is None:
        mode = "average" if metric is None else "softmax"
    number = choice("mode", mode, _MODES)
    learns = (
        image.requires_grad or flow.requires_grad or (metric is not None and metric.requires_grad)
    )
    recorded = learns and mode != "sum" and torch.is_grad_enabled()
    options = number, real("epsilon", epsilon), real("min_divisor", min_divisor), channels_last
    warped, weights, _ = _splat(image, flow, metric, *options, bool(return_weights), recorded)
    result = _as_given(warped, channels_last)
    return (result, weights) if return_weights else result


def warp(image: Tensor, flow: Tensor) -> Tensor:
    """Backward warping: each pixel reads `image` bilinearly where its flow points.

    The arguments are those of `splat`. Beyond the border, and along a flow that is not finite, the
    image is zero.
    """
    image, channels_last = _as_stored(image)
    return _as_given(_warp(image, _flow_of(flow), channels_last)[0], channels_last)


def flow_colors(flow: Tensor, max_length: float | None = None) -> Tensor:
    """The Middlebury picture of a flow: hue for direction, and saturation for length.

    Args:
        flow: [images, 2, height, width] or [2, height, width]. The result has RGB in [0, 1] in
            place of the 2. A vector that is NaN or has a component above 1e9 is black.
        max_length: The length that gets full saturation; longer vectors are dimmed. Default: the
            longest in each image.
    """
    flow = floats("flow", flow, (3, 4), "[images, 2, height, width] or [2, height, width]").detach()
    length = 0.0 if max_length is None else real("max_length", max_length)
    if max_length is not None and not length > 0:
        raise ValueError(f"`max_length` must be positive, got {max_length}")
    colors: Tensor = _flow_colors(flow if flow.ndim == 4 else flow[None], length)[0]
    return colors if flow.ndim == 4 else colors[0]


def _flow_of(flow: Tensor) -> Tensor:
    return floats("flow", flow, (4,), "[images, 2, height, width]")


def _as_stored(image: Tensor) -> tuple[Tensor, bool]:
    """With its axes in the order of memory, and whether that put the channels last."""
    image = stored_floats("image", image, (4,), "[images, channels, height, width]")
    if image.is_contiguous() or image.stride(1) != 1:
        return image, False
    return image.permute(0, 2, 3, 1), True


def _as_given(image: Tensor, channels_last: bool) -> Tensor:
    return image.permute(0, 3, 1, 2) if channels_last else image


@Kernel
def _splat(
    run: Run,
    image: Tensor,
    flow: Tensor,
    metric: Tensor | None,
    mode: int,
    epsilon: float,
    min_divisor: float,
    channels_last: bool,
    with_weights: bool,
    recorded: bool,
) -> Outputs:
    images, _, height, width = flow.shape
    outputs = (
        image.new_empty(*image.shape),
        flow.new_empty(images, 1, height, width) if with_weights else None,
        flow.new_empty(images, height, width, 2) if recorded else None,
    )
    run(image, flow, metric, mode, epsilon, min_divisor, channels_last, *outputs)
    return outputs


@_splat.gradient(keep_outputs=(0, 2), editable=True)
def _(
    back: Backward, image: Tensor, flow: Tensor, metric: Tensor | None, *options: bool
) -> Outputs:
    *options_of_both, with_weights, recorded = options
    kept = back.kept if recorded else (None, None)
    grads = back.grads[0], back.grads[1] if with_weights else None
    dtype = image.dtype
    if recorded and dtype != torch.float32 and any(back.wanted[1:]):
        # These gradients are differences from the result, whose rounding would swamp them.
        image = image.float()
        kept = _splat(image, flow, metric, *options)[::2]
        grads = None if grads[0] is None else grads[0].float(), grads[1]
    grad_image, *rest = _splat_backward(
        image, flow, metric, *kept, *grads, *options_of_both, *back.wanted
    )
    return grad_image.to(dtype) if back.wanted[0] else None, *rest


@Kernel
def _splat_backward(
    run: Run,
    image: Tensor,
    flow: Tensor,
    metric: Tensor | None,
    warped: Tensor | None,
    record: Tensor | None,
    grad_warped: Tensor | None,
    grad_weights: Tensor | None,
    mode: int,
    epsilon: float,
    min_divisor: float,
    channels_last: bool,
    for_image: bool,
    for_flow: bool,
    for_metric: bool,
) -> Outputs:
    outputs = (
        empty_like_if(for_image, image),
        empty_like_if(for_flow, flow),
        empty_like_if(for_metric, metric),
    )
    tensors = image, flow, metric, warped, record, grad_warped, grad_weights
    run(*tensors, mode, epsilon, min_divisor, channels_last, *outputs)
    return outputs


@Kernel
def _warp(run: Run, image: Tensor, flow: Tensor, channels_last: bool) -> Outputs:
    warped = image.new_empty(*image.shape)
    run(image, flow, warped, channels_last)
    return (warped,)


@_warp.gradient()
def _(back: Backward, image: Tensor, flow: Tensor, channels_last: bool) -> Outputs:
    results: Outputs = _warp_backward(image, flow, back.grads[0], channels_last, *back.wanted)
    return results


@Kernel
def _warp_backward(
    run: Run,
    image: Tensor,
    flow: Tensor,
    grad_warped: Tensor,
    channels_last: bool,
    for_image: bool,
    for_flow: bool,
) -> Outputs:
    outputs = empty_like_if(for_image, image), empty_like_if(for_flow, flow)
    run(image, flow, grad_warped, *outputs, channels_last)
    return outputs


@Kernel
def _flow_colors(run: Run, flow: Tensor, max_length: float) -> Outputs:
    images, _, height, width = flow.shape
    colors = flow.new_empty(images, 3, height, width)
    run(flow, colors, max_length)
    return (colors,)
