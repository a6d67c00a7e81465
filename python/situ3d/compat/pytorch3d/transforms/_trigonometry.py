"""Functions of an angle that stay smooth where their usual formulas divide by zero."""

import math

import torch
from torch import Tensor

from ..._error_types import ArgumentError
from ..._errors import naming
from ..._rules import PAIR, TENSOR, expecting


def cosine(squared: Tensor) -> Tensor:
    """cos(x), given x²."""
    small, x = _root_unless_small(squared)
    return torch.where(small, _series(squared, small, 0), x.cos())


def sine_ratio(squared: Tensor) -> Tensor:
    """sin(x) / x, given x²."""
    small, x = _root_unless_small(squared)
    return torch.where(small, _series(squared, small, 1), x.sin() / x)


def cosine_remainder(squared: Tensor) -> Tensor:
    """(1 - cos(x)) / x², given x²."""
    return sine_ratio(squared / 4).square() / 2


def sine_remainder(squared: Tensor) -> Tensor:
    """(x - sin(x)) / x³, given x²."""
    small, x = _root_unless_small(squared)
    return torch.where(small, _series(squared, small, 3), (1 - x.sin() / x) / (x * x))


def _root_unless_small(squared: Tensor) -> tuple[Tensor, Tensor]:
    small = squared < 1e-3  # Below this, four terms of each series are exact in float64.
    # The branch that is not taken must be finite too, or it spoils the gradient.
    return small, squared.masked_fill(small, 1).sqrt()


def _series(squared: Tensor, small: Tensor, order: int) -> Tensor:
    """The sum of (-x²)ⁿ / (2n + order)!, where `small`."""
    t = squared.masked_fill(~small, 0)
    a, b, c, d = [1 / math.factorial(2 * n + order) for n in range(4)]
    return a - t * (b - t * (c - t * d))


@naming
@expecting(x=TENSOR, bounds=PAIR)
def acos_linear_extrapolation(
    x: Tensor, bounds: tuple[float, float] = (-1 + 1e-4, 1 - 1e-4)
) -> Tensor:
    """`acos(x)` between the bounds, continued along its tangents outside them."""
    low, high = bounds
    if low <= -1 or low > high or high >= 1:
        raise ArgumentError(f"`bounds` must be ascending and strictly inside (-1, 1), got {bounds}")
    below, above = x <= low, x >= high
    result = x.masked_fill(below | above, 0).acos()
    for outside, bound in ((above, high), (below, low)):
        tangent = math.acos(bound) - (x - bound) / math.sqrt(1 - bound * bound)
        result = torch.where(outside, tangent, result)
    return result
