"""Mutated files must load as something valid, or raise a `ValueError` that names them.

For a longer campaign, set SITU3D_FUZZ_CASES, and SITU3D_FUZZ_SEED to vary it.
"""

import json
import os
import random
import re
import struct
import time
import tracemalloc

import pytest
import torch

import situ3d
from files.test_gltf import glb, scene
from files.test_meshes import DART, ENCODINGS, MTL, OBJ, QUAD, ply, write_model
from situ3d.compat.pytorch3d.io import load_obj, load_ply

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "error::RuntimeWarning")

CASES = int(os.environ.get("SITU3D_FUZZ_CASES", 200))
SEED = int(os.environ.get("SITU3D_FUZZ_SEED", 0))
WORDS = (
    b"0 1 2 3 -1 -9 0.5 255 2147483647 4294967296 99999999999999999999 1e39 1e308 nan inf"
    b" / // \\ # . -s -o -mm f v vt usemtl list char uint64 double face vertex texcoord \n \r \0"
    b" \xff\xff\xff\x7f \xff\xff\xff\xff \0\0\xc0\x7f \1\0\x80\x7f \xff\xfe \xef\xbb\xbf \xc2\xb2"
).split(b" ")
VALUES = [0, 1, 2, 3, 6, -1, 2**31, 2**70, 10**400, 0.5, 1e308, float("nan"), 5120, 5125, 5126]
VALUES += [None, True, "", "VEC3", "data:,", [], [0], [0, 0, 0, 0], [[1]], {}, {"index": 0}]


def mutate(data, rng):
    for _ in range(rng.choice([1, 1, 2, 4])):
        pieces = re.split(rng.choice([rb"([\s/])", rb"([\s/])", rb"(\n)", rb"(?s)(.)"]), data)
        at, other = rng.randrange(len(pieces)), rng.choice(pieces)
        changes = [rng.choice(WORDS), rng.choice(WORDS), rng.randbytes(1), b"", other]
        pieces[at] = rng.choice([*changes, pieces[at] + other, pieces[at] * 9])
        data = b"".join(pieces[: at if rng.random() < 0.05 else None])
    return data


def mutate_tree(data, rng):
    def slots(node):
        for key in list(node) if isinstance(node, dict) else range(len(node)):
            yield node, key
            if isinstance(node[key], (dict, list)):
                yield from slots(node[key])

    if rng.random() < 0.2:
        return mutate(glb(json.loads(data)), rng)
    tree = json.loads(data)
    for node, key in rng.sample(list(slots(tree)), rng.choice([1, 1, 3])):
        node[key] = rng.choice(VALUES)
        if isinstance(node, dict) and rng.random() < 0.2:
            del node[key]
    return glb(tree)


def check_mesh(path):
    mesh = situ3d.read_mesh(path.with_suffix(".obj") if path.suffix == ".mtl" else path)
    lists = [(mesh.faces, mesh.vertices), (mesh.face_materials, mesh.materials)]
    for indices, items in lists + [(mesh.uv_faces, mesh.uvs)] * (mesh.uvs is not None):
        assert (indices.dtype, len(indices)) == (torch.int32, len(mesh.faces))
        assert 0 <= indices.min() <= indices.max() < len(items)
    assert mesh.colors is None or mesh.colors.shape == mesh.vertices.shape
    for values in (mesh.vertices, mesh.uvs, mesh.colors, *(m.color for m in mesh.materials)):
        assert values is None or (values.dtype == torch.float32 and values.isfinite().all())


def check_drop_in(path):
    verts, faces, *_ = (load_obj if path.suffix == ".obj" else load_ply)(path)
    assert verts.shape[1] == (faces.verts_idx if path.suffix == ".obj" else faces).shape[1] == 3


def check_flow(path):
    assert 12 + 4 * situ3d.read_flo(path).numel() == path.stat().st_size


def sparse_scene():
    tree, indices = scene(), {"bufferView": 1, "componentType": 5123}
    tree["accessors"][0]["sparse"] = {"count": 1, "indices": indices, "values": {"bufferView": 1}}
    return json.dumps(tree)


OBJS = [OBJ.encode(), QUAD.encode(), OBJ.encode("utf-16")]
PLYS = [ply(e, DART, [[0, 1, 2, 3], last]) for e in ENCODINGS for last in ([2, 1, 0], [2, 1, 0, 3])]
TARGETS = {
    "obj": (OBJS, mutate, check_mesh),
    "mtl": ([MTL.encode(), MTL.replace("-bm 1", "-o 1 2 -s 3").encode()], mutate, check_mesh),
    "ply": (PLYS, mutate, check_mesh),
    "glb": ([json.dumps(scene()), sparse_scene()], mutate_tree, check_mesh),
    "flo": ([b"PIEH" + struct.pack("<ii12f", 3, 2, *range(12))], mutate, check_flow),
    "pytorch3d.obj": (OBJS, mutate, check_drop_in),
    "pytorch3d.ply": (PLYS, mutate, check_drop_in),
}


@pytest.mark.parametrize("target", TARGETS)
def test_mutated_files(tmp_path, request, target):
    samples, change, check = TARGETS[target]
    check_mesh(write_model(tmp_path))  # Its imports are not to be measured.
    path, rng, refusals = tmp_path / f"a.{target[-3:]}", random.Random(SEED), 0
    request.addfinalizer(tracemalloc.stop)
    tracemalloc.start()
    for _ in range(CASES):
        path.unlink(missing_ok=True)  # Overwriting would wait for the disk.
        path.write_bytes(change(rng.choice(samples), rng))  # One that fails stays there.
        began, message = time.process_time(), None
        try:
            check(path)
        except ValueError as error:
            message, refusals = str(error), refusals + 1
        assert message is None or message.startswith(str(tmp_path / "a."))
        assert time.process_time() - began < 5
        assert tracemalloc.get_traced_memory()[1] < 2**25
    # A flaw in a library of materials never stops the mesh.
    assert refusals == 0 if target == "mtl" else 0 < refusals < CASES
