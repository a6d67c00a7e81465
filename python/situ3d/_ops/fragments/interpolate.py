"""Vertex attributes in each layer of each pixel."""

from typing import Any

from torch import Tensor

from situ3d._runtime.arguments import faces_per_image, per_vertex
from situ3d._runtime.kernel import Backward, Kernel, Outputs, Run, empty_like_if

from .rasterize import Fragments, checked, face_ids, per_layer


def interpolate_fragments(attributes: Tensor, fragments: Fragments, faces: Tensor) -> Tensor:
    """Blends vertex attributes, giving [images, height, width, k, channels]; zero where empty.

    Args:
        attributes: [images or 1, vertices, channels] or [vertices, channels].
        fragments: From `rasterize_soft`.
        faces: In the order rasterized. The indices may differ, as for a UV atlas.
    """
    ids, _, barycentrics, _ = checked(fragments)
    return interpolate_at(ids, barycentrics, attributes, faces_per_image(faces), None)


def interpolate_at(
    ids: Tensor,
    barycentrics: Tensor,
    attributes: Tensor,
    faces: Tensor | None,
    first_faces: Tensor | None,
) -> Tensor:
    """Image n's ids start at `first_faces[n]`. Without `faces`, each has three rows of its own."""
    values: Tensor = _interpolate_fragments(
        per_vertex("attributes", attributes, "channels"),
        None if faces is None else faces_per_image(faces),
        first_faces,
        face_ids(ids),
        per_layer("barycentrics", barycentrics, "3"),
    )[0]
    return values


@Kernel
def _interpolate_fragments(
    run: Run,
    attributes: Tensor,
    faces: Tensor | None,
    first_faces: Tensor | None,
    ids: Tensor,
    barycentrics: Tensor,
) -> Outputs:
    values = attributes.new_empty(*ids.shape, attributes.shape[2])
    run(attributes, faces, first_faces, ids, barycentrics, values)
    return (values,)


@_interpolate_fragments.gradient()
def _(back: Backward, *tensors: Any) -> Outputs:
    wanted = back.wanted[0], back.wanted[4]
    grad_attributes, grad_weights = _interpolate_fragments_backward(*tensors, *back.grads, *wanted)
    return grad_attributes, None, None, None, grad_weights


@Kernel
def _interpolate_fragments_backward(
    run: Run,
    attributes: Tensor,
    faces: Tensor | None,
    first_faces: Tensor | None,
    ids: Tensor,
    barycentrics: Tensor,
    grad_values: Tensor,
    for_attributes: bool,
    for_barycentrics: bool,
) -> Outputs:
    outputs = (
        empty_like_if(for_attributes, attributes),
        empty_like_if(for_barycentrics, barycentrics),
    )
    run(attributes, faces, first_faces, ids, barycentrics, grad_values, *outputs)
    return outputs
