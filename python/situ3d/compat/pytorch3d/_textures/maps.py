"""Texture maps in PyTorch3D's conventions: the top row comes first, and v = 0 is the bottom."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

import situ3d
from situ3d._runtime.arguments import choice
from situ3d._runtime.constants import on_device

from ..._errors import renaming
from .._batches.layouts import list_to_padded
from .._batches.ragged import Shared

_BOUNDARIES = {"border": "clamp", "zeros": "zero", "reflection": "clamp"}
_FILTERS = {"bilinear": "linear", "nearest": "nearest", "bicubic": None}


class Maps(Shared):
    """A map [H, W, C] for each mesh. Their padded form resizes them to the largest."""

    ragged_axes = 2
    align_corners = True

    def items(self) -> list[Tensor]:
        return self._uncut_items()

    def _pad(self, items: list[Tensor]) -> Tensor:
        size = tuple(max(item.shape[axis] for item in items) for axis in (-3, -2))
        return list_to_padded([self._resized(item, size) for item in items])

    def _resized(self, item: Tensor, size: tuple[int, ...]) -> Tensor:
        if item.shape[-3:-1] == size:
            return item
        planes = item.reshape(-1, *item.shape[-3:]).movedim(3, 1)
        planes = torch.nn.functional.interpolate(
            planes, size, mode="bilinear", align_corners=self.align_corners
        )
        return planes.movedim(1, 3).reshape(*item.shape[:-3], *size, -1)


class MapStacks(Maps):
    """Several maps, [M, H, W, C], for each mesh."""

    ragged_axes = 3


@renaming(texture="maps")
def sample_maps(
    maps: Tensor, uv: Tensor, sampling_mode: str, padding_mode: str, align_corners: bool
) -> Tensor:
    """[N, ..., C] from maps [N or 1, H, W, C] at uv [N, ..., 2]. The modes are `grid_sample`'s."""
    filter = choice("sampling_mode", sampling_mode, _FILTERS)
    boundary = choice("padding_mode", padding_mode, _BOUNDARIES)
    if filter is None:
        grid = torch.stack([2 * uv[..., 0] - 1, 1 - 2 * uv[..., 1]], -1)
        grid = grid.reshape(len(maps), 1, -1, 2)
        planes = torch.nn.functional.grid_sample(
            maps.movedim(3, 1).float(), grid, sampling_mode, padding_mode, align_corners
        )
        return planes.movedim(1, 3).reshape(*uv.shape[:-1], maps.shape[3])
    if padding_mode == "reflection":
        uv = 1 - (uv % 2 - 1).abs()
    # With `align_corners`, 0 and 1 lie half a texel inside the edges.
    y, x = (0.5 / max(extent, 1) if align_corners else 0.0 for extent in maps.shape[1:3])
    origin, span = on_device([[x, 1 - y], [1 - 2 * x, 2 * y - 1]], uv.device, uv.dtype).unbind()
    places = torch.addcmul(origin, uv, span)
    return situ3d.sample_texture(maps, places, filter=filter, boundary=boundary)


def merge_maps(
    maps: Sequence[Tensor], uvs: Sequence[Tensor], padding_mode: str, align_corners: bool
) -> tuple[Tensor, list[Tensor]]:
    """One map that holds each distinct one, and coordinates in it for those within [0, 1].

    Each map gets a rim of one texel, so that filtering does not reach its neighbours.
    """
    tiles = sorted({id(image): image for image in maps}.values(), key=len, reverse=True)
    if len(tiles) == 1:
        return tiles[0], list(uvs)
    corners, height, width = _shelve([(len(tile) + 2, tile.shape[1] + 2) for tile in tiles])
    merged = tiles[0].new_zeros(height, width, tiles[0].shape[2])
    rim = "constant" if padding_mode == "zeros" else "replicate"
    inset = 0.5 if align_corners else 0.0
    extent = width - 2 * inset, height - 2 * inset
    transforms = {}
    for tile, (top, left) in zip(tiles, corners, strict=True):
        rows, columns, _ = tile.shape
        rimmed = torch.nn.functional.pad(tile.movedim(2, 0), (1, 1, 1, 1), rim).movedim(0, 2)
        merged[top : top + rows + 2, left : left + columns + 2] = rimmed
        origin = (left + 1) / extent[0], (height - top - rows - 1) / extent[1]
        span = (columns - 2 * inset) / extent[0], (rows - 2 * inset) / extent[1]
        transforms[id(tile)] = on_device([origin, span], tile.device, uvs[0].dtype)
    placed = (transforms[id(image)] for image in maps)
    return merged, [to[0] + to[1] * uv for to, uv in zip(placed, uvs, strict=True)]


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
