"""The compiled functions that pointnet2_ops, VoteNet and PVN3D wrap in their own autograd."""

import torch
from torch import Tensor
from torch.nn.functional import pad

import situ3d
from situ3d._ops.points.features import feature_gradient
from situ3d._runtime.arguments import MAX_POINTS, cloud, floats, indices, integer

from .. import _pointnet
from .._errors import renaming

__all__ = [
    "ball_query",
    "furthest_point_sampling",
    "gather_points",
    "gather_points_grad",
    "group_points",
    "group_points_grad",
    "three_interpolate",
    "three_interpolate_grad",
    "three_nn",
]

_upstream_names = renaming(
    points="xyz", queries="new_xyz", indices="idx", weights="weight", k="nsample", count="npoint"
)


@_upstream_names
def furthest_point_sampling(xyz: Tensor, npoint: int) -> Tensor:
    xyz = cloud("xyz", xyz).detach()
    # Points at the origin are padding here, and are passed over unless they come first. Upstream's
    # bound for that would pass over the whole of a small cloud.
    squared = xyz.square().sum(2, keepdim=True)
    reach = pad(squared.nan_to_num(0, 0), (0, 0, 0, 1)).amax(1, keepdim=True)
    padding = squared <= (reach / 100).clamp(max=1e-3)
    padding[:, :1] = False
    samples = situ3d.farthest_points(xyz.masked_fill(padding, torch.nan), npoint)
    return _pointnet.require_points("xyz", xyz, samples).clamp_(min=0)


@_upstream_names
def ball_query(new_xyz: Tensor, xyz: Tensor, radius: float, nsample: int) -> Tensor:
    with torch.no_grad():
        found = situ3d.ball_query(xyz, new_xyz, nsample, radius).indices
    return _pointnet.padded_with_first(_pointnet.require_points("xyz", xyz, found))


@renaming(points="known", queries="unknown")
def three_nn(unknown: Tensor, known: Tensor) -> tuple[Tensor, Tensor]:
    return _pointnet.three_nn_squared("known", unknown, known)


@_upstream_names
def gather_points(features: Tensor, idx: Tensor) -> Tensor:
    return _pointnet.gather(features, idx)


group_points = gather_points


@_upstream_names
def three_interpolate(features: Tensor, idx: Tensor, weight: Tensor) -> Tensor:
    return _pointnet.three_interpolate(features, idx, weight)


@renaming(features_shape="grad_out", grad_sums="grad_out", indices="idx")
def gather_points_grad(grad_out: Tensor, idx: Tensor, n: int) -> Tensor:
    grad = floats("grad_out", grad_out, (3, 4), "[clouds, channels, ...]").flatten(2)
    rows = indices("idx", idx, "[clouds, ...]", (2, 3)).flatten(1)[..., None]
    return feature_gradient(grad, rows, None, integer("n", n, 0, MAX_POINTS)).to(grad_out.dtype)


group_points_grad = gather_points_grad


@renaming(features_shape="grad_out", grad_sums="grad_out", indices="idx", weights="weight")
def three_interpolate_grad(grad_out: Tensor, idx: Tensor, weight: Tensor, m: int) -> Tensor:
    grad = feature_gradient(grad_out, idx, weight, integer("m", m, 0, MAX_POINTS))
    return grad.to(grad_out.dtype)
