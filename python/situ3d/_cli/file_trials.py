"""A small file for each library that the readers need, and what it must give."""

from pathlib import Path

import numpy as np

import situ3d
from situ3d._io.images import write_png


def _png(folder: Path) -> None:
    write_png(path := folder / "trial.png", np.array([[[1, 0, 1]]], np.float32))
    _expect(situ3d.read_image(path).tolist(), [[[1, 0, 1]]])


def _hdr(folder: Path) -> None:
    header = b"#?RADIANCE\nFORMAT=32-bit_rle_rgbe\n\n-Y 1 +X 1\n"
    (path := folder / "trial.hdr").write_bytes(header + bytes([128, 64, 32, 131]))
    _expect(situ3d.read_image(path).tolist(), [[[4, 2, 1]]])


def _obj(folder: Path) -> None:
    """A square of side 2 with a notch, which leaves an area of 3."""
    corners = "v 0 0 0\nv 2 0 0\nv 2 2 0\nv 1 1 0\nv 0 2 0\n"
    (path := folder / "trial.obj").write_text(f"{corners}f 3 4 5 1 2\n")
    mesh = situ3d.read_mesh(path)
    edges = mesh.vertices[mesh.faces].diff(dim=1)
    _expect(edges[:, 0].cross(edges[:, 1], 1).abs().sum().item() / 2, 3)


def _expect(found: object, expected: object) -> None:
    if found != expected:
        raise RuntimeError(f"a trial gave {found}, not {expected}. Please report this.")


FILE_TRIALS = {"PNG": _png, "HDR": _hdr, "OBJ": _obj}
