"""Visibility: which face each pixel sees, and where on it."""

from typing import NamedTuple

from torch import Tensor

from situ3d._runtime.arguments import face_indices, floats, height_and_width, indices, per_vertex
from situ3d._runtime.kernel import Backward, Kernel, Outputs, Run, empty_like_if

MAX_RESOLUTION = 32768


class Raster(NamedTuple):
    """The result of `rasterize`. Both tensors are [images, height, width, 4]."""

    samples: Tensor
    """(u, v, z/w, face + 1); all zero on the background. u and v weigh vertices 0 and 1."""

    derivatives: Tensor | None = None
    """(du/dx, du/dy, dv/dx, dv/dy), per pixel."""

    @property
    def covered(self) -> Tensor:
        """[images, height, width, 1], true where a face is visible."""
        return self.samples[..., 3:] > 0


def rasterize(
    positions: Tensor,
    faces: Tensor,
    resolution: tuple[int, int],
    *,
    ranges: Tensor | None = None,
    behind: Raster | None = None,
    cull_backfaces: bool = False,
    derivatives: bool = True,
) -> Raster:
    """Finds the nearest face at each pixel centre. Equal depths go to the lower face.

    Args:
        positions: OpenGL clip coordinates, [images, vertices, 4] or [vertices, 4].
        faces: [faces, 3]. A face with an index out of range or a non-finite vertex is skipped.
        resolution: (height, width), at most 32768 each. Row 0 is at y = -1.
        ranges: [images, 2], the first face and the face count of each image. Keep it on the CPU:
            reading it from a GPU waits for that GPU.
        behind: For depth peeling, the previous layer of the same scene.
        cull_backfaces: Skips faces that are clockwise with y up.
        derivatives: Whether to compute `Raster.derivatives`.

    The barycentrics and their derivatives are differentiable with respect to `positions`.
    """
    height, width = height_and_width("resolution", resolution, MAX_RESOLUTION)
    if ranges is not None:
        ranges = indices("ranges", ranges, "[images, 2]").cpu()
        if ranges.shape[1] != 2:
            raise ValueError(f"`ranges` must have shape [images, 2], got {list(ranges.shape)}")
    samples, slopes = _rasterize(
        per_vertex("positions", positions, "4"),
        face_indices(faces),
        ranges,
        None if behind is None else samples_of(behind, "behind").detach(),
        height,
        width,
        bool(cull_backfaces),
        bool(derivatives),
    )
    return Raster(samples, slopes if derivatives else None)


def samples_of(raster: Raster, name: str = "raster") -> Tensor:
    if not isinstance(raster, Raster):
        raise TypeError(f"`{name}` must be a Raster, got {type(raster).__name__}")
    return floats("samples", raster.samples, (4,), "[images, height, width, 4]")


@Kernel
def _rasterize(
    run: Run,
    positions: Tensor,
    faces: Tensor,
    ranges: Tensor | None,
    behind: Tensor | None,
    height: int,
    width: int,
    cull_backfaces: bool,
    with_derivatives: bool,
) -> Outputs:
    images = (positions if ranges is None else ranges).shape[0]
    samples = positions.new_empty(images, height, width, 4)
    derivatives = empty_like_if(with_derivatives, samples)
    run(positions, faces, ranges, behind, cull_backfaces, samples, derivatives)
    return samples, derivatives


@_rasterize.gradient(keep_outputs=[0])
def _(back: Backward, positions: Tensor, faces: Tensor, *options: object) -> Outputs:
    with_derivatives = options[-1]
    grad_derivatives = back.grads[1] if with_derivatives else None
    (grad,) = _rasterize_backward(positions, faces, *back.kept, back.grads[0], grad_derivatives)
    return grad, None, None, None


@Kernel
def _rasterize_backward(
    run: Run,
    positions: Tensor,
    faces: Tensor,
    samples: Tensor,
    grad_samples: Tensor | None,
    grad_derivatives: Tensor | None,
) -> Outputs:
    grad_positions = positions.new_empty(*positions.shape)
    run(positions, faces, samples, grad_samples, grad_derivatives, grad_positions)
    return (grad_positions,)
