"""Middlebury .flo files: a tag, the width and height, then (x, y) per pixel, all little-endian."""

import os
import struct

import numpy as np
import torch
from torch import Tensor

from situ3d._runtime.arguments import floats

from .files import replace_file

_HEADER = struct.Struct("<4sii")
_TAG = b"PIEH"


def read_flo(path: str | os.PathLike[str]) -> Tensor:
    """A flow as float32 [2, height, width] on the CPU, with every value as it was stored."""
    with open(path, "rb") as file:
        header = file.read(_HEADER.size)
        if not header.startswith(_TAG):
            raise ValueError(f"{path}: not a .flo file, which would start with {_TAG!r}")
        if len(header) < _HEADER.size:
            raise ValueError(f"{path}: the file ends inside its header")
        _, width, height = _HEADER.unpack(header)
        if min(width, height) < 0:
            raise ValueError(f"{path}: the header gives a negative size, {width} x {height}")
        values = file.read()
    if len(values) != 8 * width * height:
        raise ValueError(
            f"{path}: a flow of {width} x {height} takes {8 * width * height} bytes after the"
            f" header, but there are {len(values)}"
        )
    pixels = np.frombuffer(values, "<f4").reshape(height, width, 2)
    return torch.from_numpy(np.array(pixels.transpose(2, 0, 1), np.float32, order="C"))


def write_flo(path: str | os.PathLike[str], flow: Tensor) -> None:
    """Stores a flow of shape [2, height, width], from any device, as float32."""
    flow = floats("flow", flow, (3,), "[2, height, width]")
    if len(flow) != 2:
        raise ValueError(f"`flow` must have shape [2, height, width], got {list(flow.shape)}")
    values = flow.permute(1, 2, 0).numpy(force=True).astype("<f4").tobytes()
    replace_file(path, _HEADER.pack(_TAG, flow.shape[2], flow.shape[1]) + values)
