"""Half precision is computed in float32 and rounded, where the CPU lacks it or is poor at it."""

import re
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map_only

# In half precision, the CPU's kernels for these are slow, or round their sums or coordinates.
_SUMMING = re.compile(
    r"aten::(_?convolution|(add)?(mm|mv|bmm)_?$|baddbmm|v?dot$|grid_sampler|_fused_sgd_"
    r"|_?embedding|_index_put_impl_|(index|scatter)_(add|reduce)|put_|col2im|\w*_loss"
    r"|binary_cross_entropy|\w*(norm|pool\dd|pad\dd|upsample\w+|unfold|indices)_backward)"
)
_WIDER = {
    torch.float16: torch.float32,
    torch.bfloat16: torch.float32,
    torch.complex32: torch.complex64,
}
_LACKING = re.compile(r"(implemented for|support|[Uu]nsupported).*(Half|BFloat16)")
_ALWAYS_FLOAT32 = ("lr", "grad_scale", "found_inf")  # Of the fused optimizers.


def sums_in_float32(operator_name: str) -> bool:
    return bool(_SUMMING.match(operator_name))


def starts_with_float32(arguments: tuple[Any, ...]) -> bool:
    first = arguments[0][0] if isinstance(arguments[0], list) and arguments[0] else arguments[0]
    return isinstance(first, Tensor) and first.dtype is torch.float32


def is_lacking(error: Exception) -> bool:
    return bool(_LACKING.search(str(error)))


def common_low_type(arguments: dict[str, Any]) -> torch.dtype | None:
    """None if precisions are mixed, for then the types of the results cannot be told."""
    values = tree_leaves([x for name, x in arguments.items() if name not in _ALWAYS_FLOAT32])
    tensors = [value for value in values if isinstance(value, Tensor)]
    types = {x.dtype.to_real() for x in tensors if x.is_floating_point() or x.is_complex()}
    return types.pop() if len(types) == 1 and types <= _WIDER.keys() else None


def widened(arguments: dict[str, Any]) -> Any:
    return tree_map_only(Tensor, lambda x: x.to(_WIDER.get(x.dtype, x.dtype)), arguments)


def narrowed(result: Any, low: torch.dtype) -> Any:
    narrower = {torch.float32: low, torch.complex64: low.to_complex()}
    return tree_map_only(Tensor, lambda x: x.to(narrower.get(x.dtype, x.dtype)), result)
