"""Modules that keep tensors derived from a parameter."""

from collections.abc import Callable
from typing import Any, ClassVar, TypeVar

import torch
from torch import Tensor

Self = TypeVar("Self", bound="ModuleWithDerivedTensors")


class ModuleWithDerivedTensors(torch.nn.Module):
    """Its derived attributes follow `.to()`, DataParallel, `deepcopy` and pickling.

    Buffers would too, but DistributedDataParallel overwrites those in every forward pass, which
    costs a broadcast and breaks any backward pass that still needs them.
    """

    _source: ClassVar[str]  # The parameter.
    _derived: ClassVar[tuple[str, ...]]  # Attributes that hold a tensor or a list of them.

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        # This is how DataParallel hands a replica its parameter.
        if name == self._source and isinstance(value, Tensor):
            vars(self).update(self._transformed(lambda x: x if x.is_meta else x.to(value.device)))

    def _apply(self: Self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        vars(self).update(self._transformed(fn))
        super()._apply(fn, recurse)
        return self

    def __getstate__(self) -> dict[str, Any]:
        # Tensors with a history can be neither deep-copied nor sent to another process.
        return {**super().__getstate__(), **self._transformed(Tensor.detach)}

    def _transformed(self, function: Callable[[Tensor], Tensor]) -> dict[str, Any]:
        return {
            name: function(value) if isinstance(value, Tensor) else list(map(function, value))
            for name, value in vars(self).items()
            if name in self._derived
        }
