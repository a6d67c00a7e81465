import base64
import json
import math
import struct

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from situ3d import read_mesh, sample_texture
from situ3d._io.images import encode_png

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

PNG = encode_png(np.float32([[[1, 0, 0]], [[0, 0, 1]]]))
SQUARE = [[0, 0, 0], [1, 0, 0], [0, 1, 0], [1, 1, 0]]
# Interleaved positions, UVs and colours; then indices; then one position for a sparse accessor.
BUFFER = b"".join(
    struct.pack("<3f2H4B", x, y, z, 65535 * x, 65535 * y, 255, 0, 55, 9) for x, y, z in SQUARE
) + struct.pack("<4H3f", 2, 1, 3, 0, 7, 8, 9)


def scene():
    """Two primitives that share their vertices, once moved and once mirrored."""
    attributes = {"POSITION": 0, "TEXCOORD_0": 1, "COLOR_0": 2}
    each = {"bufferView": 0, "count": 4, "normalized": True}
    return {
        "asset": {"version": "2.0"},
        "buffers": [{"byteLength": len(BUFFER)}],
        "bufferViews": [
            {"buffer": 0, "byteLength": 80, "byteStride": 20},
            {"buffer": 0, "byteOffset": 80, "byteLength": 20},
        ],
        "accessors": [
            {"bufferView": 0, "count": 4, "componentType": 5126, "type": "VEC3"},
            each | {"byteOffset": 12, "componentType": 5123, "type": "VEC2"},
            each | {"byteOffset": 16, "componentType": 5121, "type": "VEC4"},
            {"bufferView": 1, "count": 3, "componentType": 5123, "type": "SCALAR"},
        ],
        "images": [{"uri": "data:image/png;base64," + base64.b64encode(PNG).decode()}],
        "textures": [{"source": 0}],
        "materials": [
            {"name": "paint", "pbrMetallicRoughness": {"baseColorFactor": [1, 0, 0.214041, 1]}},
            {"name": "photo", "pbrMetallicRoughness": {"baseColorTexture": {"index": 0}}},
        ],
        "meshes": [
            {
                "primitives": [
                    {"attributes": attributes, "indices": 3, "material": 1},
                    {"attributes": attributes, "mode": 5, "material": 0},
                    {"attributes": attributes, "mode": 1},
                ]
            }
        ],
        "nodes": [
            {"mesh": 0, "matrix": np.diag([-1, 1, 1, 1]).ravel().tolist()},
            {"translation": [0, 0, 5], "children": [2]},
            {"mesh": 0, "scale": [2, 1, 1], "rotation": [0, 0, 0.5**0.5, 0.5**0.5]},
        ],
        "scenes": [{"nodes": [1.0, 0]}],
    }


def glb(tree):
    text = json.dumps(tree).encode()
    text += b" " * (-len(text) % 4)
    chunks = struct.pack("<I4s", len(text), b"JSON") + text
    chunks += struct.pack("<I4s", len(BUFFER), b"BIN") + BUFFER
    return struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks


@pytest.fixture
def read(tmp_path):
    def read_changed(kind, index, **changes):
        tree = scene()
        (tree if kind is None else tree[kind][index]).update(changes)
        (tmp_path / "a.glb").write_bytes(glb(tree))
        return read_mesh(tmp_path / "a.glb")

    return read_changed


@pytest.mark.parametrize("name", ["A.GLB", "a.gltf"])
def test_a_scene_becomes_one_mesh(tmp_path, name):
    tree = scene()
    if name == "a.gltf":
        tree["buffers"][0]["uri"], tree["images"][0]["uri"] = "a%20b.bin", "a b.png"
        (tmp_path / "a b.bin").write_bytes(BUFFER)
        (tmp_path / "a b.png").write_bytes(PNG)
        (tmp_path / name).write_text(json.dumps(tree, indent=1), "utf-8-sig", newline="\r\n")
    else:
        (tmp_path / name).write_bytes(glb(tree))
    mesh = read_mesh(tmp_path / name)
    expected = [[-y, 2 * x, 5] for x, y, _ in SQUARE] + [[-x, y, 0] for x, y, _ in SQUARE]
    assert_close(mesh.vertices, torch.tensor(expected).float())
    moved, mirrored = mesh.faces.view(2, 3, 3).tolist()
    assert moved == [[2, 1, 3], [0, 1, 2], [1, 3, 2]]
    assert mirrored == [[6, 7, 5], [4, 6, 5], [5, 6, 7]]
    assert_close(mesh.uvs[mesh.uv_faces], torch.tensor(SQUARE * 2).float()[mesh.faces][..., :2])
    assert mesh.face_materials.tolist() == [0, 1, 1] * 2
    photo, paint = mesh.materials
    assert (photo.name, photo.texture.tolist()) == ("photo", [[[1, 0, 0]], [[0, 0, 1]]])
    assert_close(paint.color, torch.tensor([1, 0, 0.5]))
    assert_close(mesh.colors, torch.tensor([[1, 0, 0.5]] * 8), rtol=0, atol=0.002)


def test_sparse_values_fans_and_placed_textures(read):
    indices, values = {"bufferView": 1, "componentType": 5123}, {"bufferView": 1, "byteOffset": 8}
    mesh = read("accessors", 0, sparse={"count": 1, "indices": indices, "values": values})
    assert mesh.vertices[5:].tolist() == [[-1, 0, 0], [-7, 8, 9], [-1, 1, 0]]
    mesh = read("meshes", 0, primitives=[{"attributes": {"POSITION": 0}, "mode": 6}])
    assert (mesh.faces[:2].tolist(), mesh.uvs, mesh.colors) == ([[0, 1, 2], [0, 2, 3]], None, None)
    placement = {"offset": [5, 0], "scale": [2, 3], "rotation": math.pi / 2}
    texture = {"index": 0, "extensions": {"KHR_texture_transform": placement}}
    mesh = read("materials", 1, pbrMetallicRoughness={"baseColorTexture": texture})
    assert_close(mesh.uvs[mesh.uv_faces[0]], torch.tensor([[8.0, 0], [5, -2], [8, -2]]))


@pytest.mark.parametrize(
    ("kind", "index", "changes", "message"),
    [
        ("buffers", 0, {"uri": "gone.bin"}, "gone.bin: No such file"),
        ("buffers", 0, {"uri": "https://example.invalid/a.bin"}, "is a URL"),
        ("buffers", 0, {"byteLength": 2**40}, "cut short"),
        ("bufferViews", 1, {"byteLength": 21}, "past the end"),
        ("accessors", 0, {"count": 2**40}, "cannot hold"),
        ("accessors", 3, {"byteOffset": 12}, "vertex that it does not have"),
        ("nodes", 2, {"children": [1]}, "its own ancestor"),
        ("nodes", 2, {"mesh": -1}, r"meshes\[-1\]"),
        ("meshes", 0, {"primitives": [{}]}, "'attributes' is missing"),
        (None, None, {"extensionsRequired": ["KHR_draco_mesh_compression"]}, "needs KHR_draco"),
        (None, None, {"asset": {"version": "1.0"}}, "only glTF 2"),
    ],
)
def test_a_broken_file_is_refused(read, kind, index, changes, message):
    with pytest.raises(ValueError, match=f"a.glb: .*{message}"):
        read(kind, index, **changes)


def test_a_missing_image_is_named(read):
    with pytest.warns(UserWarning, match="a.glb .*gone.png"):
        assert read("images", 0, uri="gone.png").materials[0].texture is None


@pytest.mark.parametrize(
    ("kind", "index", "changes", "lost"),
    [
        ("accessors", 1, {"count": 3}, "uvs"),
        ("accessors", 2, {"bufferView": 9}, "colors"),
        ("textures", 0, {"source": 5}, "texture"),
        ("materials", 1, {"pbrMetallicRoughness": []}, "texture"),
    ],
)
def test_a_flaw_in_one_part_leaves_the_rest(read, kind, index, changes, lost):
    whole = read(None, None)
    with pytest.warns(UserWarning, match="a.glb loads without"):
        mesh = read(kind, index, **changes)
    assert_close((mesh.vertices, mesh.faces), (whole.vertices, whole.faces))
    parts = {"uvs": mesh.uvs, "colors": mesh.colors, "texture": mesh.materials[0].texture}
    assert [name for name, part in parts.items() if part is None] == [lost]


def test_primitives_without_positions_or_a_whole_face_are_skipped(read):
    primitives = [{"attributes": {"COLOR_0": 2}}, {"attributes": {"POSITION": 0}}]
    with pytest.warns(UserWarning, match="no POSITION|fewer than 3 corners") as said:
        assert read("meshes", 0, primitives=primitives).faces.tolist() == [[0, 1, 2], [4, 6, 5]]
    assert len(said) == 2


def test_a_scene_placed_on_the_globe(read, tmp_path):
    with pytest.warns(UserWarning, match="a.glb: .*float64"):
        read(
            None, None, nodes=[{"mesh": 0, "translation": [6e7 + 0.3] * 3}], scenes=[{"nodes": [0]}]
        )
    vertices = read_mesh(tmp_path / "a.glb", dtype=torch.float64).vertices
    assert (vertices - vertices[0]).tolist() == SQUARE


def test_a_truncated_file_is_refused(tmp_path):
    data = glb(scene())
    for length in range(0, len(data), 7):
        (tmp_path / "a.glb").write_bytes(data[:length])
        with pytest.raises(ValueError, match=r"a.glb: .*cut short"):
            read_mesh(tmp_path / "a.glb")


@pytest.mark.parametrize("suffix", ["obj", "glb", "gltf"])
def test_a_texture_that_trimesh_writes_is_the_right_way_up(tmp_path, suffix):
    trimesh, pillow = pytest.importorskip("trimesh", "5"), pytest.importorskip("PIL.Image")
    image = pillow.fromarray(np.uint8([[[255, 0, 0]], [[0, 0, 255]]]))
    visual = trimesh.visual.TextureVisuals([[0, 0.25], [1, 0.25], [0, 0.75]], image=image)
    trimesh.Trimesh(SQUARE[:3], [[0, 1, 2]], visual=visual).export(tmp_path / f"a.{suffix}")
    mesh = read_mesh(tmp_path / f"a.{suffix}")
    corners = sample_texture(mesh.materials[0].texture, mesh.uvs[mesh.uv_faces[0]])
    assert corners.tolist() == [[0, 0, 1], [0, 0, 1], [1, 0, 0]]
