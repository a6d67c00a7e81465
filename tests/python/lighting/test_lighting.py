import copy
import io
import math

import pytest
import torch

import situ3d
from compare import assert_matches, assert_near
from lighting import reference
from texture.reference import cube_directions, sample_level


@pytest.mark.parametrize("side", [1, 2, 7, 16])
def test_diffuse_prefilter(device, side):
    cubemap = torch.rand(6, side, side, 3)
    assert_matches(situ3d.prefilter_diffuse, lambda c: reference.prefilter(c, 1), [cubemap], device)


@pytest.mark.parametrize(
    ("side", "roughness", "coverage"),
    [(16, 0.08, 0.99), (16, 0.3, 0.99), (21, 0.2, 0.9), (24, 0.4, 0.6), (9, 0.7, 1.0)],
)
def test_ggx_prefilter(device, side, roughness, coverage):
    share = coverage / (1 + roughness**4)
    angle = 2 * math.atan(roughness**2 * math.sqrt(share / (1 - share)))
    assert_matches(
        lambda cubemap: situ3d.prefilter_ggx(cubemap, roughness, coverage=coverage),
        lambda cubemap: reference.prefilter(cubemap, roughness, angle),
        [torch.rand(6, side, side, 3) ** 4 * 50],
        device,
    )


def test_a_large_prefilter_at_its_seams_and_its_adjoint(device):
    cubemap = torch.rand(6, 200, 200, 3, device=device, requires_grad=True)
    filtered = situ3d.prefilter_ggx(cubemap, 0.1, coverage=0.9)
    directions, areas = cube_directions(200), reference.solid_angles(200)
    for texel in [(0, 0, 0), (1, 199, 3), (2, 100, 199), (3, 197, 198), (4, 99, 99), (5, 0, 150)]:
        cosine = directions @ directions[texel]
        tangent_squared = (1 - cosine) / (1 + cosine)
        weights = cosine * areas / ((1 + cosine) / 2 * (1e-4 - 1) + 1) ** 2
        weights = weights * (tangent_squared < 1e-4 * 0.9 / (0.1 + 1e-4))
        expected = (weights[..., None] * cubemap.cpu()).sum((0, 1, 2)) / weights.sum()
        assert_near(filtered[texel], expected, 1e-4)
    probe = torch.rand_like(filtered)
    (pulled_back,) = torch.autograd.grad(filtered, cubemap, probe)
    assert_near((pulled_back * cubemap).double().sum(), (probe * filtered).double().sum(), 1e-6)


def test_a_mirror_leaves_the_map_as_it_is(device):
    cubemap = torch.rand(6, 12, 12, 3, device=device)
    assert_near(situ3d.prefilter_ggx(cubemap, 0, coverage=1), cubemap, 1e-6)


def test_split_sum_table(device):
    table = situ3d.split_sum_table(8, device=device)
    assert table.device == device
    for row, column in [(2, 1), (2, 7), (4, 0), (4, 4), (7, 2), (7, 7)]:
        expected = reference.split_sum((column + 0.5) / 8, (row + 0.5) / 8)
        assert (table[row, column].cpu() - expected).abs().max() < 1e-3
    assert (table[0, 4:].sum(-1) - 1).abs().max() < 1e-3


def panorama_directions(height, width):
    polar, azimuth = torch.meshgrid(
        (torch.arange(height) + 0.5) * math.pi / height,
        ((torch.arange(width) + 0.5) / width - 0.5) * 2 * math.pi,
        indexing="ij",
    )
    return torch.stack([polar.sin() * azimuth.sin(), polar.cos(), -polar.sin() * azimuth.cos()], -1)


def test_panoramas_and_cube_maps_agree_on_directions(device):
    cubemap = situ3d.latlong_to_cubemap(panorama_directions(256, 512).to(device), 32)
    assert_near(cubemap, cube_directions(32), 2e-4)
    assert_matches(
        lambda c: situ3d.cubemap_to_latlong(c, (11, 26)),
        lambda c: sample_level(c, panorama_directions(11, 26).double(), "cube"),
        [torch.rand(6, 5, 5, 2)],
        device,
    )


def test_the_poles_do_not_mix(device):
    panorama = torch.tensor([1.0, 1, 0, 0], device=device).view(4, 1, 1).expand(4, 8, 1)
    assert situ3d.latlong_to_cubemap(panorama, 33)[2:4, 16, 16].flatten().tolist() == [1, 0]


def shading_points(device, count=200):
    return [x.to(device) for x in (*torch.randn(2, count, 3), torch.rand(count, 1))]


@pytest.mark.parametrize("side", [1, 16, 50])
def test_a_white_light_is_white_everywhere(device, side):
    light = situ3d.EnvironmentLight(torch.ones(6, side, side, 3, device=device))
    for radiance in light(*shading_points(device)):
        assert_near(radiance, torch.ones(200, 3), 1e-5)


def test_the_gradient_of_a_trainable_light_is_exact(device):
    light = situ3d.EnvironmentLight(torch.rand(6, 64, 64, 3, device=device), trainable=True)
    points, weights = shading_points(device), torch.rand(400, 3, device=device)
    (torch.cat(light(*points)) * weights).sum().backward()
    # The light is linear, so the gradient predicts the loss under any other radiance.
    other = torch.rand_like(light.radiance) ** 8
    loss = (torch.cat(situ3d.EnvironmentLight(other)(*points)) * weights).sum()
    assert_near((light.radiance.grad * other).sum(), loss, 1e-5)


def test_a_small_sun_keeps_its_energy(device):
    panorama = torch.zeros(512, 1024, 3, device=device)
    panorama[200:202, 301:303] = 1e4
    expected = 4e4 * math.sin(201 * math.pi / 512) * (math.pi / 512) ** 2
    radiance = situ3d.EnvironmentLight.from_latlong(panorama, 16).radiance[..., 0].cpu()
    assert (radiance * reference.solid_angles(16)).sum() == pytest.approx(expected, rel=0.1)


@pytest.mark.parametrize("trainable", [False, True])
def test_a_light_moves_copies_and_loads(device, trainable):
    light = situ3d.EnvironmentLight(torch.rand(6, 32, 32, 3), trainable=trainable)
    points = shading_points("cpu")
    expected = torch.cat(light(*points))
    assert list(light.state_dict()) == ["radiance"]
    loaded = situ3d.EnvironmentLight(torch.zeros(6, 32, 32, 3), trainable=trainable)
    with torch.inference_mode():
        loaded.load_state_dict(light.state_dict())
    file = io.BytesIO()
    torch.save(light, file)
    assert b"_environment_light" not in file.getvalue()
    file.seek(0)
    pickled = torch.load(file, map_location=device, weights_only=False)
    for other in (copy.deepcopy(light).to(device), loaded.to(device), pickled):
        assert_near(
            torch.cat(other(*(x.to(device).requires_grad_() for x in points))), expected, 1e-4
        )
