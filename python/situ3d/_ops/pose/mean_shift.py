"""Voting by mean shift."""

from typing import NamedTuple

import torch
from torch import Tensor

from situ3d._runtime.arguments import PerCloud, floats, integer, per_cloud, real
from situ3d._runtime.kernel import Kernel, Outputs, Run


class Consensus(NamedTuple):
    centers: Tensor
    """[sets, dimensions]: the mode with the most others within a bandwidth; NaN with no vote."""

    inliers: Tensor
    """[sets, votes], true for the votes that ended within a bandwidth of the centre."""

    modes: Tensor
    """[sets, votes, dimensions]: where each vote ended."""


def mean_shift(
    votes: Tensor,
    bandwidth: float,
    *,
    lengths: PerCloud = None,
    max_steps: int = 300,
    tolerance: float = 1e-3,
) -> Consensus:
    """Moves every vote to the weighted mean of the moved votes of its set, until they settle.

    Args:
        votes: [sets, votes, dimensions], in at most 8 dimensions. Set a vote to NaN to mask it.
        bandwidth: The sigma of the Gaussian weights, and the radius of a cluster.
        tolerance: In bandwidths. A set has settled once no vote moves this far in a step.

    Memory is linear in the votes, and the device decides when to stop. There is no gradient.
    """
    votes = floats("votes", votes, (3,), "[sets, votes, dimensions]").detach()
    centers, inliers, modes = _mean_shift(
        votes,
        per_cloud("lengths", lengths, votes),
        real("bandwidth", bandwidth),
        integer("max_steps", max_steps, 0, 2**30),
        real("tolerance", tolerance),
    )
    return Consensus(centers, inliers.view(torch.bool), modes)


@Kernel
def _mean_shift(
    run: Run,
    votes: Tensor,
    lengths: Tensor | None,
    bandwidth: float,
    max_steps: int,
    tolerance: float,
) -> Outputs:
    sets, count, dimensions = votes.shape
    results = (
        votes.new_empty(sets, dimensions),
        votes.new_empty(sets, count, dtype=torch.uint8),
        votes.new_empty(sets, count, dimensions),
    )
    run(votes, lengths, bandwidth, max_steps, tolerance, *results)
    return results
