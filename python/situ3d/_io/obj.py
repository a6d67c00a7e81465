"""Wavefront OBJ. Mesh libraries split or reorder vertices at UV seams, which would turn every seam
into a silhouette, so this reader keeps both index lists as the file has them."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .files import Reader, read_companion, read_texture, warn, warn_of_open_end
from .geometry import Geometry, Look, flip_v, white_level
from .mtl import Material, read_libraries
from .obj_lines import Lines, Numbers
from .polygons import triangulate

_BEYOND = 2**31 - 1


@dataclass(frozen=True)
class Obj:
    """Indices count from 0, with -1 for none. They may be beyond the end of their list."""

    vertices: NDArray[np.float64]  # [vertices, 3]
    colors: NDArray[np.float64] | None  # [vertices, 3]
    uvs: NDArray[np.float32]  # [uvs, 2]
    normals: NDArray[np.float32]  # [normals, 3]
    faces: NDArray[np.int64]  # [faces, 3]
    uv_faces: NDArray[np.int64]  # [faces, 3]
    normal_faces: NDArray[np.int64]  # [faces, 3]
    face_materials: NDArray[np.int64]  # [faces]
    materials: list[str]  # In the order of their first use.
    libraries: list[str]  # The text of each `mtllib` statement.
    ends_open: bool  # Neither a line break nor a comment shows that the last line is whole.


def parse_obj(data: bytes, file: str) -> Obj:
    """`file` is for warnings."""
    lines = Lines(data)
    v, vt, vn, f = (Numbers(lines, keyword) for keyword in (b"v", b"vt", b"vn", b"f"))
    v.refuse(np.flatnonzero(v.counts < 3), "a vertex needs 3 coordinates")
    owners = v.owners(v.unreadable)
    v.refuse(owners[v.unreadable - v.bounds[owners] < 3], "a coordinate is not a number")
    vertices, colors = v.columns(0, 3), None
    if (painted := v.counts > 4).any():  # A fourth number alone is a spline's weight.
        colors = v.columns(3, 6)
        colors = np.where(painted[:, None], colors / white_level(colors, file), 1)
    if len(lines.rows(b"surf")):
        warn(file, "its free-form surfaces are left out; export them as polygons")

    corners, sides = _corners(f, (v, vt, vn))
    if (sides < 3).any():
        warn(file, f"{(sides < 3).sum()} faces have fewer than 3 corners, and are left out")
    triangles = corners.take(triangulate(vertices, corners[0], sides), 1)
    for indices in triangles[1:]:
        if 0 < (missing := indices < 0).sum() < missing.size:
            if (missing.any(1) != missing.all(1)).any():
                warn(file, "only some corners of a face have a texture coordinate or a normal")
            indices[missing.any(1)] = -1
    materials: dict[str, int] = {}
    names = map(lines.argument, changes := lines.rows(b"usemtl"))
    chosen = [-1, *(materials.setdefault(name, len(materials)) if name else -1 for name in names)]
    return Obj(
        vertices,
        colors,
        np.hstack([vt.columns(0, 1), vt.columns(1, 2, 0)]).astype(np.float32),
        vn.columns(0, 3).astype(np.float32),
        triangles[0],
        triangles[1],
        triangles[2],
        np.array(chosen)[changes.searchsorted(f.rows)].repeat((sides - 2).clip(0)),
        list(materials),
        list(dict.fromkeys(filter(None, map(lines.argument, lines.rows(b"mtllib"))))),
        bool(lines[-1]) and "#" not in lines[-1],
    )


def read_obj(data: bytes, file: str, with_materials: bool = True) -> Geometry:
    obj = parse_obj(data, file)
    if not len(obj.vertices):
        raise ValueError("holds no vertices, and so no faces or points")
    if obj.ends_open:
        warn_of_open_end(file)
    defined = read_materials(obj, file) if with_materials else None
    names, face_materials = obj.materials, obj.face_materials
    if defined and not names:  # Scanners write a library with one material, and no `usemtl`.
        names, face_materials = list(defined), np.zeros_like(face_materials)
    used = [(defined or {}).get(name, Material()) for name in names]
    image_in = functools.cache(read_texture)

    def look(index: int) -> Look:
        name, source = names[index], used[index]
        if defined is not None and name not in defined and name != "(null)":  # Blender's "none".
            warn(file, f"no library defines the material '{name}'")
        texture = image_in(source.texture_file) if source.texture_file else None
        # Beside a texture, exporters leave Kd at a default that they do not apply, even black.
        color = np.array(source.values.get("kd", [1] * 3) if texture is None else [1] * 3)
        return name, color / (white_level(color, file) if color.max() > 8 else 1), texture

    uvs, uv_faces = _placed_uvs(obj, face_materials, used)
    uvs, normals = flip_v(uvs), _vertex_normals(obj)
    return Geometry(
        obj.vertices, obj.faces, uvs, uv_faces, obj.colors, normals, face_materials, look
    )


def read_materials(
    obj: Obj, file: str, read: Reader = read_companion
) -> dict[str, Material] | None:
    """Those that the OBJ in `file` uses, in its order, or the first defined if it names none.

    None if there is no library to be had.
    """
    libraries = [found for text in obj.libraries for found in read_libraries(file, text, read)]
    defined = {name: m for library in libraries for name, m in library.items()}
    names = obj.materials or list(defined)[:1]
    return {name: defined[name] for name in names if name in defined} if libraries else None


def _corners(f: Numbers, lists: tuple[Numbers, ...]) -> tuple[NDArray[Any], NDArray[Any]]:
    """[3, corners] indices into the three lists, and the number of corners of each face."""
    f.refuse(f.owners(np.flatnonzero(f.values != f.values.round())), "an index is not an integer")
    f.refuse(np.flatnonzero(np.append(f.after_slash, False)[f.bounds[:-1]]), "a vertex is missing")
    firsts = np.flatnonzero(~f.after_slash)
    widths, sides = np.diff(firsts, append=len(f.values)), np.diff(firsts.searchsorted(f.bounds))
    f.refuse(f.owners(firsts[widths > 3]), "a corner has at most 3 indices")
    values, corners = f.values.clip(-_BEYOND, _BEYOND), np.full((3, len(firsts)), -1)
    for slot, items in enumerate(lists[: widths.max(initial=0)]):
        # OBJ counts from 1, or backwards from the last element so far.
        given = values.take(firsts + slot, mode="clip") * (slot < widths)
        corners[slot] = given - 1
        if (given < 0).any():
            back = given + items.rows.searchsorted(f.rows).repeat(sides)
            corners[slot, given < 0] = np.where(back < 0, _BEYOND, back)[given < 0]
    f.refuse(f.owners(firsts[(corners[0] < 0) | (corners[0] == _BEYOND)]), "no such vertex")
    return corners, sides


def _vertex_normals(obj: Obj) -> NDArray[Any] | None:
    """A cloud lists them in the order of its points, and so do many meshes."""
    if len(obj.normals) != len(obj.vertices) or not len(obj.normals):
        return None
    return obj.normals if ((obj.normal_faces == obj.faces) | (obj.normal_faces < 0)).all() else None


def _placed_uvs(
    obj: Obj, face_materials: NDArray[np.int64], materials: list[Material]
) -> tuple[NDArray[Any], NDArray[Any]]:
    """Applies each texture's scale and offset. Materials then cannot share coordinates."""
    placements = np.array([m.placement for m in [*materials, Material()]])  # The last is for -1.
    if (placements == placements[-1]).all():
        return obj.uvs, obj.uv_faces
    given = (obj.uv_faces >= 0) & (obj.uv_faces < len(obj.uvs))
    uv_faces = np.where(obj.uv_faces < 0, -1, _BEYOND)
    keys = face_materials[:, None] * len(obj.uvs) + obj.uv_faces
    pairs, uv_faces[given] = np.unique(keys[given], return_inverse=True)
    material, uv = np.divmod(pairs, len(obj.uvs))
    return obj.uvs[uv] * placements[material, :2] + placements[material, 2:], uv_faces
