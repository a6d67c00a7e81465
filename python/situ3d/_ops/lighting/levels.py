"""How a prefiltered light spreads roughness over its mip levels, and looks them up."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import leaky_relu

from situ3d._runtime.arguments import floats
from situ3d._runtime.operator import Operator

_specular_light = Operator("specular_light")


class RoughnessLevels(NamedTuple):
    """All levels but the last step evenly from `lowest` to `highest`. The last is for 1."""

    lowest: float
    highest: float
    levels: int

    def roughness(self, level: int) -> float:
        if level == self.levels - 1:
            return 1.0
        return self.lowest + (self.highest - self.lowest) * level / max(self.levels - 2, 1)

    def level(self, roughness: Tensor) -> Tensor:
        """The inverse of `roughness`, piecewise linear and clamped."""
        knee_roughness, knee, slope_below, slope_above = self._ramp()
        below = leaky_relu(torch.rsub(roughness, knee_roughness), slope_above / slope_below)
        level = torch.rsub(below, knee, alpha=slope_below)
        return level.clamp(0, self.levels - 1)

    def look_up(self, maps: Sequence[Tensor], directions: Tensor, roughness: Tensor) -> Tensor:
        """The cube `maps` along `directions` [..., 3], at the `level` of `roughness` [..., 1]."""
        return _specular_light(maps[0], maps[1:], directions, roughness, *self._ramp())[0]

    def _ramp(self) -> tuple[float, float, float, float]:
        """`LevelRamp` of specular_op.hpp."""
        knee = max(self.levels - 2, 0)
        knee_roughness = self.highest if knee else self.lowest
        slope_below = max(knee, 1) / max(knee_roughness - self.lowest, 1e-6)
        return knee_roughness, float(knee), slope_below, 1 / max(1 - knee_roughness, 1e-6)


def checked_directions(name: str, directions: Tensor) -> Tensor:
    directions = floats(name, directions, range(1, 64), "[..., 3]")
    if directions.shape[-1] != 3:
        raise ValueError(f"`{name}` must have shape [..., 3], got {list(directions.shape)}")
    return directions


def checked_roughness_image(roughness: Tensor, directions: Tensor) -> Tensor:
    roughness = floats("roughness", roughness, range(64), "[..., 1]")
    wanted = [*directions.shape[:-1], 1]
    if list(roughness.shape) != wanted:
        raise ValueError(f"`roughness` must have shape {wanted}, got {list(roughness.shape)}")
    return roughness
