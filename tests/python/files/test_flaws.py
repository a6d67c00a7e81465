"""One flaw leaves the rest of a mesh as it is, and numbers keep their meaning."""

import sys

import pytest
import torch
from torch.testing import assert_close

from files.test_meshes import ENCODINGS, ply
from situ3d import read_mesh

pytestmark = pytest.mark.filterwarnings("error")

CORNERS = [[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]]
SQUARE = "v 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\n"
HALVES = [[0, 1, 2], [0, 2, 3]]
NANS = ["nan", "-nan(ind)", "1.#QNAN0", "-1.#IND00", "1.#INF"]


@pytest.fixture
def read(tmp_path):
    def read_text(text, name="a.obj", **options):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_mesh(tmp_path / name, **options)

    return read_text


def text_ply(rows, properties="x y z", faces=("3 0 1 2", "3 0 2 3"), remark=""):
    header = f"ply\nformat ascii 1.0\n{remark}\nelement vertex {len(rows)}\n"
    header += "".join(f"property float {name}\n" for name in properties.split())
    header += f"element face {len(faces)}\nproperty list uchar int vertex_indices\nend_header\n"
    return (
        header + "".join(" ".join(map(str, row)) + "\n" for row in rows) + "\n".join([*faces, ""])
    )


@pytest.mark.parametrize(
    "line",
    [
        "g parts\\lid\\",
        "o my lid \\",
        "usemtl paints\\red\\\ns off",
        "# C:\\scans\\",
        "g lid \\\n  handle",
        "l 2 \\\n4",
        "vertices follow",
        *(f"vn {nan} {nan} {nan}" for nan in NANS),
    ],
)
def test_a_line_that_does_not_matter(read, line):
    mesh = read(f"{SQUARE}f 1 2 \\\n3\n{line}\n  F 1 3 4\n")
    assert (mesh.vertices.tolist(), mesh.faces.tolist()) == (CORNERS, HALVES)
    assert mesh.materials[-1].name == ("paints\\red\\" if "usemtl" in line else "")


def test_a_material_whose_name_ends_in_a_backslash(read, tmp_path):
    (tmp_path / "a.mtl").write_text("newmtl red\\\nKd 1 0 0\n")
    mesh = read(f"mtllib a.mtl\nusemtl red\\\n{SQUARE}f 1 2 3\n")
    assert mesh.materials[0].color.tolist() == [1, 0, 0]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("f 2 4\nf 1 3 4", "1 faces have fewer than 3 corners"),
        ("f 1 3 4\nf", "1 faces have fewer than 3 corners"),
        ("f 1/1 3/2 4/3", "texture coordinates that are not in the file"),
        ("f 1/-1 3/-2 4/-3", "texture coordinates that are not in the file"),
        ("vt 0 0\nf 1/1 3 4", "only some corners"),
        ("f 1 3 4\nsurf 0 1 0 1 1 1", "free-form"),
        *((f"v 0 {nan} 0\nf 1 2 5\nf 1 3 4", "1 vertices are not finite") for nan in NANS),
    ],
)
def test_a_flaw_in_an_obj_gives_a_warning(read, lines, message):
    with pytest.warns(UserWarning, match=f"a.obj: .*{message}"):
        mesh = read(f"{SQUARE}f 1 2 3\n{lines}\n")
    assert (mesh.vertices[:4].tolist(), mesh.faces.tolist(), mesh.uvs) == (CORNERS, HALVES, None)
    assert mesh.vertices.isfinite().all()


@pytest.mark.parametrize("nan", NANS)
def test_coordinates_and_colours_that_are_no_numbers(read, nan):
    with pytest.warns(UserWarning, match="texture coordinates|vertex colours"):
        mesh = read(f"{SQUARE}v 2 2 2 0.5 {nan} 0\nvt {nan} 0.25\nf 1/1 2/1 5/1\n")
    assert (mesh.uvs.tolist(), mesh.colors[4].tolist()) == ([[0, 0.75]], [0.5, 1, 0])
    rows = [[*corner, nan, 0, 1] for corner in CORNERS]
    assert read(text_ply(rows, "x y z nx ny nz"), "a.ply").faces.tolist() == HALVES


@pytest.mark.parametrize(
    ("flaw", "message"),
    [
        ({"remark": "Exported from the turntable"}, "skipped the header line"),
        ({"faces": ["3 0 1 2", "2 1 3", "0", "3 0 2 3"]}, "2 faces have fewer than 3 corners"),
    ],
)
def test_a_flaw_in_a_ply_gives_a_warning(read, flaw, message):
    with pytest.warns(UserWarning, match=f"a.ply: {message}"):
        mesh = read(text_ply(CORNERS, **flaw), "a.ply")
    assert (mesh.vertices.tolist(), mesh.faces.tolist()) == (CORNERS, HALVES)


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_ply_names_a_texture_that_it_lacks(read, encoding):
    data = ply(encoding, CORNERS, HALVES).replace(b"comment TextureFile a.png\n", b"", 1)
    with pytest.warns(UserWarning, match="texture 1|does not exist"):
        assert read(data, "a.ply").faces.tolist() == HALVES


@pytest.mark.parametrize("names", ["my a.mtl gone.mtl", "gone.mtl my a.mtl", "my a.mtl junk.mtl"])
def test_one_library_of_two_is_enough(read, tmp_path, names):
    (tmp_path / "my a.mtl").write_text("newmtl clay\nKd 0.5 0.25 0.125\n")
    (tmp_path / "junk.mtl").write_bytes(b"newmtl\0\0\0")
    with pytest.warns(UserWarning, match=r"(gone|junk)\.mtl"):
        mesh = read(f"mtllib {names}\n{SQUARE}usemtl clay\nf 1 2 3\n")
    assert mesh.materials[0].color.tolist() == [0.5, 0.25, 0.125]


@pytest.mark.parametrize(
    ("color", "white"),
    [((255, 127.5, 51), 255), ((255.5, 9, 0), 255), ((65535, 257, 0), 65535), ((1.25, 1, 0), 1)],
)
def test_the_range_of_colours(read, tmp_path, color, white):
    rows = [[*corner, *color] for corner in CORNERS]
    (tmp_path / "a.mtl").write_text("newmtl a\nKd {} {} {}\n".format(*color))
    obj = "".join("v {} {} {} {} {} {}\n".format(*row) for row in rows) + "f 1 2 3\nmtllib a.mtl\n"
    scan = read(text_ply(rows, "x y z red green blue"), "a.ply")
    for found in read(obj).colors[0], read(obj).materials[0].color, scan.colors[0]:
        assert_close(found, torch.tensor(color) / white)


def test_colours_of_an_unclear_range_are_kept_with_a_warning(read):
    with pytest.warns(UserWarning, match="go up to 3.5"):
        assert read("v 0 0 0 3.5 1 0\nf 1 1 1\n").colors.tolist() == [[3.5, 1, 0]]


@pytest.mark.parametrize("name", ["a.obj", "a.ply"])
@pytest.mark.parametrize("stray", [[], [[0, 0, 0]]], ids=["alone", "with a vertex at the origin"])
def test_map_coordinates(read, name, stray):
    rows = [[4300000.05 + x / 10, 5100000.05 + y / 10, 0] for x, y, _ in CORNERS] + stray
    obj = "".join("v {} {} {}\n".format(*row) for row in rows) + "f 1 2 3\n"
    text = obj if name == "a.obj" else text_ply(rows)
    assert read(text, name, dtype=torch.float64).vertices.tolist() == rows
    with pytest.warns(UserWarning, match=f"{name}: .*dtype=torch.float64"):
        assert read(text, name).vertices.dtype == torch.float32


def test_a_bent_polygon_keeps_every_edge_of_its_outline(read):
    pytest.importorskip("mapbox_earcut")
    faces = read("v -5 0 5\nv 5 0 5\nv 5 0 -5\nv -5 0 -5\nv 0 5 -5\nf 1 2 3 4 5\n").faces.tolist()
    edges = {(face[i - 1], face[i]) for face in faces for i in range(3)}
    assert {(0, 1), (1, 2), (2, 3), (3, 4), (4, 0)} <= edges


def test_a_missing_library_is_named(read, monkeypatch):
    monkeypatch.setitem(sys.modules, "mapbox_earcut", None)
    assert read(f"{SQUARE}f 1 2 3 4\n").faces.tolist() == HALVES
    with pytest.raises(ValueError, match=r"a\.obj: .*pip install mapbox_earcut"):
        read("v 2 2 0\nv 1 1 0\nv 0 2 0\nv 0 0 0\nv 2 0 0\nf 1 2 3 4 5\n")


def test_a_straight_corner_that_was_rounded_leaves_a_fan(read):
    text = "v 0 0 0\nv 1 0.3333334 0\nv 3 1 0\nv 3 3 0\nv 0 3 0\nf 1 2 3 4 5\n"
    assert read(text).faces.tolist() == [[0, 1, 2], [0, 2, 3], [0, 3, 4]]
