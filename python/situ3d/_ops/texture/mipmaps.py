"""Mip chains, and the layout in which kernels take textures."""

from dataclasses import dataclass

from torch import Tensor

from situ3d._runtime.arguments import floats, integer
from situ3d._runtime.kernel import Backward, Kernel, Outputs, Run


@dataclass(frozen=True, eq=False)
class Mipmaps:
    """The result of `build_mipmaps`, to be passed on as it is."""

    _texels: Tensor
    _shape: tuple[int, ...]


def build_mipmaps(texture: Tensor, *, cube: bool = False, max_level: int | None = None) -> Mipmaps:
    """Halves a texture down to one texel, or `max_level` times, for reuse by `sample_texture`.

    Each texel is the mean of the area it covers, so sides need not be powers of two. Sampling
    with the result still gives the whole gradient to `texture`. Build it again when that changes.
    """
    maps = stacked_maps("texture", texture, cube).detach()
    count, height, width, channels = maps.shape
    last = 16 if max_level is None else integer("max_level", max_level, 0, 2**31)
    texels = 0
    for _ in range(min(last, 16)):
        if height <= 1 and width <= 1:
            break
        height, width = _halved(height), _halved(width)
        texels += height * width
    return Mipmaps(_build_mipmaps(maps, count * texels * channels)[0], tuple(maps.shape))


def downsample(maps: Tensor) -> Tensor:
    """The next mip level of float32 [maps, height, width, channels], differentiably."""
    coarse: Tensor = _downsample(maps, maps.shape[1], maps.shape[2])[0]
    return coarse


def stacked_maps(name: str, texture: Tensor, cube: bool) -> Tensor:
    """As [maps, height, width, channels], where a cube map counts as six."""
    if not cube:
        shape = "[images, height, width, channels] or [height, width, channels]"
        texture = floats(name, texture, (3, 4), shape)
        return texture if texture.ndim == 4 else texture[None]
    shape = "[images, 6, side, side, channels] or [6, side, side, channels]"
    texture = floats(name, texture, (4, 5), shape)
    if texture.shape[-4] != 6 or texture.shape[-3] != texture.shape[-2]:
        raise ValueError(f"`{name}` must have shape {shape}, got {list(texture.shape)}")
    return texture if texture.ndim == 4 else texture.flatten(0, 1)


def _halved(extent: int) -> int:
    return max(extent // 2, 1)


@Kernel
def _build_mipmaps(run: Run, maps: Tensor, size: int) -> Outputs:
    packed = maps.new_empty(size)
    run(maps, packed)
    return (packed,)


@Kernel
def _downsample(run: Run, fine: Tensor, height: int, width: int) -> Outputs:
    coarse = fine.new_empty(fine.shape[0], _halved(height), _halved(width), fine.shape[3])
    run(fine, coarse)
    return (coarse,)


@_downsample.gradient(keep_inputs=False)
def _(back: Backward, fine: None, height: int, width: int) -> Outputs:
    grads: Outputs = _downsample_backward(back.grads[0], height, width)
    return grads


@Kernel
def _downsample_backward(run: Run, grad_coarse: Tensor, height: int, width: int) -> Outputs:
    grad_fine = grad_coarse.new_zeros((grad_coarse.shape[0], height, width, grad_coarse.shape[3]))
    run(grad_coarse, grad_fine)
    return (grad_fine,)
