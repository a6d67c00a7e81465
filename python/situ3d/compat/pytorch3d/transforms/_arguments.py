"""Checks and conversions that transforms and cameras share."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from situ3d._runtime.arguments import DeviceLike
from situ3d._runtime.constants import from_numbers, on_device

from ..._error_types import ArgumentError, ArgumentIndexError


def resolved(device: DeviceLike) -> torch.device:
    """The device as its tensors will report it: a bare "cuda" gains the current index."""
    device = torch.device("cpu" if device is None else device)
    if device.type == "cuda" and device.index is None:
        return torch.device("cuda", torch.cuda.current_device())
    return device


def home_of(values: Iterable[Any], default: DeviceLike = "cpu") -> torch.device:
    """The device of the first tensor that is not on the CPU. The others are to join it."""
    for value in values:
        if isinstance(value, Tensor) and not value.is_cpu:
            return value.device
    return resolved(default)


def as_tensor(name: str, value: Any, dtype: torch.dtype | None = None) -> Tensor:
    """A tensor as it is, or else numbers as one. See `from_numbers`."""
    if isinstance(value, Tensor):
        return value
    try:
        return from_numbers(value, dtype)
    except (TypeError, ValueError, RuntimeError) as error:
        raise ArgumentError(f"`{name}` must hold numbers, got {value!r}") from error


def batch_size(names: Iterable[str], values: Iterable[Tensor]) -> int:
    """The length that the values share, apart from those of length 1."""
    sizes = [value.shape[0] for value in values]
    distinct = set(sizes) - {1}
    if len(distinct) > 1:
        listed = ", ".join(f"{size} for `{name}`" for name, size in zip(names, sizes, strict=True))
        raise ArgumentError(f"Got non-broadcastable batch sizes: {listed}")
    return distinct.pop() if distinct else 1


def selection(name: str, index: Any, size: int, device: torch.device) -> slice | Tensor:
    """An index into a batch that keeps the batch dimension and is known to be in range.

    Only an index that lives on a GPU is waited for.
    """
    if isinstance(index, slice):
        return index
    if isinstance(index, tuple):
        raise ArgumentIndexError(f"`{name}` must select from the batch alone, got {index}")
    if isinstance(index, int) and -size <= index < size:
        return slice(index, index + 1 or None)
    rows = torch.atleast_1d(as_tensor(name, index))
    if rows.ndim != 1 or ((rows.is_floating_point() or rows.is_complex()) and rows.numel()):
        raise ArgumentIndexError(
            f"`{name}` must hold integers or a mask in one dimension, "
            f"got {rows.dtype} {list(rows.shape)}"
        )
    if rows.dtype == torch.bool:
        if len(rows) != size:
            raise ArgumentIndexError(
                f"`{name}` must mask a batch of {size}, got {len(rows)} entries"
            )
        rows = rows.nonzero()[:, 0]
    elif rows.numel() and not rows.is_meta:
        for row in torch.stack(rows.aminmax()).tolist():
            if not -size <= row < size:
                raise ArgumentIndexError(
                    f"`{name}` holds {row}, out of bounds for a batch of {size}"
                )
    return on_device(rows, device, torch.int64)
