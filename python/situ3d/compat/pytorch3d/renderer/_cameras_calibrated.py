"""Cameras given by a focal length and a principal point, in NDC or in pixels."""

from typing import Any

import torch
from torch import Tensor

from situ3d._ops.fragments.lenses import calibrated_lenses
from situ3d._runtime.arguments import DeviceLike

from ..._error_types import ArgumentError
from ..._errors import check_shape, naming, renaming
from ..._rules import INTEGER, expecting
from ..._stock_methods import StockMethods
from ..transforms import Transform3d, Translate
from ..transforms._algebra import matrix_of
from ..transforms._arguments import home_of
from ._camera_screen import image_sizes
from ._cameras import NO_ROTATION, NO_TRANSLATION, CamerasBase, camera_parameters
from ._shortcuts import are_constant, are_ready, distinct_rows


@naming
@expecting(N=INTEGER)
def _get_sfm_calibration_matrix(
    N: int, device: DeviceLike, focal_length: Any, principal_point: Any, orthographic: bool = False
) -> Tensor:
    """[N, 4, 4], for column vectors. In perspective, z projects to its reciprocal."""
    focal, center = camera_parameters(
        device, N, focal_length=focal_length, principal_point=principal_point
    )
    (fx, fy), (px, py) = focal.unbind(1), center.unbind(1)
    if orthographic:
        return matrix_of([fx, 0, 0, px], [0, fy, 0, py], [0, 0, 1, 0], [0, 0, 0, 1])
    return matrix_of([fx, 0, px, 0], [0, fy, py, 0], [0, 0, 0, 1], [0, 0, 1, 0])


class _CalibratedCameras(CamerasBase):
    K: Tensor | None
    focal_length: Tensor
    principal_point: Tensor
    image_size: Tensor | None
    _in_ndc: bool

    _FIELDS = ("focal_length", "principal_point", "R", "T", "K", "_in_ndc", "image_size")
    _SHARED_FIELDS = ("_in_ndc",)

    @naming
    def __init__(
        self,
        focal_length: Any = 1.0,
        principal_point: Any = ((0.0, 0.0),),
        R: Any = NO_ROTATION,
        T: Any = NO_TRANSLATION,
        K: Tensor | None = None,
        device: DeviceLike = "cpu",
        in_ndc: bool = True,
        image_size: Any = None,
    ) -> None:
        """`focal_length` is a number, [N], [N, 1] or [N, 2], and `principal_point` [N, 2].

        `K` [N, 4, 4], a projection of column vectors, replaces both. Unless `in_ndc`, they are in
        pixels of an image whose (height, width) is `image_size` [N, 2].
        """
        if image_size is not None:
            image_size = image_sizes(image_size, home_of([image_size]))
            # Reading sizes that are on a GPU would wait for it.
            if image_size.is_cpu and (image_size < 1).any():
                raise ArgumentError(f"`image_size` must be at least 1, got {image_size.tolist()}")
        super().__init__(
            device=device,
            focal_length=focal_length,
            principal_point=principal_point,
            R=R,
            T=T,
            K=K,
            _in_ndc=bool(in_ndc),
            image_size=image_size,
        )
        if self.focal_length is not None and self.focal_length.shape[1:] in ((), (1,)):
            self.focal_length = self.focal_length.reshape(-1, 1).expand(-1, 2)

    def in_ndc(self) -> bool:
        return self._in_ndc

    def get_projection_transform(self, **kwargs: Any) -> Transform3d:
        K = self._given_projection(kwargs)
        if K is None:
            intrinsics = self._overridden(kwargs, "focal_length", "principal_point")
            K = _get_sfm_calibration_matrix(
                self._N, self.device, **intrinsics, orthographic=not self.is_perspective()
            )
        return Transform3d(matrix=K.mT)

    def get_principal_point(self, **kwargs: Any) -> Tensor:
        """[N, 2], also when `K` is given."""
        row = 2 if self.is_perspective() else 3
        return self.get_projection_transform(**kwargs).get_matrix()[:, row, :2]

    def get_ndc_camera_transform(self, **kwargs: Any) -> Transform3d:
        to_ndc = super().get_ndc_camera_transform(**kwargs)
        if self.in_ndc():
            return to_ndc
        # The projection added the principal point, but pixels count against the axes of view space.
        shift = torch.nn.functional.pad(-2 * self.get_principal_point(**kwargs), (0, 1))
        return Translate(shift).compose(to_ndc)

    @renaming(points="xy_depth")
    def unproject_points(
        self,
        xy_depth: Tensor,
        world_coordinates: bool = True,
        from_ndc: bool = False,
        **kwargs: Any,
    ) -> Tensor:
        """World or view points from x, y and view depth, [P, 3] or [N, P, 3].

        x and y are as `transform_points` gives them, or `transform_points_ndc` if `from_ndc`.
        """
        check_shape("xy_depth", xy_depth, "..., P, 3")
        projection = self.get_projection_transform(**kwargs)
        if from_ndc:
            projection = projection.compose(self.get_ndc_camera_transform(**kwargs))
        if self.is_perspective():
            xy, depth = xy_depth.split(2, -1)
            xy_depth = torch.cat([xy, depth.reciprocal()], -1)
        return self._unprojected(xy_depth, projection, world_coordinates, kwargs)

    def _ready_lens(self, kwargs: dict[str, Any], like: Tensor) -> Tensor | None:
        if kwargs.get("K", self.K) is not None or not _PROJECTING.serve(self):
            return None
        pairs = [*self._overridden(kwargs, "focal_length", "principal_point").values()]
        if not self.in_ndc():
            pairs.append(self._image_size_for(kwargs))
        if not (are_ready(pairs, ((2,),) * len(pairs), like) and are_constant(pairs)):
            return None
        return calibrated_lenses(*map(distinct_rows, pairs), perspective=self.is_perspective())


_PROJECTING = StockMethods(
    _CalibratedCameras,
    "get_projection_transform",
    "get_ndc_camera_transform",
    "get_principal_point",
)


class PerspectiveCameras(_CalibratedCameras):
    """Takes (x, y, z) in view space to (fx x / z + px, fy y / z + py, 1 / z)."""

    def is_perspective(self) -> bool:
        return True


class OrthographicCameras(_CalibratedCameras):
    """Takes (x, y, z) in view space to (fx x + px, fy y + py, z)."""

    def is_perspective(self) -> bool:
        return False


def SfMPerspectiveCameras(
    focal_length: Any = 1.0,
    principal_point: Any = ((0.0, 0.0),),
    R: Any = NO_ROTATION,
    T: Any = NO_TRANSLATION,
    device: DeviceLike = "cpu",
) -> PerspectiveCameras:
    """The former name of `PerspectiveCameras`."""
    return PerspectiveCameras(focal_length, principal_point, R, T, device=device)


def SfMOrthographicCameras(
    focal_length: Any = 1.0,
    principal_point: Any = ((0.0, 0.0),),
    R: Any = NO_ROTATION,
    T: Any = NO_TRANSLATION,
    device: DeviceLike = "cpu",
) -> OrthographicCameras:
    """The former name of `OrthographicCameras`."""
    return OrthographicCameras(focal_length, principal_point, R, T, device=device)
