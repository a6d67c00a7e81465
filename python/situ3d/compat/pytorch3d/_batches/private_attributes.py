"""Stand-ins for those private attributes of PyTorch3D's that programs read and assign."""

import functools
from collections.abc import Callable
from typing import Any

from torch import Tensor


class _AssignedList(list[Tensor]):
    """Passes `items[i] = x` on to the batch that it came from. Its copies are plain lists."""

    def __init__(self, items: list[Tensor], assign: Callable[[list[Tensor]], None]) -> None:
        super().__init__(items)
        self._assign = assign

    def __setitem__(self, index: Any, value: Any) -> None:
        super().__setitem__(index, value)
        self._assign(list(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)


def private_attribute(read: Callable[[Any], Any], assign: Callable[[Any, Any], None]) -> Any:
    """A property for a class body. Assigning an item of a list that it gave counts too."""

    def get(owner: Any) -> Any:
        value = read(owner)
        if isinstance(value, list):
            return _AssignedList(value, functools.partial(assign, owner))
        return value

    def put(owner: Any, value: Any) -> None:
        if value is not None:  # Programs assign None to clear a cache, and ours need no clearing.
            assign(owner, value)

    return property(get, put)
