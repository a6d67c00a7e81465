"""A render step, captured as a CUDA graph and replayed on new data."""

import gc

import pytest
import torch

import scenes
import situ3d
from compare import assert_all_near
from situ3d.compat.nvdiffrast import torch as dr

pytestmark = [pytest.mark.gpu, pytest.mark.real_gpu]
SIZE = (64, 96)


@pytest.fixture(autouse=True)
def _free_old_graphs():
    """Collecting one during a capture would end the capture."""
    gc.collect()


def fused(positions, texture, faces, uvs):
    return situ3d.render_mesh(positions, faces, SIZE, textures=[texture], uvs=uvs).textures[0]


def drop_in(positions, texture, faces, uvs):
    samples, slopes = dr.rasterize(dr.RasterizeCudaContext(), positions, faces, SIZE)
    color = dr.texture(texture, *dr.interpolate(uvs, samples, faces, slopes, "all"))
    return dr.antialias(color * (samples[..., 3:] > 0), samples, positions, faces)


def new_scene():
    positions, faces = scenes.soup(200, 0.3)
    inputs = scenes.to("cuda", positions, torch.rand(1, 32, 32, 3), faces, torch.rand(600, 2))
    return inputs[0].requires_grad_(), inputs[1].requires_grad_(), *inputs[2:]


def both_passes(step, inputs):
    image = step(*inputs)
    return [
        x.clone() for x in (image.detach(), *torch.autograd.grad(image.square().sum(), inputs[:2]))
    ]


@pytest.mark.parametrize("step", [fused, drop_in])
def test_a_graphed_callable(step):
    graphed = torch.cuda.make_graphed_callables(step, new_scene())
    for _ in range(3):
        inputs = new_scene()
        assert_all_near(both_passes(graphed, inputs), both_passes(step, inputs))


@pytest.mark.parametrize("step", [fused, drop_in])
def test_both_passes_in_one_graph(step):
    static, graph = new_scene(), torch.cuda.CUDAGraph()
    both_passes(step, new_scene())
    with torch.cuda.graph(graph):
        results = both_passes(step, static)
    for _ in range(3):
        inputs = new_scene()
        for target, source in zip(static, inputs, strict=True):
            target.detach().copy_(source.detach())
        graph.replay()
        assert_all_near(results, both_passes(step, inputs))


def test_compiling_to_reduce_overhead_replays_the_step():
    compiled = torch.compile(fused, mode="reduce-overhead", fullgraph=True)
    for _ in range(4):
        inputs = new_scene()
        with torch.profiler.profile() as profile:
            results = both_passes(compiled, inputs)
        assert_all_near(results, both_passes(fused, inputs))
    names = {event.name for event in profile.events()}
    assert "cudaGraphLaunch" in names
    assert not any(name.startswith("situ3d::render_mesh") for name in names)
