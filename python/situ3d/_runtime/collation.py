"""Lets a DataLoader batch results that have fields of None, which PyTorch alone refuses."""

from collections.abc import Sequence
from typing import Any, TypeVar

from torch.utils.data._utils.collate import collate, default_collate_fn_map

Kind = TypeVar("Kind", bound=type)


def collatable(kind: Kind) -> Kind:
    """For a named tuple. The map is the one that `default_collate` documents for extension."""
    default_collate_fn_map[kind] = _collate_fields
    return kind


def _collate_fields(batch: Sequence[Any], *, collate_fn_map: Any = None) -> Any:
    def joined(name: str, values: Sequence[Any]) -> Any:
        absent = sum(value is None for value in values)
        if 0 < absent < len(values):
            raise ValueError(f"`{name}` must be None in all items of a batch or in none")
        return None if absent else collate(list(values), collate_fn_map=collate_fn_map)

    kind = type(batch[0])
    return kind(*map(joined, kind._fields, zip(*batch, strict=True)))
