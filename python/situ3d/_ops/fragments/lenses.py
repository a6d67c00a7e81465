"""The `projections` of `project`, from cameras' parameters. See lenses_op.hpp."""

from torch import Tensor

from situ3d._runtime.operator import Operator

_view_angle_lenses = Operator("view_angle_lenses")
_calibrated_lenses = Operator("calibrated_lenses")


def view_angle_lenses(angles: Tensor, aspect_ratios: Tensor, degrees: bool) -> Tensor:
    return _view_angle_lenses(angles, aspect_ratios, degrees)[0]


def calibrated_lenses(
    focals: Tensor,
    principal_points: Tensor,
    image_sizes: Tensor | None = None,
    *,
    perspective: bool,
) -> Tensor:
    return _calibrated_lenses(focals, principal_points, image_sizes, perspective)[0]
