"""A physically based renderer of one mesh under one light, from situ3d's public operators."""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import normalize

import situ3d

_DISTANCE = 3.0
_FOCAL = math.sqrt(_DISTANCE**2 - 1)  # The unit sphere just fits.
_DIELECTRIC_F0 = 0.04
_BACKGROUND = 0.12


class Material(NamedTuple):
    """Maps with row 0 at v = 0."""

    albedo: Tensor  # [side, side, 3], linear
    finish: Tensor  # [side, side, 2]: roughness, metallic


class Renderer:
    def __init__(self, mesh: situ3d.Mesh, light: situ3d.EnvironmentLight) -> None:
        device = light.radiance.device
        vertices, faces = mesh.vertices.double(), mesh.faces
        used = vertices[faces.flatten()]
        center = (used.amin(0) + used.amax(0)) / 2
        vertices = ((vertices - center) / (used - center).norm(dim=1).max()).float()
        self.vertices = vertices.to(device)
        self.normals = _vertex_normals(vertices, faces).to(device)
        self.faces = faces.to(device)
        self.uvs = torch.as_tensor(mesh.uvs, device=device)
        self.uv_faces = torch.as_tensor(mesh.uv_faces, device=device)
        self.topology = situ3d.edge_topology(self.faces)
        self.light = light
        self.brdf_table = situ3d.split_sum_table(device=device)

    def __call__(self, material: Material, views: Tensor, side: int) -> tuple[Tensor, Tensor]:
        """sRGB images with row 0 at the bottom, and their coverage, seen from unit `views`."""
        positions = _clip_positions(self.vertices, views)
        # Shading is not linear, so silhouettes are blended after it rather than in this step.
        (normals, to_eye), (albedo, finish), _, raster = situ3d.render_mesh(
            positions,
            self.faces,
            (side, side),
            attributes=[self.normals, _DISTANCE * views[:, None] - self.vertices],
            textures=material,
            uvs=self.uvs,
            uv_faces=self.uv_faces,
            antialias=False,
            return_raster=True,
        )
        assert raster is not None
        radiance = self._shade(
            albedo, finish, normalize(normals, dim=-1), normalize(to_eye, dim=-1)
        )
        color = torch.where(raster.covered, to_srgb(radiance / (1 + 0.25 * radiance)), _BACKGROUND)
        image = situ3d.antialias(color, raster, positions, self.faces, topology=self.topology)
        return image, raster.covered

    def _shade(self, albedo: Tensor, finish: Tensor, normals: Tensor, to_eye: Tensor) -> Tensor:
        roughness, metallic = finish.split(1, -1)
        cosine = (normals * to_eye).sum(-1, keepdim=True)
        normals, cosine = normals * cosine.sign(), cosine.abs()  # Surfaces are two-sided.
        diffuse, specular = self.light(normals, 2 * cosine * normals - to_eye, roughness)
        table_uv = torch.cat([cosine, roughness], -1)
        scale, bias = situ3d.sample_texture(self.brdf_table, table_uv, boundary="clamp").split(
            1, -1
        )
        f0 = _DIELECTRIC_F0 + (albedo - _DIELECTRIC_F0) * metallic
        radiance: Tensor = albedo * (1 - metallic) * diffuse + (f0 * scale + bias) * specular
        return radiance


def spread_views(count: int, turn: float, device: torch.device) -> Tensor:
    """Directions on a Fibonacci spiral, which starts at the angle `turn`."""
    index = torch.arange(count, device=device)
    y = 1 - (2 * index + 1) / count
    angle = turn + index * math.pi * (3 - math.sqrt(5))
    radius = (1 - y * y).sqrt()
    return torch.stack([radius * angle.sin(), y, radius * angle.cos()], -1)


def to_srgb(linear: Tensor) -> Tensor:
    curve = 1.055 * linear.clamp(min=0.0031308) ** (1 / 2.4) - 0.055
    return torch.where(linear > 0.0031308, curve, 12.92 * linear)


def from_srgb(encoded: Tensor) -> Tensor:
    return torch.where(encoded > 0.04045, ((encoded + 0.055) / 1.055) ** 2.4, encoded / 12.92)


def _clip_positions(vertices: Tensor, views: Tensor) -> Tensor:
    x, _, z = views.unbind(-1)
    right = normalize(torch.stack([z, torch.zeros_like(x), -x], -1), dim=-1)
    axes = torch.stack([right, torch.linalg.cross(views, right), views], 1)
    # Not a matrix product, which TF32 settings could round.
    x, y, z = (axes[:, None] * vertices[:, None]).sum(-1).unbind(-1)
    near, far, depth = _DISTANCE - 1.1, _DISTANCE + 1.1, _DISTANCE - z
    clip_z = (depth * (far + near) - 2 * far * near) / (far - near)
    return torch.stack([_FOCAL * x, _FOCAL * y, clip_z, depth], -1)


def _vertex_normals(vertices: Tensor, faces: Tensor) -> Tensor:
    a, b, c = vertices[faces].unbind(1)
    areas = torch.linalg.cross(b - a, c - a).repeat_interleave(3, 0)
    return normalize(torch.zeros_like(vertices).index_add(0, faces.flatten(), areas), dim=-1)
