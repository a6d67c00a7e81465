import copy
import pickle

import numpy as np
import pytest
import torch

import scenes
import situ3d
import situ3d.compat.nvdiffrast.torch as dr
from compare import assert_all_near, assert_near
from operator_table import evaluate


@pytest.mark.parametrize(
    "context",
    [dr.RasterizeCudaContext("cuda:3"), dr.RasterizeGLContext(False, device=torch.device("cpu"))],
)
def test_a_context_copies_and_serves_any_device(device, context):
    positions, faces = scenes.to(device, *scenes.torus_views())
    context = pickle.loads(pickle.dumps(copy.deepcopy(context)))
    actual = dr.rasterize(context, positions, faces.long(), np.array([20, 30]))
    assert all(map(torch.equal, actual, situ3d.rasterize(positions, faces, (20, 30))))


@pytest.mark.parametrize("chosen", [[0, 1], [4, -3, 4], [0, 1, 2, 3, 4], [1, 0, 2, 3, 4], [3] * 33])
def test_a_list_of_diff_attrs_picks_from_all_derivatives(device, chosen):
    positions, faces = scenes.to(device, *scenes.torus_views())
    raster = situ3d.rasterize(positions, faces, (40, 52))
    inputs = [torch.rand(2, 60, 5, device=device), *raster]

    def listed(attr, rast, rast_db):
        return dr.interpolate(attr, rast, faces, rast_db, chosen)

    def picked(attr, rast, rast_db):
        values, slopes = dr.interpolate(attr, rast, faces, rast_db, "all")
        return values, slopes.unflatten(-1, (5, 2))[..., chosen, :].flatten(-2)

    assert_all_near(evaluate(listed, inputs), evaluate(picked, inputs))


def test_grad_db_switches_the_derivatives_gradient(device):
    positions, faces = scenes.to(device, *scenes.torus_views())
    context = dr.RasterizeCudaContext()
    rast, rast_db = dr.rasterize(context, positions.requires_grad_(), faces, (9, 9), grad_db=False)
    assert rast.requires_grad
    assert not rast_db.requires_grad


def test_peeling_is_not_disturbed_by_edits_or_other_calls(device):
    positions, faces = scenes.to(device, *scenes.torus_views())
    context = dr.RasterizeCudaContext()
    first = situ3d.rasterize(positions, faces, (30, 30))
    with dr.DepthPeeler(context, positions, faces, (30, 30)) as peeler:
        peeler.rasterize_next_layer()[0].zero_()
        assert torch.equal(dr.rasterize(context, positions, faces, (30, 30))[0], first.samples)
        second, _ = peeler.rasterize_next_layer()
    assert torch.equal(second, situ3d.rasterize(positions, faces, (30, 30), behind=first).samples)


def test_chosen_attribute_derivatives(device):
    positions, faces = scenes.to(device, *scenes.torus_views())
    rast, rast_db = situ3d.rasterize(positions, faces, (20, 20))
    attributes = positions[0].T.contiguous().T
    values, every = dr.interpolate(attributes, rast, faces, rast_db, "all")
    same, chosen = dr.interpolate(attributes, rast, faces, rast_db, np.array([-1, 1]))
    assert torch.equal(values, same)
    assert torch.equal(chosen, every[..., [6, 7, 2, 3]])
    assert dr.interpolate(attributes, rast, faces)[1].shape == (2, 20, 20, 0)


def test_max_mip_level_stops_the_chain(device):
    texture, uv = torch.rand(1, 8, 8, 3, device=device), torch.rand(1, 5, 5, 2, device=device)
    level = torch.ones(1, 5, 5, device=device)
    for limit in (0, 2):
        capped = dr.texture(texture, uv, mip_level_bias=9 * level, max_mip_level=limit)
        assert torch.equal(capped, dr.texture(texture, uv, mip_level_bias=limit * level))


class Renderer(torch.nn.Module):
    def __init__(self, faces):
        super().__init__()
        self.context = dr.RasterizeCudaContext()
        self.texture = torch.nn.Parameter(torch.rand(1, 16, 16, 3))
        self.register_buffer("faces", faces)

    def forward(self, positions):
        rast, rast_db = dr.rasterize(self.context, positions, self.faces, (32, 32))
        uv, uv_da = dr.interpolate(positions[..., :2], rast, self.faces, rast_db, "all")
        color = dr.texture(self.texture, uv, uv_da) * (rast[..., 3:] > 0)
        return dr.antialias(color, rast, positions, self.faces)


def test_a_whole_renderer_compiles(device):
    positions, faces = scenes.torus_views()
    renderer, positions = Renderer(faces).to(device), positions.to(device).requires_grad_()
    compiled = torch.compile(renderer, fullgraph=True, backend="aot_eager")
    actual, expected = (
        torch.autograd.grad(model(positions).square().sum(), (positions, renderer.texture))
        for model in (compiled, renderer)
    )
    for a, b in zip(actual, expected, strict=True):
        assert_near(a, b, 1e-4)
