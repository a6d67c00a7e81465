"""Soft silhouettes: on the interface of PyTorch3D's renderer, and fused."""

import math
from collections.abc import Callable, Iterator
from functools import partial

import torch

import situ3d

from . import data
from .measuring.workload import Bound, Call, Importer, Inputs, Workload, both

SIGMA = 1e-4
BLUR_RADIUS = SIGMA * math.log(1 / 1e-4 - 1)
LAYERS = 50


def scene(mesh: Callable[[], data.Mesh], views: int, size: int, colored: bool) -> Inputs:
    vertices, faces, _, _ = mesh()
    return Inputs(
        vertices=(0.8 * vertices).repeat(views, 1, 1).requires_grad_(),
        faces=faces.long().expand(views, -1, -1),
        colors=torch.rand(views, *vertices.shape, requires_grad=True) if colored else None,
        rotations=data.rotations(views),
        translations=torch.tensor([0, 0, 2.2]).repeat(views, 1),
        size=size,
    )


def torus(gpu: bool) -> tuple[str, Callable[[], data.Mesh]]:
    name, rows, columns = ("6k faces", 48, 64) if gpu else ("1k faces", 16, 32)
    return name, partial(data.torus, rows, columns)


def silhouette(load: Importer, x: Inputs) -> Call:
    """Each call builds its `Meshes`."""
    p3d, structures = load("pytorch3d.renderer"), load("pytorch3d.structures")
    cameras = p3d.FoVPerspectiveCameras(R=x.rotations, T=x.translations, device=x.vertices.device)
    settings = p3d.RasterizationSettings(x.size, BLUR_RADIUS, LAYERS)
    shader = p3d.SoftSilhouetteShader(p3d.BlendParams(sigma=SIGMA))
    renderer = p3d.MeshRenderer(p3d.MeshRasterizer(cameras, settings), shader)
    return lambda: renderer(structures.Meshes(x.vertices, x.faces))


def fused_silhouette(x: Inputs) -> Call:
    focal = 1 / math.tan(math.radians(30))
    lens = x.vertices.new_tensor([[-focal, 0, 0, 0], [0, -focal, 0, 0], [0, 0, 1, 1]])
    matrices, offsets = x.rotations @ lens, x.translations[:, None] @ lens
    faces = x.faces[0].int()
    return lambda: situ3d.soft_silhouette(
        offsets.baddbmm(x.vertices, matrices),
        faces,
        (x.size, x.size),
        sigma=SIGMA,
        blur=BLUR_RADIUS,
        near=0.5,
    )


ALPHA = Bound(0.98, atol=0.005, view=lambda image, _: image[..., -1] if image.ndim == 4 else image)


def workloads(gpu: bool) -> Iterator[Workload]:
    name, mesh = torus(gpu)
    views, size = (8, 256) if gpu else (2, 64)
    inputs = partial(scene, mesh, views, size, colored=False)
    detail = f"{name}, K = {LAYERS}, {views} × {size}²"
    libraries, variants = both("pytorch3d", silhouette), {"fused": fused_silhouette}
    yield Workload("Soft silhouette", detail, inputs, *libraries, ALPHA, variants)
