"""How a prefiltered light spreads roughness over its mip levels, and looks them up."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import leaky_relu

from situ3d._ops.texture.sample import sample_texture
from situ3d._runtime.arguments import floats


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
        knee = max(self.levels - 2, 0)
        knee_roughness = self.highest if knee else self.lowest
        slope_below = max(knee, 1) / max(knee_roughness - self.lowest, 1e-6)
        slope_above = 1 / max(1 - knee_roughness, 1e-6)
        # In as few operations as can be: launching one takes longer than the whole lookup.
        below = leaky_relu(torch.rsub(roughness, knee_roughness), slope_above / slope_below)
        level = torch.rsub(below, knee, alpha=slope_below)
        return level.clamp(0, self.levels - 1)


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


def sample_levels(maps: Sequence[Tensor], directions: Tensor, level: Tensor) -> Tensor:
    bias = level.squeeze(-1)
    return sample_texture(maps[0], directions, level_bias=bias, mipmaps=maps[1:], boundary="cube")
