"""Lists of tensors among an operator's values, which autograd takes only item by item."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

Lengths = Sequence[int | None]
"""For each value, its length if it is a list."""


def lengths_of(values: Iterable[Any]) -> Lengths:
    return [len(value) if isinstance(value, list) else None for value in values]


def flat(values: Iterable[Any]) -> tuple[Any, ...]:
    return tuple(x for value in values for x in (value if isinstance(value, list) else [value]))


def nested(items: Iterable[Any], lengths: Lengths) -> tuple[Any, ...]:
    """The inverse of `flat`."""
    left = iter(items)
    return tuple(next(left) if count is None else list(islice(left, count)) for count in lengths)
