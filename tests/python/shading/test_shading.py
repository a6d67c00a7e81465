from functools import partial

import pytest
import torch

import scenes
import situ3d
from compare import assert_matches, assert_near
from shading import reference

LIGHTING = ["eye", "light", "ambient", "diffuse", "specular", "shininess"]


@pytest.mark.parametrize("scale", [1, 1e-5])
def test_vertex_normals(device, scale):
    vertices, faces = scenes.torus(9, 20)
    padded = torch.cat([faces, torch.tensor([[-1, -1, -1], [0, 1, 9999]])]).to(device)
    assert_matches(
        lambda v: situ3d.vertex_normals(v * scale, padded),
        partial(reference.vertex_normals, faces=faces.long()),
        [vertices + 0.02 * torch.randn(3, 180, 3)],
        device,
    )


def test_a_vertex_with_no_area_around_it_has_no_normal(device):
    vertices = torch.arange(12.0, device=device).view(4, 3).requires_grad_()
    normals = situ3d.vertex_normals(vertices, torch.tensor([[0, 1, 2]], device=device))
    assert normals.eq(0).all()
    assert torch.autograd.grad(normals.sum(), vertices)[0].eq(0).all()


@pytest.mark.parametrize("directional", [False, True])
@pytest.mark.parametrize("lights", [1, 3])
def test_phong(device, directional, lights):
    def actual(points, normals, albedo, *lighting):
        return situ3d.phong(
            points,
            normals,
            albedo,
            **dict(zip(LIGHTING, lighting, strict=True)),
            directional=directional,
        )

    inputs = [
        *torch.randn(3, 3, 701, 3),
        *4 * torch.randn(2, lights, 3),
        *torch.rand(3, 1, 3),
        2 + 30 * torch.rand(lights),
    ]
    assert_matches(actual, partial(reference.phong, directional=directional), inputs, device)


def test_phong_takes_plain_numbers_and_any_rank(device):
    up = torch.tensor([0, 0, 2.0], device=device).expand(2, 4, 5, 3)
    colors = situ3d.phong(
        0 * up, up, 0.5 + 0 * up, eye=(0, 0, 9), light=[0, 0, 1], specular=(0.1, 0.2, 0.3)
    )
    assert_near(colors, torch.tensor([0.5, 0.6, 0.7]).expand(2, 4, 5, 3), 1e-5)


@pytest.mark.parametrize("mode", ["hard", "sigmoid", "softmax"])
@pytest.mark.parametrize("channels", [1, 3, 9])
@pytest.mark.parametrize("gamma", [0.5, 0.02])
@pytest.mark.parametrize("learns_range", [False, True])
def test_blends(device, mode, channels, gamma, learns_range):
    ids = torch.randint(-1, 2, (2, 9, 14, 4))
    options = {"mode": mode, "sigma": 1e-2, "gamma": gamma}

    def actual(colors, depths, distances, background, near, far):
        near, far = (near, far) if learns_range else (near.detach(), far.detach())
        fragments = situ3d.Fragments(ids.to(device), depths, None, distances)
        return situ3d.blend(
            colors, fragments, background=background, near=near, far=far, **options
        ).mul_(2)

    def expected(*inputs):
        ends = inputs[4:] if learns_range else [end.detach() for end in inputs[4:]]
        return 2 * reference.blend(*inputs[:4], *ends, filled=ids >= 0, **options)

    # The faintest layers are outweighed by the background's least weight.
    distances = 0.02 * torch.randn(ids.shape) + 0.22 * torch.randint(2, (2, 9, 14, 1))
    inputs = [
        torch.rand(*ids.shape, channels),
        1 + 10 * torch.rand(ids.shape),
        distances,
        torch.rand(channels),
    ]
    assert_matches(
        actual, expected, [*inputs, torch.tensor([1.0]), torch.tensor([10.0, 20.0])], device
    )


@pytest.mark.parametrize("ends", [(1.0, 20.0), (100.0, -100.0)])
def test_learning_the_widths_and_a_reversed_range(device, ends):
    ids = torch.randint(-1, 2, (2, 9, 14, 4))
    near, far = torch.tensor(ends).double()

    def actual(colors, depths, distances, sigma=1e-2, gamma=0.1):
        fragments = situ3d.Fragments(ids.to(device), depths, None, distances)
        return situ3d.blend(colors, fragments, sigma=sigma, gamma=gamma, near=ends[0], far=ends[1])

    def expected(colors, depths, distances, sigma=1e-2, gamma=0.1):
        options = {"filled": ids >= 0, "mode": "softmax", "sigma": sigma, "gamma": gamma}
        return reference.blend(colors, depths, distances, torch.ones(3), near, far, **options)

    inputs = [
        torch.rand(*ids.shape, 3),
        1 + 10 * torch.rand(ids.shape),
        0.02 * torch.randn(ids.shape),
    ]
    assert_matches(actual, expected, inputs, device)
    assert_matches(actual, expected, [*inputs, torch.tensor(1e-2), torch.tensor(0.1)], device)


def test_widths_of_zero_give_a_hard_picture(device):
    ids = torch.zeros(1, 1, 2, 2, dtype=torch.int64, device=device)
    depths, distances = (
        torch.tensor([[2.0, 3, 2, 3], [-1, -1, 1, -1]], device=device)
        .view(2, 1, 1, 2, 2)
        .requires_grad_()
    )
    colors = torch.tensor([0.25, 0.5], device=device).expand(1, 1, 2, 2)[..., None]
    image = situ3d.blend(colors, situ3d.Fragments(ids, depths, None, distances), sigma=0, gamma=0)
    assert image[0, 0, 0].tolist() == [0.25, 1]
    assert all(
        x.isfinite().all() for x in (image, *torch.autograd.grad(image.sum(), [depths, distances]))
    )
