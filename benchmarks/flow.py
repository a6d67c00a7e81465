"""Workloads on the interface of softsplat."""

from collections.abc import Iterator
from functools import partial

import torch

from . import data
from .measuring.workload import Bound, Call, Importer, Inputs, Workload, both


def frames(kind: str, batch: int, channels: int, height: int, width: int) -> Inputs:
    return Inputs(
        image=torch.rand(batch, channels, height, width, requires_grad=True),
        flow=data.flow(kind, batch, height, width).requires_grad_(),
        metric=torch.rand(batch, 1, height, width, requires_grad=True),
    )


def splat(load: Importer, x: Inputs) -> Call:
    return partial(load("softsplat").softsplat, x.image, x.flow, x.metric, "soft")


def workloads(gpu: bool) -> Iterator[Workload]:
    frame = (1080, 1920) if gpu else (270, 480)
    deep = (1, 64 if gpu else 16, *frame)
    for kind, shape in (
        ("smooth", (8 if gpu else 1, 32, 256, 256)),
        ("smooth", (1, 3, *frame)),
        ("smooth", deep),
        ("converging", deep),
        ("noisy", deep),
        ("tiny", (1, 3, 16, 16)),
    ):
        detail, inputs = f"{kind}, {' × '.join(map(str, shape))}", partial(frames, kind, *shape)
        yield Workload("Splat", detail, inputs, *both("softsplat", splat), Bound(0.99, atol=0.005))
