"""Environment lights, on the interface of envlight."""

from collections.abc import Iterator
from functools import partial

import torch
from torch import Tensor

from . import data
from .measuring.workload import Bound, Call, Importer, Inputs, Workload, both


def sky(side: int) -> Tensor:
    phases = torch.arange(18).view(6, 1, 1, 3)
    return 1.5 + (9 * data.grid(side, side).prod(-1, keepdim=True) + phases).sin()


def trainable_sky(side: int) -> Inputs:
    return Inputs(base=torch.nn.Parameter(sky(side)))


def prefilter(load: Importer, x: Inputs) -> Call:
    light = load("envlight").EnvLight(device=x.base.device, max_res=x.base.shape[1], trainable=True)
    light.base = x.base

    def call() -> list[Tensor]:
        light.build_mips()
        return [light.diffuse, *light.specular]

    return call


def ball(views: int, size: int, side: int, glossy: bool) -> Inputs:
    xy = data.grid(size, size, -0.7, 0.7)
    normals = torch.cat([xy, (1 - xy.square().sum(-1, keepdim=True)).sqrt()], -1)
    directions = (normals @ data.rotations(views)[:, None]).contiguous().requires_grad_()
    roughness = 0.5 + 0.45 * (8 * xy).sin().prod(-1, keepdim=True).repeat(views, 1, 1, 1)
    return Inputs(
        directions=directions, roughness=roughness.requires_grad_() if glossy else None, side=side
    )


def lookup(load: Importer, x: Inputs) -> Call:
    light = load("envlight").EnvLight(device=x.directions.device, max_res=x.side)
    light.base.copy_(sky(x.side))
    light.build_mips()
    return lambda: light(x.directions, x.roughness)


LIGHT = Bound(0.99, rtol=0.02)


def workloads(gpu: bool) -> Iterator[Workload]:
    size, side = (512, 512) if gpu else (256, 64)
    inputs = partial(trainable_sky, side)
    yield Workload("Light prefilter", f"{side}²", inputs, *both("envlight", prefilter), LIGHT)
    for name, glossy in (("Specular light", True), ("Diffuse light", False)):
        inputs = partial(ball, 4, size, side, glossy)
        yield Workload(name, f"4 × {size}²", inputs, *both("envlight", lookup), LIGHT)
