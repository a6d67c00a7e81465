"""A virtual GPU's memory is the host's, so its tensors can be seen as CPU tensors."""

import ctypes
import functools
from typing import Any

import torch
from torch import Tensor

CPU = torch.device("cpu")
ON_CPU = -1  # As `Tensor.get_device` has it.

_GPUS = [torch.device("cuda", index) for index in range(16)]
_storage_at = torch._C._construct_storage_from_data_pointer
_LOWEST_ADDRESS = 4096
_ALL_MEMORY = _storage_at(_LOWEST_ADDRESS, CPU, 2**56)
# Above this, PyTorch's threads copy faster than a call of `memcpy` saves.
_SMALL_BYTES = 2**16
_memcpy = ctypes.PyDLL(None).memcpy
_memcpy.argtypes, _memcpy.restype = (ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t), None


def view(tensor: Tensor) -> Tensor:
    """Shared between calls, so a kernel may change its elements but never its shape.

    All such views have one storage, in which PyTorch sees their overlaps.
    """
    if tensor.layout is not torch.strided:
        return private_view(tensor, {})
    address = tensor.data_ptr()
    has_no_memory = address == tensor.storage_offset() * tensor.itemsize
    if has_no_memory or not address or tensor.is_conj() or tensor.is_neg():
        return private_view(tensor, {})
    return _view_at(address, tensor.shape, tensor.stride(), tensor.dtype)


# The caching allocator hands out the same addresses again and again.
@functools.lru_cache(8192)
def _view_at(address: int, shape: torch.Size, strides: Any, dtype: torch.dtype) -> Tensor:
    offset, misalignment = divmod(address - _LOWEST_ADDRESS, dtype.itemsize)
    if misalignment:
        raise RuntimeError(f"a tensor of {dtype} lies at a misaligned address")
    with torch.inference_mode(False):
        return torch.empty(0, dtype=dtype, device=CPU).set_(_ALL_MEMORY, offset, shape, strides)


def private_view(tensor: Tensor, storages: dict[int, Any]) -> Tensor:
    """One that a kernel may resize. It can grow only if it is empty, and then moves elsewhere."""
    if tensor.layout is not torch.strided:
        return tensor.detach().cpu()
    if tensor._is_zerotensor() or tensor.numel() == 0:
        result = torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device=CPU)
        result.zero_()
    else:
        memory = tensor.untyped_storage()
        if not (address := memory.data_ptr()):
            raise RuntimeError(f"a tensor of shape {list(tensor.shape)} has had its storage freed")
        storage = storages.setdefault(address, _storage_at(address, CPU, memory.nbytes()))
        result = torch.empty(0, dtype=tensor.dtype, device=CPU)
        result.set_(storage, tensor.storage_offset(), tensor.shape, tensor.stride())
    torch._C._set_conj(result, tensor.is_conj())
    torch._C._set_neg(result, tensor.is_neg())
    return result


def on_host(value: Any, devices: list[int]) -> Any:
    """An operator's argument as its CPU kernel takes it. Notes each device that it names."""
    if isinstance(value, Tensor):
        devices.append(index := value.get_device())
        return value if index == ON_CPU else view(value)
    kind = type(value)
    if kind is list:
        return [on_host(item, devices) for item in value]
    if kind is torch.device:
        devices.append(torch.cuda.current_device() if value.index is None else value.index)
        return CPU
    if kind is torch.Generator and value.device.type == "cpu":
        devices.append(ON_CPU)
    return value


def on_gpu(result: Any, index: int) -> Any:
    """A copy, because the allocator must own a tensor to count it and to know its line."""
    if not isinstance(result, Tensor):
        is_sequence = isinstance(result, tuple | list)
        return type(result)(on_gpu(item, index) for item in result) if is_sequence else result
    if result.layout is not torch.strided or result.is_quantized:
        return result.to(_GPUS[index])
    size = result.nbytes
    if size <= _SMALL_BYTES and result.is_contiguous() and not result.is_conj():
        copy = torch.empty_strided(
            result.shape, result.stride(), dtype=result.dtype, device=_GPUS[index]
        )
        _memcpy(copy.data_ptr(), result.data_ptr(), size)
    else:
        copy = torch.empty_like(result, device=_GPUS[index])
        view(copy).copy_(result)
    return copy


def write_back(tensor: Tensor, written: Tensor) -> None:
    """Makes `tensor` what a kernel has left in its private view, or in a copy of that."""
    if tensor.layout is not torch.strided:
        tensor.copy_(written)
        return
    is_in_place = written.data_ptr() == tensor.data_ptr() and written.numel() > 0
    is_resized = written.shape != tensor.shape
    if is_resized:
        tensor.resize_(written.shape)
    is_dense = written.untyped_storage().nbytes() == written.nbytes
    if (is_in_place or (is_resized and is_dense)) and written.stride() != tensor.stride():
        tensor.as_strided_(written.shape, written.stride())
    if not is_in_place:
        view(tensor).copy_(written)
