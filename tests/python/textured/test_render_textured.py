"""The fused renderer against the steps that it stands for, which have float64 references."""

import pytest
import torch

import scenes
import situ3d
from compare import assert_all_near, assert_near
from operator_table import evaluate


@pytest.mark.parametrize("channels", [1, 3, 8, 10])
@pytest.mark.parametrize("boundary", ["wrap", "clamp", "zero"])
@pytest.mark.parametrize("maps", [1, 2])
def test_a_textured_mesh(device, channels, boundary, maps):
    positions, faces = scenes.torus_views(distance=1.4)
    uv_faces = scenes.grid_faces(6, 10)
    inputs = [
        positions,
        faces,
        1.4 * torch.rand(maps, 77, 2) - 0.2,
        uv_faces,
        torch.rand(maps, 37, 50, channels),
    ]

    def fused(positions, faces, uvs, uv_faces, texture):
        return situ3d.render_textured(
            positions, faces, uvs, texture, (61, 83), uv_faces=uv_faces, boundary=boundary
        )

    def in_steps(positions, faces, uvs, uv_faces, texture):
        raster = situ3d.rasterize(positions, faces, (61, 83))
        lookups = situ3d.interpolate_with_derivatives(uvs, raster, uv_faces)
        return situ3d.sample_texture(texture, *lookups, boundary=boundary) * raster.covered

    inputs = scenes.to(device, *inputs)
    assert_all_near(evaluate(fused, inputs), evaluate(in_steps, inputs))


def test_the_raster_of_a_textured_mesh_and_its_bad_faces(device):
    positions, faces = scenes.to(device, *scenes.torus_views())
    uvs, texture = torch.rand(60, 2, device=device), torch.ones(4, 4, 1, device=device)
    uv_faces = faces.clone()
    uv_faces[:50, 1] = 60
    image, raster = situ3d.render_textured(
        positions,
        faces,
        uvs,
        texture,
        (30, 30),
        uv_faces=uv_faces,
        cull_backfaces=True,
        return_raster=True,
    )
    assert torch.equal(
        raster.samples, situ3d.rasterize(positions, faces, (30, 30), cull_backfaces=True).samples
    )
    assert_near(image, raster.samples[..., 3:] > 50, 1e-5)


@pytest.mark.parametrize(("images", "faces", "side"), [(2, 0, 5), (0, 2, 5), (2, 2, 0)])
def test_empty_scenes(device, images, faces, side):
    positions = torch.ones(images, 4, 4, device=device, requires_grad=True)
    faces = torch.zeros(faces, 3, dtype=torch.int32, device=device)
    texture = torch.ones(4, 4, 3, device=device, requires_grad=True)
    image = situ3d.render_textured(positions, faces, positions[..., :2], texture, (side, 7))
    assert image.shape == (images, side, 7, 3)
    grads = torch.autograd.grad(image.sum(), [positions, texture])
    assert not any(each.any() for each in (image, *grads))
