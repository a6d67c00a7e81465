"""From the world to the positions of `rasterize_soft`, for cameras as PyTorch3D describes them."""

from typing import Any

from torch import Tensor

from situ3d._runtime.arguments import floats
from situ3d._runtime.kernel import Backward, Kernel, Outputs, Run, empty_like_if


def project(points: Tensor, rotations: Tensor, translations: Tensor, projections: Tensor) -> Tensor:
    """See `Cameras` in fragments.hpp. The result is turned by half."""
    positions: Tensor = _project(
        floats("points", points, (3,), "[images, points, 3]"),
        floats("rotations", rotations, (3,), "[images, 3, 3]"),
        floats("translations", translations, (2,), "[images, 3]"),
        floats("projections", projections, (3,), "[images, 4, 4]"),
    )[0]
    return positions


@Kernel
def _project(
    run: Run, points: Tensor, rotations: Tensor, translations: Tensor, projections: Tensor
) -> Outputs:
    positions = points.new_empty(*points.shape[:2], 4)
    run(points, rotations, translations, projections, positions)
    return (positions,)


@_project.gradient()
def _(back: Backward, *tensors: Any) -> Outputs:
    for_cameras = any(back.wanted[1:])
    grad_points, rows = _project_backward(*tensors, *back.grads, back.wanted[0], for_cameras)
    if not for_cameras:
        return grad_points, None, None, None
    parts = rows[:, :3, :3], rows[:, 3, :3], rows[:, 4:]
    return grad_points, *(
        part.sum_to_size(like.shape) for part, like in zip(parts, tensors[1:], strict=True)
    )


@Kernel
def _project_backward(
    run: Run,
    points: Tensor,
    rotations: Tensor,
    translations: Tensor,
    projections: Tensor,
    grad_positions: Tensor,
    for_points: bool,
    for_cameras: bool,
) -> Outputs:
    outputs = (
        empty_like_if(for_points, points),
        points.new_empty(points.shape[0], 8, 4) if for_cameras else None,
    )
    run(points, rotations, translations, projections, grad_positions, *outputs)
    return outputs
