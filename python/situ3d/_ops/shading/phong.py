"""Phong's reflection model, for one light."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from situ3d._runtime.arguments import floats
from situ3d._runtime.constants import per_image, side_by_side
from situ3d._runtime.kernel import Backward, Kernel, Outputs, Run, empty_like_if

Triple = Tensor | Sequence[float]


def phong(
    points: Tensor,
    normals: Tensor,
    albedo: Tensor,
    *,
    eye: Triple,
    light: Triple,
    ambient: Triple = (0.5, 0.5, 0.5),
    diffuse: Triple = (0.3, 0.3, 0.3),
    specular: Triple = (0.2, 0.2, 0.2),
    shininess: float | Tensor = 64.0,
    directional: bool = False,
) -> Tensor:
    """albedo (ambient + diffuse max(n.l, 0)) + specular max(v.r, 0)^shininess, shaped as `points`.

    r is the direction to the light mirrored in the normal, and a highlight needs n.l > 0.
    Every tensor gets a gradient.

    Args:
        points, normals, albedo: [images, ..., 3]. Normals may have any length.
        eye, light: Positions, as [3] or [images, 3].
        ambient, diffuse, specular: Colours, likewise.
        shininess: A number or [images].
        directional: `light` is the direction towards a light that is infinitely far.
    """
    points = floats("points", points, range(2, 9), "[images, ..., 3]")
    shape = points.shape
    surface = []
    for name, values in (("points", points), ("normals", normals), ("albedo", albedo)):
        values = floats(name, values, range(2, 9), "[images, ..., 3]")
        if values.shape != shape or shape[-1] != 3:
            raise ValueError(
                f"`{name}` must have shape {[*shape[:-1], 3]}, got {list(values.shape)}"
            )
        surface.append(values if values.ndim == 3 else values.unsqueeze(1).flatten(1, -2))
    triples = {
        "eye": eye,
        "light": light,
        "ambient": ambient,
        "diffuse": diffuse,
        "specular": specular,
    }
    columns = {name: per_image(name, value, points, 3) for name, value in triples.items()}
    columns["shininess"] = per_image("shininess", shininess, points)[:, None]
    colors: Tensor = _phong(*surface, side_by_side(columns, shape[0]), bool(directional))[0]
    return colors if len(shape) == 3 else colors.view(shape)


@Kernel
def _phong(
    run: Run, points: Tensor, normals: Tensor, albedo: Tensor, lighting: Tensor, directional: bool
) -> Outputs:
    colors = points.new_empty(*points.shape)
    run(points, normals, albedo, lighting, directional, colors)
    return (colors,)


@_phong.gradient()
def _(back: Backward, *arguments: Any) -> Outputs:
    *tensors, directional = arguments
    results: Outputs = _phong_backward(*tensors, *back.grads, directional, *back.wanted)
    return results


@Kernel
def _phong_backward(
    run: Run,
    points: Tensor,
    normals: Tensor,
    albedo: Tensor,
    lighting: Tensor,
    grad_colors: Tensor,
    directional: bool,
    for_points: bool,
    for_normals: bool,
    for_albedo: bool,
    for_lighting: bool,
) -> Outputs:
    outputs = (
        empty_like_if(for_points, points),
        empty_like_if(for_normals, normals),
        empty_like_if(for_albedo, albedo),
        empty_like_if(for_lighting, lighting),
    )
    run(points, normals, albedo, lighting, grad_colors, directional, *outputs)
    return outputs
