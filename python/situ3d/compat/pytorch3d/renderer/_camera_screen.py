"""Between normalized device coordinates (NDC) and images. The shorter side spans -1 to 1."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from ..._error_types import ArgumentError
from ..._errors import check_shape, naming, renaming
from ..._rules import BOOL, FLOATS, PAIR, Rule, either, expecting, one_of
from ..transforms import Transform3d
from ..transforms._algebra import matrix_of
from ..transforms._arguments import as_tensor
from ._properties import TensorProperties, format_tensor


def image_sizes(image_size: Any, device: torch.device) -> Tensor:
    """[N, 2], from one (height, width) or from one per camera."""
    if image_size is None:
        raise ArgumentError("`image_size` must be (height, width) to convert pixels, got None")
    sizes = format_tensor(as_tensor("image_size", image_size, torch.float32), device=device)
    if sizes.shape == (2,):
        return sizes.unsqueeze(0)
    check_shape("image_size", sizes, "N, 2")
    return sizes


def _half_extents(cameras: TensorProperties, image_size: Any) -> tuple[Tensor, Tensor, Tensor]:
    """Half the width, the height and the shorter side, each [N]."""
    halves = image_sizes(image_size, cameras.device).float() / 2
    if len(cameras) > 1:
        if len(halves) != 1:
            check_shape("image_size", halves, f"{len(cameras)}, 2")
        halves = halves.expand(len(cameras), 2)
    height, width = halves.unbind(1)
    return width, height, torch.minimum(width, height)


def _scale_and_shift(scale: Tensor, x: Tensor, y: Tensor) -> Transform3d:
    return Transform3d(
        matrix=matrix_of([scale, 0, 0, 0], [0, scale, 0, 0], [0, 0, 1, 0], [x, y, 0, 1])
    )


@naming
def get_ndc_to_screen_transform(
    cameras: TensorProperties, with_xyflip: bool = False, image_size: Any = None
) -> Transform3d:
    """To pixels from the top left corner: x left and y up, or right and down if `with_xyflip`."""
    x, y, scale = _half_extents(cameras, image_size)
    return _scale_and_shift(-scale, x, y) if with_xyflip else _scale_and_shift(scale, -x, -y)


@naming
def get_screen_to_ndc_transform(
    cameras: TensorProperties, with_xyflip: bool = False, image_size: Any = None
) -> Transform3d:
    """The inverse of `get_ndc_to_screen_transform`."""
    x, y, scale = _half_extents(cameras, image_size)
    return _scale_and_shift((-1 if with_xyflip else 1) / scale, x / scale, y / scale)


@naming
@expecting(image_size_hw=PAIR)
def ndc_to_grid_sample_coords(xy_ndc: Tensor, image_size_hw: Sequence[int]) -> Tensor:
    """[..., 2] to the coordinates of `grid_sample`, where both sides span -1 to 1."""
    if len(image_size_hw) != 2 or min(image_size_hw) <= 0:
        raise ArgumentError(f"`image_size_hw` must be two positive sizes, got {image_size_hw}")
    check_shape("xy_ndc", xy_ndc, "..., 2")
    (height, width), shorter = image_size_hw, min(image_size_hw)
    x, y = xy_ndc.unbind(-1)
    return torch.stack([x * (-shorter / width), y * (-shorter / height)], -1)


def _one_dtype(given: Mapping[str, Any]) -> str | None:
    ours, theirs = (getattr(given[name], "dtype", None) for name in ("grid_ndc", "input"))
    if ours in (None, theirs):
        return None
    return f"`grid_ndc` must be a tensor of {theirs} like `input`, got {ours}"


@renaming(image_size_hw="input")
@expecting(
    _one_dtype,
    input=FLOATS,
    align_corners=either(BOOL, Rule("None", lambda x: x is None)),
    mode=one_of("bilinear", "nearest", "bicubic"),
    padding_mode=one_of("zeros", "border", "reflection"),
)
def ndc_grid_sample(
    input: Tensor, grid_ndc: Tensor, *, align_corners: bool = False, **grid_sample_kwargs: Any
) -> Tensor:
    """Samples images [N, C, H, W] at NDC points [N, ..., 2], giving [N, C, ...]."""
    check_shape("input", input, "N, C, H, W")
    if grid_ndc.ndim < 2 or len(grid_ndc) != len(input) or grid_ndc.shape[-1] != 2:
        raise ArgumentError(
            f"`grid_ndc` must have shape [{len(input)}, ..., 2], got {list(grid_ndc.shape)}"
        )
    grid = ndc_to_grid_sample_coords(grid_ndc, input.shape[2:]).unsqueeze(1).flatten(1, -2)
    samples = torch.nn.functional.grid_sample(
        input, grid.unsqueeze(1), align_corners=align_corners, **grid_sample_kwargs
    )
    return samples.reshape(*input.shape[:2], *grid_ndc.shape[1:-1])
