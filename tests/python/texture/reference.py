"""Texture sampling in plain float64."""

import itertools

import torch

# For each face, the world axes of its columns, its rows and its normal.
FRAMES = torch.tensor(
    [
        [[0, 0, -1], [0, -1, 0], [1, 0, 0]],
        [[0, 0, 1], [0, -1, 0], [-1, 0, 0]],
        [[1, 0, 0], [0, 0, 1], [0, 1, 0]],
        [[1, 0, 0], [0, 0, -1], [0, -1, 0]],
        [[1, 0, 0], [0, -1, 0], [0, 0, 1]],
        [[-1, 0, 0], [0, -1, 0], [0, 0, -1]],
    ],
    dtype=torch.float64,
)


def cube_directions(side, border=0):
    steps = (torch.arange(-border, side + border).double() + 0.5) * 2 / side - 1
    t, s = torch.meshgrid(steps, steps, indexing="ij")
    directions = torch.stack([s, t, torch.ones_like(s)], -1) @ FRAMES[:, None]
    return torch.nn.functional.normalize(directions, dim=-1)


def project(directions):
    """(face, uv, d uv / d direction)"""
    face = (directions @ FRAMES[:, 2].T).argmax(-1)
    frame = FRAMES[face]
    local = (frame @ directions[..., None])[..., 0]
    plane = local[..., :2] / local[..., 2:]
    jacobian = (frame[..., :2, :] - plane[..., None] * frame[..., 2:, :]) / local[..., 2:, None]
    return face, plane / 2 + 0.5, jacobian / 2


def with_borders(cubemap):
    """Each face ringed by its neighbours' texels, with a mean of three at the corners."""
    side = cubemap.shape[1]
    face, uv, _ = project(cube_directions(side, border=1))
    x, y = (uv * side).long().clamp(max=side - 1).unbind(-1)
    padded = cubemap[face, y, x].clone()
    for (y, dy), (x, dx) in itertools.product([(0, 1), (-1, -1)], repeat=2):
        padded[:, y, x] = (
            padded[:, y + dy, x] + padded[:, y, x + dx] + padded[:, y + dy, x + dx]
        ) / 3
    return padded


def sample_level(texture, uv, boundary, nearest=False):
    face = 0
    height, width = texture.shape[-3:-1]
    if boundary == "cube":
        face, uv, _ = project(uv)
        texture = with_borders(texture)

    def texel(x, y):
        if boundary == "cube":
            return texture[face, y + 1, x + 1]
        if boundary == "wrap":
            return texture[y % height, x % width]
        inside = (x >= 0) & (x < width) & (y >= 0) & (y < height) | (boundary == "clamp")
        return texture[y.clamp(0, height - 1), x.clamp(0, width - 1)] * inside[..., None]

    at = uv * torch.tensor([width, height])
    if nearest:
        return texel(*at.floor().long().unbind(-1))
    x, y = (at - 0.5).floor().long().unbind(-1)
    fx, fy = ((at - 0.5) % 1).split(1, -1)
    rows = (texel(x, y + dy).lerp(texel(x + 1, y + dy), fx) for dy in (0, 1))
    return torch.lerp(*rows, fy)


def halve(texture):
    def box(fine):
        coarse = max(fine // 2, 1)
        pieces = torch.eye(fine).double().repeat_interleave(coarse, 0)
        return pieces.view(coarse, fine, fine).mean(1)

    rows, columns = map(box, texture.shape[-3:-1])
    return columns @ torch.einsum("iy,...yxc->...ixc", rows, texture)


def mip_chain(texture):
    levels = [texture]
    while max(levels[-1].shape[-3:-1]) > 1:
        levels.append(halve(levels[-1]))
    return levels


def sample(levels, uv, derivatives, bias, filter, boundary):
    """One map."""
    if not filter.startswith("mip"):
        return sample_level(levels[0], uv, boundary, filter == "nearest")
    level = 0 if bias is None else bias
    if derivatives is not None:
        slopes = derivatives.unflatten(-1, (-1, 2))
        slopes = project(uv)[2] @ slopes if boundary == "cube" else slopes
        height, width = levels[0].shape[-3:-1]
        in_texels = slopes * torch.tensor([[width], [height]])
        level = level + torch.linalg.matrix_norm(in_texels, 2).log2()
    level = level.clamp(0, len(levels) - 1)[..., None]
    level = level.floor() if filter == "mip_nearest" else level
    return sum(
        (1 - (level - index).abs()).relu() * sample_level(texture, uv, boundary)
        for index, texture in enumerate(levels)
    )
