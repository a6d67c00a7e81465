"""Vertex attributes at the pixels of a raster."""

from torch import Tensor

from situ3d._runtime.operator import Operator

from .rasterize import Raster, checked_raster

_interpolate = Operator("interpolate")


def interpolate(attributes: Tensor, raster: Raster, faces: Tensor) -> Tensor:
    """Blends vertex attributes at each pixel, giving [images, height, width, channels].

    Args:
        attributes: [images or 1, vertices, channels] or [vertices, channels].
        raster: From `rasterize`. The background interpolates to zero.
        faces: [faces, 3], in the order rasterized. The indices may differ, as for a UV atlas.
    """
    return _interpolate(attributes, faces, checked_raster(raster).samples, None, None, False)[0]


def interpolate_with_derivatives(
    attributes: Tensor, raster: Raster, faces: Tensor
) -> tuple[Tensor, Tensor]:
    """Like `interpolate`, and also gives (d/dx, d/dy) of each channel, for `sample_texture`."""
    samples, derivatives = checked_raster(raster)
    if derivatives is None:
        raise ValueError("attribute derivatives need the raster's `derivatives`, got None")
    values, value_derivatives, _ = _interpolate(
        attributes, faces, samples, derivatives, None, False
    )
    return values, value_derivatives
