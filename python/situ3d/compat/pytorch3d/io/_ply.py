"""PLY files."""

import warnings
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from situ3d._io.ply import Ply, format_ply, parse_ply

from ..._errors import naming
from ..._rules import Rule, expecting
from . import _files
from ._files import File


@naming
@expecting(f=_files.FILE)
def load_ply(f: File, *, path_manager: Any = None) -> tuple[Tensor, Tensor]:
    """Vertices [V, 3] in the file's order and int64 faces [F, 3]. Polygons become fans."""
    mesh = read_checked(f, path_manager)
    return torch.from_numpy(mesh.vertices), torch.from_numpy(mesh.faces).long()


@naming
@expecting(f=_files.FILE, verts_normals=Rule("a tensor [V, 3]", lambda x: len(x) >= 0))
def save_ply(
    f: File,
    verts: Tensor,
    faces: Tensor | None = None,
    verts_normals: Tensor | None = None,
    ascii: bool = False,
    decimal_places: int | None = None,
    path_manager: Any = None,
) -> None:
    """`decimal_places` applies to the ASCII form."""
    write_checked(f, verts, faces, verts_normals, None, ascii, decimal_places, path_manager)


def read_checked(f: File, path_manager: Any) -> Ply:
    mesh = parse_ply(_files.read(f, path_manager), _files.name_of(f))
    _files.warn_of_bad_indices(f, mesh.faces, len(mesh.vertices))
    return mesh


def write_checked(
    f: File,
    verts: Tensor,
    faces: Tensor | None,
    normals: Tensor | None,
    colors: NDArray[Any] | None,
    ascii: bool,
    decimal_places: int | None,
    path_manager: Any,
) -> None:
    points = _files.table("verts", verts, 3)
    triangles = None if faces is None else _files.table("faces", faces, 3)
    directions = None
    if normals is not None and len(normals):
        directions = _files.table("verts_normals", normals, 3, len(points))
    if not len(points):
        warnings.warn("Empty 'verts' provided, so no faces are saved either", stacklevel=4)
        triangles = None
    if triangles is not None:
        _files.warn_of_bad_indices(f, triangles, len(points))
        triangles = triangles.astype(np.int64).clip(-1, 2**31 - 1)
    number = _files.number_format(decimal_places) if ascii else None
    data = format_ply(number, points, triangles, directions, colors)
    _files.write(f, data, path_manager, is_text=ascii)
