"""A whole render step of a textured mesh: on the interface of nvdiffrast, and fused."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch

import situ3d

from . import data
from .measuring.workload import Bound, Call, Importer, Inputs, Workload, both
from .raster import rasterize, scene, scenes


def textured_scene(mesh: Callable[[], data.Mesh], views: int, size: int) -> Inputs:
    made, side = mesh(), 1024 if size > 16 else 16
    geometry = vars(scene(lambda: made, views, size))
    texture = torch.rand(1, side, side, 3, requires_grad=True)
    return Inputs(**geometry, uv=made.uv[None], uv_faces=made.uv_faces, texture=texture)


def step(load: Importer, x: Inputs) -> Call:
    dr, draw = load("nvdiffrast.torch"), rasterize(load, x)
    topology = dr.antialias_construct_topology_hash(x.faces)

    def call() -> Any:
        samples, slopes = draw()
        uv, uv_slopes = dr.interpolate(x.uv, samples, x.uv_faces, slopes, "all")
        color = dr.texture(x.texture, uv, uv_slopes) * (samples[..., 3:] > 0)
        return dr.antialias(color, samples, x.positions, x.faces, topology_hash=topology)

    return call


def fused_step(x: Inputs) -> Call:
    topology = situ3d.edge_topology(x.faces)

    def call() -> object:
        color, raster = situ3d.render_textured(
            x.positions,
            x.faces,
            x.uv,
            x.texture,
            x.size,
            uv_faces=x.uv_faces,
            return_raster=True,
        )
        return situ3d.antialias(color, raster, x.positions, x.faces, topology=topology)

    return call


# nvdiffrast snaps vertices to 1/16 pixel, so pixels near an edge can get the neighbouring face.
COLORS = Bound(0.9, atol=0.02)


def workloads(gpu: bool) -> Iterator[Workload]:
    libraries, variants = both("nvdiffrast", step), {"fused": fused_step}
    for name, mesh, views, size in scenes(gpu):
        detail, inputs = f"{name}, {views} × {size}²", partial(textured_scene, mesh, views, size)
        yield Workload("Step", detail, inputs, *libraries, COLORS, variants)
