"""Farthest point sampling."""

from torch import Tensor

from situ3d._runtime.arguments import MAX_POINTS, PerCloud, cloud, integer, per_cloud
from situ3d._runtime.kernel import Kernel, Outputs, Run, new_indices


def farthest_points(
    points: Tensor, count: int, *, lengths: PerCloud = None, starts: PerCloud = None
) -> Tensor:
    """[clouds, count] indices, each of the point farthest from those before it.

    Args:
        points: [clouds, points, dimensions].
        count: No point is taken twice. Once a cloud has run out, its indices are -1.
        lengths: [clouds], how many points each cloud has.
        starts: [clouds], the first index of each. By default the lowest.
    """
    points = cloud("points", points).detach()
    samples: Tensor = _farthest_points(
        points,
        per_cloud("lengths", lengths, points),
        per_cloud("starts", starts, points),
        integer("count", count, 0, MAX_POINTS),
    )[0]
    return samples


def farthest_points_by_distance(
    distances: Tensor, count: int, *, lengths: PerCloud = None
) -> Tensor:
    """`farthest_points` from a [clouds, points, points] matrix of distances, starting at 0."""
    distances = cloud("distances", distances, "points").detach()
    samples: Tensor = _farthest_points_by_distance(
        distances, per_cloud("lengths", lengths, distances), integer("count", count, 0, MAX_POINTS)
    )[0]
    return samples


@Kernel
def _farthest_points(
    run: Run, points: Tensor, lengths: Tensor | None, starts: Tensor | None, count: int
) -> Outputs:
    samples = new_indices(points, points.shape[0], count)
    run(points, lengths, starts, samples)
    return (samples,)


@Kernel
def _farthest_points_by_distance(
    run: Run, distances: Tensor, lengths: Tensor | None, count: int
) -> Outputs:
    samples = new_indices(distances, distances.shape[0], count)
    run(distances, samples, lengths)
    return (samples,)
