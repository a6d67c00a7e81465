import pytest
import torch
from torch.testing import assert_close

from situ3d import read_mesh, read_points, write_points

pytestmark = pytest.mark.filterwarnings("error")


def test_a_cloud_survives_writing(tmp_path, device):
    points, normals, colors = torch.rand(3, 50, 3, device=device)
    points[7] = torch.nan  # As a scanner marks a miss.
    write_points(tmp_path / "a.ply", points.requires_grad_(), normals=normals, colors=colors)
    cloud = read_points(tmp_path / "a.ply")
    assert_close(cloud.points, points.detach().cpu(), rtol=0, atol=0, equal_nan=True)
    assert_close((cloud.normals, cloud.colors), (normals.cpu(), (colors.cpu() * 255).round() / 255))
    with pytest.raises(ValueError, match="no faces; `read_points`"):
        read_mesh(tmp_path / "a.ply")


@pytest.mark.parametrize("count", [0, 1])
def test_few_points_with_colours_in_bytes(tmp_path, count):
    colors = torch.tensor([[255, 0, 51]], dtype=torch.uint8)[:count]
    write_points(tmp_path / "a.ply", torch.ones(count, 3), colors=colors)
    cloud = read_points(tmp_path / "a.ply")
    assert_close((cloud.points, cloud.colors), (torch.ones(count, 3), colors / 255))
    assert cloud.normals is None


def test_survey_coordinates(tmp_path):
    points = torch.rand(10_000, 3, dtype=torch.float64) * 1000 + 5.1e6
    write_points(tmp_path / "a.ply", points)
    assert torch.equal(read_points(tmp_path / "a.ply", dtype=torch.float64).points, points)
    with pytest.warns(UserWarning, match="a.ply: .*float64"):
        read_points(tmp_path / "a.ply")
    write_points(tmp_path / "a.ply", points - 5.1e6)
    assert_close(read_points(tmp_path / "a.ply").points, (points - 5.1e6).float())


def test_a_cloud_in_an_obj(tmp_path):
    (tmp_path / "a.obj").write_text("vn 0 0 1\nv 1 2 3 1 0 0.5\nvn 0 1 0\nv 4 5 6 0 0 0\n")
    cloud = read_points(tmp_path / "a.obj")
    assert cloud.points.tolist() == [[1, 2, 3], [4, 5, 6]]
    assert cloud.normals.tolist() == [[0, 0, 1], [0, 1, 0]]
    assert cloud.colors.tolist() == [[1, 0, 0.5], [0, 0, 0]]
    (tmp_path / "a.obj").write_text("1 2 3\n")
    with pytest.raises(ValueError, match=r"a.obj: holds no vertices"):
        read_points(tmp_path / "a.obj")


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("path", "a.xyz"),
        ("points", torch.ones(1, 2, 3)),
        ("points", [[1, 2, 3]]),
        ("normals", torch.ones(5, 3)),
        ("colors", torch.full((2, 3), 200.0)),
    ],
)
def test_a_bad_argument_is_named_and_nothing_is_written(tmp_path, monkeypatch, name, value):
    monkeypatch.chdir(tmp_path)
    with pytest.raises((TypeError, ValueError), match=f"`{name}`"):
        write_points(**{"path": "a.ply", "points": torch.ones(2, 3)} | {name: value})
    assert list(tmp_path.iterdir()) == []
