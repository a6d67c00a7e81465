"""The fused silhouette against a product over every face in float64."""

import pytest
import torch

import scenes
import situ3d
from compare import assert_matches, assert_near
from fragments import reference


@pytest.mark.parametrize("cull_backfaces", [False, True])
@pytest.mark.parametrize("distance", [2.6, 0.8], ids=["whole", "cut"])
@pytest.mark.parametrize("size", [(23, 30), (90, 70)])
def test_a_soft_silhouette(device, cull_backfaces, distance, size):
    positions, faces = scenes.soup(9, 0.4, distance=distance, focal=distance / 2)
    options = {"blur": 0.03, "near": 0.5, "cull_backfaces": cull_backfaces}

    def actual(positions):
        return situ3d.soft_silhouette(
            positions, faces.to(device), size, sigma=2e-3, **options
        ).mul_(2)

    def expected(positions):
        images = [
            reference.every_face(each, faces, size, **options, clip_barycentrics=True)
            for each in positions
        ]
        clear = [
            torch.sigmoid(values[..., 1] / 2e-3).where(seen, 1).prod(1) for values, seen in images
        ]
        return 2 * (1 - torch.stack(clear).view(-1, *size))

    assert_matches(actual, expected, [positions[..., [0, 1, 3, 3]]], device, 5e-4)


def test_every_face_counts_in_a_silhouette(device):
    corners = torch.tensor([[0.03, -1, 1, 1], [0.03, 1, 1, 1], [1, 0, 1, 1]], device=device)
    faces = torch.arange(3, device=device).expand(5000, 3)
    alpha = situ3d.soft_silhouette(corners, faces, (1, 1))
    assert_near(alpha, 1 - torch.sigmoid(torch.full((1, 1, 1), 9.0).double()) ** 5000, 1e-3)


@pytest.mark.parametrize(("images", "faces", "side"), [(2, 0, 5), (0, 2, 5), (2, 2, 0)])
def test_empty_scenes(device, images, faces, side):
    positions = torch.ones(images, 4, 4, device=device, requires_grad=True)
    faces = torch.zeros(faces, 3, dtype=torch.int32, device=device)
    alpha = situ3d.soft_silhouette(positions, faces, (side, 7))
    assert alpha.shape == (images, side, 7)
    assert not alpha.any()
    assert not torch.autograd.grad(alpha.sum(), positions)[0].any()
