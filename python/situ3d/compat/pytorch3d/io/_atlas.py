"""The materials of an OBJ file, baked into a grid on each face."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from situ3d._io.obj import Obj

from .._textures.atlas import texel_barycentrics
from .._textures.maps import sample_maps


def bake_atlas(
    obj: Obj,
    face_materials: NDArray[np.int64],
    looks: Sequence[tuple[Tensor | None, Tensor | None]],
    side: int,
    wrap: str | None,
) -> Tensor:
    """[F, side, side, 3] on the CPU, from each material's (colour, image); white without either."""
    atlas = torch.ones(len(obj.faces), side, side, 3, dtype=torch.float32, device="cpu")
    weights = texel_barycentrics(side, atlas.device)[..., None]
    has_uvs = ((obj.uv_faces >= 0) & (obj.uv_faces < len(obj.uvs))).all(1)
    for number, (color, image) in enumerate(looks):
        faces = face_materials == number
        if color is not None:
            atlas[torch.from_numpy(faces)] = color.cpu()
        if image is None:
            continue
        faces &= has_uvs
        corners = torch.from_numpy(obj.uvs[obj.uv_faces[faces]])
        uv = (corners[:, None, None] * weights).sum(3)
        # Wrapping the corners instead would fold up each face that crosses a seam.
        if wrap == "repeat":
            uv = torch.where((uv < 0) | (uv > 1), uv % 1, uv)
        padding = "zeros" if wrap is None else "border"
        texels = sample_maps(image[None], uv[None], "bilinear", padding, True)
        atlas[torch.from_numpy(faces)] = texels[0]
    return atlas
