"""Depth normals, mean shift, rigid fits and pose errors against float64 references."""

import pytest
import torch

import situ3d
from compare import assert_matches, assert_near
from pose import reference


def random_poses(count):
    return reference.fit_rigid(*torch.randn(2, count, 9, 3), torch.ones(count, 9))


def moved(poses, points):
    return points @ poses[:, :, :3].mT + poses[:, None, :, 3]


def test_the_normal_of_a_plane_far_off_the_axis(device):
    focal, center = (300, 320), (-90, 140)
    normal = torch.nn.functional.normalize(torch.tensor([0.4, -0.3, -1]), dim=0)
    y, x = torch.meshgrid(torch.arange(37.0), torch.arange(50.0), indexing="ij")
    rays = torch.stack([(x - center[0]) / focal[0], (y - center[1]) / focal[1], x * 0 + 1], 2)
    depth = (-2 / (rays @ normal))[None]
    depth[0, 10, 10], depth[0, 20, 20], depth[0, 20, 30], depth[0, 30, 9] = 0, torch.nan, 99, 7
    options = {"radius": 2, "max_depth": 50, "max_difference": 0.1}
    found = situ3d.depth_normals(depth.to(device), focal, center, **options)[0].cpu()
    expected = torch.zeros(37, 50, 3)
    expected[2:-2, 2:-2] = normal
    expected[[10, 20, 20, 30], [10, 20, 30, 9]] = 0
    torch.testing.assert_close(found, expected, atol=2e-3, rtol=0)


@pytest.mark.parametrize("extent", [(20, 33), (1, 40), (2, 2), (0, 5)])
def test_the_median_of_normals(device, extent):
    depth = 1 + torch.rand(2, *extent, device=device) / 20
    plain = situ3d.depth_normals(depth, (50, 50)).cpu()
    rows, columns = (
        (torch.arange(n)[:, None] + torch.arange(-1, 2)).clamp(0, n - 1) for n in extent
    )
    windows = plain[:, rows[:, None, :, None], columns[:, None]].flatten(3, 4)
    filtered = situ3d.depth_normals(depth, (50, 50), median=True).cpu()
    assert torch.equal(filtered, windows.sort(3).values[:, :, :, 4])


def noisy_votes(sets, count, dimensions):
    """A tight cluster, a smaller one beside it, and stray votes."""
    votes, kind = torch.randn(sets, count, dimensions) / 100, torch.rand(sets, count, 1)
    return votes * torch.where(kind < 0.1, 30, 1) + (kind > 0.7) * 0.3 + torch.rand(sets, 1, 1)


@pytest.mark.parametrize("dimensions", [1, 3, 5])
@pytest.mark.parametrize("max_steps", [0, 1, 2, 300])
def test_mean_shift(device, dimensions, max_steps):
    votes, lengths = noisy_votes(3, 300, dimensions), [300, 77, 1]
    found = situ3d.mean_shift(votes.to(device), 0.04, lengths=lengths, max_steps=max_steps)
    for i, length in enumerate(lengths):
        center, inliers, modes = reference.mean_shift(votes[i, :length], 0.04, max_steps)
        # Stray votes that are still merging magnify rounding at every step.
        torch.testing.assert_close(found.modes[i, :length].cpu(), modes.float(), atol=1e-3, rtol=0)
        torch.testing.assert_close(found.centers[i].cpu(), center.float(), atol=2e-5, rtol=0)
        assert found.inliers[i].tolist() == inliers.tolist() + [False] * (300 - length)


def test_masked_votes_and_empty_sets(device):
    votes = noisy_votes(2, 5000, 3).to(device)
    kept = situ3d.mean_shift(votes[:1, ::10], 0.04)
    votes[0, torch.arange(5000) % 10 > 0] = votes[1] = torch.nan
    found = situ3d.mean_shift(votes, 0.04, max_steps=300)
    assert_near(found.centers[:1], kept.centers, 1e-5)
    assert found.inliers.sum(1).tolist() == [int(kept.inliers.sum()), 0]
    assert found.centers[1].isnan().all()
    assert situ3d.mean_shift(votes[:, :0], 0.04).centers.isnan().all()
    assert situ3d.mean_shift(votes[:0], 0.04).modes.shape == (0, 5000, 3)


@pytest.mark.parametrize("count", [3, 9, 700])
@pytest.mark.parametrize("mirrored", [False, True])
def test_fit_rigid(device, count, mirrored):
    source = torch.randn(6, count, 3) * torch.tensor([3, 2, 1])
    target = moved(random_poses(6), -source if mirrored else source) + torch.randn_like(source) / 9
    inputs = [source, target, torch.rand(6, count) + 0.1]
    assert_matches(situ3d.fit_rigid, reference.fit_rigid, inputs, device)


def test_fit_rigid_far_from_the_origin_and_by_half_a_turn(device):
    source = (torch.randn(1, 50, 3) * 8).round() + 2**20
    pose = situ3d.fit_rigid(source.to(device), (source * torch.tensor([-1, 1, -1])).to(device))
    assert_near(pose[0, :, :3], torch.diag(torch.tensor([-1.0, 1, -1])), 1e-7)


def test_pairs_that_do_not_determine_a_pose(device):
    source, target = torch.randn(2, 5, 4, 3, device=device)
    source[2] = torch.arange(4.0, device=device)[:, None]
    source[3:, 3] = torch.nan
    weights = torch.ones(5, 4, device=device)
    weights[3, 3] = 0
    poses = situ3d.fit_rigid(source.requires_grad_(), target, weights, lengths=[0, 1, 4, 4, 4])
    assert torch.equal(poses[0].cpu(), torch.eye(3, 4))
    assert_near(situ3d.transform_points(poses, source)[1, 0], target[1, 0], 1e-5)
    rotations = poses[:4, :, :3].cpu()
    assert_near(rotations @ rotations.mT, torch.eye(3).expand(4, 3, 3), 1e-6)
    assert (rotations.det() > 0).all()
    assert poses[4].isnan().all()
    assert torch.autograd.grad(poses[:4].sum(), source)[0][:4].isfinite().all()


@pytest.mark.parametrize("symmetric", [False, True])
@pytest.mark.parametrize("models", [1, 2])
def test_pose_errors(device, symmetric, models):
    lengths = [200, 60]

    def plain(estimates, truths, points):
        gaps = (moved(truths, points)[:, :, None] - moved(estimates, points)[:, None]).norm(dim=3)
        gaps = [each[:n, :n] for each, n in zip(gaps, lengths, strict=True)]
        return torch.stack([(x.amin(1) if symmetric else x.diagonal()).mean() for x in gaps])

    def ours(*inputs):
        return (situ3d.add_s_error if symmetric else situ3d.add_error)(*inputs, lengths=lengths)

    inputs = [random_poses(2), random_poses(2), torch.randn(models, 200, 3)]
    assert_matches(ours, plain, inputs, device)
    if models == 2:
        inputs[2][1, 60:] = torch.nan
        estimates, *rest = (x.to(device).clone() for x in inputs)
        error = ours(estimates.requires_grad_(), *rest).sum()
        assert torch.autograd.grad(error, estimates)[0].isfinite().all()
    inputs[0][1, 0, 0] = torch.nan
    assert ours(*(x.to(device) for x in inputs)).isnan().tolist() == [False, True]
