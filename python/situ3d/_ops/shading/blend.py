"""Blending the layers of each pixel into a colour and an alpha."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from situ3d._ops.fragments.rasterize import Fragments, checked, face_ids, per_layer
from situ3d._runtime.arguments import choice, real
from situ3d._runtime.constants import per_image, side_by_side
from situ3d._runtime.kernel import Backward, Kernel, Outputs, Run, empty_like_if

_HARD, _SIGMOID, _SOFTMAX = range(3)
_MODES = {"hard": _HARD, "sigmoid": _SIGMOID, "softmax": _SOFTMAX}


def blend(
    colors: Tensor | None,
    fragments: Fragments,
    *,
    mode: str = "softmax",
    sigma: float | Tensor = 1e-4,
    gamma: float | Tensor = 1e-4,
    background: float | Sequence[float] | Tensor = 1.0,
    near: float | Tensor = 1.0,
    far: float | Tensor = 100.0,
) -> Tensor:
    """The picture, as [images, height, width, channels + 1] with alpha last.

    A layer's opacity is sigmoid(-distance / sigma), and alpha is one less the product of what the
    layers let through. Every tensor gets a gradient.

    Args:
        colors: [images, height, width, k, channels], or None for white, as in a silhouette.
        fragments: From `rasterize_soft`.
        mode: `"softmax"` takes a mean of the layers, weighted by opacity and by
            exp(-depth / (gamma (far - near))); the background lies at `far`. `"sigmoid"` takes the
            first layer's colour. `"hard"` takes that or the background, with an alpha of 1 or 0.
        background: A number, or one for each channel.
        sigma, gamma, near, far: Numbers or [images].
    """
    ids, depths, _, distances = checked(fragments)
    number = choice("mode", mode, _MODES)
    ids = face_ids(ids)
    colors = None if colors is None else per_layer("colors", colors, "channels")
    channels = 3 if colors is None else colors.shape[-1]
    tensors: list[Tensor | None] = [colors, None, None, None, None]
    if number != _HARD:
        distances = per_layer("distances", distances)
        if isinstance(sigma, Tensor):
            distances, sigma = distances / _per_image_layers("sigma", sigma, distances), 1.0
        tensors[1] = distances
    if number != _SIGMOID:
        tensors[3] = _background(background, ids, channels)
    if number == _SOFTMAX:
        tensors[2], tensors[4], gamma = _with_range(per_layer("depths", depths), near, far, gamma)
    widths = (
        real("sigma", 0 if number == _HARD else sigma),
        real("gamma", gamma if number == _SOFTMAX else 0),
    )
    image: Tensor = _blend(ids, *tensors, number, *widths)[0]
    return image


def _background(background: Any, like: Tensor, channels: int) -> Tensor:
    if isinstance(background, Tensor) and background.ndim > 1:
        raise ValueError(f"`background` must have shape [channels], got {list(background.shape)}")
    values = per_image("background", background, like)
    if len(values) not in (1, channels):
        raise ValueError(f"`background` must have 1 or {channels} channels, got {len(values)}")
    return values.expand(channels)


def _per_image_layers(name: str, value: Any, like: Tensor) -> Tensor:
    return side_by_side({name: per_image(name, value, like)[:, None]}, len(like))[:, None, None]


def _with_range(depths: Tensor, near: Any, far: Any, gamma: Any) -> tuple[Tensor, Tensor, float]:
    ends = {"near": per_image("near", near, depths), "far": per_image("far", far, depths)}
    both = side_by_side({name: end[:, None] for name, end in ends.items()}, len(depths))
    if not both.requires_grad and not isinstance(gamma, Tensor):
        return depths, both, gamma
    # The kernel differentiates only depths, so the rest goes into them.
    near, far = both[:, None, None, None].unbind(-1)
    scaled = (depths - far) / ((far - near) * _per_image_layers("gamma", gamma, depths))
    return scaled, torch.arange(-1.0, 1.0, dtype=both.dtype, device=both.device)[None], 1.0


@Kernel
def _blend(
    run: Run,
    ids: Tensor,
    colors: Tensor | None,
    distances: Tensor | None,
    depths: Tensor | None,
    background: Tensor | None,
    depth_range: Tensor | None,
    mode: int,
    sigma: float,
    gamma: float,
) -> Outputs:
    channels = 3 if colors is None else colors.shape[-1]
    image = ids.new_empty(*ids.shape[:3], channels + 1, dtype=torch.float32)
    record = None if distances is None else image.new_empty(*ids.shape[:3], 4)
    run(ids, colors, distances, depths, background, depth_range, mode, sigma, gamma, image, record)
    return image, record


@_blend.gradient(keep_outputs=[0, 1], editable=True)
def _(back: Backward, *arguments: Any) -> Outputs:
    tensors, options = arguments[:6], arguments[6:]
    image, record = back.kept
    kept = image, None if tensors[2] is None else record
    *grads, per_pixel = _blend_backward(*tensors, *kept, back.grads[0], *options, *back.wanted[1:5])
    return None, *grads, per_pixel.sum((0, 1, 2)) if back.wanted[4] else None, None


@Kernel
def _blend_backward(
    run: Run,
    ids: Tensor,
    colors: Tensor | None,
    distances: Tensor | None,
    depths: Tensor | None,
    background: Tensor | None,
    depth_range: Tensor | None,
    image: Tensor,
    record: Tensor | None,
    grad_image: Tensor,
    mode: int,
    sigma: float,
    gamma: float,
    for_colors: bool,
    for_distances: bool,
    for_depths: bool,
    for_background: bool,
) -> Outputs:
    outputs = (
        empty_like_if(for_colors, colors),
        empty_like_if(for_distances, distances),
        empty_like_if(for_depths, depths),
        image.new_empty(*image.shape[:3], image.shape[3] - 1) if for_background else None,
    )
    inputs = ids, colors, distances, depths, background, depth_range
    run(*inputs, image, record, grad_image, mode, sigma, gamma, *outputs)
    return outputs
