"""Polygons to triangles. Those of a polygon are adjacent, and keep its winding."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .libraries import library


def triangulate(
    vertices: NDArray[Any], corners: NDArray[Any], sides: NDArray[np.int64]
) -> NDArray[np.int64]:
    """[triangles, 3] places in `corners`: n - 2 for a polygon of n sides, as a fan if that fits."""
    if (sides == 3).all():
        return np.arange(len(corners)).reshape(-1, 3)
    counts = np.maximum(sides - 2, 0)
    firsts, starts = sides.cumsum() - sides, counts.cumsum() - counts
    first, step = firsts.repeat(counts), np.arange(counts.sum()) - starts.repeat(counts)
    places = np.stack([first, first + step + 1, first + step + 2], 1)
    if not step.any() or not len(vertices):
        return places
    firsts, starts, counts = firsts[counts > 0], starts[counts > 0], counts[counts > 0]
    points = vertices.take(corners, 0, mode="clip").astype(np.float64)
    a, b, c = points[places.T]
    areas = np.cross(b - a, c - a)
    normals = np.add.reduceat(areas, starts)
    # A fan covers its polygon unless a triangle is turned over, by more than rounding can explain.
    overhang = np.add.reduceat((areas * normals.repeat(counts, 0)).sum(1).clip(max=0), starts)
    turned = overhang < -1e-6 * (normals * normals).sum(1)
    turned &= np.isfinite(normals).all(1)
    # A quad has only one other diagonal. One that is merely bent looks convex along its main axis.
    quads = np.flatnonzero(turned & (counts == 2))
    up = np.abs(normals[quads]).argmax(1)
    quads = quads[areas[starts[quads], up] * areas[starts[quads] + 1, up] < 0]
    places[starts[quads, None] + [0, 1]] = firsts[quads, None, None] + [[3, 0, 1], [1, 2, 3]]
    for i in np.flatnonzero(turned & (counts > 2)):
        outline = points[firsts[i] : firsts[i] + counts[i] + 2]
        places[starts[i] : starts[i] + counts[i]] = firsts[i] + _cut(outline, normals[i])
    return places


def _cut(outline: NDArray[np.float64], normal: NDArray[np.float64]) -> NDArray[np.int64]:
    up = np.abs(normal).argmax()
    flat = np.delete(outline - outline[0], up, 1).copy(order="C")
    earcut = library("mapbox_earcut", "reading a concave polygon")
    found = earcut.triangulate_float64(flat, np.array([len(flat)], np.uint32)).reshape(-1, 3)
    a, b, c = outline[found.T]
    if np.cross(b - a, c - a).sum(0) @ normal < 0:  # It has a winding of its own.
        found = found[:, ::-1]
    # It skips corners that look straight or repeated from above. Each gets a triangle beside the
    # outline, or the mesh would have a crack there.
    count, used = len(outline), np.unique(found) if len(found) else np.array([0, len(outline) - 1])
    skipped = np.setdiff1d(np.arange(count), used)
    beside = np.stack([used[used.searchsorted(skipped) - 1], skipped, (skipped + 1) % count], 1)
    return np.vstack([found, beside, np.zeros((count, 3), np.int64)])[: count - 2]
