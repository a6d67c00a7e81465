"""Conversions between latitude-longitude panoramas and cube maps.

A panorama has +y in its first row, -z in its centre column and +x three quarters across.
"""

from torch import Tensor

from situ3d._ops.texture.sample import sample_texture
from situ3d._runtime.arguments import floats, height_and_width, within_limits
from situ3d._runtime.operator import Operator

_cubemap_directions = Operator("cubemap_directions")
_cubemap_panorama_uv = Operator("cubemap_panorama_uv")
_panorama_directions = Operator("panorama_directions")

MAX_CUBE_SIDE = 8192


def latlong_to_cubemap(panorama: Tensor, side: int) -> Tensor:
    """Resamples [height, width, channels] to [6, side, side, channels], differentiably."""
    panorama = checked_panorama(panorama)
    (uv,) = _cubemap_panorama_uv(panorama.new_empty(0), side, panorama.shape[0])
    return sample_texture(panorama, uv)


def cubemap_to_latlong(cubemap: Tensor, resolution: tuple[int, int]) -> Tensor:
    """Resamples [6, side, side, channels] to [height, width, channels], differentiably."""
    return sample_panorama(cubemap, resolution, pole_margin=0.5)


def sample_panorama(cubemap: Tensor, resolution: tuple[int, int], pole_margin: float) -> Tensor:
    """The first and last rows lie `pole_margin` rows from the poles."""
    cubemap = single_cubemap(cubemap)
    resolution = height_and_width("resolution", resolution, 8 * MAX_CUBE_SIDE)
    (directions,) = _panorama_directions(cubemap.new_empty(0), resolution, pole_margin)
    return sample_texture(cubemap, directions[None], boundary="cube")[0]


def resize_cubemap(cubemap: Tensor, side: int) -> Tensor:
    """Bilinear, across seams."""
    (directions,) = _cubemap_directions(cubemap.new_empty(0), side)
    return sample_texture(cubemap, directions, boundary="cube")


def checked_panorama(panorama: Tensor) -> Tensor:
    panorama = floats("panorama", panorama, (3,), "[height, width, channels]")
    if panorama.shape[0] == 0 or panorama.shape[1] == 0:
        raise ValueError(f"`panorama` must have at least one pixel, got {list(panorama.shape)}")
    return within_limits("panorama", panorama)


def single_cubemap(cubemap: Tensor, name: str = "cubemap") -> Tensor:
    shape = "[6, side, side, channels]"
    cubemap = floats(name, cubemap, (4,), shape)
    if cubemap.shape[0] != 6 or not 0 < cubemap.shape[1] == cubemap.shape[2]:
        raise ValueError(f"`{name}` must have shape {shape}, got {list(cubemap.shape)}")
    return within_limits(name, cubemap)
