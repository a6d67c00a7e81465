"""Cameras given by their view volume, whose depths `znear` to `zfar` project to 0 to 1.

A parameter is a number or has one value per camera. `K` [N, 4, 4], a projection of column
vectors, replaces them all if given.
"""

import math
from typing import Any, ClassVar

import torch
from torch import Tensor

from situ3d._ops.fragments.lenses import view_angle_lenses
from situ3d._runtime.arguments import DeviceLike

from ..._errors import check_shape, naming, renaming
from ..._stock_methods import StockMethods
from ..transforms import Transform3d
from ..transforms._algebra import matrix_of
from ..transforms._arguments import batch_size
from ..transforms._transform3d import shaped_like
from ._cameras import NO_ROTATION, NO_TRANSLATION, CamerasBase, camera_parameters
from ._shortcuts import are_constant, are_ready, distinct_rows


class _ViewVolumeCameras(CamerasBase):
    K: Tensor | None
    znear: Tensor
    zfar: Tensor

    _INTRINSICS: ClassVar[tuple[str, ...]]  # The arguments of `compute_projection_matrix`.
    compute_projection_matrix: Any

    def in_ndc(self) -> bool:
        return True

    def get_projection_transform(self, **kwargs: Any) -> Transform3d:
        K = self._given_projection(kwargs)
        if K is None:
            values = self._overridden(kwargs, *self._INTRINSICS).values()
            K = self.compute_projection_matrix(*values)
        return Transform3d(matrix=K.mT)

    @renaming(points="xy_depth")
    def unproject_points(
        self,
        xy_depth: Tensor,
        world_coordinates: bool = True,
        scaled_depth_input: bool = False,
        **kwargs: Any,
    ) -> Tensor:
        """World or view points from NDC x and y and depth, [P, 3] or [N, P, 3].

        The depth is z in view space, or in NDC if `scaled_depth_input`.
        """
        projection = self.get_projection_transform(**kwargs)
        if scaled_depth_input:
            return self._unprojected(xy_depth, projection, world_coordinates, kwargs)
        points = xy_depth.unsqueeze(0) if xy_depth.ndim == 2 else xy_depth
        check_shape("xy_depth", points, "N, P, 3")
        matrix = projection.get_matrix()
        size = batch_size(("xy_depth", "self"), (points, matrix))
        xy, depth = points.expand(size, -1, -1).split(2, -1)
        z = depth * matrix[:, 2:3, 2:3] + matrix[:, 3:, 2:3]
        points = torch.cat([xy, z / depth if self.is_perspective() else z], -1)
        return shaped_like(
            xy_depth, self._unprojected(points, projection, world_coordinates, kwargs)
        )


class FoVPerspectiveCameras(_ViewVolumeCameras):
    """A frustum with the vertical angle `fov`. `aspect_ratio` is that of one pixel."""

    fov: Tensor
    aspect_ratio: Tensor

    _INTRINSICS = ("znear", "zfar", "fov", "aspect_ratio", "degrees")
    _FIELDS = (*_INTRINSICS, "R", "T", "K")
    _SHARED_FIELDS = ("degrees",)

    @naming
    def __init__(
        self,
        znear: Any = 1.0,
        zfar: Any = 100.0,
        aspect_ratio: Any = 1.0,
        fov: Any = 60.0,
        degrees: bool = True,
        R: Any = NO_ROTATION,
        T: Any = NO_TRANSLATION,
        K: Tensor | None = None,
        device: DeviceLike = "cpu",
    ) -> None:
        volume = {"znear": znear, "zfar": zfar, "aspect_ratio": aspect_ratio, "fov": fov}
        super().__init__(device=device, **volume, R=R, T=T, K=K, degrees=bool(degrees))

    def is_perspective(self) -> bool:
        return True

    @naming
    def compute_projection_matrix(
        self, znear: Any, zfar: Any, fov: Any, aspect_ratio: Any, degrees: bool
    ) -> Tensor:
        """[N, 4, 4], for column vectors."""
        near, far, fov, aspect_ratio = camera_parameters(
            self.device, self._N, znear=znear, zfar=zfar, fov=fov, aspect_ratio=aspect_ratio
        )
        focal = (fov * (math.pi / 360 if degrees else 0.5)).tan().reciprocal()
        stretch = far / (far - near)
        return matrix_of(
            [focal / aspect_ratio, 0, 0, 0],
            [0, focal, 0, 0],
            [0, 0, stretch, -near * stretch],
            [0, 0, 1, 0],
        )

    def _ready_lens(self, kwargs: dict[str, Any], like: Tensor) -> Tensor | None:
        if kwargs.get("K", self.K) is not None or not _PROJECTING.serve(self):
            return None
        *volume, degrees = self._overridden(kwargs, *self._INTRINSICS).values()
        if not (are_ready(volume, ((),) * 4, like) and are_constant(volume)):
            return None
        _, _, fov, aspect_ratio = volume
        return view_angle_lenses(distinct_rows(fov), distinct_rows(aspect_ratio), degrees)


_PROJECTING = StockMethods(
    FoVPerspectiveCameras, "get_projection_transform", "compute_projection_matrix", "in_ndc"
)


class FoVOrthographicCameras(_ViewVolumeCameras):
    """A box. Points are scaled by `scale_xyz` [N, 3] before it is applied."""

    _INTRINSICS = ("znear", "zfar", "max_x", "min_x", "max_y", "min_y", "scale_xyz")
    _FIELDS = (*_INTRINSICS, "R", "T", "K")

    def __init__(
        self,
        znear: Any = 1.0,
        zfar: Any = 100.0,
        max_y: Any = 1.0,
        min_y: Any = -1.0,
        max_x: Any = 1.0,
        min_x: Any = -1.0,
        scale_xyz: Any = ((1.0, 1.0, 1.0),),
        R: Any = NO_ROTATION,
        T: Any = NO_TRANSLATION,
        K: Tensor | None = None,
        device: DeviceLike = "cpu",
    ) -> None:
        values = znear, zfar, max_x, min_x, max_y, min_y, scale_xyz
        super().__init__(device=device, **self._named(values), R=R, T=T, K=K)

    def is_perspective(self) -> bool:
        return False

    def compute_projection_matrix(
        self, znear: Any, zfar: Any, max_x: Any, min_x: Any, max_y: Any, min_y: Any, scale_xyz: Any
    ) -> Tensor:
        """[N, 4, 4], for column vectors."""
        named = self._named((znear, zfar, max_x, min_x, max_y, min_y, scale_xyz))
        near, far, max_x, min_x, max_y, min_y, scale = camera_parameters(
            self.device, self._N, **named
        )
        width, height, depth = max_x - min_x, max_y - min_y, far - near
        x, y, z = scale.unbind(1)
        return matrix_of(
            [2 * x / width, 0, 0, -(min_x + max_x) / width],
            [0, 2 * y / height, 0, -(min_y + max_y) / height],
            [0, 0, z / depth, -near / depth],
            [0, 0, 0, 1],
        )

    @classmethod
    def _named(cls, intrinsics: tuple[Any, ...]) -> dict[str, Any]:
        return dict(zip(cls._INTRINSICS, intrinsics, strict=True))


def OpenGLPerspectiveCameras(
    znear: Any = 1.0,
    zfar: Any = 100.0,
    aspect_ratio: Any = 1.0,
    fov: Any = 60.0,
    degrees: bool = True,
    R: Any = NO_ROTATION,
    T: Any = NO_TRANSLATION,
    device: DeviceLike = "cpu",
) -> FoVPerspectiveCameras:
    """The former name of `FoVPerspectiveCameras`."""
    return FoVPerspectiveCameras(znear, zfar, aspect_ratio, fov, degrees, R, T, device=device)


@renaming(max_y="top", min_y="bottom", min_x="left", max_x="right")
def OpenGLOrthographicCameras(
    znear: Any = 1.0,
    zfar: Any = 100.0,
    top: Any = 1.0,
    bottom: Any = -1.0,
    left: Any = -1.0,
    right: Any = 1.0,
    scale_xyz: Any = ((1.0, 1.0, 1.0),),
    R: Any = NO_ROTATION,
    T: Any = NO_TRANSLATION,
    device: DeviceLike = "cpu",
) -> FoVOrthographicCameras:
    """The former name of `FoVOrthographicCameras`."""
    return FoVOrthographicCameras(
        znear, zfar, top, bottom, right, left, scale_xyz, R, T, device=device
    )
