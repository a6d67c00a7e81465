"""Normals from a depth image."""

import math
from typing import Any

from torch import Tensor

from situ3d._runtime.arguments import floats, integer, real
from situ3d._runtime.kernel import Kernel, Outputs, Run


def depth_normals(
    depth: Tensor,
    focal_length: tuple[float, float],
    principal_point: tuple[float, float] | None = None,
    *,
    radius: int = 1,
    max_depth: float = math.inf,
    max_difference: float = math.inf,
    median: bool = False,
) -> Tensor:
    """[images, height, width, 3] unit normals that face the camera: x right, y down, z forward.

    Args:
        depth: [images, height, width]. Normals are zero where it is not in (0, `max_depth`).
        focal_length: (x, y), in pixels.
        principal_point: (x, y), from the centre of the first pixel. If None, each pixel is taken
            to lie on the optical axis.
        radius: The slope is fitted to the eight pixels this far away. A border as wide is zero.
        max_difference: A neighbour whose depth differs by this much is left out.
        median: Filters each component over 3 x 3 pixels, and does not renormalise.

    There is no gradient.
    """
    normals: Tensor = _depth_normals(
        floats("depth", depth, (3,), "[images, height, width]").detach(),
        *_pair("focal_length", focal_length),
        principal_point is not None,
        *_pair("principal_point", (0, 0) if principal_point is None else principal_point),
        integer("radius", radius, 1, 1024),
        real("max_depth", max_depth),
        real("max_difference", max_difference),
        bool(median),
    )[0]
    return normals


def _pair(name: str, value: Any) -> tuple[float, float]:
    try:
        x, y = value
    except (TypeError, ValueError):
        raise TypeError(f"`{name}` must be (x, y), got {value!r}") from None
    return real(name, x), real(name, y)


@Kernel
def _depth_normals(
    run: Run,
    depth: Tensor,
    focal_x: float,
    focal_y: float,
    centered: bool,
    center_x: float,
    center_y: float,
    radius: int,
    max_depth: float,
    max_difference: float,
    median: bool,
) -> Outputs:
    normals = depth.new_empty(*depth.shape, 3)
    camera = focal_x, focal_y, centered, center_x, center_y
    run(depth, *camera, radius, max_depth, max_difference, median, normals)
    return (normals,)
