"""Conversions between latitude-longitude panoramas and cube maps.

A panorama has +y in its first row, -z in its centre column and +x three quarters across.
"""

from torch import Tensor

from situ3d._ops.texture.sample import sample_texture
from situ3d._runtime.arguments import floats, height_and_width, integer
from situ3d._runtime.kernel import Kernel, Outputs, Run

MAX_CUBE_SIDE = 8192


def latlong_to_cubemap(panorama: Tensor, side: int) -> Tensor:
    """Resamples [height, width, channels] to [6, side, side, channels], differentiably."""
    panorama = checked_panorama(panorama)
    side = integer("side", side, 1, MAX_CUBE_SIDE)
    (uv,) = _cubemap_panorama_uv(panorama.detach(), side)
    return sample_texture(panorama, uv)


def cubemap_to_latlong(cubemap: Tensor, resolution: tuple[int, int]) -> Tensor:
    """Resamples [6, side, side, channels] to [height, width, channels], differentiably."""
    return sample_panorama(cubemap, resolution, pole_margin=0.5)


def sample_panorama(cubemap: Tensor, resolution: tuple[int, int], pole_margin: float) -> Tensor:
    """The first and last rows lie `pole_margin` rows from the poles."""
    cubemap = single_cubemap(cubemap)
    height, width = height_and_width("resolution", resolution, 8 * MAX_CUBE_SIDE)
    (directions,) = _panorama_directions(cubemap.detach(), height, width, pole_margin)
    return sample_texture(cubemap, directions[None], boundary="cube")[0]


def resize_cubemap(cubemap: Tensor, side: int) -> Tensor:
    """Bilinear, across seams."""
    (directions,) = _cubemap_directions(cubemap.detach(), side)
    return sample_texture(cubemap, directions, boundary="cube")


def checked_panorama(panorama: Tensor) -> Tensor:
    panorama = floats("panorama", panorama, (3,), "[height, width, channels]")
    if panorama.shape[0] == 0 or panorama.shape[1] == 0:
        raise ValueError(f"`panorama` must have at least one pixel, got {list(panorama.shape)}")
    return panorama


def single_cubemap(cubemap: Tensor, name: str = "cubemap") -> Tensor:
    shape = "[6, side, side, channels]"
    cubemap = floats(name, cubemap, (4,), shape)
    if cubemap.shape[0] != 6 or not 0 < cubemap.shape[1] == cubemap.shape[2]:
        raise ValueError(f"`{name}` must have shape {shape}, got {list(cubemap.shape)}")
    return cubemap


@Kernel
def _cubemap_panorama_uv(run: Run, panorama: Tensor, side: int) -> Outputs:
    uv = panorama.new_empty(6, side, side, 2)
    run(panorama.shape[0], uv)
    return (uv,)


@Kernel
def _panorama_directions(
    run: Run, like: Tensor, height: int, width: int, pole_margin: float
) -> Outputs:
    directions = like.new_empty(height, width, 3)
    run(pole_margin, directions)
    return (directions,)


@Kernel
def _cubemap_directions(run: Run, like: Tensor, side: int) -> Outputs:
    directions = like.new_empty(6, side, side, 3)
    run(directions)
    return (directions,)
