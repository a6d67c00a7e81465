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


def workloads(gpu: bool) -> Iterator[Workload]:
    views, size, side = (8, 512, 2048) if gpu else (2, 256, 512)
    for prebuilt in (False, True):
        detail = f"{side}², {views} × {size}²" + ", mips prebuilt" * prebuilt
        lookup = both("nvdiffrast", partial(texture, prebuilt=prebuilt))
        inputs = partial(floor_plane, views, size, side)
        yield Workload("Texture", detail, inputs, *lookup, Bound(0.99, atol=0.005))
