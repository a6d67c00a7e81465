"""Attributes of the corners of packed faces, at fragments."""

from torch import Tensor

from situ3d._ops.fragments.interpolate import interpolate_at
from situ3d._runtime.arguments import floats

from ..._error_types import ArgumentError
from ..._errors import renaming


@renaming(fragments="pix_to_face", barycentrics="barycentric_coords", attributes="face_attributes")
def interpolate_face_attributes(
    pix_to_face: Tensor, barycentric_coords: Tensor, face_attributes: Tensor
) -> Tensor:
    """[N, H, W, K, D] from `face_attributes` [F, 3, D]; zero where there is no face."""
    corners = floats("attributes", face_attributes, (3,), "[F, 3, D]")
    if corners.shape[1] != 3:
        raise ArgumentError(f"`attributes` must have shape [F, 3, D], got {list(corners.shape)}")
    return interpolate_at(pix_to_face, barycentric_coords, corners.flatten(0, 1), None, None)
