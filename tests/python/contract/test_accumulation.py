"""Scattered sums lose no term, and no precision in deterministic mode."""

import pytest
import torch

import situ3d


def texel_sums(device, terms):
    """Adds row i of `terms` into texel i."""
    texture = torch.zeros(len(terms), 1, 1, device=device, requires_grad=True)
    v = ((torch.arange(len(terms)) + 0.5) / len(terms))[:, None].expand_as(terms)
    values = situ3d.sample_texture(texture, torch.stack([v, v], -1).to(device), filter="nearest")
    return torch.autograd.grad(values, texture, terms[..., None].to(device))[0].flatten()


def test_many_threads_lose_no_term(device, threads):
    threads(8)
    assert texel_sums(device, torch.ones(3, 400_000)).tolist() == [400_000] * 3


@pytest.mark.usefixtures("deterministic")
def test_deterministic_sums_keep_each_totals_own_precision(device):
    terms = torch.rand(5, 3000) * torch.tensor([1e-30, 1e-8, 1, 1e30, 1])[:, None]
    terms[4, 7] = torch.inf
    sums = texel_sums(device, terms).cpu()
    torch.testing.assert_close(sums[:4], terms[:4].double().sum(1).float(), rtol=1e-6, atol=0)
    assert sums[4].isnan()
