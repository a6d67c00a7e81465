"""OBJ files, with their materials."""

import functools
import os
import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from situ3d._io.files import read_texture, reading
from situ3d._io.geometry import Geometry, narrowed
from situ3d._io.images import encode_png
from situ3d._io.obj import Obj, parse_obj, read_materials
from situ3d._io.write import format_obj
from situ3d._runtime.arguments import DeviceLike, integer

from ..._error_types import ArgumentError
from ..._errors import naming, renaming
from ..._rules import LIST, expecting
from .._textures import TexturesAtlas, TexturesBase, TexturesUV
from ..structures import Meshes, join_meshes_as_batch
from . import _files
from ._atlas import bake_atlas
from ._files import File

_PROPERTIES = {
    "ka": "ambient_color",
    "kd": "diffuse_color",
    "ks": "specular_color",
    "ns": "shininess",
}


class Faces(NamedTuple):
    """int64, with -1 where the file gives no index."""

    verts_idx: Tensor  # [F, 3]
    normals_idx: Tensor  # [F, 3]
    textures_idx: Tensor  # [F, 3]
    materials_idx: Tensor  # [F], counting materials in the order of their first use


class Properties(NamedTuple):
    normals: Tensor | None
    verts_uvs: Tensor | None
    material_colors: dict[str, dict[str, Tensor]] | None
    texture_images: dict[str, Tensor] | None  # [H, W, 3], always on the CPU
    texture_atlas: Tensor | None  # [F, R, R, 3]


@naming
@expecting(f=_files.FILE)
def load_obj(
    f: File,
    load_textures: bool = True,
    create_texture_atlas: bool = False,
    texture_atlas_size: int = 4,
    texture_wrap: str | None = "repeat",
    device: DeviceLike = "cpu",
    path_manager: Any = None,
) -> tuple[Tensor, Faces, Properties]:
    """Vertices [V, 3] in the file's order, and triangles. Convex polygons become fans."""
    options = load_textures, create_texture_atlas, texture_atlas_size, texture_wrap
    return as_tensors(f, read_checked(f, path_manager), *options, device, path_manager)


def read_checked(f: File, path_manager: Any) -> Obj:
    data = _files.read(f, path_manager)
    with reading(name := _files.name_of(f)):
        obj = parse_obj(data, name)
    _files.warn_of_bad_indices(f, obj.faces, len(obj.vertices))
    _files.warn_of_bad_indices(f, obj.uv_faces, len(obj.uvs), -1)
    _files.warn_of_bad_indices(f, obj.normal_faces, len(obj.normals), -1)
    return obj


def as_tensors(
    f: File,
    obj: Obj,
    load_textures: bool,
    create_texture_atlas: bool = False,
    texture_atlas_size: int = 4,
    texture_wrap: str | None = "repeat",
    device: DeviceLike = "cpu",
    path_manager: Any = None,
) -> tuple[Tensor, Faces, Properties]:
    if texture_wrap not in ("repeat", "clamp", None):
        raise ArgumentError(
            f"`texture_wrap` must be 'repeat', 'clamp' or None, got {texture_wrap!r}"
        )
    name, read = _files.name_of(f), functools.partial(_files.read, path_manager=path_manager)
    if load_textures and not obj.libraries:
        warnings.warn(f"No mtl file provided by {name}", stacklevel=3)
    materials = read_materials(obj, name, read) if load_textures else None

    def tensor(values: Any, dtype: torch.dtype = torch.float32) -> Tensor:
        return torch.as_tensor(values, dtype=dtype, device="cpu" if device is None else device)

    colors = images = atlas = None
    names, face_materials = obj.materials, obj.face_materials
    if materials is not None:
        if materials and not names:  # Scanners write a library with one material, and no `usemtl`.
            names, face_materials = list(materials), np.zeros_like(face_materials)
        colors = {
            key: {_PROPERTIES[word]: tensor(numbers) for word, numbers in material.values.items()}
            for key, material in materials.items()
        }
        image_in = functools.cache(functools.partial(read_texture, read=read))
        images = {
            key: torch.from_numpy(image)
            for key, material in materials.items()
            if material.texture_file and (image := image_in(material.texture_file)) is not None
        }
    if create_texture_atlas:
        looks = [
            ((colors or {}).get(key, {}).get("diffuse_color"), (images or {}).get(key))
            for key in names
        ]
        side = integer("texture_atlas_size", texture_atlas_size, 1, 2**15)
        atlas = tensor(bake_atlas(obj, face_materials, looks, side, texture_wrap))
    lists = obj.faces, obj.normal_faces, obj.uv_faces, face_materials
    normals, uvs = (tensor(rows) if len(rows) else None for rows in (obj.normals, obj.uvs))
    faces = Faces(*(tensor(rows, torch.int64) for rows in lists))
    verts = tensor(narrowed(obj.vertices, name))
    return verts, faces, Properties(normals, uvs, colors, images, atlas)


@renaming(f="files")
@expecting(files=LIST)
def load_objs_as_meshes(
    files: Sequence[File],
    device: DeviceLike = None,
    load_textures: bool = True,
    create_texture_atlas: bool = False,
    texture_atlas_size: int = 4,
    texture_wrap: str | None = "repeat",
    path_manager: Any = None,
) -> Meshes:
    """A mesh for each file, with its first texture image, or with an atlas of all its materials."""
    if isinstance(files, (str, os.PathLike)):
        raise ArgumentError(f"`files` must be a list of files, got the one file {files!r}")
    options = load_textures, create_texture_atlas, texture_atlas_size, texture_wrap
    meshes = [as_meshes(f, *load_obj(f, *options, device, path_manager)) for f in files]
    return meshes[0] if len(meshes) == 1 else join_meshes_as_batch(meshes)


def as_meshes(f: File, verts: Tensor, faces: Faces, aux: Properties) -> Meshes:
    textures: TexturesBase | None = None
    if aux.texture_atlas is not None:
        textures = TexturesAtlas([aux.texture_atlas])
    elif aux.texture_images and aux.verts_uvs is not None:
        image, *others = aux.texture_images.values()
        if any(other.data_ptr() != image.data_ptr() for other in others):
            warnings.warn(
                f"{_files.name_of(f)} has several texture images, and every face gets the "
                "first. Pass `create_texture_atlas=True` to use them all.",
                stacklevel=4,
            )
        uv_faces = faces.textures_idx.masked_fill(faces.textures_idx >= len(aux.verts_uvs), -1)
        textures = TexturesUV([image.to(verts.device)], [uv_faces], [aux.verts_uvs])
    return Meshes([verts], [faces.verts_idx], textures)


@naming
@expecting(f=_files.FILE)
def save_obj(
    f: File,
    verts: Tensor,
    faces: Tensor,
    decimal_places: int | None = None,
    path_manager: Any = None,
    *,
    normals: Tensor | None = None,
    faces_normals_idx: Tensor | None = None,
    verts_uvs: Tensor | None = None,
    faces_uvs: Tensor | None = None,
    texture_map: Tensor | None = None,
) -> None:
    """With all of the last three arguments, also writes a .png and a .mtl of the same name."""
    points, triangles = _files.table("verts", verts, 3), _files.table("faces", faces, 3)
    if (normals is None) != (faces_normals_idx is None):
        raise ArgumentError(
            "`normals` and `faces_normals_idx` must be given together, got only one"
        )
    if texture_map is not None and (texture_map.ndim != 3 or texture_map.shape[2] != 3):
        raise ArgumentError(
            f"`texture_map` must have shape [H, W, 3], got {list(texture_map.shape)}"
        )
    uvs, uv_faces, directions, normal_faces = (
        None if value is None else _files.table(name, value, width, rows)
        for name, value, width, rows in (
            ("verts_uvs", verts_uvs, 2, None),
            ("faces_uvs", faces_uvs, 3, len(triangles)),
            ("normals", normals, 3, None),
            ("faces_normals_idx", faces_normals_idx, 3, len(triangles)),
        )
    )
    image = None
    if uvs is None or uv_faces is None:
        if any(given is not None for given in (uvs, uv_faces, texture_map)):
            warnings.warn(
                "Faces are saved without a texture, which needs `verts_uvs` and `faces_uvs`",
                stacklevel=3,
            )
        uv_faces = None
    elif texture_map is not None:
        if 0 in texture_map.shape:
            raise ArgumentError(f"`texture_map` must have a texel, got {list(texture_map.shape)}")
        image = encode_png(texture_map.float().numpy(force=True))
    data = Geometry(points, triangles, uvs, uv_faces, normals=directions)
    write_checked(f, data, normal_faces, decimal_places, path_manager, image)


def write_checked(
    f: File,
    data: Geometry,
    normal_faces: NDArray[Any] | None,
    decimal_places: int | None,
    path_manager: Any,
    image: bytes | None,
) -> None:
    """`image` is a PNG, which is saved beside the file with a material."""
    if not len(data.vertices) and not len(data.faces):
        warnings.warn("Empty 'verts' and 'faces' leave nothing to save", stacklevel=4)
    _files.warn_of_bad_indices(f, data.faces, len(data.vertices))
    text = format_obj(data, _files.number_format(decimal_places, data.vertices), normal_faces)
    if image is not None:
        material = f"newmtl mesh\nmap_Kd {_files.write_beside(f, '.png', image, path_manager)}\n"
        library = _files.write_beside(f, ".mtl", material.encode(), path_manager)
        text = f"\nmtllib {library}\nusemtl mesh\n\n{text}"
    text = text.removesuffix("\n") if len(data.faces) else text
    _files.write(f, text.encode(), path_manager, is_text=True)
