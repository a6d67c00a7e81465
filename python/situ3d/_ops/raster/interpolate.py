"""Vertex attributes at the pixels of a raster."""

from torch import Tensor

from situ3d._runtime.arguments import face_indices, floats, per_vertex
from situ3d._runtime.kernel import Backward, Kernel, Outputs, Run, empty_like_if

from .rasterize import Raster, samples_of


def interpolate(attributes: Tensor, raster: Raster, faces: Tensor) -> Tensor:
    """Blends vertex attributes at each pixel, giving [images, height, width, channels].

    Args:
        attributes: [images or 1, vertices, channels] or [vertices, channels].
        raster: From `rasterize`. The background interpolates to zero.
        faces: [faces, 3], in the order rasterized. The indices may differ, as for a UV atlas.
    """
    attributes = per_vertex("attributes", attributes, "channels")
    values: Tensor = _interpolate(attributes, face_indices(faces), samples_of(raster), None)[0]
    return values


def interpolate_with_derivatives(
    attributes: Tensor, raster: Raster, faces: Tensor
) -> tuple[Tensor, Tensor]:
    """Like `interpolate`, and also gives (d/dx, d/dy) of each channel, for `sample_texture`."""
    attributes, samples = per_vertex("attributes", attributes, "channels"), samples_of(raster)
    if raster.derivatives is None:
        raise ValueError("attribute derivatives need the raster's `derivatives`, got None")
    derivatives = floats("derivatives", raster.derivatives, (4,), "[images, height, width, 4]")
    values, value_derivatives = _interpolate(attributes, face_indices(faces), samples, derivatives)
    return values, value_derivatives


@Kernel
def _interpolate(
    run: Run, attributes: Tensor, faces: Tensor, samples: Tensor, derivatives: Tensor | None
) -> Outputs:
    images, height, width, _ = samples.shape
    channels = attributes.shape[2]
    values = attributes.new_empty(images, height, width, channels)
    value_derivatives = None
    if derivatives is not None:
        value_derivatives = attributes.new_empty(images, height, width, 2 * channels)
    run(attributes, faces, samples, derivatives, values, value_derivatives)
    return values, value_derivatives


@_interpolate.gradient()
def _(
    back: Backward, attributes: Tensor, faces: Tensor, samples: Tensor, derivatives: Tensor | None
) -> Outputs:
    grads = back.grads[0], None if derivatives is None else back.grads[1]
    wanted = back.wanted[0], *back.wanted[2:]
    grad_attributes, *rest = _interpolate_backward(
        attributes, faces, samples, derivatives, *grads, *wanted
    )
    return grad_attributes, None, *rest


@Kernel
def _interpolate_backward(
    run: Run,
    attributes: Tensor,
    faces: Tensor,
    samples: Tensor,
    derivatives: Tensor | None,
    grad_values: Tensor | None,
    grad_value_derivatives: Tensor | None,
    for_attributes: bool,
    for_samples: bool,
    for_derivatives: bool,
) -> Outputs:
    outputs = (
        empty_like_if(for_attributes, attributes),
        empty_like_if(for_samples, samples),
        empty_like_if(for_derivatives, derivatives),
    )
    run(attributes, faces, samples, derivatives, grad_values, grad_value_derivatives, *outputs)
    return outputs
