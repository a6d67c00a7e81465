"""Sizes stay symbolic where an operator does arithmetic on them."""

import pytest
import torch
from torch.export import Dim, export

import situ3d
from compare import assert_near
from situ3d._ops.texture.mipmaps import downsample


def look_up(texture):
    uv = torch.full((texture.shape[0], 5, 2), 0.3)
    return situ3d.sample_texture(texture, uv, level_bias=uv[..., 0])


@pytest.mark.parametrize("function", [look_up, downsample])
def test_one_graph_serves_textures_with_as_many_levels(function):
    graphs = []
    torch.compiler.reset()
    compiled = torch.compile(
        function,
        fullgraph=True,
        dynamic=True,
        backend=lambda graph, _: graphs.append(graph) or graph,
    )
    for shape in [(3, 17, 19, 7), (4, 18, 21, 6), (6, 20, 23, 9)]:
        texture = torch.rand(shape)
        assert_near(compiled(texture), function(texture), 1e-6)
    assert len(graphs) == 1


def test_an_exported_cloud_may_have_any_size():
    class Loss(torch.nn.Module):
        def forward(self, x, y):
            return situ3d.chamfer_distance(x, y)

    x, y = torch.rand(2, 9, 3), torch.rand(2, 7, 3)
    program = export(Loss(), (x, y), dynamic_shapes=({1: Dim("n", min=2)}, None)).module()
    assert_near(program(x[:, :5], y), situ3d.chamfer_distance(x[:, :5], y), 1e-6)
