"""What the demo makes up if no file provides it: a mesh, a sky, a UV map and the true material."""

import dataclasses

import numpy as np
import torch
from numpy.typing import NDArray

from situ3d._io.geometry import Geometry
from situ3d._io.mesh import Mesh, make_mesh

Array = NDArray[np.float32]


def knot(rings: int = 192, sides: int = 24) -> Mesh:
    """A tube along a trefoil."""

    def curve(t: NDArray[np.float64]) -> NDArray[np.float64]:
        radius = 2 + np.cos(3 * t)
        return np.stack([radius * np.cos(2 * t), radius * np.sin(2 * t), 1.2 * np.sin(3 * t)], -1)

    t = np.linspace(0, 2 * np.pi, rings, endpoint=False)
    before, centers, after = curve(t - 1e-3), curve(t), curve(t + 1e-3)
    side = _unit(np.cross(after - before, after + before))
    up = _unit(np.cross(after - before, side))
    angle = np.linspace(0, 2 * np.pi, sides, endpoint=False)[:, None, None]
    vertices = centers + 0.7 * (np.cos(angle) * side + np.sin(angle) * up)

    row, column = np.mgrid[:sides, :rings].reshape(2, -1, 1)
    rows, columns = row + np.array([0, 1, 0, 0, 1, 1]), column + np.array([0, 0, 1, 1, 0, 1])
    v, u = np.mgrid[: sides + 1, : rings + 1]
    tube = Geometry(
        vertices.reshape(-1, 3).astype(np.float32),
        (rows % sides * rings + columns % rings).reshape(-1, 3).astype(np.int32),
        np.stack([u / rings, v / sides], -1).reshape(-1, 2).astype(np.float32),
        (rows * (rings + 1) + columns).reshape(-1, 3).astype(np.int32),
    )
    return make_mesh(tube)


def with_spherical_uvs(mesh: Mesh) -> Mesh:
    vertices = mesh.vertices.numpy()
    x, y, z = (vertices - vertices.mean(0))[mesh.faces.numpy()].transpose(2, 0, 1)
    u = np.arctan2(x, z) / (2 * np.pi) + 0.5
    u += u.max(1, keepdims=True) - u > 0.5  # Faces on the seam run on past 1.
    v = np.arctan2(np.hypot(x, z), y) / np.pi
    uvs = np.stack([u, v], -1).reshape(-1, 2).astype(np.float32)
    uv_faces = np.arange(len(uvs), dtype=np.int32).reshape(-1, 3)
    return dataclasses.replace(mesh, uvs=torch.from_numpy(uvs), uv_faces=torch.from_numpy(uv_faces))


def sky(height: int = 256) -> Array:
    """A panorama with a blue sky, brown ground, a sun and two softer lamps."""
    v, u = _texel_centers(height, 2 * height)
    polar, azimuth = np.pi * v, 2 * np.pi * u
    x, y, z = np.sin(polar) * np.sin(azimuth), np.cos(polar), np.sin(polar) * np.cos(azimuth)
    above = _mix((0.9, 0.85, 0.8), (0.2, 0.35, 0.8), np.sqrt(np.abs(y)))
    radiance = _mix((0.25, 0.2, 0.15), above, _step(20 * y))
    for direction, color, sharpness in [
        ((0.6, 0.6, -0.53), (60, 50, 36), 300),
        ((-0.8, 0.4, 0.45), (3, 4, 6), 40),
        ((0.1, 0.2, 0.97), (5, 3, 1.5), 60),
    ]:
        cosine = np.concatenate([x, y, z], -1) @ _unit(np.array(direction))
        radiance += np.exp(sharpness * (cosine[..., None] - 1)) * np.array(color)
    return radiance.astype(np.float32)


def albedo_pattern(side: int) -> Array:
    """Linear RGB: teal and coral stripes, with gold where `finish_pattern` is metallic."""
    v, u = _texel_centers(side, side)
    paint = _mix((0.03, 0.35, 0.4), (0.8, 0.18, 0.1), _step(4 * np.sin(2 * np.pi * (18 * u + v))))
    return _mix(paint, (0.95, 0.68, 0.25), finish_pattern(side)[..., 1:]).astype(np.float32)


def finish_pattern(side: int) -> Array:
    """(roughness, metallic): bands of polished metal on paint of varying gloss."""
    v, u = _texel_centers(side, side)
    metallic = _step(4 * np.sin(2 * np.pi * 4 * u) - 2)
    roughness = _mix(0.45 + 0.2 * np.sin(2 * np.pi * (2 * v + 3 * u)), 0.2, metallic)
    return np.concatenate([roughness, metallic], -1).astype(np.float32)


def _texel_centers(rows: int, columns: int) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    row, column = np.mgrid[:rows, :columns][..., None] + 0.5
    return row / rows, column / columns


def _unit(vectors: NDArray[np.floating]) -> NDArray[np.float64]:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True))


def _step(x: NDArray[np.floating]) -> NDArray[np.float64]:
    return np.asarray(0.5 + 0.5 * np.tanh(x))


def _mix(a: object, b: object, share: NDArray[np.floating]) -> NDArray[np.float64]:
    return np.asarray(np.asarray(a) * (1 - share) + np.asarray(b) * share)
