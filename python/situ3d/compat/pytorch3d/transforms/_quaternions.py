"""Quaternions [..., 4], real part first, and the rotations they stand for.

Matrices here act on column vectors. An axis-angle vector is the axis times the angle in radians.
"""

import torch
from torch import Tensor

from ..._errors import check_shape, naming, renaming
from ..._rules import COUNT, broadcasting, expecting
from ._algebra import cross, dot
from ._trigonometry import cosine, sine_ratio


def _parts(name: str, quaternions: Tensor) -> tuple[Tensor, Tensor]:
    check_shape(name, quaternions, "..., 4")
    return quaternions[..., :1], quaternions[..., 1:]


def _inner(a: Tensor, b: Tensor) -> Tensor:
    return dot(a, b).unsqueeze(-1)


@naming
def standardize_quaternion(quaternions: Tensor) -> Tensor:
    """Of q and -q, which rotate alike, the one whose real part is not negative."""
    real, _ = _parts("quaternions", quaternions)
    return quaternions.neg().where(real < 0, quaternions)


@naming
@expecting(broadcasting("a", "b", own_axes=1))
def quaternion_raw_multiply(a: Tensor, b: Tensor) -> Tensor:
    """The Hamilton product, with broadcasting."""
    (s, u), (t, v) = _parts("a", a), _parts("b", b)
    return torch.cat([s * t - _inner(u, v), s * v + t * u + cross(u, v)], -1)


@renaming(quaternions="a` or `b")
def quaternion_multiply(a: Tensor, b: Tensor) -> Tensor:
    """The rotation `b` followed by `a`, standardized."""
    return standardize_quaternion(quaternion_raw_multiply(a, b))


@naming
def quaternion_invert(quaternion: Tensor) -> Tensor:
    """The conjugate, which is the inverse of a unit quaternion."""
    real, vector = _parts("quaternion", quaternion)
    return torch.cat([real, -vector], -1)


@naming
@expecting(broadcasting("quaternion", "point", own_axes=1))
def quaternion_apply(quaternion: Tensor, point: Tensor) -> Tensor:
    """Rotates points [..., 3] by unit quaternions, with broadcasting."""
    w, v = _parts("quaternion", quaternion)
    check_shape("point", point, "..., 3")
    return (w * w - _inner(v, v)) * point + 2 * (_inner(v, point) * v + w * cross(v, point))


def quaternion_to_matrix(quaternions: Tensor) -> Tensor:
    """[..., 3, 3], from quaternions of any length but zero."""
    check_shape("quaternions", quaternions, "..., 4")
    w, x, y, z = quaternions.unbind(-1)
    _, X, Y, Z = (quaternions * 2 / _inner(quaternions, quaternions)).unbind(-1)
    xx, yy, zz, xy, yz, zx = x * X, y * Y, z * Z, x * Y, y * Z, z * X
    wx, wy, wz = w * X, w * Y, w * Z
    rows = (
        [1 - (yy + zz), xy - wz, zx + wy],
        [xy + wz, 1 - (zz + xx), yz - wx],
        [zx - wy, yz + wx, 1 - (xx + yy)],
    )
    return torch.unflatten(torch.stack(rows[0] + rows[1] + rows[2], -1), -1, (3, 3))


@naming
def matrix_to_quaternion(matrix: Tensor) -> Tensor:
    """Standardized unit quaternions, from rotations [..., 3, 3]."""
    check_shape("matrix", matrix, "..., 3, 3")
    trace = matrix.diagonal(0, -2, -1).sum(-1, keepdim=True, dtype=matrix.dtype)
    axial = (matrix - matrix.mT).roll((-2, -1), (-2, -1)).diagonal(0, -2, -1)
    identity = torch.eye(3, dtype=matrix.dtype, device=matrix.device)
    symmetric = matrix + matrix.mT + (1 - trace).unsqueeze(-1) * identity
    # This is 4 q qᵀ. Its trace is 4, so its largest diagonal entry is safe to divide by.
    top = torch.cat([1 + trace, axial], -1).unsqueeze(-2)
    outer = torch.cat([top, torch.cat([axial.unsqueeze(-1), symmetric], -1)], -2)
    largest, row = outer.diagonal(0, -2, -1).max(-1, keepdim=True)
    scaled = outer.gather(-2, row.unsqueeze(-1).expand_as(top)).squeeze(-2)
    return standardize_quaternion(scaled / (2 * largest.sqrt()))


@naming
def axis_angle_to_quaternion(axis_angle: Tensor) -> Tensor:
    check_shape("axis_angle", axis_angle, "..., 3")
    half = axis_angle / 2
    squared = _inner(half, half)
    return torch.cat([cosine(squared), half * sine_ratio(squared)], -1)


@naming
def quaternion_to_axis_angle(quaternions: Tensor) -> Tensor:
    """The angle exceeds pi where the real part is negative."""
    w, v = _parts("quaternions", quaternions)
    squared = _inner(v, v)
    small = (squared < 1e-4 * w * w) & (w > 0)
    # The branch that is not taken must be finite too, or it spoils the gradient.
    near_w = w.masked_fill(~small, 1)
    t = squared.masked_fill(~small, 0) / (near_w * near_w)
    series = (1 - t * (1 / 3 - t * (1 / 5 - t / 7))) / near_w
    length = squared.masked_fill(small | (squared == 0), 1).sqrt()
    return 2 * v * torch.where(small, series, torch.atan2(length, w) / length)


def axis_angle_to_matrix(axis_angle: Tensor, fast: bool = False) -> Tensor:
    """[..., 3] to [..., 3, 3]. `fast` changes nothing."""
    return quaternion_to_matrix(axis_angle_to_quaternion(axis_angle))


def matrix_to_axis_angle(matrix: Tensor, fast: bool = False) -> Tensor:
    """[..., 3, 3] to [..., 3], with an angle of at most pi. `fast` changes nothing."""
    return quaternion_to_axis_angle(matrix_to_quaternion(matrix))


@naming
@expecting(n=COUNT)
def random_quaternions(
    n: int, dtype: torch.dtype | None = None, device: torch.device | str | None = None
) -> Tensor:
    """[n, 4], uniform over rotations and standardized. None means PyTorch's default."""
    if isinstance(device, str):  # TorchScript needs it spelled out.
        device = torch.device(device)
    normal = torch.randn(n, 4, dtype=dtype, device=device)
    return standardize_quaternion(normal / _inner(normal, normal).sqrt())


def random_rotations(
    n: int, dtype: torch.dtype | None = None, device: torch.device | str | None = None
) -> Tensor:
    """[n, 3, 3], uniform over rotations."""
    return quaternion_to_matrix(random_quaternions(n, dtype, device))


def random_rotation(
    dtype: torch.dtype | None = None, device: torch.device | str | None = None
) -> Tensor:
    """[3, 3], uniform over rotations."""
    return random_rotations(1, dtype, device)[0]
