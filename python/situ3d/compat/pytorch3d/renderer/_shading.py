"""The colours of fragments, [N, H, W, K, C], lit at fragments, at vertices or at faces."""

from typing import Any

import torch
from torch import Tensor

from situ3d._ops.fragments.interpolate import interpolate_at
from situ3d._ops.points.features import gather_features
from situ3d._ops.shading.gouraud import gouraud

from ..._error_types import ArgumentError
from ..._errors import renaming
from ..._rules import Rule, expecting
from ..._stock_methods import StockMethods
from .._batches.geometry import area_vectors
from .._batches.image_order import suits_padded
from .._textures import TexturesVertex
from ..structures import Meshes
from ._lights import lit, needs_geometry, ready_lighting

_TEXELS = Rule("a tensor [N, H, W, K, C]", lambda x: x.ndim == 5)
_NORMALS = StockMethods(Meshes, "verts_normals_padded")


@renaming(albedo="texels", barycentrics="bary_coords")
@expecting(texels=_TEXELS)
def phong_shading(
    meshes: Any, fragments: Any, lights: Any, cameras: Any, materials: Any, texels: Tensor
) -> Tensor:
    points = normals = None
    if needs_geometry(lights):
        points = _interpolated(meshes.verts_padded(), meshes, fragments)
        normals = _interpolated(meshes.verts_normals_padded(), meshes, fragments)
    return lit(points, normals, texels, lights, cameras, materials)


@renaming(barycentrics="bary_coords")
def gouraud_shading(
    meshes: Any, fragments: Any, lights: Any, cameras: Any, materials: Any
) -> Tensor:
    if not isinstance(meshes.textures, TexturesVertex):
        found = type(meshes.textures).__name__
        raise ArgumentError(f"`meshes` must have a TexturesVertex for Gouraud shading, got {found}")
    vertices, albedo = meshes.verts_padded(), meshes.textures.verts_features_padded()
    is_plain = (
        _NORMALS.serve(meshes)
        and not meshes.has_verts_normals()
        and albedo.shape == vertices.shape
        and len(fragments.pix_to_face) == len(meshes)
        and suits_padded(fragments.pix_to_face, len(meshes))
    )
    if is_plain and (ready := ready_lighting(lights, cameras, materials, vertices)) is not None:
        topology = meshes._kernel_faces(), meshes._first_faces()
        layers = fragments.pix_to_face, fragments.bary_coords
        return gouraud(vertices, *topology, albedo, ready.values, *layers, ready.directional)
    normals = meshes.verts_normals_padded() if needs_geometry(lights) else None
    colors = lit(vertices, normals, albedo, lights, cameras, materials)
    return _interpolated(colors, meshes, fragments)


@renaming(albedo="texels", barycentrics="bary_coords")
@expecting(texels=_TEXELS)
def flat_shading(
    meshes: Any, fragments: Any, lights: Any, cameras: Any, materials: Any, texels: Tensor
) -> Tensor:
    if not needs_geometry(lights):
        return lit(None, None, texels, lights, cameras, materials)
    corners = gather_features(
        meshes.verts_padded(), meshes._kernel_faces().expand(len(meshes), -1, -1)
    )
    weights = torch.zeros_like(fragments.bary_coords)
    weights[..., 0] = 1
    per_face: tuple[Tensor, ...]
    per_face, first_faces = (corners.mean(2), area_vectors(corners)), meshes._first_faces()
    if not suits_padded(fragments.pix_to_face, len(meshes)):
        per_face, first_faces = tuple(meshes._per_face(x).packed()[None] for x in per_face), None
    # With all three corners at a face's own row, only the first needs any weight.
    rows = torch.arange(per_face[0].shape[1], dtype=torch.int32, device=corners.device)
    own_rows = rows[:, None].expand(-1, 3)
    points, normals = (
        interpolate_at(fragments.pix_to_face, weights, values, own_rows, first_faces)
        for values in per_face
    )
    return lit(points, normals, texels, lights, cameras, materials)


def _interpolated(values: Tensor, meshes: Any, fragments: Any) -> Tensor:
    topology = meshes._kernel_faces(), meshes._first_faces()
    if not suits_padded(fragments.pix_to_face, len(meshes)):
        values = values.flatten(0, 1)[meshes.verts_padded_to_packed_idx()]
        topology = meshes.faces_packed(), None
    return interpolate_at(fragments.pix_to_face, fragments.bary_coords, values, *topology)
