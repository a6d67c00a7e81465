"""Textures with a value at each vertex."""

from typing import Any

from torch import Tensor

from situ3d._ops.fragments.interpolate import interpolate_at

from ..._error_types import ArgumentError
from ..._errors import renaming
from ..._rules import described
from .._batches.geometry import take_rows
from .._batches.ragged import Batch, Ragged
from .._batches.topology import Topology
from .base import RaggedTextures, private_attributes


class TexturesVertex(RaggedTextures):
    """Features [N, V, C], or a list of [V, C], interpolated across the faces."""

    _per_vertex = ("verts_features",)
    _verts_features_list, _verts_features_padded = private_attributes("verts_features")

    def __init__(self, verts_features: Batch) -> None:
        super().__init__(**self._checked({"verts_features": verts_features}))

    def verts_features_list(self) -> list[Tensor]:
        return self._rows.items()

    def verts_features_packed(self) -> Tensor:
        return self._rows.packed()

    def verts_features_padded(self) -> Tensor:
        return self._rows.padded()

    @renaming(features="verts_features", indices="faces_packed")
    def faces_verts_textures_packed(self, faces_packed: Tensor | None = None) -> Tensor:
        return take_rows(self._rows.packed()[None], _as_batch(faces_packed))[0]

    def _checked(self, given: dict[str, Any]) -> dict[str, Ragged]:
        return {name: Ragged.checked(name, value, "V", "C") for name, value in given.items()}

    @renaming(attributes="verts_features", faces="faces_packed")
    def _sample_packed(self, face_ids: Tensor, weights: Tensor, faces: Tensor | None) -> Tensor:
        return interpolate_at(face_ids, weights, self._rows.packed()[None], _as_batch(faces), None)

    @renaming(attributes="verts_features")
    def _sample_padded(self, face_ids: Tensor, weights: Tensor, topology: Topology) -> Tensor:
        features = self._rows.distinct()
        return interpolate_at(
            face_ids, weights, features, topology.kernel_faces(), topology.face_offsets()
        )


def _as_batch(faces_packed: Tensor | None) -> Tensor:
    if not isinstance(faces_packed, Tensor):
        raise ArgumentError(
            f"TexturesVertex needs the meshes' `faces_packed`, got {described(faces_packed)}"
        )
    return faces_packed[None]
