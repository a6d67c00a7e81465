"""Subsampling on a voxel grid."""

from typing import NamedTuple

import torch
from torch import Tensor

from situ3d._runtime.arguments import PerCloud, cloud, indices, per_cloud, real
from situ3d._runtime.kernel import Backward, Kernel, Outputs, Run, new_indices

from .features import gather_features


class Voxels(NamedTuple):
    """Padded with zeros to the size of the input, since counting them would wait for the GPU."""

    points: Tensor
    """[clouds, points, 3]: the mean of each occupied voxel, in order of z, then y, then x."""

    lengths: Tensor
    """[clouds]: how many voxels each cloud has."""

    assignment: Tensor
    """[clouds, points]: the voxel of each input point, or -1."""

    features: Tensor | None = None
    labels: Tensor | None = None


def voxel_subsample(
    points: Tensor,
    size: float,
    *,
    features: Tensor | None = None,
    labels: Tensor | None = None,
    lengths: PerCloud = None,
) -> Voxels:
    """Keeps one point for each occupied cell of a grid that has a corner at the origin.

    Args:
        points: [clouds, points, 3].
        size: The side of a cell.
        features: [clouds, points, channels], to be averaged. Means pass gradients.
        labels: [clouds, points], within int32. A voxel gets its most frequent, then lowest.
    """
    points = cloud("points", points, "3")
    lengths = per_cloud("lengths", lengths, points)
    grid = _voxelize(points.detach(), lengths, real("size", size))
    _, ends, assignment = grid
    if features is not None:
        features = _like(points, "features", cloud("features", features, "channels"))
        features = _voxel_means(features, *grid)[0]
    if labels is not None:
        # Labels are values, not places, so a negative one stays as it is.
        indices("labels", labels, "[clouds, points]")
        labels = _voxel_labels(_like(points, "labels", labels.int()), *grid)[0]
    counts = (ends > 0).sum(1, dtype=torch.int32)
    return Voxels(_voxel_means(points, *grid)[0], counts, assignment, features, labels)


def _like(points: Tensor, name: str, values: Tensor) -> Tensor:
    if values.shape[:2] != points.shape[:2] or values.device != points.device:
        raise ValueError(
            f"`{name}` must start with shape {list(points.shape[:2])} on {points.device} like "
            f"`points`, got {list(values.shape)} on {values.device}"
        )
    return values


@Kernel
def _voxelize(run: Run, points: Tensor, lengths: Tensor | None, size: float) -> Outputs:
    grid = [new_indices(points, *points.shape[:2]) for _ in range(3)]
    run(points, lengths, size, *grid)
    return grid


@Kernel
def _voxel_means(
    run: Run, values: Tensor, order: Tensor, ends: Tensor, assignment: Tensor
) -> Outputs:
    means = values.new_empty(*values.shape)
    run(values, order, ends, means)
    return (means,)


@_voxel_means.gradient(keep_inputs=lambda _: (False, False, True, True))
def _(back: Backward, values: None, order: None, ends: Tensor, assignment: Tensor) -> Outputs:
    sizes = torch.cat([ends[:, :1], ends[:, 1:] - ends[:, :-1]], 1).clamp(min=1)
    return gather_features(back.grads[0] / sizes[..., None], assignment), None, None, None


@Kernel
def _voxel_labels(
    run: Run, labels: Tensor, order: Tensor, ends: Tensor, assignment: Tensor
) -> Outputs:
    winners = new_indices(labels, *labels.shape)
    run(labels, order, ends, assignment, winners)
    return (winners,)
