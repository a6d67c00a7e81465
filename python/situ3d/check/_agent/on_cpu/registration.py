"""Puts twins in place of the CUDA kernels of PyTorch and torchvision, in this process only."""

import functools
import warnings
from collections.abc import Iterator
from typing import Any

import torch

from .cuda_only import KERNELS, Kernel, attention
from .twin import Twin

# These only allocate, or rearrange a tensor's description, and so work as they are.
_NEED_NO_GPU = {
    "empty",
    "empty_strided",
    "_efficientzerotensor",
    "resize_",
    "set_",
    "is_set_to",
    "as_strided",
    "view",
    "view_as_complex",
    "view_as_real",
    "_reshape_alias",
    "_nested_view_from_buffer",
    "unfold",
}
# These have one kernel for all devices, in which they launch one, or choose a slow way.
_SHARED_BY_DEVICES = {
    "aten::copy_",
    "aten::conj_physical_",
    "aten::ldexp.Tensor",
    "aten::ldexp.out",
    "aten::ldexp_",
    "aten::mode.values",
    "aten::convolution",
    "aten::_convolution",
}
# What sparse gradients and the Laplacians of meshes need. Such tensors are copied, not viewed.
_SPARSE = {
    *("add", "add_", "sub", "sub_", "mul", "mul_", "div", "div_", "_coalesce", "_to_dense"),
    *("mm", "addmm", "bmm", "_sparse_sparse_matmul", "_sparse_sum_backward", "sparse_mask"),
}
_HOST_KEYS = (
    "CPU",
    "CompositeExplicitAutograd",
    "CompositeExplicitAutogradNonFunctional",
    "CompositeImplicitAutograd",
)
_has_kernel = torch._C._dispatch_has_kernel_for_dispatch_key
_libraries: list[torch.library.Library] = []  # Their kernels last as long as they do.


def install_twins(namespace: str) -> None:
    _libraries.append(library := torch.library.Library(namespace, "IMPL"))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
        for name in torch._C._dispatch_get_all_op_names():
            for key in _keys_to_replace(name) if name.startswith(f"{namespace}::") else ():
                library.impl(name, _twin_on_demand(name, key), key, allow_override=True)


def install_attention() -> None:
    """It is a choice among kernels, which PyTorch makes above autograd."""
    _libraries.append(library := torch.library.Library("aten", "IMPL"))
    for key in ("AutogradCUDA", "CUDA"):
        library.impl("scaled_dot_product_attention", attention, key)


def _keys_to_replace(name: str) -> Iterator[str]:
    family = name.removeprefix("aten::").partition(".")[0]
    has_both = _has_kernel(name, "CUDA") and any(_has_kernel(name, key) for key in _HOST_KEYS)
    is_shared = name in _SHARED_BY_DEVICES and _has_kernel(name, "CompositeExplicitAutograd")
    if (has_both and family not in _NEED_NO_GPU) or is_shared or name in KERNELS:
        yield "CUDA"
    for layout in ("Sparse", "SparseCsr") if family in _SPARSE else ():
        if _has_kernel(name, f"{layout}CUDA") and _has_kernel(name, f"{layout}CPU"):
            yield f"{layout}CUDA"


def _twin_on_demand(name: str, key: str) -> Kernel:
    """Reading every schema would delay each process, and a program uses few."""
    replaced = torch.library.get_kernel(name, key)
    twin: Twin | None = None

    def kernel(*arguments: Any, **options: Any) -> Any:
        nonlocal twin
        if twin is None:
            operator = torch._library.utils.lookup_op(name)
            keys = torch._C.DispatchKeySet(getattr(torch._C.DispatchKey, key))
            cuda_kernel: Kernel = functools.partial(replaced.call_boxed, keys)
            if name == "aten::convolution":
                cuda_kernel = _convolution_with_cudnn
            twin = Twin(operator, cuda_kernel, KERNELS.get(name, operator._op), key == "CUDA")
        return twin.run(arguments, options)

    return kernel


def _convolution_with_cudnn(*arguments: Any) -> Any:
    """cuDNN is off, but it is on the way there that PyTorch words its best-known mismatch."""
    benchmark, deterministic, cudnn, tf32 = False, False, True, True
    return torch._convolution(*arguments, benchmark, deterministic, cudnn, tf32)  # type: ignore
