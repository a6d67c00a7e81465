"""The interface of `pointnet2_ops.pointnet2_utils`."""

import torch
from torch import Tensor

from .. import _pointnet
from .._errors import naming
from . import _ext

__all__ = [
    "GroupAll",
    "QueryAndGroup",
    "ball_query",
    "furthest_point_sample",
    "gather_operation",
    "grouping_operation",
    "three_interpolate",
    "three_nn",
]

furthest_point_sample = _ext.furthest_point_sampling
gather_operation = grouping_operation = _ext.gather_points
three_interpolate = _ext.three_interpolate


def ball_query(radius: float, nsample: int, xyz: Tensor, new_xyz: Tensor) -> Tensor:
    return _ext.ball_query(new_xyz, xyz, radius, nsample)


def three_nn(unknown: Tensor, known: Tensor) -> tuple[Tensor, Tensor]:
    squared, indices = _ext.three_nn(unknown, known)
    return squared.sqrt_(), indices


class QueryAndGroup(torch.nn.Module):
    def __init__(self, radius: float, nsample: int, use_xyz: bool = True) -> None:
        super().__init__()
        self.radius, self.nsample, self.use_xyz = radius, nsample, use_xyz

    @naming
    def forward(self, xyz: Tensor, new_xyz: Tensor, features: Tensor | None = None) -> Tensor:
        _pointnet.check_clouds("xyz", xyz, features)
        indices = ball_query(self.radius, self.nsample, xyz, new_xyz)
        offsets = grouping_operation(xyz.mT, indices) - new_xyz.mT[..., None]
        grouped = None if features is None else grouping_operation(features, indices)
        return _pointnet.with_coordinates(offsets, grouped, self.use_xyz)


class GroupAll(_pointnet.GroupAll):
    pass
