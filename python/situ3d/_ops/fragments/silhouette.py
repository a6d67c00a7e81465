"""Soft silhouettes in one step."""

import math
from typing import Any

from torch import Tensor

from situ3d._runtime.arguments import real
from situ3d._runtime.operator import Operator

_soft_silhouette = Operator("soft_silhouette")
_layered_silhouette = Operator("layered_silhouette")

_BLUR_PER_SIGMA = math.log(1 / 1e-4 - 1)


def soft_silhouette(
    positions: Tensor,
    faces: Tensor,
    resolution: tuple[int, int],
    *,
    sigma: float = 1e-4,
    blur: float | None = None,
    near: float | Tensor | None = None,
    cull_backfaces: bool = False,
) -> Tensor:
    """The alpha [images, height, width] of `rasterize_soft` and a sigmoid `blend`, in one step.

    Every face that reaches a pixel counts, and no layers are stored. The arguments are those of the
    two functions, but `sigma` is a plain number. By default `blur` ends where a face's opacity has
    fallen to 1e-4.
    """
    if isinstance(sigma, Tensor):
        raise TypeError("`sigma` must be a number, got a tensor; `blend` can learn one")
    if blur is None:
        blur = real("sigma", sigma) * _BLUR_PER_SIGMA
    return _soft_silhouette(
        positions, faces, None, resolution, blur, near, True, cull_backfaces, sigma
    )[0]


def layered_silhouette(
    sigma: float,
    positions: Tensor,
    faces: Tensor,
    resolution: tuple[int, int],
    k: int,
    *options: Any,
) -> Tensor:
    """What a sigmoid `blend` without colours makes of `rasterize_batch`, with no layers stored.

    The arguments after `sigma` are those of `rasterize_batch`.
    """
    return _layered_silhouette(positions, faces, None, resolution, *options, sigma, k)[0]
