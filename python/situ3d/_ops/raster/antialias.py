"""Silhouette antialiasing: the source of gradients for coverage."""

import torch
from torch import Tensor

from situ3d._runtime.arguments import face_indices, floats, indices, per_vertex, real
from situ3d._runtime.kernel import Backward, Kernel, Outputs, Run, empty_like_if

from .rasterize import Raster, samples_of


def edge_topology(faces: Tensor) -> Tensor:
    """For each corner of each face, the far vertex across the opposite edge, or -1.

    Faces are adjacent if they share two vertex indices. The result is int32 [faces, 3].
    """
    topology: Tensor = _edge_topology(face_indices(faces))[0]
    return topology


def antialias(
    color: Tensor,
    raster: Raster,
    positions: Tensor,
    faces: Tensor,
    *,
    topology: Tensor | None = None,
    position_gradient_scale: float = 1.0,
) -> Tensor:
    """Blends neighbouring pixels that a silhouette edge passes between, by where it passes.

    Args:
        color: [images, height, width, channels].
        raster: From `rasterize`, of the same `positions` and `faces`.
        positions: Receives the gradient of the silhouettes' movement.
        faces: [faces, 3].
        topology: `edge_topology(faces)`, to spare computing it in each call.
        position_gradient_scale: Multiplies the gradient that `positions` receives here.
    """
    faces = face_indices(faces)
    blended: Tensor = _antialias(
        floats("color", color, (4,), "[images, height, width, channels]"),
        samples_of(raster).detach(),
        per_vertex("positions", positions, "4"),
        faces,
        edge_topology(faces) if topology is None else indices("topology", topology, "[faces, 3]"),
        real("position_gradient_scale", position_gradient_scale),
    )[0]
    return blended


@Kernel
def _edge_topology(run: Run, faces: Tensor) -> Outputs:
    topology = faces.new_empty(*faces.shape)
    run(faces, topology)
    return (topology,)


@Kernel
def _antialias(
    run: Run,
    color: Tensor,
    samples: Tensor,
    positions: Tensor,
    faces: Tensor,
    topology: Tensor,
    position_gradient_scale: float,
) -> Outputs:
    blended = color.new_empty(*color.shape)
    crossings = color.new_empty(*color.shape[:3], dtype=torch.uint8)
    run(color, samples, positions, faces, topology, blended, crossings)
    return blended, crossings


@_antialias.gradient(keep_outputs=[1])
def _(
    back: Backward,
    color: Tensor,
    samples: Tensor,
    positions: Tensor,
    faces: Tensor,
    topology: Tensor,
    scale: float,
) -> Outputs:
    for_color, _, for_positions, _, _ = back.wanted
    grad_color, grad_positions = _antialias_backward(
        color, samples, positions, faces, *back.kept, back.grads[0], for_color, for_positions
    )
    if for_positions and scale != 1:
        grad_positions = grad_positions * scale
    return grad_color, None, grad_positions, None, None


@Kernel
def _antialias_backward(
    run: Run,
    color: Tensor,
    samples: Tensor,
    positions: Tensor,
    faces: Tensor,
    crossings: Tensor,
    grad_blended: Tensor,
    for_color: bool,
    for_positions: bool,
) -> Outputs:
    outputs = empty_like_if(for_color, color), empty_like_if(for_positions, positions)
    run(color, samples, positions, faces, crossings, grad_blended, *outputs)
    return outputs
