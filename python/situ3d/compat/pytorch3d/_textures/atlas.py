"""Textures with a small grid of values on each face."""

from typing import Any

import torch
from torch import Tensor

from ..._error_types import ArgumentError
from ..._errors import renaming
from .._batches.ragged import Batch, Ragged, Shared
from .._batches.topology import Topology
from .base import RaggedTextures, padded_rows, private_attributes, take_per_image


class TexturesAtlas(RaggedTextures):
    """Grids [N, F, R, R, C], or a list of [F, R, R, C], sampled without interpolation.

    Lines of constant barycentrics cut a face into R * R triangles. The one in column x of the
    first weight and row y of the second has texel [y, x] if it points like the face, and texel
    [R - 1 - y, R - 1 - x] otherwise.
    """

    _per_face = ("atlas",)
    _atlas_list, _atlas_padded = private_attributes("atlas")

    def __init__(self, atlas: Batch) -> None:
        super().__init__(**self._checked({"atlas": atlas}))

    def atlas_list(self) -> list[Tensor]:
        return self._rows.own_items()

    def atlas_packed(self) -> Tensor:
        return self._rows.packed()

    def atlas_padded(self) -> Tensor:
        return self._rows.own_padded()

    def faces_verts_textures_packed(self) -> Tensor:
        grids = self._rows.packed()
        return torch.stack([grids[:, 0, -1], grids[:, -1, 0], grids[:, 0, 0]], 1)

    def _checked(self, given: dict[str, Any]) -> dict[str, Ragged]:
        atlas = Shared.checked("atlas", given["atlas"], "F", "R", "R", "C")
        rows, columns, _ = atlas.item_shape[1:]
        if rows != columns:
            raise ArgumentError(f"`atlas` must hold square grids, got {rows} x {columns}")
        return {"atlas": atlas}

    @renaming(features="atlas")
    def _sample_packed(self, face_ids: Tensor, weights: Tensor, faces: Tensor | None) -> Tensor:
        return _sample(self._rows.packed()[None], face_ids, weights)

    @renaming(features="atlas")
    def _sample_padded(self, face_ids: Tensor, weights: Tensor, topology: Topology) -> Tensor:
        return _sample(self._rows.distinct(), padded_rows(face_ids, topology), weights)


def texel_barycentrics(side: int, device: torch.device) -> Tensor:
    """[side, side, 3]: the centre of each texel's triangle."""
    steps = torch.arange(side, dtype=torch.float32, device=device)
    cells = torch.stack(torch.meshgrid(steps, steps, indexing="xy"), 2)
    centres = (cells + 1 / 3) / side
    centres = torch.where(cells.sum(2, keepdim=True) < side, centres, 1 - centres)
    return torch.cat([centres, 1 - centres.sum(2, keepdim=True)], 2)


def _sample(grids: Tensor, rows: Tensor, weights: Tensor) -> Tensor:
    side = grids.shape[2]
    places = weights.detach()[..., :2].float() * side
    cells = places.long().clamp(0, side - 1)
    texels = cells[..., 1] * side + cells[..., 0]
    texels = torch.where((places - cells).sum(-1) <= 1, texels, side * side - 1 - texels)
    return take_per_image(grids.flatten(1, 3), texels.add(rows, alpha=side * side))
