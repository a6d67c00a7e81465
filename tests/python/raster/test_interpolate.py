import pytest
import torch

import scenes
import situ3d
from compare import assert_matches
from raster import reference


@pytest.mark.parametrize("batch", [1, 2])
@pytest.mark.parametrize("channels", [1, 2, 3, 4, 5, 6, 8, 10])
def test_values_and_gradients(device, channels, batch):
    raster = situ3d.rasterize(*scenes.torus_views(), (45, 67))
    faces = torch.randint(30, (120, 3))
    assert_matches(
        lambda a, *r: situ3d.interpolate_with_derivatives(a, situ3d.Raster(*r), faces.to(device)),
        lambda a, *r: reference.interpolate(a, *r, faces),
        [torch.randn(batch, 30, channels), *raster],
        device,
    )


def test_faces_that_fill_the_screen(device):
    """Long runs of pixels add to the same three vertices."""
    positions, faces = scenes.sheet(*[torch.linspace(-1, 1, 2)] * 2)
    raster = situ3d.rasterize(positions, faces, (1100, 1000))
    on_device = situ3d.Raster(raster.samples.to(device))
    assert_matches(
        lambda a: situ3d.interpolate(a, on_device, faces.to(device)),
        lambda a: reference.interpolate(a, *(part.double() for part in raster), faces)[0],
        [torch.randn(4, 3)],
        device,
    )


def test_ids_and_indices_out_of_range_are_background(device):
    ids = [1, 2, 3, 4, 1e9, 3e38, -1, torch.nan, torch.inf]
    samples = torch.tensor([[[[0.25, 0.25, 0, id] for id in ids]]], device=device)
    faces = torch.tensor([[0, 1, 2], [0, 1, 3], [0, -5, 2]], device=device)
    attributes = torch.ones(3, 1, device=device, requires_grad=True)
    values = situ3d.interpolate(attributes, situ3d.Raster(samples), faces)
    assert values.flatten().tolist() == [1] + [0] * 8
    assert torch.autograd.grad(values.sum(), attributes)[0].flatten().tolist() == [0.25, 0.25, 0.5]
