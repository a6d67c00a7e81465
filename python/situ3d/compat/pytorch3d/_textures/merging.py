"""One texture map in place of several, for a scene."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from situ3d._runtime.constants import on_device

from ..._error_types import ArgumentError

_RIM = 2  # Texels that the widest filter reaches.
_MOST_ADDED_TEXELS = 2**26


class _Tile(NamedTuple):
    """A map, and the rows and columns of it to keep. They may lie beyond its edges."""

    image: Tensor
    rows: range
    columns: range


def merge_maps(
    maps: Sequence[Tensor], uvs: Sequence[Tensor], padding_mode: str, align_corners: bool
) -> tuple[Tensor, list[Tensor]]:
    """One map that holds each distinct one, and coordinates in it that give the same colours.

    A map is continued by its `padding_mode` as far as coordinates and filters reach beyond it.
    """
    users: dict[int, list[int]] = {}
    for mesh, image in enumerate(maps):
        users.setdefault(id(image), []).append(mesh)
    if len(users) == 1:
        return maps[0], list(uvs)
    inset = 0.5 if align_corners else 0.0
    tiles = [
        _tile(maps[meshes[0]], torch.cat([uvs[mesh] for mesh in meshes]), inset)
        for meshes in users.values()
    ]
    _check_size(tiles)
    tiles.sort(key=lambda tile: -len(tile.rows))
    corners, height, width = _shelve([(len(tile.rows), len(tile.columns)) for tile in tiles])
    merged = maps[0].new_zeros(height, width, maps[0].shape[2])
    extent = width - 2 * inset, height - 2 * inset
    transforms = {}
    for tile, (top, left) in zip(tiles, corners, strict=True):
        image = _continued(tile.image, 0, tile.rows, padding_mode, align_corners)
        image = _continued(image, 1, tile.columns, padding_mode, align_corners)
        merged[top : top + len(tile.rows), left : left + len(tile.columns)] = image
        rows, columns, _ = tile.image.shape
        bottom = top - tile.rows.start + rows
        origin = (left - tile.columns.start) / extent[0], (height - bottom) / extent[1]
        span = (columns - 2 * inset) / extent[0], (rows - 2 * inset) / extent[1]
        transforms[id(tile.image)] = on_device([origin, span], image.device, uvs[0].dtype)
    placed = (transforms[id(image)] for image in maps)
    return merged, [to[0] + to[1] * uv for to, uv in zip(placed, uvs, strict=True)]


def _tile(image: Tensor, uv: Tensor, inset: float) -> _Tile:
    reached = torch.cat([uv.detach().nan_to_num(0, 0, 0), uv.new_zeros(1, 2), uv.new_ones(1, 2)])
    (left, bottom), (right, top) = torch.stack(reached.aminmax(dim=0)).tolist()

    def texels(side: int, before: float, after: float) -> range:
        def beyond(reach: float) -> int:
            return _RIM + math.ceil(min(reach * (side - 2 * inset), _MOST_ADDED_TEXELS))

        return range(-beyond(before), side + beyond(after))

    return _Tile(
        image, texels(len(image), top - 1, -bottom), texels(image.shape[1], -left, right - 1)
    )


def _check_size(tiles: Sequence[_Tile]) -> None:
    added = sum(len(x.rows) * len(x.columns) - math.prod(x.image.shape[:2]) for x in tiles)
    if added > _MOST_ADDED_TEXELS:
        raise ArgumentError(
            f"`verts_uvs` reach too far beyond [0, 1] to join the maps: that would add {added:,} "
            f"texels, and the limit is {_MOST_ADDED_TEXELS:,}"
        )


def _continued(
    image: Tensor, axis: int, places: range, padding_mode: str, align_corners: bool
) -> Tensor:
    side = image.shape[axis]
    if padding_mode == "zeros":
        padding = [0, 0] * (2 - axis) + [-places.start, places.stop - side]
        return torch.nn.functional.pad(image, padding)
    index = torch.arange(places.start, places.stop, device=image.device)
    if padding_mode == "reflection":
        # The mirror stands on the last texel's centre, or else on its outer edge.
        period = max(2 * side - 2, 1) if align_corners else 2 * side
        index = index % period
        index = index.minimum(period - index - (0 if align_corners else 1))
    return image.index_select(axis, index.clamp(0, side - 1))


def _shelve(sizes: Sequence[tuple[int, int]]) -> tuple[list[tuple[int, int]], int, int]:
    """Lays rectangles out in rows, roughly as a square: their (top, left), and its size."""
    limit = math.isqrt(2 * sum(rows * columns for rows, columns in sizes))
    corners = []
    top = left = height = width = 0
    for rows, columns in sizes:
        if left and left + columns > limit:
            top, left = height, 0
        corners.append((top, left))
        left += columns
        height, width = max(height, top + rows), max(width, left)
    return corners, height, width
