"""From the world to the positions of `rasterize_soft`, for cameras as PyTorch3D describes them."""

from typing import Any

from torch import Tensor

from situ3d._runtime.operator import Operator

_project = Operator("project")


def project(points: Tensor, rotations: Tensor, translations: Tensor, projections: Tensor) -> Tensor:
    """See `Cameras` in fragments.hpp. The result is turned by half."""
    return _project(points, rotations, translations, projections, True)[0]


@_project.gradient
def _(*arguments: Any) -> tuple[Tensor | None, ...]:
    points, *cameras, grad_positions, for_points = arguments[:6]
    *for_parts, half_turn = arguments[6:]
    grad_points, _, _, rows = _project.backward(
        points, *cameras, grad_positions, for_points, False, False, any(for_parts), half_turn
    )
    if rows is None:
        return grad_points, None, None, None
    parts = rows[:, :3, :3], rows[:, 3, :3], rows[:, 4:]
    return grad_points, *(
        part.sum_to_size(like.shape) for part, like in zip(parts, cameras, strict=True)
    )
