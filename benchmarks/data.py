"""Meshes, views, flows and clouds, made on the default device from PyTorch's random numbers."""

import math
from typing import NamedTuple

import torch
from torch import Tensor


class Mesh(NamedTuple):
    vertices: Tensor
    faces: Tensor
    uv: Tensor
    uv_faces: Tensor


def grid(height: int, width: int, low: float = 0, high: float = 1) -> Tensor:
    """[height, width, 2]: x and y."""
    axes = torch.linspace(low, high, width), torch.linspace(low, high, height)
    return torch.stack(torch.meshgrid(*axes, indexing="xy"), -1)


def _triangles(ids: Tensor) -> Tensor:
    a, b, c, d = ids[:-1, :-1], ids[:-1, 1:], ids[1:, 1:], ids[1:, :-1]
    return torch.stack([a, b, c, a, c, d], -1).view(-1, 3).int()


def on_torus(uv: Tensor) -> Tensor:
    """Points of a rippled torus of radius about 1."""
    around, across = (math.tau * uv).unbind(-1)
    tube = 0.35 + 0.03 * (9 * around).sin() * (4 * across).cos()
    ring = 0.65 + tube * across.cos()
    return torch.stack([ring * around.cos(), ring * around.sin(), tube * across.sin()], -1)


def torus(rows: int, columns: int) -> Mesh:
    """Closed, with 2 * rows * columns faces and a seam in its texture coordinates."""
    uv = grid(rows + 1, columns + 1)
    row, column = torch.arange(rows + 1)[:, None], torch.arange(columns + 1)
    faces = _triangles(row % rows * columns + column % columns)
    vertices = on_torus(uv[:-1, :-1]).view(-1, 3)
    return Mesh(vertices, faces, uv.view(-1, 2), _triangles(row * (columns + 1) + column))


def cube() -> Mesh:
    corners = (torch.arange(8)[:, None] // torch.tensor([1, 2, 4]) % 2) * 1.4 - 0.7
    ids = torch.arange(8).view(2, 2, 2)
    pairs = (ids.permute(order) for order in ((0, 1, 2), (1, 2, 0), (2, 0, 1)))
    faces = torch.cat([_triangles(side) for low, high in pairs for side in (low.T, high)])
    square = _triangles(torch.arange(4).view(2, 2))
    return Mesh(corners, faces, grid(2, 2).view(4, 2), square.repeat(6, 1))


def heap(count: int) -> Mesh:
    """Large triangles through one another."""
    faces = torch.arange(3 * count, dtype=torch.int32).view(-1, 3)
    return Mesh(torch.rand(3 * count, 3) * 1.6 - 0.8, faces, torch.rand(3 * count, 2), faces)


def rotations(count: int) -> Tensor:
    x, y = torch.randn(2, count, 3)
    y = torch.linalg.cross(x, y)
    axes = torch.stack([x, y, torch.linalg.cross(x, y)], 1)
    return torch.nn.functional.normalize(axes, dim=-1)


def clip_views(vertices: Tensor, count: int, zoom: float) -> Tensor:
    """[count, vertices, 4]: clip coordinates from random sides, between planes at 1 and 5."""
    x, y, z = (vertices @ rotations(count)).unbind(-1)
    depth = 2.8 - z
    return torch.stack([2.4 * zoom * x, 2.4 * zoom * y, clip_z(depth), depth], -1)


def clip_z(depth: Tensor) -> Tensor:
    return 1.5 * depth - 2.5


def flow(kind: str, batch: int, height: int, width: int) -> Tensor:
    """[batch, 2, height, width], in pixels."""
    position, reach = grid(height, width, -0.5, 0.5).permute(2, 0, 1), height / 36 + 1
    if kind == "noisy":
        return reach * torch.randn(batch, 2, height, width)
    if kind == "converging":
        extent = torch.tensor([width - 1, height - 1]).view(2, 1, 1)
        return (-0.99 * extent * position).repeat(batch, 1, 1, 1).contiguous()
    along_x, along_y, phase, shift = torch.rand(4, batch, 2, 1, 1) * 2 - 1
    waves = (6 * along_x * position[0] + 6 * along_y * position[1] + 3 * phase).sin()
    occluder = position.square().sum(0) < 0.2**2
    return (reach * torch.where(occluder, shift, waves)).contiguous()


def room(count: int) -> Tensor:
    """Points on the walls of a room and on boxes in it, with noise, as in a scan."""
    points = torch.rand(count, 3) * 2 - 1
    points.scatter_(1, torch.randint(3, (count, 1)), torch.randint(2, (count, 1)) * 2.0 - 1)
    sizes, centers = 0.2 + 0.4 * torch.rand(11, 3), 3.8 * torch.rand(11, 3) - 1.9
    centers[:, 2] = sizes[:, 2] - 1.3
    sizes[0], centers[0] = torch.tensor([3, 2.5, 1.3]), 0
    box = torch.randint(-24, 11, (count,)).clamp(min=0)
    return points * sizes[box] + centers[box] + 0.003 * torch.randn(count, 3)


def clusters(count: int) -> Tensor:
    """Three clusters, each 1/10,000 of the scene across."""
    return torch.rand(3, 3)[torch.randint(3, (count,))] + 1e-4 * torch.rand(count, 3)


def with_outliers(count: int) -> Tensor:
    """A room, with every tenth point about a million times as far away."""
    points = room(count)
    points[::10] = 1e6 * torch.randn_like(points[::10])
    return points


def lidar(count: int) -> Tensor:
    """64 beams from 1.7 m above the ground: dense nearby, and sparse on walls up to 80 m away."""
    heading, pitch = math.tau * torch.rand(count), 0.03 - 0.007 * torch.randint(64, (count,))
    walls = (10 + 70 * torch.rand(32))[(heading * 5).long()]
    reach = walls.minimum(1.7 / (-pitch).clamp(min=1e-3)) + 0.02 * torch.randn(count)
    return reach[:, None] * torch.stack([heading.cos(), heading.sin(), pitch], -1)
