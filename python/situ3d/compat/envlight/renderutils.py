"""envlight's cube map prefilters, with its texel areas and its lobe widths."""

import functools
import math

from torch import Tensor

from situ3d._ops.lighting.prefilter import (
    checked_roughness,
    prefilter,
)
from situ3d._runtime.arguments import real

from .._error_types import ArgumentError
from .._errors import naming

__all__ = ["diffuse_cubemap", "specular_cubemap"]


@naming
def diffuse_cubemap(cubemap: Tensor) -> Tensor:
    return prefilter(cubemap, 1.0, math.pi / 2, "envlight_diffuse")


@naming
def specular_cubemap(cubemap: Tensor, roughness: float, cutoff: float = 0.99) -> Tensor:
    roughness = checked_roughness(roughness)
    return prefilter(
        cubemap, roughness, _lobe_angle(roughness, _checked_cutoff(cutoff)), "envlight_specular"
    )


def _checked_cutoff(cutoff: float) -> float:
    if not 0 <= real("cutoff", cutoff) <= 1:
        raise ArgumentError(f"`cutoff` must be in [0, 1], got {cutoff}")
    return cutoff


@functools.lru_cache(maxsize=256)
def _lobe_angle(roughness: float, cutoff: float) -> float:
    """The angle up to which GGX, summed over angle and not solid angle, holds `cutoff` of it.

    With tan(angle) = alpha tan(p), the sum is 2 (1 + alpha^2) p + (1 - alpha^2) sin 2p.
    """
    alpha = roughness**2
    low, high = 0.0, math.pi / 2
    for _ in range(50):
        p = (low + high) / 2
        share = (2 * p + (1 - alpha**2) / (1 + alpha**2) * math.sin(2 * p)) / math.pi
        low, high = (p, high) if share < cutoff else (low, p)
    return math.atan2(alpha * math.sin(high), math.cos(high))
