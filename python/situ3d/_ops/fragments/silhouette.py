"""Soft silhouettes in one step."""

import math
from typing import Any

from torch import Tensor

from situ3d._ops.raster.rasterize import MAX_RESOLUTION
from situ3d._runtime.arguments import faces_per_image, height_and_width, per_vertex, real
from situ3d._runtime.constants import per_image
from situ3d._runtime.kernel import Backward, Kernel, Outputs, Run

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
    sigma = real("sigma", sigma)
    positions = per_vertex("positions", positions, "4")
    alpha: Tensor = _soft_silhouette(
        positions,
        faces_per_image(faces),
        None if near is None else per_image("near", near, positions).detach(),
        sigma,
        sigma * _BLUR_PER_SIGMA if blur is None else real("blur", blur),
        bool(cull_backfaces),
        *height_and_width("resolution", resolution, MAX_RESOLUTION),
    )[0]
    return alpha


@Kernel
def _soft_silhouette(
    run: Run,
    positions: Tensor,
    faces: Tensor,
    near: Tensor | None,
    sigma: float,
    blur: float,
    cull_backfaces: bool,
    height: int,
    width: int,
) -> Outputs:
    images = (faces if positions.shape[0] == 1 else positions).shape[0]
    alpha = positions.new_empty(images, height, width)
    run(positions, faces, near, sigma, blur, cull_backfaces, alpha)
    return (alpha,)


@_soft_silhouette.gradient(keep_outputs=[0], editable=True)
def _(back: Backward, *arguments: Any) -> Outputs:
    (grad,) = _soft_silhouette_backward(*arguments[:3], *back.kept, *back.grads, *arguments[3:6])
    return grad, None, None


@Kernel
def _soft_silhouette_backward(
    run: Run,
    positions: Tensor,
    faces: Tensor,
    near: Tensor | None,
    alpha: Tensor,
    grad_alpha: Tensor,
    sigma: float,
    blur: float,
    cull_backfaces: bool,
) -> Outputs:
    grad_positions = positions.new_empty(*positions.shape)
    run(positions, faces, near, alpha, grad_alpha, sigma, blur, cull_backfaces, grad_positions)
    return (grad_positions,)
