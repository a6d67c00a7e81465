"""Shared by the programs here, which the checker's tests run as `PROGRAM CASE [fixed]`.

A comment `# ^CASE` marks the line that a finding must name, and `# +CASE` one its notes must.
"""

import contextlib
import ctypes
import os
import sys

import torch

FIXED = sys.argv[-1] == "fixed"


def call(name, *arguments):
    """Calls extension.cu, as built at the path in EXTENSION."""

    def converted(value):
        if isinstance(value, torch.Tensor):
            return ctypes.c_void_p(value.data_ptr())
        if isinstance(value, torch.cuda.Stream):
            return ctypes.c_void_p(value.cuda_stream)
        if isinstance(value, list):
            return (ctypes.c_void_p * len(value))(*(x.data_ptr() for x in value))
        return value

    assert getattr(ctypes.CDLL(os.environ["EXTENSION"]), name)(*map(converted, arguments)) == 0


def guard_if_fixed(tensor):
    return torch.cuda.device(tensor.device) if FIXED else contextlib.nullcontext()


def expect(actual, expected, tolerance=1e-5):
    expected = torch.as_tensor(expected).to("cpu", actual.dtype).expand(actual.shape)
    torch.testing.assert_close(actual.cpu(), expected, atol=tolerance, rtol=tolerance)


def run_case(cases):
    cases[sys.argv[1]]()
    print("finished", flush=True)
