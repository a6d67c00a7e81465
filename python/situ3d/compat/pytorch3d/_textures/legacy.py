"""The one texture class of early releases, which kept it in `structures`."""

from collections.abc import Sequence

from torch import Tensor

from ..._error_types import ArgumentError
from .base import TexturesBase
from .uv import TexturesUV
from .vertex import TexturesVertex


def Textures(
    maps: Tensor | Sequence[Tensor] | None = None,
    faces_uvs: Tensor | Sequence[Tensor] | None = None,
    verts_uvs: Tensor | Sequence[Tensor] | None = None,
    verts_rgb: Tensor | Sequence[Tensor] | None = None,
) -> TexturesBase:
    """A `TexturesUV` from the first three arguments, or else a `TexturesVertex`."""
    if maps is not None and faces_uvs is not None and verts_uvs is not None:
        return TexturesUV(maps, faces_uvs, verts_uvs)
    if verts_rgb is None:
        raise ArgumentError("`Textures` needs `verts_rgb`, or `maps`, `faces_uvs` and `verts_uvs`")
    return TexturesVertex(verts_rgb)
