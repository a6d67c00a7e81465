"""The interface of softmax-splatting, as it is now and as it was before 2022."""

import math
from typing import Any

import torch
from torch import Tensor

from situ3d._ops.flow.warping import splat
from situ3d._runtime.arguments import choice

from ._errors import naming, renaming

__all__ = ["FunctionSoftsplat", "ModuleSoftsplat", "softsplat", "softsplat_func"]

_EPSILON = 1e-7
_LOW_METRIC = -4.0
_MODES = {"sum": "sum", "avg": "average", "linear": "linear", "soft": "softmax"}
# suffix: (epsilon, min_divisor)
_GUARDS = {
    "": (_EPSILON, 0.0),
    "-addeps": (_EPSILON, 0.0),
    "-zeroeps": (0.0, 0.0),
    "-clipeps": (0.0, _EPSILON),
}
_SPELLINGS = {
    name + suffix: (mode, *guard)
    for name, mode in _MODES.items()
    for suffix, guard in _GUARDS.items()
}
_LEGACY_MODES = {"summation": "sum", "average": "average", "linear": "linear", "softmax": "softmax"}
_splat_with_early_names = renaming(image="tensorInput", flow="tensorFlow", metric="tensorMetric")(
    splat
)


@renaming(image="tenIn", flow="tenFlow", metric="tenMetric")
def softsplat(
    tenIn: Tensor,
    tenFlow: Tensor,
    tenMetric: Tensor | None,
    strMode: str,
    return_norm: bool = False,
) -> Any:
    """The warped image, or with `return_norm` the weighted sum and what it would be divided by."""
    mode, epsilon, least = choice("strMode", strMode, _SPELLINGS)
    image, tenFlow, tenMetric = map(_as_float32, (tenIn, tenFlow, tenMetric))
    if strMode.startswith("sum"):
        return splat(image, tenFlow, tenMetric if strMode == "sum" else None, mode="sum")
    if strMode.startswith("avg-"):
        # Upstream appends no weights here, so the last channel is taken for them.
        sums = splat(image, tenFlow, mode="sum")
        sums, divisor = sums[:, :-1], _divisor(sums[:, -1:], epsilon, least)
        return (sums, divisor) if return_norm else sums / divisor
    if not return_norm:
        if strMode in ("linear", "soft"):  # With a suffix, the program has asked for the 1e-7.
            tenMetric = _clear_of_epsilon(tenMetric, mode)
        return splat(image, tenFlow, tenMetric, mode=mode, epsilon=epsilon, min_divisor=least)
    warped, weights = splat(
        image,
        tenFlow,
        tenMetric,
        mode=mode,
        epsilon=epsilon,
        min_divisor=least,
        return_weights=True,
    )
    divisor = _divisor(weights, epsilon, least)
    return warped * divisor, divisor


class softsplat_func:
    @staticmethod
    def apply(tenIn: Tensor, tenFlow: Tensor) -> Any:
        return softsplat(tenIn, tenFlow, None, "sum")


@renaming(image="tenInput", flow="tenFlow", metric="tenMetric")
def FunctionSoftsplat(
    tenInput: Any = None,
    tenFlow: Any = None,
    tenMetric: Tensor | None = None,
    strType: Any = None,
    *,
    tensorInput: Tensor | None = None,
    tensorFlow: Tensor | None = None,
    tensorMetric: Tensor | None = None,
) -> Tensor:
    """Takes its arguments under their earliest names too, which begin with `tensor`."""
    mode = choice("strType", strType, _LEGACY_MODES)
    image = tenInput if tensorInput is None else tensorInput
    flow = tenFlow if tensorFlow is None else tensorFlow
    metric = tenMetric if tensorMetric is None else tensorMetric
    image, flow, metric = map(_as_float32, (image, flow, metric))
    has_late_names = tensorInput is None and tensorFlow is None and tensorMetric is None
    run = splat if has_late_names else _splat_with_early_names
    return run(image, flow, metric if mode in ("linear", "softmax") else None, mode=mode)


class ModuleSoftsplat(torch.nn.Module):
    @naming
    def __init__(self, strType: str) -> None:
        super().__init__()
        choice("strType", strType, _LEGACY_MODES)
        self.strType = strType

    def forward(self, *tensors: Any, **named_tensors: Any) -> Tensor:
        return FunctionSoftsplat(*tensors, **{**named_tensors, "strType": self.strType})


def _as_float32(value: Any) -> Any:
    """Contiguous too, because callers `view` the result."""
    return value.float().contiguous() if isinstance(value, Tensor) else value


def _clear_of_epsilon(metric: Any, mode: str) -> Any:
    """Raises the weights of an image whose largest is small, which changes none of their ratios.

    Upstream's 1e-7 is there to fade the rims of holes, and would fade the whole of such an image.
    """
    if not isinstance(metric, Tensor) or metric.ndim != 4 or metric.numel() == 0:
        return metric
    if mode == "softmax":
        top = metric.detach().amax((1, 2, 3), keepdim=True)
        return metric + torch.threshold_(top.neg_().nan_to_num_(0, 0, 0), -_LOW_METRIC, 0)
    top = metric.detach().abs().amax((1, 2, 3), keepdim=True)
    return metric / top.where((top > 0) & (top < math.exp(_LOW_METRIC)), 1)


def _divisor(weights: Tensor, epsilon: float, least: float) -> Tensor:
    if epsilon:
        return weights + epsilon
    return weights.clamp(min=least) if least else weights.masked_fill(weights == 0, 1)
