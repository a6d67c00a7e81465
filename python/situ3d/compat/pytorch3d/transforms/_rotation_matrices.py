"""Rotation matrices for column vectors, to and from Euler angles and the 6-D representation."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from ..._error_types import ArgumentError
from ..._errors import check_shape, naming
from ..._rules import FLOATS, Rule, expecting
from ._algebra import cross, dot, product

_LETTERS = Rule('three letters such as "XYZ"', lambda x: all(isinstance(each, str) for each in x))


def axis_rotation(axis: int, angle: Tensor) -> Tensor:
    """[..., 3, 3], anticlockwise by `angle` [...] about coordinate axis 0, 1 or 2."""
    cos, sin = angle.cos(), angle.sin()
    one, zero = torch.ones_like(cos), torch.zeros_like(cos)
    about_x = [[one, zero, zero], [zero, cos, -sin], [zero, sin, cos]]
    entries = [about_x[n // 3 - axis][n % 3 - axis] for n in range(9)]
    return torch.unflatten(torch.stack(entries, -1), -1, (3, 3))


def _axes(convention: str) -> list[int]:
    axes = ["XYZ".find(letter) for letter in convention]
    if len(axes) != 3 or -1 in axes or axes[1] in axes[::2]:
        raise ArgumentError(
            "`convention` must be three of X, Y and Z with no two alike in a row, "
            f"got '{convention}'"
        )
    return axes


@naming
@expecting(convention=_LETTERS)
def euler_angles_to_matrix(euler_angles: Tensor, convention: str) -> Tensor:
    """Radians [..., 3] to [..., 3, 3]. "XYZ" means the product Rx Ry Rz."""
    check_shape("euler_angles", euler_angles, "..., 3")
    i, j, k = _axes(convention)
    a, b, c = euler_angles.unbind(-1)
    return product(product(axis_rotation(i, a), axis_rotation(j, b)), axis_rotation(k, c))


@naming
@expecting(convention=_LETTERS)
def matrix_to_euler_angles(matrix: Tensor, convention: str) -> Tensor:
    """[..., 3, 3] to radians [..., 3]. They give the matrix back even in gimbal lock."""
    i, j, last = _axes(convention)
    check_shape("matrix", matrix, "..., 3, 3")
    k = 3 - i - j
    sign = 1 if j == (i + 1) % 3 else -1
    repeats = last == i

    # The last rotation leaves its own axis alone, so that column tells the first two angles.
    along, on_j, on_k = matrix[..., i, last], matrix[..., j, last], matrix[..., k, last]
    y, x = (on_j, -sign * on_k) if repeats else (-sign * on_j, on_k)
    locked = torch.maximum(x.abs(), y.abs()) + 1 == 1  # Both are lost in rounding.
    first = torch.atan2(y.masked_fill(locked, 0), x.masked_fill(locked, 1))
    cos, sin = first.cos(), first.sin()
    across = x * cos + y * sin
    second = torch.atan2(across, along) if repeats else torch.atan2(sign * along, across)

    # With the first rotation undone, row j shows only the last, whichever first angle was chosen.
    row = cos.unsqueeze(-1) * matrix[..., j, :] + sign * sin.unsqueeze(-1) * matrix[..., k, :]
    third = torch.atan2(-sign * row[..., k] if repeats else sign * row[..., i], row[..., j])
    return torch.stack([first, second, third], -1)


@naming
@expecting(d6=FLOATS)
def rotation_6d_to_matrix(d6: Tensor) -> Tensor:
    """Orthonormalizes two rows, given as [..., 6], and adds the third (Zhou et al. 2019)."""
    check_shape("d6", d6, "..., 6")
    first, second = d6.split(3, -1)
    first = normalize(first, dim=-1)
    second = normalize(second - first * dot(first, second).unsqueeze(-1), dim=-1)
    return torch.stack([first, second, cross(first, second)], -2)


@naming
@expecting(matrix=Rule("a tensor [..., 3, 3]", lambda x: x.shape[-2] >= 2))
def matrix_to_rotation_6d(matrix: Tensor) -> Tensor:
    """The first two rows of [..., 3, 3], as a new [..., 6]."""
    check_shape("matrix", matrix, "..., rows, 3")
    return torch.cat([matrix[..., 0, :], matrix[..., 1, :]], -1)
