"""Visibility: which face each pixel sees, and where on it."""

from typing import NamedTuple

from torch import Tensor

from situ3d._runtime.collation import collatable
from situ3d._runtime.operator import Operator

_rasterize = Operator("rasterize")


@collatable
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
    previous = None if behind is None else checked_raster(behind, "behind").samples
    return Raster(
        *_rasterize(positions, faces, resolution, ranges, previous, cull_backfaces, derivatives)
    )


def checked_raster(raster: Raster, name: str = "raster") -> Raster:
    if not isinstance(raster, Raster):
        raise TypeError(f"`{name}` must be a Raster, got {type(raster).__name__}")
    if raster.samples is None:
        raise TypeError(f"`{name}` must have `samples`, got None")
    return raster
