"""Camera poses (R, T), which take a world point p to p R + T in view space."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import normalize

from situ3d._runtime.arguments import DeviceLike

from ..._errors import check_shape, naming
from ..._rules import expecting, having
from .._batches.geometry import directions, in_own_units
from ..transforms import Transform3d
from ..transforms._algebra import cross, dot, product, widened
from ..transforms._arguments import batch_size, resolved
from ._properties import batched

_ORIGIN = ((0, 0, 0),)
_Y_AXIS = ((0, 1, 0),)


@naming
def camera_position_from_spherical_angles(
    distance: Any, elevation: Any, azimuth: Any, degrees: bool = True, device: DeviceLike = "cpu"
) -> Tensor:
    """[N, 3], from numbers or tensors [N]. Azimuth turns from +z to +x, and elevation to +y."""
    scalars = {"distance": distance, "elevation": elevation, "azimuth": azimuth}
    return _position(_tensors(device, scalars, {}), degrees)


@naming
def look_at_rotation(
    camera_position: Any, at: Any = _ORIGIN, up: Any = _Y_AXIS, device: DeviceLike = "cpu"
) -> Tensor:
    """R [N, 3, 3], from vectors [N, 3]. Its columns point left, up and towards `at`.

    It is a rotation even when the camera looks along `up`, and zero when the camera is at `at`.
    """
    vectors = {"camera_position": camera_position, "at": at, "up": up, "y": _Y_AXIS}
    return _rotation(*_tensors(device, {}, vectors))


@naming
def look_at_view_transform(
    dist: Any = 1.0,
    elev: Any = 0.0,
    azim: Any = 0.0,
    degrees: bool = True,
    eye: Any = None,
    at: Any = _ORIGIN,
    up: Any = _Y_AXIS,
    device: DeviceLike = "cpu",
) -> tuple[Tensor, Tensor]:
    """R [N, 3, 3] and T [N, 3] of cameras at `eye`, or else on a sphere around `at`."""
    vectors = {"at": at, "up": up, "y": _Y_AXIS}
    if eye is None:
        *spherical, at, up, y = _tensors(
            device, {"dist": dist, "elev": elev, "azim": azim}, vectors
        )
        eye = _position(spherical, degrees) + at
    else:
        eye, at, up, y = _tensors(device, {}, {"eye": eye, **vectors})
    R = _rotation(eye, at, up, y)
    return R, -dot(R, eye.unsqueeze(2), 1)


@naming
@expecting(world_to_view_transform=having("get_matrix", "a Transform3d"))
def camera_to_eye_at_up(world_to_view_transform: Transform3d) -> tuple[Tensor, Tensor, Tensor]:
    """Arguments [N, 3] for `look_at_view_transform` that give this transform."""
    _, up, forward, eye = world_to_view_transform.inverse().get_matrix()[..., :3].unbind(1)
    return eye.contiguous(), eye + forward, up.contiguous()


@naming
def rotate_on_spot(R: Tensor, T: Tensor, rotation: Tensor) -> tuple[Tensor, Tensor]:
    """The pose of cameras that stay in place and turn by `rotation`, given in their view space.

    The arguments are [N, 3, 3], [N, 3] and [N, 3, 3], each with or without N.
    """
    R, rotation = (matrix.unsqueeze(0) if matrix.ndim == 2 else matrix for matrix in (R, rotation))
    T = T.unsqueeze(0) if T.ndim == 1 else T
    check_shape("R", R, "N, 3, 3")
    check_shape("T", T, "N, 3")
    check_shape("rotation", rotation, "N, 3, 3")
    batch_size(("R", "T", "rotation"), (R, T, rotation))
    turned = product(R, rotation.mT)
    return turned, dot(turned, dot(R, T.unsqueeze(1)).unsqueeze(2), 1)


def _tensors(device: DeviceLike, scalars: dict[str, Any], vectors: dict[str, Any]) -> list[Tensor]:
    """The scalars as [N], then the vectors as [N, 3]."""
    for name, value in vectors.items():
        # Its three coordinates would be taken for a batch.
        if isinstance(value, Tensor):
            check_shape(name, value, "N, 3")
    results = []
    for name, value in batched(scalars | vectors, resolved(device)).items():
        if name in vectors:
            check_shape(name, value, "N, 3")
        elif value.ndim != 1:
            value = value.squeeze(1)
            check_shape(name, value, "N")
        results.append(widened(value))
    return results


def _position(spherical: list[Tensor], degrees: bool) -> Tensor:
    distance, elevation, azimuth = spherical
    if degrees:
        elevation, azimuth = elevation * (math.pi / 180), azimuth * (math.pi / 180)
    radius = distance * elevation.cos()
    return torch.stack(
        [radius * azimuth.sin(), distance * elevation.sin(), radius * azimuth.cos()], 1
    )


def _rotation(eye: Tensor, at: Tensor, up: Tensor, y_axis: Tensor) -> Tensor:
    forward = directions(at - eye)
    left = cross(in_own_units(up)[0], forward)
    # Looking along `up`, any roll will do. This one continues an orbit at azimuth 0 to its poles.
    spare_up = torch.where(forward[:, 1:2].abs() > 0.9, forward.roll(1, 1), y_axis)
    left = torch.where(left.abs().amax(1, keepdim=True) < 1e-11, cross(spare_up, forward), left)
    # Close to that case `left` is mostly rounding error, so it is rebuilt from the other two.
    up = normalize(cross(forward, left))
    return torch.stack([cross(up, forward), up, forward], 2)
