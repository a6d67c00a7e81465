"""The functions on tensors."""

import torch
from torch import Tensor

import situ3d
from situ3d._runtime.arguments import coordinates, floats, indices, real

from .._errors import naming, renaming
from .._rules import INTEGER, expecting


class MeanShiftTorch:
    @naming
    def __init__(self, bandwidth: float = 0.05, max_iter: int = 300) -> None:
        self.bandwidth = bandwidth
        self.stop_thresh = real("bandwidth", bandwidth) * 1e-3
        self.max_iter = max_iter

    @naming
    @expecting(max_iter=INTEGER)
    def fit(self, A: Tensor, ret_mid_res: bool = False) -> tuple[Tensor, Tensor]:
        """Also takes [sets, votes, dimensions], and then fits all the sets in one call."""
        center, inliers, modes = self._shift(A, self.max_iter + 1)
        if ret_mid_res:
            return modes, torch.cdist(modes, modes, compute_mode="donot_use_mm_for_euclid_dist")
        return center, inliers

    @naming
    @expecting(max_iter=INTEGER)
    def fit_multi_clus(self, A: Tensor) -> tuple[list[Tensor], Tensor, list[int]]:
        floats("A", A, (2,), "[votes, dimensions]")
        center, inliers, modes = self._shift(A, self.max_iter + 1)
        centers, counts = [], []
        labels = torch.zeros_like(inliers, dtype=torch.int32)
        while count := int(inliers.sum()):
            centers.append(center)
            counts.append(count)
            labels.masked_fill_(inliers, len(counts))
            center, inliers, modes = self._shift(modes.masked_fill(inliers[:, None], torch.nan), 0)
        return centers, labels, counts

    @renaming(votes="A", max_steps="max_iter")
    def _shift(self, votes: Tensor, steps: int) -> situ3d.Consensus:
        sets = coordinates("A", votes, (2, 3), "[votes, dimensions]")
        found = situ3d.mean_shift(
            sets if sets.ndim == 3 else sets[None],
            self.bandwidth,
            max_steps=steps,
            tolerance=self.stop_thresh / self.bandwidth if self.bandwidth else 0,
        )
        found = found._replace(
            centers=found.centers.to(votes.dtype), modes=found.modes.to(votes.dtype)
        )
        return found if sets.ndim == 3 else situ3d.Consensus(*(each[0] for each in found))


@renaming(features="feature", indices="pool_idx")
def random_sample(feature: Tensor, pool_idx: Tensor) -> Tensor:
    pooled = situ3d.max_pool_features(_without_width(feature), pool_idx, channels_first=True)
    return pooled.to(feature.dtype)[..., None]


@renaming(features="feature", indices="interp_idx")
def nearest_interpolation(feature: Tensor, interp_idx: Tensor) -> Tensor:
    nearest = indices("interp_idx", interp_idx, "[clouds, points, 1]", (3,))
    values = situ3d.gather_features(_without_width(feature), nearest, channels_first=True)
    return values.to(feature.dtype)


def _without_width(feature: Tensor) -> Tensor:
    feature = floats("feature", feature, (3, 4), "[clouds, channels, points, 1]")
    return feature.squeeze(3) if feature.ndim == 4 else feature


_pose_names = renaming(estimates="pred_RT", truths="gt_RT", poses="pred_RT", points="p3ds")


@_pose_names
def cal_add_cuda(pred_RT: Tensor, gt_RT: Tensor, p3ds: Tensor) -> Tensor:
    return situ3d.add_error(*_poses(pred_RT, gt_RT), p3ds)[0]


@_pose_names
def cal_adds_cuda(pred_RT: Tensor, gt_RT: Tensor, p3ds: Tensor) -> Tensor:
    return situ3d.add_s_error(*_poses(pred_RT, gt_RT), p3ds)[0]


def _poses(estimate: Tensor, truth: Tensor) -> tuple[Tensor, Tensor]:
    estimate = coordinates("pred_RT", estimate, (2,), "[3, 4]")
    return estimate[None], coordinates("gt_RT", truth, (2,), "[3, 4]")[None]
