"""Which mesh each image of a set of fragments shows.

As rasterized, image n shows mesh n, and kernels read the padded batch. A program may also pick,
reorder or combine images. Then only a face's packed index tells its mesh.
"""

from torch import Tensor
from torch.compiler import is_compiling


def mark_in_mesh_order(pix_to_face: Tensor) -> None:
    """The mark holds until the tensor is edited, and no tensor made from it has one."""
    pix_to_face._edits_in_mesh_order = _edits(pix_to_face)  # type: ignore[attr-defined]


def suits_padded(pix_to_face: Tensor, meshes: int) -> bool:
    if meshes == 1:
        return True
    edits = getattr(pix_to_face, "_edits_in_mesh_order", None)
    return edits is not None and len(pix_to_face) == meshes and edits == _edits(pix_to_face)


def _edits(ids: Tensor) -> int:
    return 0 if is_compiling() or ids.is_inference() else int(ids._version)
