"""The interposer's side door: src/check/exports.cpp."""

import ctypes
import json
import os
from collections.abc import Callable

from .._journal import Record

_Listener = ctypes.CFUNCTYPE(None, ctypes.c_char_p)
_process = ctypes.CDLL(None)
_listeners: list[object] = []  # A thread may still be inside one when listening stops.
operators_run_on_cpu = [0]  # They count as launches. A list is quick to update from elsewhere.


def is_loaded() -> bool:
    return hasattr(_process, "situ3d_check_set_listener")


def virtual_gpus() -> int:
    return int(os.environ.get("SITU3D_CHECK_VIRTUAL_GPUS", 0))


def is_on_cpu() -> bool:
    return "SITU3D_CHECK_ON_CPU" in os.environ


def listen(handle: Callable[[Record], None]) -> None:
    def listener(text: bytes) -> None:
        handle(json.loads(text.decode(errors="replace")))

    _listeners.append(_Listener(listener))
    _process.situ3d_check_set_listener(_listeners[-1], ctypes.pythonapi.Py_AddPendingCall)


def stop_listening() -> None:
    _process.situ3d_check_set_listener(None, None)


def compare_streams_with_torch() -> None:
    torch_cuda = ctypes.CDLL("libtorch_cuda.so", os.RTLD_NOLOAD | os.RTLD_LAZY)
    _process.situ3d_check_set_stream_query(torch_cuda.aoti_torch_get_current_cuda_stream)


def launch_count() -> int:
    _process.situ3d_check_launch_count.restype = ctypes.c_uint64
    return int(_process.situ3d_check_launch_count()) + operators_run_on_cpu[0]


def take_last_error() -> str:
    """The text of CUDA's last error in this thread, which is then forgotten."""
    _process.cudaGetErrorString.restype = ctypes.c_char_p
    return str(_process.cudaGetErrorString(_process.cudaGetLastError()).decode())


def device_count() -> int:
    return int(_process.situ3d_check_device_count())


def current_device() -> int:
    return int(_process.situ3d_check_current_device())


def select_device(device: int) -> None:
    _process.situ3d_check_select_device(device)


def has_context(device: int) -> bool:
    return bool(_process.situ3d_check_has_context(device))
