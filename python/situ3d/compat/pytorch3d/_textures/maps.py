"""Texture maps in PyTorch3D's conventions: the top row comes first, and v = 0 is the bottom."""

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
