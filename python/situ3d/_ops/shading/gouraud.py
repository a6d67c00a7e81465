"""Lighting at the vertices of meshes, interpolated to fragments."""

from torch import Tensor

from situ3d._runtime.operator import Operator

_gouraud = Operator("gouraud")


def gouraud(
    vertices: Tensor,
    faces: Tensor,
    first_faces: Tensor | None,
    albedo: Tensor,
    lighting: Tensor,
    ids: Tensor,
    barycentrics: Tensor,
    directional: bool,
) -> Tensor:
    """`vertex_normals`, `phong_under` and `interpolate_at`, with one autograd node."""
    return _gouraud(vertices, faces, first_faces, albedo, lighting, ids, barycentrics, directional)[
        0
    ]
