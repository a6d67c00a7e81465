"""Normals at the vertices of meshes."""

from torch import Tensor

from situ3d._runtime.operator import Operator
from situ3d._runtime.origin import near_zero

_vertex_normals = Operator("vertex_normals")


def vertex_normals(vertices: Tensor, faces: Tensor) -> Tensor:
    """The area-weighted mean of the normals of each vertex's faces, of unit length or zero.

    Args:
        vertices: [meshes, vertices, 3] or [vertices, 3], which is also the result's shape.
        faces: [meshes, faces, 3] or [faces, 3], counter-clockwise seen from outside. A face with an
            index out of range is skipped.
    """
    return _vertex_normals(near_zero(vertices), faces)[0]
