"""Clocks and memory gauges. A GPU is the current one."""

import statistics
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
import torch.utils.deterministic

from .workload import Call

SLOW_MS = 500
MIB = 2**20


def _once(call: Call, gpu: bool) -> float:
    if not gpu:
        begin = time.perf_counter()
        call()
        return 1e3 * (time.perf_counter() - begin)
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    torch.cuda.synchronize()
    start.record()
    call()
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end))


def elapsed_ms(call: Call, gpu: bool, seconds: float) -> float:
    """The median time of a call that has run before. Each starts on an idle device."""
    deadline = time.perf_counter() + seconds
    times = [_once(call, gpu)]
    while times[0] < SLOW_MS and time.perf_counter() < deadline:
        times.append(_once(call, gpu))
    # The first calls find the caches full of what ran before them.
    return statistics.median(times[(len(times) + 3) // 5 :])


def busy_ms(call: Call, repeats: int) -> float:
    """The time that the GPU spends in kernels, copies and fills."""
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        for _ in range(repeats):
            _once(call, gpu=True)
    events = [event for event in profile.events() if event.device_type.name == "CUDA"]
    return float(sum(event.device_time for event in events)) / repeats / 1e3


def bytes_outside_torch() -> int:
    free, total = torch.cuda.mem_get_info()
    return total - free - torch.cuda.memory_reserved()


def copy_bandwidth(device: torch.device) -> float:
    """Bytes read plus bytes written per second, in a copy too large for the caches."""
    gpu = device.type == "cuda"
    source, target = torch.ones(2, (256 if gpu else 32) * MIB, device=device)
    target.copy_(source)
    return 2e3 * int(source.nbytes) / elapsed_ms(lambda: target.copy_(source), gpu, 0.05)


@contextmanager
def deterministic() -> Iterator[None]:
    """Without PyTorch's fill of new tensors, which is a debugging aid and no cost of ours."""
    settings: Any = torch.utils.deterministic
    mode, fill = torch.get_deterministic_debug_mode(), settings.fill_uninitialized_memory
    torch.set_deterministic_debug_mode("error")
    settings.fill_uninitialized_memory = False
    try:
        yield
    finally:
        torch.set_deterministic_debug_mode(mode)
        settings.fill_uninitialized_memory = fill
