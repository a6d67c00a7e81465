"""Whether an operator accepts several devices, or an unusual type, is for PyTorch to say.

Its own CUDA code is run up to the first thing that needs a GPU. Its errors are then the real ones,
and so are its exceptions for CPU scalars, indices and lengths.
"""

import re
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map_only

from .. import native
from .randomness import unspent

_REACHED_THE_GPU = re.compile(r"needs a real GPU|(CUDA|cuFFT|cusolver|cuDNN) (\w+ )?error|nvrtc")

# These meet one operand only after their first launch, in an elementwise step on the result.
_LATE_OPERANDS = {
    "aten::convolution": "bias",
    "aten::_convolution": "bias",
    "aten::binary_cross_entropy": "weight",
}


class DryRun:
    def __init__(
        self,
        cuda_kernel: Callable[..., object],
        operator: str,
        names: list[str],
        written: list[str],
    ) -> None:
        self.late_operand = _LATE_OPERANDS.get(operator, "")
        self.cuda_kernel, self.names, self.written = cuda_kernel, names, written
        self.accepted: set[Hashable] = set()

    def check(self, arguments: Sequence[Any], options: dict[str, Any], gpu: int) -> None:
        """Raises what the operator would on real GPUs."""
        case = *map(_kind_of, arguments), *((name, _kind_of(x)) for name, x in options.items())
        if case in self.accepted:
            return
        # What comes before the first launch must leave no trace.
        given = dict(zip(self.names, arguments, strict=False)) | options
        for name in given.keys() & self.written:
            given[name] = tree_map_only(Tensor, Tensor.clone, given[name])
        late = given.get(self.late_operand)
        positional = [given.pop(name) for name in self.names[: len(arguments)]]
        generators = [x for x in tree_leaves((arguments, options)) if type(x) is torch.Generator]
        try:
            with unspent(gpu, generators):
                self.cuda_kernel(*positional, **given)
        except RuntimeError as error:
            if not _REACHED_THE_GPU.search(str(error)):
                raise
        finally:
            native.take_last_error()
        if late is not None:
            torch.zeros_like(late, device=gpu).add_(late)
        self.accepted.add(case)


def _kind_of(value: Any) -> Hashable:
    """All that PyTorch's checks of devices and types depend on."""
    if isinstance(value, Tensor):
        size = min(value.numel(), 2)
        return value.get_device(), value.dtype, min(value.dim(), 2), size
    if isinstance(value, list):
        return tuple(map(_kind_of, value))
    return value.device if isinstance(value, torch.Generator) else None
