"""A whole render step of a textured mesh: on the interface of nvdiffrast, and fused."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from torch import Tensor

import situ3d

from . import data, drtk
from .measuring import graphs
from .measuring.workload import Bound, Call, Entrant, Importer, Inputs, Setup, Workload, both
from .raster import LARGE_TORUS, rasterize, scene, scenes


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
    render = _renderer(x)
    return lambda: render(x.positions, x.texture)


def _renderer(x: Inputs) -> Callable[[Tensor, Tensor], Tensor]:
    mesh = {"uvs": x.uv, "uv_faces": x.uv_faces, "topology": situ3d.edge_topology(x.faces)}
    return lambda positions, texture: situ3d.render_mesh(
        positions, x.faces, x.size, textures=[texture], **mesh
    ).textures[0]


def _own_leaves(x: Inputs) -> tuple[Tensor, ...]:
    """A capture fails on a leaf that autograd has tied to another stream."""
    return tuple(each.detach().requires_grad_() for each in (x.positions, x.texture))


def graphed_callable(x: Inputs) -> Entrant:
    leaves = _own_leaves(x)
    graphed = graphs.graphed(_renderer(x), leaves)
    return Entrant(lambda: graphed(*leaves), leaves, graph="its own")


def whole_graph(x: Inputs) -> Entrant:
    render, leaves = _renderer(x), _own_leaves(x)
    return Entrant(lambda: render(*leaves), leaves, graph="whole")


def step_as_written(load: Importer, x: Inputs) -> Call:
    """As programs call it: faces converted anew, no topology, and slopes of some channels only."""
    dr = load("nvdiffrast.torch")
    context = dr.RasterizeCudaContext(device=x.positions.device)
    faces, uv_faces = x.faces.long(), x.uv_faces.long()
    attributes = torch.cat([x.uv, data.on_torus(x.uv)], -1)

    def call() -> Any:
        samples, slopes = dr.rasterize(context, x.positions, faces.int(), x.size)
        values, uv_slopes = dr.interpolate(attributes, samples, uv_faces.int(), slopes, [0, 1])
        color = dr.texture(x.texture, values[..., :2].contiguous(), uv_slopes)
        return dr.antialias(color * (samples[..., 3:] > 0), samples, x.positions, faces.int())

    return call


def material_scene(views: int, size: int) -> Inputs:
    """What a physically based renderer shades from: three maps, and three vectors per vertex."""
    made = textured_scene(LARGE_TORUS, views, size)
    maps = {f"map{index}": torch.rand_like(made.texture).requires_grad_() for index in (1, 2)}
    points = LARGE_TORUS().vertices[None]
    vectors = {f"vector{index}": points.roll(index, -1).requires_grad_() for index in range(3)}
    return Inputs(**vars(made), **maps, **vectors)


def material_pass(load: Importer, x: Inputs) -> Call:
    dr, draw = load("nvdiffrast.torch"), rasterize(load, x)

    def call() -> list[Tensor]:
        samples, slopes = draw()
        lookups = dr.interpolate(x.uv, samples, x.uv_faces, slopes, "all")
        covered = samples[..., 3:] > 0
        vectors = [
            dr.interpolate(v, samples, x.faces)[0] for v in (x.vector0, x.vector1, x.vector2)
        ]
        return vectors + [dr.texture(m, *lookups) * covered for m in (x.texture, x.map1, x.map2)]

    return call


def fused_material_pass(x: Inputs) -> Call:
    def call() -> list[Tensor]:
        images = situ3d.render_mesh(
            x.positions,
            x.faces,
            x.size,
            attributes=[x.vector0, x.vector1, x.vector2],
            textures=[x.texture, x.map1, x.map2],
            uvs=x.uv,
            uv_faces=x.uv_faces,
            antialias=False,
        )
        return images.attributes + images.textures

    return call


# nvdiffrast snaps vertices to 1/16 pixel, so pixels near an edge can get the neighbouring face.
COLORS = Bound(0.9, atol=0.02)


def workloads(gpu: bool) -> Iterator[Workload]:
    libraries = both("nvdiffrast", step, drtk=drtk.step)
    variants: dict[str, Setup] = {"fused": fused_step}
    if gpu:
        variants |= {"fused, graphed callable": graphed_callable, "fused, one graph": whole_graph}
    for name, mesh, views, size in scenes(gpu):
        detail, inputs = f"{name}, {views} × {size}²", partial(textured_scene, mesh, views, size)
        yield Workload("Step", detail, inputs, *libraries, COLORS, variants)
    views = 8 if gpu else 1
    detail, inputs = f"100k faces, {views} × 512²", partial(textured_scene, LARGE_TORUS, views, 512)
    yield Workload("Step as written", detail, inputs, *both("nvdiffrast", step_as_written), COLORS)
    libraries, variants = both("nvdiffrast", material_pass), {"fused": fused_material_pass}
    inputs = partial(material_scene, views, 512)
    yield Workload("Material pass", detail, inputs, *libraries, COLORS, variants)
