"""DRTK as a peer for rasterizing and for the step. It starts from vertices in pixels."""

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d

from . import data
from .measuring.workload import Entrant, Inputs, upstream


def _in_pixels(x: Inputs) -> Tensor:
    """A leaf of its own, so that the projection is not timed, as it is not for the others."""
    clip, side = x.positions.detach(), x.size[0]
    xy = (clip[..., :2] / clip[..., 3:] + 1) * (side / 2) - 0.5
    return torch.cat([xy, clip[..., 3:]], -1).requires_grad_()


def rasterize(x: Inputs) -> Entrant:
    """It gives no derivatives of the barycentrics, and so writes less than the others."""
    drtk, vertices = upstream("drtk"), _in_pixels(x)

    def call() -> tuple[Tensor, ...]:
        ids = drtk.rasterize(vertices, x.faces, *x.size)
        return ids, *drtk.render(vertices, x.faces, ids)

    def as_samples(ids: Tensor, depth: Tensor, weights: Tensor) -> Tensor:
        parts = weights[:, 0], weights[:, 1], data.clip_z(depth) / depth, ids + 1.0
        return torch.stack(parts, -1).where(ids[..., None] >= 0, 0)

    return Entrant(call, [vertices], as_samples)


def step(x: Inputs) -> Entrant:
    """Its edge gradients stand for antialiasing, and leave the image as it is.

    DRTK's own function for the slopes of `uv` is many PyTorch operations on whole images. The
    differences between neighbouring pixels cost far less, though they are wrong at seams.
    """
    drtk, vertices, images = upstream("drtk"), _in_pixels(x), len(x.positions)
    texture = x.texture.detach().permute(0, 3, 1, 2).contiguous().requires_grad_()
    grid = (2 * x.uv - 1).expand(images, -1, -1).contiguous()

    def call() -> object:
        ids = drtk.rasterize(vertices, x.faces, *x.size)
        _, weights = drtk.render(vertices, x.faces, ids)
        uv = drtk.interpolate(grid, x.uv_faces, ids, weights).permute(0, 2, 3, 1)
        slopes = uv.new_zeros(*uv.shape, 2)
        with torch.no_grad():
            torch.sub(uv[:, :, 1:], uv[:, :, :-1], out=slopes[:, :, :-1, 0])
            torch.sub(uv[:, 1:], uv[:, :-1], out=slopes[:, :-1, :, 1])
        levels = [texture]
        while levels[-1].shape[-1] > 1:
            levels.append(avg_pool2d(levels[-1], 2))
        levels = [level.expand(images, -1, -1, -1) for level in levels]
        color = drtk.mipmap_grid_sample(levels, uv, slopes / 2, 1, padding_mode="border")
        color = color * (ids >= 0)[:, None]
        return drtk.edge_grad_estimator(vertices, x.faces, weights, color, ids)

    # It takes the mip level from the longer of the two slopes, not from the footprint's axis.
    return Entrant(call, [vertices, texture], lambda image: image.permute(0, 2, 3, 1), slack=0.15)
