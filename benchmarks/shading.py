"""Lit meshes, on the interface of PyTorch3D's renderer."""

from collections.abc import Iterator
from functools import partial

from . import data
from .fragments import scene, torus
from .measuring.workload import Bound, Call, Importer, Inputs, Workload, both


def gouraud(load: Importer, x: Inputs) -> Call:
    """Each call builds its `Meshes`."""
    p3d, structures = load("pytorch3d.renderer"), load("pytorch3d.structures")
    device = x.vertices.device
    cameras = p3d.FoVPerspectiveCameras(R=x.rotations, T=x.translations, device=device)
    settings = p3d.RasterizationSettings(x.size)
    shader = p3d.HardGouraudShader(device, cameras, p3d.PointLights(device=device))
    renderer = p3d.MeshRenderer(p3d.MeshRasterizer(cameras, settings), shader)
    return lambda: renderer(structures.Meshes(x.vertices, x.faces, p3d.TexturesVertex(x.colors)))


# The white background becomes zero, so that it does not count as agreement.
COLORS = Bound(0.98, atol=0.005, view=lambda image, _: 1 - image[..., :3])


def workloads(gpu: bool) -> Iterator[Workload]:
    name, mesh = torus(gpu)
    libraries = both("pytorch3d", gouraud)
    views, size = (128, 224) if gpu else (4, 64)
    inputs = partial(scene, mesh, views, size, colored=True)
    yield Workload("Gouraud", f"{name}, {views} × {size}²", inputs, *libraries, COLORS)
    inputs = partial(scene, data.cube, 1, 16, colored=True)
    yield Workload("Gouraud", "tiny, 1 × 16²", inputs, *libraries, COLORS)
