"""Measurements of triangles."""

import torch
from torch import Tensor

import situ3d


def take_rows(values: Tensor, rows: Tensor) -> Tensor:
    """[N, ..., C] from values [N, V, C] and rows [N, ...]. A row out of range gives zeros."""
    if values.dtype == torch.float64:
        return index_rows(values, rows)
    return situ3d.gather_features(values, rows)


def index_rows(values: Tensor, rows: Tensor) -> Tensor:
    """`take_rows` in plain PyTorch, for values that would not survive float32."""
    count = values.shape[1]
    flat = torch.where((rows >= 0) & (rows < count), rows, count).long().flatten(1)
    with_zeros = torch.nn.functional.pad(values, (0, 0, 0, 1))
    return with_zeros.take_along_dim(flat[..., None], 1).view(*rows.shape, values.shape[2])


def area_vectors(corners: Tensor) -> Tensor:
    """[..., 3] from [..., 3 corners, 3]: along the normal, and twice the area long."""
    first, second, third = corners.unbind(-2)
    return torch.cross(second - first, third - first, dim=-1)


def in_own_units(vectors: Tensor, axes: int | tuple[int, ...] = -1) -> tuple[Tensor, Tensor]:
    """`vectors` over their largest coordinate, and that. Products then depend on no unit."""
    size = vectors.detach().abs().amax(axes, keepdim=True)
    size = size.where(size > 0, 1)
    return vectors / size, size


def directions(vectors: Tensor) -> Tensor:
    """Of unit length however short they were, or zero."""
    return torch.nn.functional.normalize(in_own_units(vectors)[0], dim=-1, eps=0.5)


def lengths(vectors: Tensor) -> Tensor:
    result: Tensor = torch.linalg.vector_norm(vectors, dim=-1)
    return result
