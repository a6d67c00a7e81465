"""Launches with the wrong memory or stream, and an extension that leaves the device switched."""

import ctypes
import os
import signal

import torch

from harness import FIXED, call, expect, guard_if_fixed, run_case

EXTENSION = ctypes.CDLL(os.environ["EXTENSION"])


def pointer(tensor):
    return ctypes.c_void_p(tensor.data_ptr())


def unguarded():
    image = torch.ones(32, device="cuda:3")  # +unguarded
    result = torch.empty_like(image)
    for _ in range(5):
        with guard_if_fixed(image):
            EXTENSION.twice(pointer(image), pointer(result), 32, None)  # ^unguarded
    expect(result, 2)


def struct():
    """Both pass a word that happens to point into a live tensor of another device."""
    bystander = torch.ones(4096, device="cuda:3")
    stale = ctypes.c_void_p(bystander.data_ptr() + 1024)
    table = torch.ones(32, device="cuda:2" if FIXED else "cuda:1")  # +struct
    result = torch.empty(32, device="cuda:2")
    with torch.cuda.device(2):
        EXTENSION.twice_packed(pointer(table), pointer(result), 32, stale)  # ^struct
    expect(result, 2)


def workspace():
    first, second = torch.ones(8, device="cuda:0"), torch.ones(8, device=0 if FIXED else 1)
    EXTENSION.twice_into_workspace(pointer(first), 8)  # +workspace
    with torch.cuda.device(second.device):
        EXTENSION.twice_into_workspace(pointer(second), 8)  # ^workspace


def table():
    """The twin leaves live pointers of cuda:0 in the unused slots."""
    earlier = [torch.zeros(1, device="cuda:0") for _ in range(9)]
    call("increment_all", earlier, 9)
    ours = torch.zeros(1, device="cuda:1")
    other = torch.zeros(1, device="cuda:1" if FIXED else "cuda:2")  # +table
    slots = ctypes.c_void_p * 2
    with torch.cuda.device(1):
        EXTENSION.increment_all(slots(pointer(ours), pointer(other)), 2)  # ^table
    expect(other, 1)


def crash():
    image = torch.ones(32, device="cuda:3")
    with guard_if_fixed(image):
        EXTENSION.twice(pointer(image), pointer(image), 32, None)  # ^crash
    if not FIXED:
        os.kill(os.getpid(), signal.SIGKILL)


def backward():
    class Double(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.scale = torch.ones(4, device=x.device if FIXED else "cuda:0")  # +backward
            return 2 * x

        @staticmethod
        def backward(ctx, grad):
            result = torch.empty_like(grad)
            EXTENSION.twice(pointer(ctx.scale), pointer(result), 4, None)  # ^backward
            return result

    x = torch.ones(4, device="cuda:3", requires_grad=True)
    Double.apply(x).sum().backward()
    expect(x.grad, 2)


def with_cupy():
    import cupy

    kernel = cupy.RawKernel('extern "C" __global__ void fill(float* x) { *x = 7; }', "fill")
    flow = torch.zeros(1, device="cuda:2")  # +with_cupy
    with cupy.cuda.Device(2 if FIXED else 0):
        kernel((1,), (1,), (flow.data_ptr(),))  # ^with_cupy
    expect(flow, 7)


def with_triton():
    from triton_fill import fill

    values = torch.zeros(1, device="cuda:1")  # +with_triton
    with guard_if_fixed(values):
        fill[(1,)](values)  # ^with_triton
    expect(values, 7)


def foreign_stream():
    x = torch.ones(32, device="cuda:1")
    stream = ctypes.c_void_p(torch.cuda.Stream("cuda:1").cuda_stream)
    with guard_if_fixed(x):
        EXTENSION.twice(pointer(x), pointer(x), 32, stream)  # ^foreign_stream


def default_stream():
    side = torch.cuda.Stream()
    with torch.cuda.stream(side):
        x = torch.ones(32, device="cuda")
        stream = ctypes.c_void_p(side.cuda_stream if FIXED else 0)
        EXTENSION.twice(pointer(x), pointer(x), 32, stream)  # ^default_stream


def switch_in_extension():
    x = torch.ones(32, device="cuda:2")
    EXTENSION.clear_on(2, FIXED, pointer(x), 32)  # ^switch_in_extension
    expect(x, 0)


if __name__ == "__main__":
    run_case(globals())
