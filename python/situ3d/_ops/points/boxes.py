"""Points in oriented boxes."""

import torch
from torch import Tensor

from situ3d._runtime.arguments import PerCloud, cloud, floats, per_cloud
from situ3d._runtime.kernel import Kernel, Outputs, Run, new_indices


def points_in_boxes(points: Tensor, boxes: Tensor, *, lengths: PerCloud = None) -> Tensor:
    """[clouds, points, boxes], true where the box holds the point.

    Args:
        points: [clouds, points, 3].
        boxes: [clouds, boxes, 7]: the centre, the three sizes, and the yaw about z in radians.
            A box's top and bottom belong to it, and its sides do not.
    """
    inside: Tensor = _points_in_boxes(*_checked(points, boxes, lengths), False)[0]
    return inside.view(torch.bool)


def first_box(points: Tensor, boxes: Tensor, *, lengths: PerCloud = None) -> Tensor:
    """[clouds, points]: the lowest box that holds each point, or -1. See `points_in_boxes`."""
    first: Tensor = _points_in_boxes(*_checked(points, boxes, lengths), True)[0]
    return first


def _checked(points: Tensor, boxes: Tensor, lengths: PerCloud) -> Outputs:
    points = cloud("points", points, "3").detach()
    boxes = floats("boxes", boxes, (3,), "[clouds, boxes, 7]").detach()
    return points, boxes, per_cloud("lengths", lengths, points)


@Kernel
def _points_in_boxes(
    run: Run, points: Tensor, boxes: Tensor, lengths: Tensor | None, only_first: bool
) -> Outputs:
    if only_first:
        result = new_indices(points, *points.shape[:2])
    else:
        result = points.new_empty(*points.shape[:2], boxes.shape[1], dtype=torch.uint8)
    run(points, boxes, lengths, None if only_first else result, result if only_first else None)
    return (result,)
