"""Phong's reflection model, for one light."""

from collections.abc import Sequence

from torch import Tensor

from situ3d._runtime.arguments import check_tensor
from situ3d._runtime.constants import per_image, side_by_side
from situ3d._runtime.operator import Operator
from situ3d._runtime.origin import is_float64, warn_if_far

_phong = Operator("phong")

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
    check_tensor("points", points, range(2, 65), "[images, ..., 3]")
    if is_float64(points) and points.ndim > 2:
        warn_if_far("points", points.flatten(1, -2))
    triples = {
        "eye": eye,
        "light": light,
        "ambient": ambient,
        "diffuse": diffuse,
        "specular": specular,
    }
    columns = {name: per_image(name, value, points, 3) for name, value in triples.items()}
    columns["shininess"] = per_image("shininess", shininess, points)[:, None]
    return phong_under(side_by_side(columns, points.shape[0]), points, normals, albedo, directional)


def phong_under(
    lighting: Tensor, points: Tensor, normals: Tensor, albedo: Tensor, directional: bool
) -> Tensor:
    """`lighting` is [images or 1, 16]: the arguments of `phong` from `eye` to `shininess`."""
    return _phong(points, normals, albedo, lighting, directional)[0]
