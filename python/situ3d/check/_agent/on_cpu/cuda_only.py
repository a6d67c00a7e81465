"""CPU kernels for what PyTorch does only on a GPU. Parameters have their schemas' names."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

Kernel = Callable[..., Any]
KERNELS: dict[str, Kernel] = {}


def _kernel(function: Kernel) -> Kernel:
    KERNELS[f"aten::{function.__name__}"] = function
    return function


def attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    **options: Any,
) -> Any:
    """PyTorch's plain formula, on the GPU tensors themselves, with the layout of a fused kernel."""
    given = query, key, value, attn_mask, dropout_p, is_causal
    if len({(x.device, x.dtype) for x in (query, key, value)}) > 1:
        return torch.ops.aten.scaled_dot_product_attention.default.decompose(*given, **options)
    if attn_mask is not None and attn_mask.dtype is torch.bool:
        attn_mask = torch.where(attn_mask, 0.0, -torch.inf).to(query.dtype)
    result = torch._scaled_dot_product_attention_math(*given[:3], attn_mask, *given[4:], **options)[
        0
    ]
    has_heads_inside = query.ndim == 4 and query.stride(1) < query.stride(2)
    return result.transpose(1, 2).contiguous().transpose(1, 2) if has_heads_inside else result


@_kernel
def histc(self: Tensor, *rest: Any, **named: Any) -> Tensor:
    """The CPU's own takes no integers."""
    return torch.histc(self if self.is_floating_point() else self.double(), *rest, **named).to(
        self.dtype
    )


@_kernel
def _linalg_svd(A: Tensor, full_matrices: bool = False, compute_uv: bool = True, **_: Any) -> Any:
    """Without the choice of cuSOLVER's method."""
    return torch._linalg_svd(A, full_matrices, compute_uv)


KERNELS["aten::mm.dtype"] = lambda self, mat2, out_dtype: self.to(out_dtype) @ mat2.to(out_dtype)
KERNELS["aten::bmm.dtype"] = KERNELS["aten::mm.dtype"]


@_kernel
def native_dropout(
    input: Tensor, p: float, train: bool | None, generator: torch.Generator
) -> tuple[Tensor, Tensor]:
    """The CPU's own takes no generator."""
    if train is False:
        return input, torch.ones_like(input, dtype=torch.bool)
    kept = torch.empty_like(input, dtype=torch.bool).bernoulli_(1 - p, generator=generator)
    return input * kept * (0 if p == 1 else 1 / (1 - p)), kept


# Only on a GPU does a softmax change its type, as autocast has it do.
@_kernel
def _softmax(self: Tensor, dim: int, half_to_float: bool) -> Tensor:
    return torch._softmax(self.float() if half_to_float else self, dim, False)


@_kernel
def _log_softmax(self: Tensor, dim: int, half_to_float: bool) -> Tensor:
    return torch._log_softmax(self.float() if half_to_float else self, dim, False)


@_kernel
def _softmax_backward_data(grad_output: Tensor, output: Tensor, dim: int, input_dtype: Any) -> Any:
    return torch._softmax_backward_data(grad_output, output, dim, output.dtype).to(input_dtype)


@_kernel
def _log_softmax_backward_data(
    grad_output: Tensor, output: Tensor, dim: int, input_dtype: Any
) -> Any:
    return torch._log_softmax_backward_data(grad_output, output, dim, output.dtype).to(input_dtype)


@_kernel
def _fused_rms_norm_backward(*arguments: Any, **named: Any) -> Any:
    operator = torch.ops.aten._fused_rms_norm_backward.default
    return torch._decomp.decomposition_table[operator](*arguments, **named)


def _biased(gates: Tensor, bias: Tensor | None) -> Tensor:
    return gates if bias is None else gates + bias


@_kernel
def _thnn_fused_lstm_cell(
    input_gates: Tensor,
    hidden_gates: Tensor,
    cx: Tensor,
    input_bias: Tensor | None = None,
    hidden_bias: Tensor | None = None,
) -> tuple[Tensor, ...]:
    i, f, g, o = (_biased(input_gates, input_bias) + _biased(hidden_gates, hidden_bias)).chunk(4, 1)
    i, f, g, o = i.sigmoid(), f.sigmoid(), g.tanh(), o.sigmoid()
    cy = f * cx + i * g
    return o * cy.tanh(), cy, torch.cat([i, f, g, o], 1)


@_kernel
def _thnn_fused_lstm_cell_backward_impl(
    grad_hy: Tensor | None,
    grad_cy: Tensor | None,
    cx: Tensor,
    cy: Tensor,
    workspace: Tensor,
    has_bias: bool,
) -> tuple[Tensor | None, ...]:
    i, f, g, o = workspace.chunk(4, 1)
    squashed = cy.tanh()
    at_h = torch.zeros_like(cy) if grad_hy is None else grad_hy
    at_c = _biased(at_h * o * (1 - squashed**2), grad_cy)
    parts = g * i * (1 - i), cx * f * (1 - f), i * (1 - g**2)
    gates = torch.cat([*(at_c * part for part in parts), at_h * squashed * o * (1 - o)], 1)
    return gates, at_c * f, gates.sum(0) if has_bias else None


@_kernel
def _thnn_fused_gru_cell(
    input_gates: Tensor,
    hidden_gates: Tensor,
    hx: Tensor,
    input_bias: Tensor | None = None,
    hidden_bias: Tensor | None = None,
) -> tuple[Tensor, ...]:
    input_r, input_z, input_n = _biased(input_gates, input_bias).chunk(3, 1)
    hidden_r, hidden_z, hidden_n = _biased(hidden_gates, hidden_bias).chunk(3, 1)
    r, z = (input_r + hidden_r).sigmoid(), (input_z + hidden_z).sigmoid()
    n = (input_n + r * hidden_n).tanh()
    return n + z * (hx - n), torch.cat([r, z, n, hx, hidden_n], 1)


@_kernel
def _thnn_fused_gru_cell_backward(
    grad_hy: Tensor, workspace: Tensor, has_bias: bool
) -> tuple[Tensor | None, ...]:
    r, z, n, hx, hidden_n = workspace.chunk(5, 1)
    at_n = grad_hy * (1 - z) * (1 - n**2)
    at_r, at_z = at_n * hidden_n * r * (1 - r), grad_hy * (hx - n) * z * (1 - z)
    gates = torch.cat([at_r, at_z, at_n], 1), torch.cat([at_r, at_z, at_n * r], 1)
    return *gates, grad_hy * z, *(each.sum(0) if has_bias else None for each in gates)


# The rest are the steps of SyncBatchNorm, which keeps its statistics in float32 at least.
def _wide(tensor: Tensor) -> Tensor:
    return tensor.to(torch.promote_types(tensor.dtype, torch.float32))


def _per_channel(values: Tensor, like: Tensor) -> Tensor:
    return values.view(-1, *[1] * (like.ndim - 2))


def _other_axes(tensor: Tensor) -> tuple[int, ...]:
    return 0, *range(2, tensor.ndim)


@_kernel
def batch_norm_stats(input: Tensor, eps: float) -> tuple[Tensor, Tensor]:
    variance, mean = torch.var_mean(_wide(input), _other_axes(input), correction=0)
    return mean, (variance + eps).rsqrt()


@_kernel
def batch_norm_gather_stats_with_counts(
    input: Tensor,
    mean: Tensor,
    invstd: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    momentum: float,
    eps: float,
    counts: Tensor,
) -> tuple[Tensor, Tensor]:
    total = _wide(counts).sum()
    shares = counts[:, None] / total
    common = (shares * mean).sum(0)
    variance = (shares * (invstd**-2 - eps + (mean - common) ** 2)).sum(0)
    for running, now in ((running_mean, common), (running_var, variance * total / (total - 1))):
        if running is not None:
            running.lerp_(now.to(running.dtype), momentum)
    return common, (variance + eps).rsqrt()


@_kernel
def batch_norm_elemt(
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    mean: Tensor,
    invstd: Tensor,
    eps: float,
) -> Tensor:
    scale = invstd if weight is None else invstd * weight
    result = (input - _per_channel(mean, input)) * _per_channel(scale, input)
    return (result if bias is None else result + _per_channel(bias, input)).to(input.dtype)


@_kernel
def batch_norm_backward_reduce(
    grad_out: Tensor,
    input: Tensor,
    mean: Tensor,
    invstd: Tensor,
    weight: Tensor | None,
    input_g: bool,
    weight_g: bool,
    bias_g: bool,
) -> tuple[Tensor | None, ...]:
    total = _wide(grad_out).sum(_other_axes(input))
    moment = (grad_out * (input - _per_channel(mean, input))).sum(_other_axes(input))
    dtype = total.dtype if weight is None else weight.dtype
    wanted = input_g, input_g, weight_g, bias_g
    results = total, moment, (moment * invstd).to(dtype), total.to(dtype)
    return tuple(
        each if is_wanted else None for each, is_wanted in zip(results, wanted, strict=True)
    )


@_kernel
def batch_norm_backward_elemt(
    grad_out: Tensor,
    input: Tensor,
    mean: Tensor,
    invstd: Tensor,
    weight: Tensor | None,
    sum_dy: Tensor,
    sum_dy_xmu: Tensor,
    count: Tensor,
) -> Tensor:
    total = count.sum()
    along_input = (input - _per_channel(mean, input)) * _per_channel(
        invstd**2 * sum_dy_xmu / total, input
    )
    centred = grad_out - _per_channel(sum_dy / total, input) - along_input
    scale = invstd if weight is None else invstd * weight
    return (centred * _per_channel(scale, input)).to(input.dtype)
