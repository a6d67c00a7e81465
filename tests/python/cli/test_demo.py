import re

import numpy as np
import pytest

from situ3d import read_image, read_mesh
from situ3d._cli.main import main
from situ3d._io.images import write_png


def test_a_short_run_improves_and_writes_its_outputs(device, tmp_path, capsys):
    assert main(["demo", "--device", str(device), "--steps", "50", "--out", str(tmp_path)]) == 0
    output = capsys.readouterr()
    assert "50/50" in output.err
    before, after = output.out.splitlines()[-2:]
    psnr = float(re.fullmatch(r"PSNR on held-out views: (\S+) dB", after)[1])
    assert psnr > float(before.split()[-2]) + 10
    assert read_image(tmp_path / "result.png").shape == (768, 768, 3)
    assert read_mesh(tmp_path / "mesh.obj").materials[0].texture.shape == (256, 256, 3)


def test_a_mesh_without_texture_coordinates(tmp_path, capsys):
    mesh = tmp_path / "tetrahedron.obj"
    mesh.write_text("v 0 0 0\nv 9 0 0\nv 0 9 0\nv 0 0 9\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n")
    assert main(["demo", "--mesh", str(mesh), "--steps", "0", "--out", str(tmp_path)]) == 0
    assert 5 < float(capsys.readouterr().out.split()[-2]) < 30
    assert main(["demo", "--mesh", str(tmp_path / "mesh.obj"), "--out", str(tmp_path)]) == 1
    assert "overwritten" in capsys.readouterr().err


def test_one_material_is_recovered_the_right_way_up(tmp_path, capsys):
    write_png(tmp_path / "a.png", np.float32([[[1, 0, 0]], [[0, 0, 1]]]))
    (tmp_path / "a.mtl").write_text("newmtl paint\nKd 0 1 0\nnewmtl photo\nmap_Kd a.png\n")
    (tmp_path / "a.obj").write_text(
        "mtllib a.mtl\nv 0 0 0 1 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\nvt 0 0\nvt 1 0\nvt 1 1\nvt 0 1\n"
        "usemtl paint\nf 1/1 2/2 3/3\nusemtl photo\nf 1/1 3/3 4/4\n"
    )
    assert main(["demo", f"--mesh={tmp_path}/a.obj", "--steps=8", f"--out={tmp_path}/out"]) == 0
    note = capsys.readouterr().err.splitlines()[0]
    assert note.endswith("ignores the vertex colours and all 2 materials but 'photo'")
    result = read_mesh(tmp_path / "out" / "mesh.obj")
    assert result.uvs.tolist() == read_mesh(tmp_path / "a.obj").uvs.tolist()
    red, _, blue = result.materials[0].texture.unbind(2)
    assert (red - blue)[:128].mean() > 0.05 > -0.05 > (red - blue)[128:].mean()


@pytest.mark.parametrize(
    ("flag", "value", "content"),
    [
        ("--mesh", "missing.obj", None),
        ("--mesh", "missing.ply", None),
        ("--mesh", "noise.obj", bytes(range(256))),
        ("--mesh", "noise.glb", bytes(range(256))),
        ("--mesh", "point.obj", b"v 0 0 0\nf 1 1 1\n"),
        ("--env", "missing.hdr", None),
        ("--env", "empty.hdr", b""),
        ("--env", "short.hdr", b"#?RADIANCE\nFORMAT=32-bit_rle_rgbe\n\n-Y 20 +X 40\n\2\2"),
        ("--out", "a-file", b""),
        ("--device", "cuda:99", None),
        ("--device", "abacus", None),
    ],
)
def test_bad_input_gets_one_line(tmp_path, monkeypatch, capfd, flag, value, content):
    monkeypatch.chdir(tmp_path)
    if content is not None:
        (tmp_path / value).write_bytes(content)
    assert main(["demo", flag, value]) == 1
    (line,) = capfd.readouterr().err.splitlines()
    assert value in line
