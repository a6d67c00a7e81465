"""Texture sampling."""

import math
from collections.abc import Sequence
from typing import Any

from torch import Tensor

from situ3d._runtime.arguments import choice, floats
from situ3d._runtime.kernel import Backward, Kernel, Outputs, Run, empty_like_if

from .mipmaps import Mipmaps, build_mipmaps, stacked_maps

# In the order of the enumerations in texture.hpp.
_FILTERS = {"nearest": 0, "linear": 1, "mip_nearest": 2, "mip_linear": 3}
FLAT_BOUNDARIES = {"wrap": 0, "clamp": 1, "zero": 2}
_BOUNDARIES = {**FLAT_BOUNDARIES, "cube": 3}
_ANY_RANK = range(1, 64)


def sample_texture(
    texture: Tensor,
    uv: Tensor,
    uv_derivatives: Tensor | None = None,
    *,
    level_bias: Tensor | None = None,
    mipmaps: Mipmaps | Sequence[Tensor] | None = None,
    filter: str | None = None,
    boundary: str = "wrap",
) -> Tensor:
    """Looks up a texture, giving [..., channels]. Every tensor argument gets a gradient.

    Args:
        texture: [height, width, channels], or for "cube" [6, side, side, channels]. With a leading
            batch axis, there is a map for each index of the first axis of `uv`.
        uv: [..., 2], with (0, 0) at the outer corner of the first texel; for "cube" [..., 3],
            directions of any length. A non-finite value or a zero direction gives zero.
        uv_derivatives: [..., 4 or 6], the (d/dx, d/dy) of each component, which choose the level.
        level_bias: [...], added to the level. Without `uv_derivatives` it is the level.
        mipmaps: From `build_mipmaps`, which is called if this is None; or your own levels after
            the first, each half the last, rounded down.
        filter: "nearest", "linear", "mip_nearest" or "mip_linear". The default is "mip_linear"
            if `uv_derivatives` or `level_bias` is given, and "linear" otherwise.
        boundary: "wrap", "clamp", "zero", or "cube" to filter across the seams of a cube map.
    """
    if filter is None:
        filter = "linear" if uv_derivatives is None and level_bias is None else "mip_linear"
    modes = choice("filter", filter, _FILTERS), choice("boundary", boundary, _BOUNDARIES)
    cube = boundary == "cube"
    maps = stacked_maps("texture", texture, cube)
    uv = floats("uv", uv, _ANY_RANK, "[..., 3]" if cube else "[..., 2]")
    if uv.shape[-1] != 2 + cube:
        raise ValueError(f"`uv` must have shape [..., {2 + cube}], got {list(uv.shape)}")
    lookups = uv.shape[:-1]
    if filter.startswith("mip"):
        slopes = _as_image("uv_derivatives", uv_derivatives, lookups, 2 * uv.shape[-1])
        bias = _as_image("level_bias", level_bias, lookups)
        if mipmaps is None:
            mipmaps = build_mipmaps(texture, cube=cube)
        packed, custom = _levels(mipmaps, maps, cube)
    else:
        slopes, bias, packed, custom = None, None, None, []
    image_uv = uv if uv.ndim == 4 else uv.reshape(*_image_shape(lookups), uv.shape[-1])
    values: Tensor = _sample_texture(maps, image_uv, slopes, bias, packed, custom, *modes)[0]
    return values if uv.ndim == 4 else values.view(*lookups, maps.shape[3])


def _image_shape(lookups: Sequence[int]) -> tuple[int, int, int]:
    return (lookups[0] if lookups else 1), 1, math.prod(lookups[1:])


def _as_image(name: str, value: Tensor | None, lookups: Sequence[int], *row: int) -> Tensor | None:
    if value is None:
        return None
    value = floats(name, value, range(64), "like that of `uv`")
    if value.shape != (*lookups, *row):
        raise ValueError(f"`{name}` must have shape {[*lookups, *row]}, got {list(value.shape)}")
    return value if len(lookups) == 3 else value.reshape(*_image_shape(lookups), *row)


def packed_levels(mipmaps: Mipmaps, maps: Tensor) -> Tensor:
    if not isinstance(mipmaps, Mipmaps):
        raise TypeError(f"`mipmaps` must come from `build_mipmaps`, got {type(mipmaps).__name__}")
    if mipmaps._shape != maps.shape:
        raise ValueError(
            f"`mipmaps` were built for maps of shape {list(mipmaps._shape)}, "
            f"but `texture` has {list(maps.shape)}"
        )
    return mipmaps._texels


def _levels(
    mipmaps: Mipmaps | Sequence[Tensor], maps: Tensor, cube: bool
) -> tuple[Tensor | None, list[Tensor]]:
    if isinstance(mipmaps, Mipmaps):
        return packed_levels(mipmaps, maps), []
    if not isinstance(mipmaps, (list, tuple)):
        raise TypeError(f"`mipmaps` must be prebuilt or a list, got {type(mipmaps).__name__}")
    return None, [stacked_maps("mipmaps", level, cube) for level in mipmaps]


@Kernel
def _sample_texture(
    run: Run,
    maps: Tensor,
    uv: Tensor,
    slopes: Tensor | None,
    bias: Tensor | None,
    packed: Tensor | None,
    custom: list[Tensor],
    filter: int,
    boundary: int,
) -> Outputs:
    values = maps.new_empty(*uv.shape[:3], maps.shape[3])
    run(maps, uv, slopes, bias, packed, custom, filter, boundary, values)
    return (values,)


@_sample_texture.gradient()
def _(back: Backward, *arguments: Any) -> Outputs:
    for_texels = back.wanted[0] or any(back.wanted[5:])
    grads = _sample_texture_backward(back.grads[0], *arguments, for_texels, *back.wanted[1:4])
    return *grads[:4], None, *grads[4:]


@Kernel
def _sample_texture_backward(
    run: Run,
    grad_values: Tensor,
    maps: Tensor,
    uv: Tensor,
    slopes: Tensor | None,
    bias: Tensor | None,
    packed: Tensor | None,
    custom: list[Tensor],
    filter: int,
    boundary: int,
    for_texels: bool,
    for_uv: bool,
    for_slopes: bool,
    for_bias: bool,
) -> Outputs:
    grads = (
        empty_like_if(for_texels, maps),
        empty_like_if(for_uv, uv),
        empty_like_if(for_slopes, slopes),
        empty_like_if(for_bias, bias),
    )
    grad_custom = [empty_like_if(for_texels, level) for level in custom]
    levels = empty_like_if(for_texels, packed), grad_custom if for_texels else []
    run(maps, uv, slopes, bias, packed, custom, filter, boundary, grad_values, *grads, *levels)
    return *grads, *grad_custom
