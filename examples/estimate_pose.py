"""Finds the 6D pose of a mug from keypoint votes, as PVN3D and FFB6D do.

The votes are the true keypoints plus noise, which stands in for a network's errors, and two in five
are wild. Lengths are in millimetres.
"""

import math

import numpy as np
import torch
from PIL import Image, ImageDraw
from torch import Tensor

import situ3d
from common import Result, Run, launch

SCENES, KEYPOINTS, VOTERS = 16, 8, 300
NOISE, WILD_SHARE = 5.0, 0.4


def mug() -> Tensor:
    angle, height = math.tau * torch.rand(1500), 100 * torch.rand(1500) - 50
    wall = torch.stack([40 * angle.cos(), height, 40 * angle.sin()], -1)
    arc = math.pi * torch.rand(300)
    handle = torch.stack([40 + 35 * arc.sin(), 30 * arc.cos(), 0 * arc], -1)
    return torch.cat([wall, handle + 2 * torch.randn(300, 3)])


def random_poses() -> Tensor:
    """[scenes, 3, 4], about 600 mm in front of the camera."""
    spin = torch.randn(SCENES, 3, 3)
    places = torch.tensor([0, 0, 600]) + 15 * torch.randn(SCENES, 3)
    return torch.cat([torch.linalg.matrix_exp(spin - spin.mT), places[..., None]], -1)


def cast_votes(keypoints: Tensor) -> Tensor:
    """[scenes, keypoints, voters, 3]. Wild votes scatter about a wrong place."""
    shape = (SCENES, KEYPOINTS, VOTERS)
    wild = 50 * torch.randn(SCENES, KEYPOINTS, 1, 3) + 40 * torch.randn(*shape, 3)
    errors = torch.where(torch.rand(*shape, 1) < WILD_SHARE, wild, NOISE * torch.randn(*shape, 3))
    return keypoints[:, :, None] + errors.to(keypoints.device)


def photograph(*layers: tuple[Tensor, int, tuple[int, int, int]]) -> Tensor:
    """Clouds, each with a dot radius and a colour, through a pinhole camera."""
    draw = ImageDraw.Draw(canvas := Image.new("RGB", (256, 256), (245, 245, 245)))
    for points, radius, color in layers:
        for x, y in (128 + 650 * points[..., :2] / points[..., 2:]).view(-1, 2).int().tolist():
            draw.point((x, y), color)  # An ellipse of radius 0 would not show.
            draw.ellipse((x - radius, y - radius, x + radius, y + radius), color)
    return torch.from_numpy(np.array(canvas)) / 255


def main(run: Run) -> Result:
    model, truths = mug()[None].to(run.device), random_poses().to(run.device)
    keypoints = situ3d.gather_features(model, situ3d.farthest_points(model, KEYPOINTS))
    votes = cast_votes(situ3d.transform_points(truths, keypoints))

    # Every keypoint of every scene in one call, then every pose in another.
    found = situ3d.mean_shift(votes.flatten(0, 1), bandwidth=2 * NOISE).centers
    found = found.view(SCENES, KEYPOINTS, 3)
    poses = situ3d.fit_rigid(keypoints.expand_as(found), found)
    naive = situ3d.fit_rigid(keypoints.expand_as(found), votes.mean(2))

    true, averaged, shifted = (situ3d.transform_points(p, model) for p in (truths, naive, poses))
    grey, red, blue = (170, 170, 170), (230, 60, 40), (30, 90, 220)
    picture = [
        {
            "Votes, and their modes": photograph(
                (true[i], 1, grey), (votes[i], 0, red), (found[i], 3, blue)
            ),
            "Pose from the votes' means": photograph((true[i], 1, grey), (averaged[i], 0, red)),
            "Pose from their modes": photograph((true[i], 1, grey), (shifted[i], 0, blue)),
        }
        for i in range(2)
    ]
    error, naive_error = (situ3d.add_error(p, truths, model).mean().item() for p in (poses, naive))
    return Result("Mean ADD error, mm", error, ("the mean of the votes", naive_error), picture)


if __name__ == "__main__":
    launch(main, at_most=1)
