"""Random numbers on a virtual GPU follow its CUDA generator, and leave the CPU's alone."""

import contextlib
import threading
import zlib
from collections.abc import Iterator

import torch

_OFFSET_STEP = 4  # PyTorch takes no smaller one.
_lock = threading.RLock()


def next_cpu_generator(given: torch.Generator | None, gpu: int) -> torch.Generator:
    """A new one for each call, so that the seed and the offset are the whole state."""
    generator = given or torch.cuda.default_generators[gpu]
    with _lock:
        offset = generator.get_offset()
        generator.set_offset(offset + _OFFSET_STEP)
    # The CPU's generator takes 32 bits of a seed. Counting within those never repeats one.
    start = zlib.crc32(generator.initial_seed().to_bytes(8, "little"))
    return torch.Generator().manual_seed((start + offset // _OFFSET_STEP) % 2**32)


@contextlib.contextmanager
def unspent(gpu: int, given: list[torch.Generator]) -> Iterator[None]:
    """Puts back what is drawn inside, while other threads wait to draw."""
    generators = [torch.cuda.default_generators[gpu], *(g for g in given if g.device.type != "cpu")]
    with _lock:
        offsets = [generator.get_offset() for generator in generators]
        try:
            yield
        finally:
            for generator, offset in zip(generators, offsets, strict=True):
                generator.set_offset(offset)
