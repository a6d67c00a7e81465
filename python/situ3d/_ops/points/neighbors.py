"""Exact neighbour search, and what follows directly from it."""

from typing import NamedTuple

from torch import Tensor

from situ3d._runtime.arguments import MAX_POINTS, PerCloud, choice, cloud, integer, per_cloud, real
from situ3d._runtime.kernel import Backward, Kernel, Outputs, Run, empty_like_if, new_indices

# In the order of the enumeration in points.hpp.
_METRICS = {"squared": 0, "manhattan": 1}


class Neighbors(NamedTuple):
    """Both are [clouds, queries, k]. A slot with no point holds index -1 and distance 0."""

    indices: Tensor
    distances: Tensor
    """Differentiable with respect to points and queries. NaN for a query that is not finite."""


def knn(
    points: Tensor,
    queries: Tensor,
    k: int,
    *,
    lengths: PerCloud = None,
    query_lengths: PerCloud = None,
    metric: str = "squared",
) -> Neighbors:
    """The k points nearest to each query, nearest first. Equal distances go to the lower index.

    Args:
        points: [clouds, points, dimensions].
        queries: [clouds, queries, dimensions].
        lengths, query_lengths: [clouds], how many of each there are in each cloud.
        metric: "squared" for squared Euclidean distances, or "manhattan".
    """
    clouds = _clouds(points, queries, lengths, query_lengths)
    k = integer("k", k, 0, MAX_POINTS)
    return Neighbors(*_knn(*clouds, k, choice("metric", metric, _METRICS))[::-1])


def ball_query(
    points: Tensor,
    queries: Tensor,
    k: int,
    radius: float,
    *,
    min_radius: float = 0.0,
    lengths: PerCloud = None,
    query_lengths: PerCloud = None,
) -> Neighbors:
    """The first k points by index with `min_radius` <= distance < `radius`, or at distance zero.

    Shapes are as for `knn`, and the distances are squared.
    """
    clouds = _clouds(points, queries, lengths, query_lengths)
    radii = real("radius", radius), real("min_radius", min_radius)
    return Neighbors(*_ball_query(*clouds, integer("k", k, 0, MAX_POINTS), *radii)[::-1])


def chamfer_distance(
    x: Tensor,
    y: Tensor,
    *,
    x_lengths: PerCloud = None,
    y_lengths: PerCloud = None,
    metric: str = "squared",
) -> Tensor:
    """[clouds]: the mean distance from x to the nearest of y, plus that from y to x.

    Shapes and `metric` are as for `knn`. A pair with an empty cloud gives zero.
    """
    x, y = cloud("x", x), cloud("y", y)
    if x.shape[::2] != y.shape[::2] or x.device != y.device:
        raise ValueError(
            "`x` and `y` must agree in clouds, dimensions and device, "
            f"got {list(x.shape)} on {x.device} and {list(y.shape)} on {y.device}"
        )
    if x.shape[2] == 0:
        raise ValueError(f"`x` and `y` must have at least one dimension, got {list(x.shape)}")
    first = x, per_cloud("x_lengths", x_lengths, x)
    second = y, per_cloud("y_lengths", y_lengths, y)
    return _mean_gap(*first, *second, metric) + _mean_gap(*second, *first, metric)


def point_normals(points: Tensor, k: int, *, lengths: PerCloud = None) -> Tensor:
    """[clouds, points, 3] unit normals, from the plane through each point's k nearest.

    Each faces the side on which most of those lie. Padding gets zero. There is no gradient.
    """
    points = cloud("points", points, "3").detach()
    neighbors = knn(points, points, k, lengths=lengths, query_lengths=lengths)
    normals: Tensor = _point_normals(points, neighbors.indices)[0]
    return normals


def mean_over_points(values: Tensor, lengths: Tensor | None) -> Tensor:
    """Of [clouds, points] that are zero in the padding. An empty cloud gives zero."""
    room = max(values.shape[1], 1)
    return values.sum(1) / (room if lengths is None else lengths.clamp(1, room))


def _mean_gap(
    queries: Tensor, counts: Tensor | None, points: Tensor, lengths: Tensor | None, metric: str
) -> Tensor:
    nearest = knn(points, queries, 1, lengths=lengths, query_lengths=counts, metric=metric)
    return mean_over_points(nearest.distances.squeeze(2), counts)


def _clouds(
    points: Tensor, queries: Tensor, lengths: PerCloud, query_lengths: PerCloud
) -> tuple[Tensor, Tensor, Tensor | None, Tensor | None]:
    points, queries = cloud("points", points), cloud("queries", queries)
    return (
        points,
        queries,
        per_cloud("lengths", lengths, points),
        per_cloud("query_lengths", query_lengths, points),
    )


def _empty_neighbors(queries: Tensor, k: int) -> tuple[Tensor, Tensor]:
    clouds, count, _ = queries.shape
    return new_indices(queries, clouds, count, k), queries.new_empty(clouds, count, k)


@Kernel
def _knn(
    run: Run,
    points: Tensor,
    queries: Tensor,
    lengths: Tensor | None,
    query_lengths: Tensor | None,
    k: int,
    metric: int,
) -> Outputs:
    neighbors = _empty_neighbors(queries, k)
    run(points, queries, lengths, query_lengths, metric, *neighbors)
    return neighbors[::-1]


@Kernel
def _ball_query(
    run: Run,
    points: Tensor,
    queries: Tensor,
    lengths: Tensor | None,
    query_lengths: Tensor | None,
    k: int,
    radius: float,
    min_radius: float,
) -> Outputs:
    neighbors = _empty_neighbors(queries, k)
    run(points, queries, lengths, query_lengths, radius, min_radius, *neighbors)
    return neighbors[::-1]


@_knn.gradient(keep_outputs=[1])
def _(back: Backward, points: Tensor, queries: Tensor, *options: object) -> Outputs:
    return _distances_gradient(back, points, queries, options[-1])


@_ball_query.gradient(keep_outputs=[1])
def _(back: Backward, points: Tensor, queries: Tensor, *options: object) -> Outputs:
    return _distances_gradient(back, points, queries, _METRICS["squared"])


def _distances_gradient(back: Backward, points: Tensor, queries: Tensor, metric: object) -> Outputs:
    grads = _neighbor_distances_backward(
        points, queries, *back.kept, back.grads[0], metric, *back.wanted[:2]
    )
    return *grads, None, None


@Kernel
def _neighbor_distances_backward(
    run: Run,
    points: Tensor,
    queries: Tensor,
    indices: Tensor,
    grad_distances: Tensor,
    metric: int,
    for_points: bool,
    for_queries: bool,
) -> Outputs:
    grads = empty_like_if(for_points, points), empty_like_if(for_queries, queries)
    run(points, queries, indices, grad_distances, *grads, metric)
    return grads


@Kernel
def _point_normals(run: Run, points: Tensor, neighbors: Tensor) -> Outputs:
    normals = points.new_empty(*points.shape)
    run(points, neighbors, normals)
    return (normals,)
