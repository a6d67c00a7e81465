"""Times `read_mesh` beside trimesh on a grid of 500,000 faces, in seconds of processor time."""

import functools
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import trimesh

import situ3d
from situ3d._io.geometry import Geometry
from situ3d._io.write import format_obj, format_ply

SIDE = 501
ROUNDS = 5


def samples() -> dict[str, bytes]:
    ids = np.arange(SIDE**2).reshape(SIDE, SIDE)
    a, b, c, d = ids[:-1, :-1], ids[:-1, 1:], ids[1:, 1:], ids[1:, :-1]
    faces = np.stack([a, b, c, a, c, d], 2).reshape(-1, 3)
    points = np.random.default_rng(0).random((SIDE**2, 3), np.float32)
    plain = Geometry(points, faces)
    full = replace(plain, uvs=points[:, :2], uv_faces=faces, normals=points)
    return {
        "plain.obj": format_obj(plain, "%.6f").encode(),
        "uvs_and_normals.obj": format_obj(full, "%.6f", faces).encode(),
        "text.ply": format_ply(plain, "%.6f"),
        "binary.ply": format_ply(plain),
    }


def main() -> None:
    readers = situ3d.read_mesh, functools.partial(trimesh.load, process=False)
    print(f"| File | situ3d | trimesh {trimesh.__version__} |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for name, data in samples().items():
            (path := Path(folder, name)).write_bytes(data)
            ours, theirs = readers[0](path), readers[1](path)
            np.testing.assert_allclose(ours.vertices[ours.faces], theirs.triangles, atol=1e-7)
            seconds = np.zeros((ROUNDS, len(readers)))
            for turn, reader in np.ndindex(seconds.shape):
                start = time.process_time()
                readers[reader](path)
                seconds[turn, reader] = time.process_time() - start
            print(f"| {name} | {' | '.join(f'{x:.2f}' for x in np.median(seconds, 0))} |")


if __name__ == "__main__":
    main()
