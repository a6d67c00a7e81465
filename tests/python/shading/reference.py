"""Normals, lighting and blending in plain PyTorch, for float64."""

import torch
from torch.nn.functional import normalize


def vertex_normals(vertices, faces):
    a, b, c = vertices[:, faces].unbind(2)
    normals = torch.linalg.cross(b - a, c - a).repeat_interleave(3, 1)
    return normalize(torch.zeros_like(vertices).index_add(1, faces.flatten(), normals), dim=-1)


def phong(points, normals, albedo, eye, light, ambient, diffuse, specular, shininess, directional):
    """On [images, points, 3], with [images or 1, 3] for the rest."""
    normals, to_eye = normalize(normals, dim=-1), normalize(eye[:, None] - points, dim=-1)
    to_light = normalize(light[:, None] - (0 if directional else points), dim=-1)
    cosine = (normals * to_light).sum(-1, keepdim=True)
    alignment = (to_eye * (2 * cosine * normals - to_light)).sum(-1, keepdim=True)
    highlight = (alignment.clamp(min=1e-300) ** shininess[:, None, None]) * (cosine > 0)
    return (
        albedo * (ambient[:, None] + diffuse[:, None] * cosine.relu())
        + specular[:, None] * highlight
    )


def blend(colors, depths, distances, background, near, far, *, filled, mode, sigma, gamma):
    opacity = torch.sigmoid(-distances / sigma) * filled
    alpha = 1 - (1 - opacity).prod(-1, keepdim=True)
    if mode == "hard":
        return torch.cat(
            [torch.where(filled[..., :1], colors[..., 0, :], background), filled[..., :1]], -1
        )
    if mode == "sigmoid":
        return torch.cat([colors[..., 0, :], alpha], -1)
    near, far = near.view(-1, 1, 1, 1), far.view(-1, 1, 1, 1)
    closeness = (far - depths) / (far - near) * filled / gamma
    front = closeness.amax(-1, keepdim=True).clamp(min=0)
    weights, rest = opacity * (closeness - front).exp(), (-front).exp().clamp(min=1e-10)
    sums = (weights[..., None] * colors).sum(-2) + rest * background
    return torch.cat([sums / (weights.sum(-1, keepdim=True) + rest), alpha], -1)
