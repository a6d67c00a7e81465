"""What the C++ binding calls back in Python. See bindings/torch_bridge.hpp."""

from typing import NoReturn

import torch
from torch import Tensor


def exchange_api() -> object:
    """PyTorch's C interface for tensors, streams and memory; None before version 2.10."""
    return getattr(Tensor, "__dlpack_c_exchange_api__", None)


def dense_copy(tensor: Tensor) -> Tensor:
    if tensor._is_zerotensor():
        return torch.zeros(tensor.shape, dtype=tensor.dtype, device=tensor.device)
    return tensor.new_empty(tensor.shape).copy_(_detached(tensor))


def _detached(tensor: Tensor) -> Tensor:
    if tensor.numel() and not tensor._is_zerotensor() and tensor.untyped_storage().nbytes() == 0:
        raise ValueError(f"situ3d: a tensor of shape {list(tensor.shape)} has no data")
    return tensor.detach()


def raise_allocation_error(message: str) -> NoReturn:
    message = message.partition("\nException raised from")[0]
    raise (torch.cuda.OutOfMemoryError if "memory" in message else RuntimeError)(message)


# The rest serves versions without the exchange API.


def export(tensor: Tensor) -> object:
    return torch.utils.dlpack.to_dlpack(_detached(tensor))  # type: ignore[attr-defined]


def allocate(size: int, gpu: int) -> Tensor:
    return torch.empty(size, dtype=torch.uint8, device="cpu" if gpu < 0 else f"cuda:{gpu}")


def current_stream(gpu: int) -> int:
    return int(torch.cuda.current_stream(gpu).cuda_stream)


def thread_count() -> int:
    return torch.get_num_threads()
