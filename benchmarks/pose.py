"""Voting for keypoints, on the interface of FFB6D."""

from collections.abc import Iterator
from functools import partial

import torch

from .measuring.workload import Bound, Call, Inputs, Workload, compat


def votes(count: int, outliers: float) -> Inputs:
    inliers, strays = 0.01 * torch.randn(9, count, 3), 0.3 * torch.rand(9, count, 3) - 0.15
    return Inputs(votes=torch.where(torch.rand(9, count, 1) < outliers, strays, inliers))


def mean_shift(x: Inputs) -> Call:
    return partial(compat("ffb6d").MeanShiftTorch(bandwidth=0.04).fit, x.votes)


def workloads(gpu: bool) -> Iterator[Workload]:
    size = 4000 if gpu else 500
    for outliers in (0.0, 0.05):
        detail, inputs = f"9 × {size:,}, {outliers:.0%} outliers", partial(votes, size, outliers)
        yield Workload("Mean shift", detail, inputs, mean_shift, {}, Bound(1))
