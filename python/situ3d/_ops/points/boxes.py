"""Points in oriented boxes."""

import torch
from torch import Tensor

from situ3d._runtime.arguments import PerCloud
from situ3d._runtime.operator import Operator
from situ3d._runtime.origin import Origin, origin_of

_points_in_boxes = Operator("points_in_boxes")


def points_in_boxes(points: Tensor, boxes: Tensor, *, lengths: PerCloud = None) -> Tensor:
    """[clouds, points, boxes], true where the box holds the point.

    Args:
        points: [clouds, points, 3].
        boxes: [clouds, boxes, 7]: the centre, the three sizes, and the yaw about z in radians.
            A box's top and bottom belong to it, and its sides do not.
    """
    return _search(points, boxes, lengths, True, False)[0].view(torch.bool)


def first_box(points: Tensor, boxes: Tensor, *, lengths: PerCloud = None) -> Tensor:
    """[clouds, points]: the lowest box that holds each point, or -1. See `points_in_boxes`."""
    return _search(points, boxes, lengths, False, True)[1]


def _search(points: Tensor, boxes: Tensor, lengths: PerCloud, *wanted: bool) -> tuple[Tensor, ...]:
    origin = origin_of(points, lengths, beside=boxes)
    if origin.offsets is not None:
        of_boxes = Origin(torch.nn.functional.pad(origin.offsets, (0, 4)))
        points, boxes = origin.subtract(points), of_boxes.subtract(boxes)
    return _points_in_boxes(points, boxes, lengths, *wanted)
