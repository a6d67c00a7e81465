"""Exponentials, logarithms and angles of rotations, SO(3), and of rigid motions, SE(3).

The maps are exact and smooth near the identity, so they ignore `eps` and `cos_bound`.
"""

import torch
from torch import Tensor

from ..._error_types import ArgumentError
from ..._errors import check_shape, naming, renaming
from ..._rules import NUMBER, broadcasting, expecting
from ._algebra import affine, cross, dot
from ._quaternions import axis_angle_to_matrix, matrix_to_axis_angle
from ._trigonometry import acos_linear_extrapolation, cosine_remainder, sine_remainder


def _exceeds(values: Tensor, limit: float) -> bool:
    """Waits for the GPU."""
    return not values.is_meta and bool((values.abs() > limit).any())


def _peak(values: Tensor) -> float:
    return float(values.detach().abs().max())


@naming
def hat(v: Tensor) -> Tensor:
    """[N, 3] to the [N, 3, 3] that multiplies column vectors like a cross product with `v`."""
    check_shape("v", v, "N, 3")
    x, y, z = v.unbind(1)
    zero = torch.zeros_like(x)
    return torch.unflatten(torch.stack([zero, -z, y, z, zero, -x, -y, x, zero], 1), 1, (3, 3))


@naming
def hat_inv(h: Tensor) -> Tensor:
    """The inverse of `hat`."""
    check_shape("h", h, "N, 3, 3")
    if _exceeds(h + h.mT, 1e-5):
        raise ArgumentError(f"`h` must be skew-symmetric, got errors to {_peak(h + h.mT)}")
    return torch.stack([h[:, 2, 1], h[:, 0, 2], h[:, 1, 0]], 1)


@renaming(axis_angle="log_rot")
def so3_exp_map(log_rot: Tensor, eps: float = 1e-4) -> Tensor:
    """Axis-angle vectors [N, 3] to rotations [N, 3, 3] for column vectors."""
    check_shape("log_rot", log_rot, "N, 3")
    return axis_angle_to_matrix(log_rot)


so3_exponential_map = so3_exp_map


@renaming(matrix="R")
def so3_log_map(R: Tensor, eps: float = 1e-4, cos_bound: float = 1e-4) -> Tensor:
    """The inverse of `so3_exp_map`, with angles of at most pi."""
    check_shape("R", R, "N, 3, 3")
    return matrix_to_axis_angle(R)


@renaming(x="R")
@expecting(eps=NUMBER, cos_bound=NUMBER)
def so3_rotation_angle(
    R: Tensor, eps: float = 1e-4, cos_angle: bool = False, cos_bound: float = 1e-4
) -> Tensor:
    """The angles [N] of rotations [N, 3, 3], or their cosines.

    A trace may stray by `eps` from the possible range. The arc cosine is linear within
    `cos_bound` of -1 and 1, which keeps its gradient finite.
    """
    check_shape("R", R, "N, 3, 3")
    return _angle("`R`", R.diagonal(0, 1, 2).sum(1), eps, cos_angle, cos_bound)


@renaming(x="R1` or `R2")
@expecting(broadcasting("R1", "R2"), eps=NUMBER, cos_bound=NUMBER)
def so3_relative_angle(
    R1: Tensor, R2: Tensor, cos_angle: bool = False, cos_bound: float = 1e-4, eps: float = 1e-4
) -> Tensor:
    """`so3_rotation_angle` of R1 R2ᵀ."""
    check_shape("R1", R1, "N, 3, 3")
    check_shape("R2", R2, "N, 3, 3")
    trace = dot(R1.flatten(1), R2.flatten(1))
    return _angle("`R1` times the transpose of `R2`", trace, eps, cos_angle, cos_bound)


def _angle(subject: str, trace: Tensor, eps: float, cos_angle: bool, cos_bound: float) -> Tensor:
    cos = (trace - 1) / 2
    if _exceeds(cos, 1 + eps / 2):
        raise ArgumentError(
            f"{subject} must hold rotations, got a trace outside valid range [-1, 3]: "
            f"{float(trace.detach()[cos.abs().argmax()])}, with `eps` {eps}"
        )
    if cos_angle:
        return cos
    if cos_bound > 1:
        raise ArgumentError(f"`cos_bound` must be at most 1, got {cos_bound}")
    if cos_bound > 0:
        return acos_linear_extrapolation(cos, (cos_bound - 1, 1 - cos_bound))
    return cos.acos()


@renaming(axis_angle="log_transform")
def se3_exp_map(log_transform: Tensor, eps: float = 1e-4) -> Tensor:
    """Twists [N, 6], translation first, to rigid motions [N, 4, 4] for row vectors."""
    check_shape("log_transform", log_transform, "N, 6")
    velocity, spin = log_transform.split(3, 1)
    squared = dot(spin, spin).unsqueeze(1)
    once = cross(spin, velocity)
    twice = cross(spin, once)
    offset = velocity + cosine_remainder(squared) * once + sine_remainder(squared) * twice
    return affine(axis_angle_to_matrix(spin).mT, offset)


@renaming(matrix="transform")
def se3_log_map(transform: Tensor, eps: float = 1e-4, cos_bound: float = 1e-4) -> Tensor:
    """The inverse of `se3_exp_map`."""
    check_shape("transform", transform, "N, 4, 4")
    if _exceeds(transform[:, :3, 3], 1e-8):
        raise ArgumentError(
            "`transform` must act on row vectors, with zeros in [:, :3, 3], "
            f"got entries up to {_peak(transform[:, :3, 3])}"
        )
    spin, offset = matrix_to_axis_angle(transform[:, :3, :3].mT), transform[:, 3, :3]
    # (1 - x cot x) / (4 x²) at half the angle, in terms that do not cancel near zero.
    squared = dot(spin, spin).unsqueeze(1) / 4
    remainder = sine_remainder(squared)
    weight = (cosine_remainder(squared) - remainder) / (4 * (1 - squared * remainder))
    once = cross(spin, offset)
    return torch.cat([offset - once / 2 + weight * cross(spin, once), spin], 1)
