"""Half precision is computed in float32 and rounded, where the CPU lacks it or is slow at it."""

import re
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map_only

SLOW_IN_HALF = {
    f"aten::{name}"
    for name in ("mm", "bmm", "addmm", "baddbmm", "convolution", "convolution_backward")
}

_WIDER = {
    torch.float16: torch.float32,
    torch.bfloat16: torch.float32,
    torch.complex32: torch.complex64,
}
_LACKING = re.compile(r"(implemented for|support|[Uu]nsupported).*(Half|BFloat16)")


def is_low(tensor: Tensor) -> bool:
    return tensor.dtype in _WIDER


def is_lacking(error: Exception) -> bool:
    return bool(_LACKING.search(str(error)))


def common_low_type(arguments: dict[str, Any]) -> torch.dtype | None:
    """None if precisions are mixed, which may be an error that widening would hide."""
    tensors = [value for value in tree_leaves(arguments) if isinstance(value, Tensor)]
    types = {x.dtype.to_real() for x in tensors if x.is_floating_point() or x.is_complex()}
    return types.pop() if len(types) == 1 and types <= _WIDER.keys() else None


def widened(arguments: dict[str, Any]) -> Any:
    return tree_map_only(Tensor, lambda x: x.to(_WIDER.get(x.dtype, x.dtype)), arguments)


def narrowed(result: Any, low: torch.dtype) -> Any:
    narrower = {torch.float32: low, torch.complex64: low.to_complex()}
    return tree_map_only(Tensor, lambda x: x.to(narrower.get(x.dtype, x.dtype)), result)
