"""Lists of tensors among an operator's values, which autograd takes only item by item."""

from collections.abc import Iterable, Sequence
from typing import Any

Lengths = Sequence[int | None]
"""For each value, its length if it is a list."""


def lengths_of(values: Iterable[Any]) -> Lengths:
    return [len(value) if isinstance(value, list) else None for value in values]


def flat(values: Iterable[Any]) -> tuple[Any, ...]:
    items: list[Any] = []
    for value in values:
        if isinstance(value, list):
            items += value
        else:
            items.append(value)
    return tuple(items)


def nested(items: Sequence[Any], lengths: Lengths) -> tuple[Any, ...]:
    """The inverse of `flat`."""
    values = list(items)
    for at, count in enumerate(lengths):
        if count is not None:
            values[at : at + count] = [values[at : at + count]]
    return tuple(values)
