"""PLY files."""

import dataclasses
import functools
import warnings
from typing import Any

import numpy as np
import torch
from torch import Tensor

from situ3d._io.files import reading
from situ3d._io.geometry import Geometry, loses_shape, narrowed
from situ3d._io.ply import read_ply
from situ3d._io.write import format_ply

from ..._errors import naming
from ..._rules import Rule, expecting
from . import _files
from ._files import File


@naming
@expecting(f=_files.FILE)
def load_ply(f: File, *, path_manager: Any = None) -> tuple[Tensor, Tensor]:
    """Vertices [V, 3] in the file's order and int64 faces [F, 3]."""
    mesh = read_checked(f, path_manager)
    return torch.from_numpy(mesh.vertices), torch.from_numpy(mesh.faces)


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
    data = Geometry(_files.table("verts", verts, 3))
    if faces is not None:
        data.faces = _files.table("faces", faces, 3)
    if verts_normals is not None and len(verts_normals):
        data.normals = _files.table("verts_normals", verts_normals, 3, len(data.vertices))
    write_checked(f, data, faces is not None, ascii, decimal_places, path_manager)


def read_checked(f: File, path_manager: Any) -> Geometry:
    """With float32 vertices."""
    name, read = _files.name_of(f), functools.partial(_files.read, path_manager=path_manager)
    data = read(f)
    with reading(name):
        mesh = read_ply(data, name, read, like_pytorch3d=True)
    _files.warn_of_bad_indices(f, mesh.faces, len(mesh.vertices))
    return dataclasses.replace(mesh, vertices=narrowed(mesh.vertices, name))


def write_checked(
    f: File,
    data: Geometry,
    with_faces: bool,
    ascii: bool,
    decimal_places: int | None,
    path_manager: Any,
    image: bytes | None = None,
) -> None:
    """`image` is a PNG, which is saved beside the file."""
    if not len(points := data.vertices):
        warnings.warn("Empty 'verts' provided, so no faces are saved either", stacklevel=4)
        with_faces = False
    else:
        _files.warn_of_bad_indices(f, data.faces, len(points))
    with np.errstate(all="ignore"):
        if points.dtype != np.float64 or not loses_shape(points, points.astype(np.float32)):
            points = points.astype(np.float32)  # PyTorch3D always writes that.
    faces = data.faces.astype(np.int64).clip(-1, 2**31 - 1)
    data = dataclasses.replace(data, vertices=points, faces=faces)
    number = _files.number_format(decimal_places, points) if ascii else None
    texture = "" if image is None else _files.write_beside(f, ".png", image, path_manager)
    contents = format_ply(data, number, with_faces=with_faces, texture=texture)
    _files.write(f, contents, path_manager, is_text=ascii)
