"""Mean shift and rigid fits in plain PyTorch, for float64."""

import torch

from points.reference import distances


def mean_shift(votes, bandwidth, max_steps=300):
    modes = votes.double()
    for _ in range(max_steps):
        weights = torch.exp(-distances(modes, modes) / (2 * bandwidth**2))
        before, modes = modes, weights @ modes / weights.sum(1, keepdim=True)
        if (modes - before).norm(dim=1).max() < bandwidth / 1000:
            break
    near = distances(modes, modes) < bandwidth**2
    winner = near.sum(1).argmax()
    return modes[winner], near[winner], modes


def fit_rigid(source, target, weights):
    shares = (weights / weights.sum(1, keepdim=True))[..., None]
    source_mean, target_mean = ((shares * x).sum(1, keepdim=True) for x in (source, target))
    u, _, vh = torch.linalg.svd((shares * (target - target_mean)).mT @ (source - source_mean))
    signs = torch.ones_like(u[:, :1])
    signs[:, 0, 2] = torch.det(u @ vh).detach().sign()
    rotation = (u * signs) @ vh
    return torch.cat([rotation, target_mean.mT - rotation @ source_mean.mT], 2)
