"""Trains a PointNet++ to point from the surface of furniture to its centre, as in VoteNet.

Under torchrun each rank makes its own rooms.
"""

import numpy as np
import torch
from PIL import Image, ImageDraw
from torch import Tensor, nn

import situ3d
from common import Result, Run, launch

ROOM = 5.0  # Metres a side.


def rooms(count: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """Scans of a floor with four turned boxes, and the centre of each point's box, or NaN."""
    half_sizes = 0.25 + 0.3 * torch.rand(count, 4, 1, 3)
    places = 1.25 * torch.tensor([[-1, -1], [-1, 1], [1, -1], [1, 1]])[:, None]
    centers = torch.cat([places + torch.rand(count, 4, 1, 2) - 0.5, half_sizes[..., 2:]], -1)
    rays = torch.randn(count, 4, 256, 3)
    x, y, z = (half_sizes * rays / rays.abs().amax(-1, keepdim=True)).unbind(-1)
    turn = torch.pi * torch.rand(count, 4, 1)
    boxes = torch.stack([x * turn.cos() - y * turn.sin(), x * turn.sin() + y * turn.cos(), z], -1)
    floor = (torch.rand(count, 1, 256, 3) - 0.5) * torch.tensor([ROOM, ROOM, 0])
    points = torch.cat([centers + boxes, floor], 1).flatten(1, 2)
    targets = torch.cat([centers.expand_as(boxes), floor * torch.nan], 1).flatten(1, 2)
    order = torch.randperm(points.shape[1])  # A ball query takes the first points that it finds.
    points += 0.005 * torch.randn_like(points)
    return points[:, order].to(device), targets[:, order].to(device)


def mlp(inputs: int, width: int, outputs: int) -> nn.Module:
    return nn.Sequential(
        nn.Linear(inputs, width), nn.LayerNorm(width), nn.ReLU(), nn.Linear(width, outputs)
    )


class SetAbstraction(nn.Module):
    """Picks well-spread points, and describes the ball around each."""

    def __init__(self, count: int, radius: float, inputs: int, outputs: int) -> None:
        super().__init__()
        self.count, self.radius, self.mlp = count, radius, mlp(3 + inputs, outputs, outputs)

    def forward(self, points: Tensor, features: Tensor) -> tuple[Tensor, Tensor]:
        centers = situ3d.gather_features(points, situ3d.farthest_points(points, self.count))
        ball = situ3d.ball_query(points, centers, 16, self.radius).indices
        ball = torch.where(ball < 0, ball[..., :1], ball)  # A repeat does not change a maximum.
        offsets = (situ3d.gather_features(points, ball) - centers[:, :, None]) / self.radius
        grouped = torch.cat([offsets, situ3d.gather_features(features, ball)], -1)
        return centers, self.mlp(grouped).amax(2)


class VotingNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.fine, self.coarse = SetAbstraction(256, 0.4, 1, 32), SetAbstraction(64, 0.9, 32, 64)
        self.head = mlp(3 + 64, 64, 3)

    def forward(self, points: Tensor) -> Tensor:
        """Each point's vote. The network sees only heights and offsets, never x and y."""
        centers, features = self.coarse(*self.fine(points, points[..., 2:]))
        nearest = situ3d.knn(centers, points, 3)
        weights = nn.functional.normalize(1 / (nearest.distances + 1e-4), p=1, dim=-1)
        spread = situ3d.interpolate_features(
            torch.cat([centers, features], -1), nearest.indices, weights
        )
        anchors, features = spread.split([3, 64], -1)
        votes: Tensor = anchors + self.head(torch.cat([points - anchors, features], -1))
        return votes


def vote_error(votes: Tensor, targets: Tensor) -> Tensor:
    """The mean distance to the centre, over the points on furniture."""
    on_box = targets[..., 0].isfinite()
    distances: Tensor = (votes - targets.nan_to_num()).norm(dim=-1)
    return (distances * on_box).sum() / on_box.sum()


def from_above(points: Tensor, votes: Tensor, targets: Tensor) -> Tensor:
    """The scan in grey, the true centres as crosses, and the votes in red."""
    draw = ImageDraw.Draw(canvas := Image.new("RGB", (256, 256), (245, 245, 245)))
    on_box = targets[:, 0].isfinite()
    for cloud, (dx, dy), color in [
        (points, (0, 0), (110, 110, 110)),
        (targets[on_box], (8, 0), (0, 0, 0)),
        (targets[on_box], (0, 8), (0, 0, 0)),
        (votes[on_box], (1, 1), (230, 60, 40)),
    ]:
        for x, y in (256 * (cloud[:, :2] / ROOM + 0.5)).int().tolist():
            draw.rectangle((x - dx, y - dy, x + dx, y + dy), color)
    return torch.from_numpy(np.array(canvas)) / 255


def main(run: Run) -> Result:
    points, targets = rooms(16, run.device)  # Held out.
    network = VotingNetwork().to(run.device)
    model = run.distribute(network)
    optimizer = torch.optim.Adam(network.parameters(), 0.005)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, run.steps)

    torch.manual_seed(1 + run.rank)
    for _ in run.progress():
        scans, centers = rooms(4, run.device)
        optimizer.zero_grad()
        vote_error(model(scans), centers).backward()
        optimizer.step()
        schedule.step()

    with torch.no_grad():
        votes = network(points)
    nearby = situ3d.gather_features(points, situ3d.knn(points, points, 128).indices).mean(2)
    picture = [
        {f"{name}, room {i + 1}": from_above(points[i], cast[i], targets[i]) for i in range(3)}
        for name, cast in [("Neighbours' mean", nearby), ("Learned votes", votes)]
    ]
    error, naive = (100 * vote_error(cast, targets).item() for cast in (votes, nearby))
    baseline = "the mean of 128 neighbours", naive
    return Result("Vote error in held-out rooms, cm", error, baseline, picture)


if __name__ == "__main__":
    launch(main, steps=500, at_most=7, distributed=True)
