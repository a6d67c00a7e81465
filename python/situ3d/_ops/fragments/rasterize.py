"""Soft rasterization: the nearest few faces at or around each pixel."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from situ3d._ops.raster.rasterize import MAX_RESOLUTION
from situ3d._runtime.arguments import (
    check_tensor,
    faces_per_image,
    floats,
    height_and_width,
    indices,
    integer,
    per_vertex,
    real,
)
from situ3d._runtime.constants import per_image
from situ3d._runtime.kernel import Backward, Kernel, Outputs, Run

MAX_LAYERS = 4096


class Fragments(NamedTuple):
    """The result of `rasterize_soft`: [images, height, width, k], nearest first, -1 where empty."""

    faces: Tensor
    """int64 rows of each image's faces."""

    depths: Tensor

    barycentrics: Tensor
    """With a last axis of 3."""

    distances: Tensor
    """Squared, from the pixel's centre to the face's border; negative inside."""


def rasterize_soft(
    positions: Tensor,
    faces: Tensor,
    resolution: tuple[int, int],
    *,
    k: int = 1,
    blur: float = 0.0,
    near: float | Tensor | None = None,
    clip_barycentrics: bool = False,
    cull_backfaces: bool = False,
) -> Fragments:
    """Lists the `k` nearest faces at each pixel centre. Equal depths go to the lower face.

    Args:
        positions: (x, y, depth, w), as [images, vertices, 4] or [vertices, 4]. A vertex appears at
            (x / w, y / w), with x to the right and y down, where the image's shorter side spans -1
            to 1. For a pinhole camera w is the depth, and for an orthographic one it is 1.
        faces: [images, faces, 3] or [faces, 3]. A face with an index out of range is skipped, so
            rows of -1 can pad a batch of different meshes.
        resolution: (height, width), at most 32768 each.
        blur: A face also reaches the pixels whose squared distance from it is less than this.
        near: The depth at which faces are cut off, for all images or for each. By default only a
            face that reaches behind a pinhole camera is cut, at about 1/1000 of its greatest depth.
        clip_barycentrics: Keeps barycentrics, and with them depths, within the face.
        cull_backfaces: Skips faces that are clockwise in the picture.

    All but the faces are differentiable with respect to `positions`.
    """
    options = k, blur, near, clip_barycentrics, cull_backfaces
    return Fragments(*rasterize_batch(positions, faces, resolution, *options))


def rasterize_batch(
    positions: Tensor,
    faces: Tensor,
    resolution: tuple[int, int],
    k: int,
    blur: float,
    near: float | Tensor | None,
    clip_barycentrics: bool,
    cull_backfaces: bool,
    *,
    first_faces: Tensor | None = None,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """`first_faces` [images] is the id of each image's first face."""
    positions = per_vertex("positions", positions, "4")
    depths, barycentrics, distances, ids = _rasterize_soft(
        positions,
        faces_per_image(faces),
        first_faces,
        None if near is None else per_image("near", near, positions).detach(),
        real("blur", blur),
        bool(clip_barycentrics),
        bool(cull_backfaces),
        *height_and_width("resolution", resolution, MAX_RESOLUTION),
        integer("k", k, 1, MAX_LAYERS),
    )
    return ids, depths, barycentrics, distances


def face_ids(ids: Tensor) -> Tensor:
    """The `faces` of fragments, as int64."""
    shape = "[images, height, width, k]"
    check_tensor("fragments", ids, (4,), shape)
    return ids if ids.dtype == torch.int64 else indices("fragments", ids, shape, (4,)).long()


def per_layer(name: str, values: Tensor, last_axis: str = "") -> Tensor:
    shape = f"[images, height, width, k{last_axis and ', '}{last_axis}]"
    return floats(name, values, (5 if last_axis else 4,), shape)


def checked(fragments: Fragments) -> Fragments:
    if not isinstance(fragments, Fragments):
        raise TypeError(f"`fragments` must be Fragments, got {type(fragments).__name__}")
    return fragments


@Kernel
def _rasterize_soft(
    run: Run,
    positions: Tensor,
    faces: Tensor,
    first_faces: Tensor | None,
    near: Tensor | None,
    blur: float,
    clip_barycentrics: bool,
    cull_backfaces: bool,
    height: int,
    width: int,
    k: int,
) -> Outputs:
    images = (faces if positions.shape[0] == 1 else positions).shape[0]
    shape = images, height, width, k
    ids = positions.new_empty(shape, dtype=torch.int64)
    outputs = (
        positions.new_empty(shape),
        positions.new_empty(*shape, 3),
        positions.new_empty(shape),
    )
    run(positions, faces, first_faces, near, blur, clip_barycentrics, cull_backfaces, ids, *outputs)
    return *outputs, ids


@_rasterize_soft.gradient(keep_outputs=[3])
def _(back: Backward, *arguments: Any) -> Outputs:
    tensors, options = arguments[:4], arguments[4:7]
    (grad,) = _rasterize_soft_backward(*tensors, *back.kept, *back.grads[:3], *options)
    return grad, None, None, None


@Kernel
def _rasterize_soft_backward(
    run: Run,
    positions: Tensor,
    faces: Tensor,
    first_faces: Tensor | None,
    near: Tensor | None,
    ids: Tensor,
    grad_depths: Tensor | None,
    grad_barycentrics: Tensor | None,
    grad_distances: Tensor | None,
    blur: float,
    clip_barycentrics: bool,
    cull_backfaces: bool,
) -> Outputs:
    grad_positions = positions.new_empty(*positions.shape)
    grads = grad_depths, grad_barycentrics, grad_distances
    options = blur, clip_barycentrics, cull_backfaces
    run(positions, faces, first_faces, near, ids, *grads, *options, grad_positions)
    return (grad_positions,)
