"""Whole meshes, in the format that a file's name says."""

import functools
import os
import warnings
from typing import Any

import numpy as np
import torch
from torch import Tensor

from situ3d._io.files import beside, read_texture
from situ3d._runtime.arguments import DeviceLike

from ..._error_types import ArgumentError
from ..._errors import naming
from ..._rules import PATH, expecting
from .._textures import TexturesBase, TexturesUV, TexturesVertex
from ..structures import Meshes
from . import _files, _ply
from ._obj import load_objs_as_meshes, save_obj


class IO:
    """Loads and saves OBJ and PLY meshes."""

    @naming
    def __init__(self, include_default_formats: bool = True, path_manager: Any = None) -> None:
        self.suffixes = (".obj", ".ply") if include_default_formats else ()
        self.path_manager = path_manager

    @naming
    @expecting(path=PATH)
    def load_mesh(
        self,
        path: str | os.PathLike[str],
        include_textures: bool = True,
        device: DeviceLike = "cpu",
        **kwargs: Any,
    ) -> Meshes:
        """For an OBJ, the keywords are those of `load_objs_as_meshes`."""
        if self._suffix(path) == ".obj":
            return load_objs_as_meshes(
                [path], device, include_textures, path_manager=self.path_manager, **kwargs
            )

        def batch(array: Any) -> list[Tensor]:
            return [torch.as_tensor(array, device="cpu" if device is None else device)]

        mesh = _ply.read_checked(path, self.path_manager)
        textures: TexturesBase | None = None
        if include_textures and mesh.textures and mesh.uv_faces is not None:
            read = functools.partial(_files.read, path_manager=self.path_manager)
            if len(mesh.textures) > 1:
                warnings.warn(
                    f"{path} has several texture images, and every face gets the first",
                    stacklevel=3,
                )
            if (image := read_texture(beside(os.fspath(path), mesh.textures[0]), read)) is not None:
                uv_faces = mesh.uv_faces.astype(np.int64)
                textures = TexturesUV(batch(image), batch(uv_faces), batch(mesh.uvs))
        if include_textures and textures is None and mesh.colors is not None:
            textures = TexturesVertex(batch(mesh.colors))
        normals = None if mesh.normals is None else batch(mesh.normals)
        return Meshes(batch(mesh.vertices), batch(mesh.faces), textures, verts_normals=normals)

    @naming
    @expecting(path=PATH)
    def save_mesh(
        self,
        data: Meshes,
        path: str | os.PathLike[str],
        binary: bool | None = None,
        include_textures: bool = True,
        *,
        decimal_places: int | None = None,
        colors_as_uint8: bool = False,
    ) -> None:
        """An OBJ keeps a `TexturesUV`. A PLY keeps given normals and an RGB `TexturesVertex`."""
        if not isinstance(data, Meshes) or len(data) != 1:
            got = f"{len(data)} meshes" if isinstance(data, Meshes) else type(data).__name__
            raise ArgumentError(f"`data` must be a Meshes of one mesh, got {got}")
        verts, faces = data.get_mesh_verts_faces(0)
        textures = data.textures if include_textures else None
        if self._suffix(path) == ".obj":
            texture = {}
            if isinstance(textures, TexturesUV):
                texture["verts_uvs"] = textures.verts_uvs_list()[0]
                texture["faces_uvs"] = textures.faces_uvs_list()[0]
                texture["texture_map"] = textures.maps_list()[0]
            save_obj(path, verts, faces, decimal_places, self.path_manager, **texture)
            return
        colors = None
        if isinstance(textures, TexturesVertex):
            colors = textures.verts_features_packed().float().numpy(force=True)
            if colors.shape[1] != 3:
                warnings.warn(
                    f"Only RGB textures are saved, got {colors.shape[1]} channels", stacklevel=3
                )
                colors = None
            elif colors_as_uint8:
                colors = np.rint(colors.clip(0, 1) * 255).astype(np.uint8)
        normals = data.verts_normals_packed() if data.has_verts_normals() else None
        _ply.write_checked(
            path, verts, faces, normals, colors, binary is False, decimal_places, self.path_manager
        )

    def _suffix(self, path: str | os.PathLike[str]) -> str:
        suffix = os.path.splitext(path)[1].lower()
        if suffix not in self.suffixes:
            raise ArgumentError(
                f"`path` must end in one of {self.suffixes}, got {os.fspath(path)!r}"
            )
        return suffix
