"""Cube map filtering and the split sum in plain float64."""

import math

import torch

from texture.reference import cube_directions


def solid_angles(side):
    edges = torch.linspace(-1, 1, side + 1, dtype=torch.float64)
    y, x = torch.meshgrid(edges, edges, indexing="ij")
    return torch.atan2(x * y, (x * x + y * y + 1).sqrt()).diff(dim=0).diff(dim=1)


def prefilter(cubemap, roughness, max_angle=math.pi / 2):
    side = cubemap.shape[1]
    directions = cube_directions(side).view(-1, 3)
    cosine = directions @ directions.T
    ggx = 1 / ((1 + cosine) / 2 * (roughness**4 - 1) + 1) ** 2
    weights = ggx * cosine * (cosine > math.cos(max_angle)) * solid_angles(side).flatten().repeat(6)
    return (weights @ cubemap.reshape(-1, 3) / weights.sum(1, keepdim=True)).view_as(cubemap)


def split_sum(cosine, roughness, steps=1000):
    """By the midpoint rule over light directions."""
    middles = (torch.arange(steps).double() + 0.5) / steps
    polar, azimuth = torch.meshgrid(middles * math.pi / 2, middles * math.pi, indexing="ij")
    view = torch.tensor([math.sqrt(1 - cosine**2), 0, cosine], dtype=torch.float64)
    light = torch.stack([polar.sin() * azimuth.cos(), polar.sin() * azimuth.sin(), polar.cos()], -1)
    half = torch.nn.functional.normalize(light + view, dim=-1)
    a2 = roughness**4
    ggx = a2 / (math.pi * (half[..., 2] ** 2 * (a2 - 1) + 1) ** 2)
    view_lambda, light_lambda = (
        ((1 + a2 * (1 / z**2 - 1)) ** 0.5 - 1) / 2 for z in (cosine, light[..., 2])
    )
    reflected = ggx / (1 + view_lambda + light_lambda) / (4 * cosine) * polar.sin() * math.pi**2
    fresnel = (1 - half @ view) ** 5
    return torch.stack([(reflected * (1 - fresnel)).mean(), (reflected * fresnel).mean()])
