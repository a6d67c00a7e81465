"""Batches of clouds as PyTorch3D's functions take them."""

from typing import Any

from torch import Tensor

from situ3d._runtime.arguments import cloud, per_cloud

from .._error_types import ArgumentError


def padded(name: str, clouds: Any, lengths: Tensor | None = None) -> tuple[Tensor, Tensor | None]:
    """From a tensor, or from an object like `Pointclouds`."""
    if hasattr(clouds, "points_padded"):
        clouds, lengths = clouds.points_padded(), clouds.num_points_per_cloud()
    points = cloud(name, clouds)
    return points, per_cloud(f"{name}_lengths", lengths, points)


def metric(norm: int) -> str:
    if norm not in (1, 2):
        raise ArgumentError(f"`norm` must be 1 or 2, got {norm!r}")
    return "manhattan" if norm == 1 else "squared"
