import triton
import triton.language as tl


@triton.jit
def fill(values):
    tl.store(values, 7.0)
