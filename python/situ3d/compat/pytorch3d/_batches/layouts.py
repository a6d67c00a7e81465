"""Conversions between the layouts of a batch: a list, padded [N, most, ...], packed [sum, ...]."""

from collections.abc import Sequence
from typing import TypeGuard

import torch
from torch import Tensor

from situ3d._runtime.constants import on_device

from ..._error_types import ArgumentError
from ..._errors import check_lists, check_shape, naming
from ..._rules import COUNT, INTEGER, NUMBER, Rule, either, expecting, list_of

_BATCH = Rule("a tensor with at least one axis", lambda x: x.ndim > 0)
_LENGTHS = list_of(INTEGER)
_ALIKE_ROWS = Rule(
    "a list of tensors that differ only in length",
    lambda x: (
        all(item.ndim for item in x)
        and len({item.shape[1:] for item in x if item.shape != (0,)}) <= 1
    ),
)


@naming
@expecting(pad_size=_LENGTHS, pad_value=NUMBER)
def list_to_padded(
    x: Sequence[Tensor],
    pad_size: Sequence[int] | None = None,
    pad_value: float = 0.0,
    equisized: bool = False,
) -> Tensor:
    """[len(x), *pad_size]. Every axis is padded, by default to its longest."""
    _check_tensors(x)
    if equisized:
        try:
            return torch.stack(list(x))
        except RuntimeError as error:
            if len(shapes := {tuple(item.shape) for item in x}) == 1:
                raise
            raise ArgumentError(
                f"with `equisized`, `x` must hold tensors of one shape, got {sorted(shapes)}"
            ) from error
    # `torch.tensor([])` stands for an empty item of any rank.
    shapes = {tuple(item.shape) for item in x if item.shape != (0,)} or {(0,)}
    if len(set(map(len, shapes))) > 1:
        raise ArgumentError(f"`x` must hold tensors of one rank, got shapes {sorted(shapes)}")
    needed = [max(extents) for extents in zip(*shapes, strict=True)]
    size = needed if pad_size is None else list(pad_size)
    if len(size) != len(needed) or any(a < b for a, b in zip(size, needed, strict=True)):
        raise ArgumentError(
            f"`pad_size` must be at least {needed}, axis by axis, to hold `x`, got {size}"
        )
    # Unlike assignments to slices, a stack does not copy the whole gradient once per item.
    return torch.stack([_pad(item, size, pad_value) for item in x])


@naming
@expecting(x=_BATCH, split_size=list_of(either(INTEGER, _LENGTHS)))
def padded_to_list(
    x: Tensor, split_size: Sequence[int] | Sequence[Sequence[int]] | None = None
) -> list[Tensor]:
    """Views of the items, each cut to its length or shape in `split_size`."""
    if split_size is None:
        return list(x.unbind())
    check_lists(x=x, split_size=split_size)
    if len(split_size) != len(x):
        raise ArgumentError(
            f"`split_size` must have {len(x)} entries like `x`, got {len(split_size)}"
        )
    return [
        item[tuple(map(slice, size))] if _is_shape(size) else item[:size]
        for item, size in zip(x.unbind(), split_size, strict=True)
    ]


@naming
@expecting(x=_ALIKE_ROWS)
def list_to_packed(x: Sequence[Tensor]) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The packed rows, the length and the first row of each item, and the item of each row."""
    _check_tensors(x)
    packed = torch.cat(list(x))
    counts = on_device([len(item) for item in x], packed.device, torch.int64)
    return packed, counts, starts(counts), owners(counts, len(packed))


@naming
@expecting(x=_BATCH, split_size=either(COUNT, list_of(COUNT)))
def packed_to_list(x: Tensor, split_size: list[int] | int) -> tuple[Tensor, ...]:
    if isinstance(split_size, (list, tuple)) and sum(split_size) != x.shape[0]:
        raise ArgumentError(
            f"`split_size` must add up to the {len(x)} rows of `x`, got {split_size}"
        )
    return tuple(x.split(split_size))


@naming
@expecting(pad_value=NUMBER)
def padded_to_packed(
    x: Tensor, split_size: Sequence[int] | None = None, pad_value: float | None = None
) -> Tensor:
    """The rows of [N, M, D]: those within `split_size`, or those that are not all `pad_value`."""
    check_shape("x", x, "N, M, D")
    if split_size is None:
        rows = x.flatten(0, 1)
        return rows if pad_value is None else rows[(rows != pad_value).any(1)]
    if pad_value is not None:
        raise ArgumentError("`split_size` and `pad_value` exclude each other, got both")
    check_lists(split_size=split_size)
    if not all(isinstance(size, int) for size in split_size):
        raise ArgumentError(f"`split_size` must hold integers, got {split_size}")
    return torch.cat(padded_to_list(x, split_size) or [x.flatten(0, 1)])


def starts(counts: Tensor) -> Tensor:
    """The first packed row of each item."""
    return counts.cumsum(0, dtype=counts.dtype) - counts


def owners(counts: Tensor, total: int) -> Tensor:
    """The item of each of the `total` packed rows."""
    return torch.repeat_interleave(counts, output_size=total)


def _check_tensors(x: Sequence[Tensor]) -> None:
    check_lists(x=x)
    if len(x) == 0 or not all(isinstance(item, Tensor) for item in x):
        raise ArgumentError(f"`x` must hold tensors, got {[type(item).__name__ for item in x]}")


def _is_shape(size: object) -> TypeGuard[Sequence[int]]:
    return isinstance(size, Sequence) or getattr(size, "ndim", 0) > 0


def _pad(item: Tensor, size: list[int], value: float) -> Tensor:
    if item.numel() == 0:
        return item.new_full(size, value)
    missing = [goal - extent for goal, extent in zip(size, item.shape, strict=True)]
    sides = [side for after in reversed(missing) for side in (0, after)]
    return torch.nn.functional.pad(item, sides, value=value) if any(missing) else item
