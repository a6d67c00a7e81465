"""Texture lookups, on the interface of nvdiffrast."""

from collections.abc import Iterator
from functools import partial

import torch

from . import data
from .measuring.workload import Bound, Call, Importer, Inputs, Workload, both


def floor_plane(views: int, size: int, side: int) -> Inputs:
    """A plane in perspective, which spans several mip levels."""
    screen = data.grid(size, size, -0.5, 0.5)
    cos, sin = torch.arange(views).cos(), torch.arange(views).sin()
    turns = torch.stack([cos, sin, -sin, cos], -1).view(views, 1, 2, 2)
    uv = 0.5 + 0.7 * (screen / (1 + 0.9 * screen[..., 1:])) @ turns
    slopes = torch.stack(torch.gradient(uv, dim=(2, 1)), -1).flatten(3).contiguous()
    texture = torch.rand(1, side, side, 3, requires_grad=True)
    return Inputs(
        texture=texture, uv=uv.contiguous().requires_grad_(), slopes=slopes.requires_grad_()
    )


def texture(load: Importer, x: Inputs, prebuilt: bool) -> Call:
    dr = load("nvdiffrast.torch")
    mips = dr.texture_construct_mip(x.texture) if prebuilt else None
    return lambda: dr.texture(x.texture, x.uv, x.slopes, mip=mips)


def sphere(views: int, size: int, side: int) -> Inputs:
    """Directions into a cube map, as a mirror ball reflects them."""
    xy = data.grid(size, size, -0.7, 0.7)
    normals = torch.cat([xy, (1 - xy.square().sum(-1, keepdim=True)).sqrt()], -1)
    directions = (normals * normals[..., 2:] - torch.tensor([0, 0, 0.5])) @ data.rotations(views)[
        :, None
    ]
    slopes = torch.stack(torch.gradient(directions, dim=(2, 1)), -1).flatten(3).contiguous()
    texture = torch.rand(1, 6, side, side, 3, requires_grad=True)
    return Inputs(texture=texture, uv=directions.contiguous().requires_grad_(), slopes=slopes)


def cube_texture(load: Importer, x: Inputs) -> Call:
    dr = load("nvdiffrast.torch")
    return lambda: dr.texture(x.texture, x.uv, x.slopes, boundary_mode="cube")


TEXELS = Bound(0.99, atol=0.005)


def workloads(gpu: bool) -> Iterator[Workload]:
    views, size, side = (8, 512, 2048) if gpu else (2, 256, 512)
    for prebuilt in (False, True):
        detail = f"{side}², {views} × {size}²" + ", mips prebuilt" * prebuilt
        lookup = both("nvdiffrast", partial(texture, prebuilt=prebuilt))
        inputs = partial(floor_plane, views, size, side)
        yield Workload("Texture", detail, inputs, *lookup, TEXELS)
    detail, inputs = f"6 × {side // 4}², {views} × {size}²", partial(sphere, views, size, side // 4)
    yield Workload("Cube texture", detail, inputs, *both("nvdiffrast", cube_texture), TEXELS)
