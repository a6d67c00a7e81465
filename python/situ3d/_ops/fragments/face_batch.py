"""Padded batches of faces, as the soft rasterizer takes them."""

from torch import Tensor

from situ3d._runtime.operator import Operator

_batch_faces = Operator("batch_faces")


def batch_faces(faces: Tensor, meshes: int) -> tuple[Tensor, Tensor]:
    """`faces` [meshes or 1, faces, 3] as int32, and how many faces come before each mesh."""
    narrowed, first_faces = _batch_faces(faces, meshes)
    return narrowed, first_faces
