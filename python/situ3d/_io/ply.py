"""Meshes and point clouds in the PLY format, as text or binary. Vertices keep their order."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .files import Reader, beside, read_companion, read_texture, warn, warn_of_open_end
from .geometry import Geometry, Look, flip_v, white_level
from .ply_elements import Lists, Table, parse_elements
from .polygons import triangulate

_COLORS = ("red", "green", "blue"), ("diffuse_red", "diffuse_green", "diffuse_blue"), "rgb"
_UV = "st", "uv", ("texture_u", "texture_v")


def read_ply(
    data: bytes, file: str, read: Reader = read_companion, *, like_pytorch3d: bool = False
) -> Geometry:
    """PyTorch3D has its own order of faces, v = 0 at the bottom, and float colours as they are."""
    tables, comments, ends_open = parse_elements(data, file)
    points, polygons = tables.get("vertex", {}), tables.get("face", {})
    if (vertices := _columns(points, "xyz")) is None:
        raise ValueError("there is no element 'vertex' with the properties x, y and z")
    if "tristrips" in tables and not polygons:
        raise ValueError("its faces are triangle strips, which this reader does not take")
    no_faces = Lists(np.zeros(0, np.int64), np.zeros(0, np.int32))
    lists = [column for column in polygons.values() if isinstance(column, Lists)]
    only = lists[0] if len(lists) == 1 else None if polygons else no_faces
    indices = polygons.get("vertex_indices", polygons.get("vertex_index", only))
    if not isinstance(indices, Lists):
        raise ValueError("element 'face' has no list called 'vertex_indices'")
    sides, corners = indices.lengths, _whole(indices.values)
    if (sides < 3).any():
        warn(file, f"{(sides < 3).sum()} faces have fewer than 3 corners, and are left out")
    places = triangulate(vertices, corners, sides)
    owners = np.arange(len(sides)).repeat((sides - 2).clip(0))
    if like_pytorch3d and len(places) and (sides == sides[0]).all():  # First triangles come first.
        order = np.arange(len(places)).reshape(len(sides), -1).T.ravel()
        places, owners = places[order], owners[order]
    found = Geometry(vertices, corners[places], normals=_columns(points, ("nx", "ny", "nz")))

    if (colors := _columns(points, *_COLORS)) is not None:
        white = 65535 if colors.dtype == np.uint16 or colors.max(initial=0) > 255 else 255
        if colors.dtype.kind == "f" and (white := white_level(colors, file)) > 1 and like_pytorch3d:
            warn(file, f"its colours seem to have white at {white}, and are kept so")
            white = 1  # Programs store any three features there.
        found.colors = colors.astype(np.float32) / np.float32(white)
    uvs, found.uv_faces = _columns(points, *_UV), found.faces
    if isinstance(per_corner := polygons.get("texcoord"), Lists):
        fits = per_corner.lengths == 2 * sides
        if per_corner.lengths[~fits].any():
            warn(file, "skipped each 'texcoord' that lacks two values for every corner")
        if fits.any():
            uvs = per_corner.values[fits.repeat(per_corner.lengths)].reshape(-1, 2)
            given = fits.repeat(sides)
            found.uv_faces = np.where(given, given.cumsum() - 1, -1)[places]
    if uvs is not None:
        found.uvs = uvs.astype(np.float32) if like_pytorch3d else flip_v(uvs.astype(np.float32))

    words = (text.split(maxsplit=1) for text in comments)
    names = [pair[1] for pair in words if len(pair) == 2 and pair[0].lower() == "texturefile"]
    image_in = functools.cache(lambda name: read_texture(beside(file, name), read))

    def look(index: int) -> Look:
        if index < len(names):
            return names[index], (1, 1, 1), image_in(names[index])
        warn(file, f"a face has texture {index}, which no 'TextureFile' comment names")
        return "", (1, 1, 1), None

    if names and uvs is not None:
        numbers = polygons.get("texnumber")
        numbers = _whole(numbers) if isinstance(numbers, np.ndarray) else np.zeros_like(sides)
        found.face_materials, found.look = numbers[owners], look
    if ends_open and not like_pytorch3d:
        warn_of_open_end(file)
    if "red" in polygons and colors is None and not names and not like_pytorch3d:
        warn(file, "it loads without the colours of its faces")
    return found


def _whole(indices: NDArray[Any]) -> NDArray[np.int64]:
    """Those that do not fit stay out of range."""
    if indices.dtype.kind == "f" and (wrong := indices[indices != indices.round()]).size:
        raise ValueError(f"a face has the index {wrong[0]}")
    return np.asarray(indices.astype(np.float64).clip(-1, 2**31 - 1), np.int64)


def _columns(table: Table, *spellings: Sequence[str]) -> NDArray[Any] | None:
    for names in spellings:
        found = [column for name in names if isinstance(column := table.get(name), np.ndarray)]
        if len(found) == len(names):
            return np.stack(found, 1)
    return None
