"""OBJ and PLY files, through `read_mesh`."""

import io
import os
import pickle
import struct

import numpy as np
import pytest
import torch
from torch.testing import assert_close

import situ3d
from situ3d import read_mesh
from situ3d._io.images import write_png

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

RED_OVER_BLUE = [[[1, 0, 0]], [[0, 0, 1]]]
QUAD = """mtllib my materials.mtl
v 0 0 0
v 1 0 0 0.5 0.5 0.5
v 1 1 0  # from C:\\scans\\
v\t0 1 0 1
vt 0.25 0.5
vt 0.75 1 0
f 1/2/1 2/1/1 \\
  -2/-1/1 -1/1/1
"""
OBJ = """mtllib a.mtl
v 0 0 0 255 0 51\nv 2 1 0 0 0 0\nv 4 0 0\nv 2 4 0
vt 0 0\nvt 1 0.25\nvn 0 0 1
f 1 2 3
usemtl paint
f 1//1 2//1 3//1 4//1
usemtl photo
f 1/1 2/2 -1/-1
"""
MTL = "newmtl photo\nKd 0 0 0\nmap_Kd -bm 1 a.png\nnewmtl unused\nnewmtl paint\nKd 0.5 0.25 1\n"


def write_model(folder):
    write_png(folder / "a.png", np.float32(RED_OVER_BLUE))
    (folder / "a.mtl").write_text(MTL)
    (folder / "a.obj").write_text(OBJ)
    return folder / "a.obj"


@pytest.fixture
def model(tmp_path):
    return write_model(tmp_path)


def ply(encoding, points, polygons):
    """As MeshLab writes it, with a texture of its own for each polygon."""
    header = f"ply\nformat {encoding} 1.0\n" + "comment TextureFile a.png\n" * len(polygons)
    header += f"element vertex {len(points)}\n" + "".join(f"property float32 {x}\n" for x in "xyz")
    header += "".join(f"property uint8 {color}\n" for color in ("red", "green", "blue", "alpha"))
    header += f"element face {len(polygons)}\nproperty list uint8 int32 vertex_indices\n"
    header += "property list uchar float texcoord\nproperty int texnumber\nend_header\n"
    rows = [("3f4B", *point, 255, 0, 51, 9) for point in points]
    for number, corners in enumerate(polygons):
        n, uvs = len(corners), [x for corner in corners for x in points[corner][:2]]
        rows.append((f"B{n}iB{2 * n}fi", n, *corners, 2 * n, *uvs, number))
    if encoding == "ascii":
        return (header + "".join(" ".join(map(str, row[1:])) + "\n" for row in rows)).encode()
    order = "<" if "little" in encoding else ">"
    return header.encode() + b"".join(struct.pack(order + code, *row) for code, *row in rows)


ENCODINGS = ["ascii", "binary_little_endian", "binary_big_endian"]
DART = [[0, 0, 0], [2, 1, 0], [4, 0, 0], [2, 4, 0]]


def areas(mesh):
    return torch.linalg.cross(*mesh.vertices[mesh.faces].diff(dim=1).unbind(1)) / 2


@pytest.mark.parametrize("newline", ["\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_obj_as_tools_write_it(tmp_path, encoding, newline):
    """With no usemtl, and with options before a texture name that has a space and a backslash."""
    (tmp_path / "img").mkdir()
    write_png(tmp_path / "img" / "a 1.png", np.float32(RED_OVER_BLUE))
    material = "newmtl m\nmap_Kd -o 0 -7 0 -s 1 10 1 -clamp on img\\a 1.png"
    (tmp_path / "my materials.mtl").write_text(material)
    (tmp_path / "QUAD.OBJ").write_text(QUAD, encoding, newline=newline)
    mesh = read_mesh(str(tmp_path / "QUAD.OBJ"))
    assert mesh.vertices.tolist() == [[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]]
    assert mesh.colors[:, 0].tolist() == [1, 0.5, 1, 1]
    assert mesh.faces.tolist() == [[0, 1, 2], [0, 2, 3]]
    assert mesh.uvs.tolist() == [[0.25, 1 - (5 - 7)], [0.75, 1 - (10 - 7)]]
    assert mesh.uv_faces.tolist() == [[1, 0, 1], [1, 1, 0]]
    assert [material.texture.tolist() for material in mesh.materials] == [RED_OVER_BLUE]


def test_several_materials(model):
    mesh = read_mesh(model)
    assert mesh.face_materials.tolist() == [0, 1, 1, 2]
    assert [(m.name, m.color.tolist(), m.texture is None) for m in mesh.materials] == [
        ("", [1, 1, 1], True),
        ("paint", [0.5, 0.25, 1], True),
        ("photo", [1, 1, 1], False),
    ]
    assert mesh.uvs[mesh.uv_faces[2:]].tolist() == [[[0, 0]] * 3, [[0, 1], [1, 0.75], [1, 0.75]]]
    assert_close(mesh.colors[:3], torch.tensor([[1, 0, 0.2], [0, 0, 0], [1, 1, 1]]))


def test_a_mesh_goes_straight_into_the_operators(model):
    corners = "v -1 -1 0\nv 1 -1 0\nv 1 1 0\nv -1 1 0\nvt 0 0\nvt 1 0\nvt 1 1\nvt 0 1\n"
    model.write_text(f"mtllib a.mtl\n{corners}f 1/1 2/2 3/3 4/4\n")
    mesh = read_mesh(model)
    positions = torch.nn.functional.pad(mesh.vertices, (0, 1), value=1)
    for texture in (mesh.materials[0].texture, situ3d.read_image(model.with_suffix(".png"))):
        image = situ3d.render_textured(
            positions, mesh.faces, mesh.uvs, texture, (2, 1), uv_faces=mesh.uv_faces
        )
        assert_close(image[0].flip(0), torch.tensor(RED_OVER_BLUE).float())  # Red is at y = 1.


def test_a_pickle_names_only_public_classes(model):
    data = pickle.dumps(read_mesh(model))
    assert b"situ3d._" not in data
    assert pickle.loads(data).materials[2].texture.tolist() == RED_OVER_BLUE
    torch.save(read_mesh(model), file := io.BytesIO())
    assert torch.load(io.BytesIO(file.getvalue()), weights_only=False).materials[1].name == "paint"


@pytest.mark.parametrize(
    ("written", "on_disk"),
    [
        (b"gr\xfcn.png", "grün.png".encode()),
        (b"gr\xfcn.png", b"gr\xfcn.png"),
        ("grün.png".encode(), "gru\N{COMBINING DIAERESIS}n.png".encode()),
        (b"C:\\Users\\me\\b.png", b"b.png"),
        (b'".\\B.png"', b"b.PNG"),
        (b"-bm 1 2 b.png", b"2 b.png"),
    ],
)
def test_names_from_another_machine(model, written, on_disk):
    model.with_suffix(".png").rename(model.with_name(os.fsdecode(on_disk)))
    model.with_suffix(".mtl").write_bytes(b"newmtl paint\nnewmtl \xe9\x85\nmap_Kd " + written)
    model.write_bytes(OBJ.replace("photo", "é").encode())
    assert read_mesh(model).materials[2].texture.tolist() == RED_OVER_BLUE


@pytest.mark.parametrize(
    ("suffix", "content", "message"),
    [
        (".mtl", None, "a.mtl"),
        (".png", None, "a.png"),
        (".png", "\x89PNG", "a.png: "),
        (".mtl", "newmtl paint\n", "a.obj: .*'photo'"),
        (".mtl", MTL.replace("a.png", os.devnull), "Not a regular file"),
    ],
)
def test_what_is_missing_is_named(model, suffix, content, message):
    path = model.with_suffix(suffix)
    path.unlink() if content is None else path.write_text(content)
    with pytest.warns(UserWarning, match=message):
        assert read_mesh(model).materials[2].texture is None


@pytest.mark.parametrize(
    ("outline", "area"),
    [
        ("00 21 40 24", 6),
        ("00 50 53 43 41 31 33 23 21 11 13 03", 11),  # A comb.
        ("00 10 20 21 21 11 12 02", 3),  # With a straight corner and a repeated one.
        ("00 30 33 03 00 11 12 22 21 11", 8),  # With a seam to a hole.
    ],
)
@pytest.mark.parametrize("axis", [0, 1, 2])
def test_concave_polygons_are_covered_exactly(tmp_path, outline, area, axis):
    pytest.importorskip("mapbox_earcut")
    points = [np.roll([0, int(x), int(y)], axis) for x, y in outline.split()]
    turns = [np.roll(np.arange(len(points)) + 1, shift) for shift in range(len(points))]
    rows = [("v", *point) for point in points]
    rows += [("f", *turn[::step]) for step in (1, -1) for turn in turns]
    (tmp_path / "a.obj").write_text("".join(" ".join(map(str, row)) + "\n" for row in rows))
    signed = areas(read_mesh(tmp_path / "a.obj"))[:, axis].view(2, len(points), len(points) - 2)
    assert signed[0].min() >= 0 >= signed[1].max()
    assert signed.abs().sum(2).unique().tolist() == [area]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no faces"),
        ("v 0 0\n", ":1: cannot read"),
        ("v 0,5 0 0\n", ":1: cannot read"),
        ("v 0 0 \\\n0\nf 1 1 1.5\n", ":3: cannot read"),
        ("v 0 0 0\nf 1 1 -2\n", ":2: cannot read"),
        ("v 0 0 0\nf 1 1 1-1\n", ":2: cannot read"),
        ("v 0 0 0\nf 1 1 - 1\n", ":2: cannot read"),
        ("v 0 0 0\nf /1 1 1 1\n", ":2: cannot read"),
        ("v 0 0 0\nf 1 1 1/1/1/1\n", ":2: cannot read"),
        ("v 0 0 0\nf 0 1 1\n", ":2: cannot read"),
        ("v 0 0 0\nf 1 1 2\n", "vertex that is not in the file"),
        ("v nan 0 0\nf 1 1 1\n", "not finite"),
        ("v 0 0 0\nf 1 1 1\n\0\0\0\0", ":3: holds zero bytes"),
    ],
)
def test_a_broken_obj_is_refused(tmp_path, text, message):
    (tmp_path / "broken.obj").write_text(text)
    with pytest.raises(ValueError, match=f"broken.obj.*{message}"):
        read_mesh(tmp_path / "broken.obj")


@pytest.mark.parametrize(
    ("name", "data"),
    [("a.obj", OBJ.encode()), *(("a.ply", ply(e, DART, [[0, 1, 2, 3]])) for e in ENCODINGS)],
    ids=["obj", *ENCODINGS],
)
def test_a_file_cut_inside_a_line_gets_a_message(model, name, data):
    for length in range(1, len(data)):
        if name == "a.ply" or data[length - 1] != ord("\n"):
            model.with_name(name).write_bytes(data[:length])
            with pytest.raises((ValueError, UserWarning), match=name):
                read_mesh(model.with_name(name))


def test_a_file_without_a_last_line_break_still_loads(model):
    model.write_text(OBJ.rstrip())
    with pytest.warns(UserWarning, match="a.obj may be cut short"):
        assert len(read_mesh(model).faces) == 4


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_ply_with_colours_textures_and_concave_quads(model, encoding):
    model.with_suffix(".PLY").write_bytes(ply(encoding, DART, [[0, 1, 2, 3], [2, 1, 0, 3]]))
    mesh = read_mesh(model.with_suffix(".PLY"))
    assert mesh.vertices.tolist() == DART
    assert areas(mesh)[:, 2].tolist() == [3, 3, -3, -3]
    assert mesh.face_materials.tolist() == [0, 0, 1, 1]
    assert mesh.materials[1].texture.tolist() == RED_OVER_BLUE
    x, y, _ = mesh.vertices[mesh.faces].unbind(2)
    assert_close(mesh.uvs[mesh.uv_faces], torch.stack([x, 1 - y], 2))
    assert_close(mesh.colors, torch.tensor([[1, 0, 0.2]] * 4))


@pytest.mark.parametrize("suffix", ["obj", "ply", "glb", "gltf", "stl"])
def test_files_that_trimesh_writes(tmp_path, suffix):
    trimesh = pytest.importorskip("trimesh", "5")
    ball = trimesh.creation.icosphere(1)
    ball.visual.vertex_colors = colors = 255 * (ball.vertices > 0).astype(np.uint8)
    ball.export(tmp_path / f"ball.{suffix}")
    mesh = read_mesh(tmp_path / f"ball.{suffix}")
    assert_close(mesh.vertices[mesh.faces], torch.tensor(ball.triangles).float())
    if suffix != "stl":
        assert mesh.faces.tolist() == ball.faces.tolist()
        assert_close(mesh.colors, torch.tensor(colors) / 255)


def test_a_failed_write_keeps_the_old_flow(tmp_path, monkeypatch):
    def fill_the_disk(path, data):
        path.open("wb").close()
        raise OSError("No space left on device")

    (path := tmp_path / "a.flo").write_text("precious")
    monkeypatch.setattr(type(path), "write_bytes", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        situ3d.write_flo(path, torch.ones(2, 3, 4))
    assert [file.read_text() for file in tmp_path.iterdir()] == ["precious"]
