"""Rasterization, on the interface of nvdiffrast."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import situ3d

from . import data, drtk, opengl
from .measuring.workload import Bound, Call, Importer, Inputs, Workload, both


def scene(mesh: Callable[[], data.Mesh], views: int, size: int, zoom: float = 1) -> Inputs:
    vertices, faces, _, _ = mesh()
    positions = data.clip_views(vertices, views, zoom).requires_grad_()
    return Inputs(positions=positions, faces=faces, size=(size, size))


def rasterize(load: Importer, x: Inputs) -> Call:
    dr = load("nvdiffrast.torch")
    context = dr.RasterizeCudaContext(device=x.positions.device)
    return lambda: dr.rasterize(context, x.positions, x.faces, x.size)


def peel(load: Importer, x: Inputs) -> Call:
    dr = load("nvdiffrast.torch")
    context = dr.RasterizeCudaContext(device=x.positions.device)

    def call() -> list[Any]:
        with dr.DepthPeeler(context, x.positions, x.faces, x.size) as peeler:
            return [peeler.rasterize_next_layer()[0] for _ in range(3)]

    return call


def samples_only(x: Inputs) -> Call:
    return lambda: situ3d.rasterize(x.positions, x.faces, x.size, derivatives=False).samples


def still_scene(mesh: Callable[[], data.Mesh], views: int, size: int) -> Inputs:
    made = scene(mesh, views, size)
    made.positions = made.positions.detach()
    return made


# nvdiffrast snaps vertices to 1/16 pixel, so pixels near an edge can get the neighbouring face.
SAMPLES = Bound(0.9, atol=0.01)
# Each layer inherits the differences of those before it.
LAYERS = Bound(0.8, atol=0.01)
# Where faces are narrower than that, only the coverage can agree.
COVERAGE = Bound(0.8, view=lambda output, _: (output != 0).any(-1))


LARGE_TORUS = partial(data.torus, 160, 320)


def scenes(gpu: bool) -> Iterator[tuple[str, Callable[[], data.Mesh], int, int]]:
    """The name, the mesh, and the number and side of the images."""
    yield "6k faces", partial(data.torus, 48, 64), 64 if gpu else 4, 224
    yield "100k faces", LARGE_TORUS, 8, 512
    if gpu:
        yield "100k faces", LARGE_TORUS, 1, 2048
        yield "12 faces", data.cube, 1, 2048
        yield "1M faces", partial(data.torus, 512, 1024), 4, 1024
    yield "tiny", data.cube, 1, 16


def workloads(gpu: bool) -> Iterator[Workload]:
    drawing = both("nvdiffrast", rasterize, drtk=drtk.rasterize)
    for name, mesh, views, size in scenes(gpu):
        inputs = partial(scene, mesh, views, size)
        yield Workload("Rasterize", f"{name}, {views} × {size}²", inputs, *drawing, SAMPLES)
    inputs = partial(scene, LARGE_TORUS, 8 if gpu else 1, 512)
    detail = f"3 layers, 100k faces, {8 if gpu else 1} × 512²"
    yield Workload("Depth peeling", detail, inputs, *both("nvdiffrast", peel), LAYERS)
    if not gpu:
        inputs, peers = partial(still_scene, LARGE_TORUS, 8, 512), {"llvmpipe": opengl.rasterize}
        detail = "samples only, 100k faces, 8 × 512²"
        yield Workload("Rasterize", detail, inputs, samples_only, peers, Bound(0.99, atol=0.01))
    views, size = (4, 1024) if gpu else (1, 256)
    for name, mesh, zoom, bound in (
        ("overdraw of 2,000 large faces", partial(data.heap, 2000), 1.0, SAMPLES),
        ("64k slivers", partial(data.torus, 4096, 8), 1.0, COVERAGE),
        ("100k faces on 10² pixels", LARGE_TORUS, 12 / size, COVERAGE),
    ):
        inputs = partial(scene, mesh, views, size, zoom)
        yield Workload("Rasterize", f"{name}, {views} × {size}²", inputs, *drawing, bound)
