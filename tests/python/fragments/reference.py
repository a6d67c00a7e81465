"""The soft rasterizer in plain PyTorch, for float64 and one image at a time."""

import torch


def pieces(corners, near):
    """The triangles left of a face [3, 4], each as the barycentrics of its corners."""
    behind = (corners[:, 2] < near).tolist()
    unit = torch.eye(3, dtype=corners.dtype)
    if sum(behind) in (0, 3):
        return [] if behind[0] else [unit]
    lone = behind.index(sum(behind) == 1)
    a, b, c = (unit[(lone + k) % 3] for k in range(3))
    depths = corners[:, 2]
    ab, ac = (a + (end - a) * (near - a @ depths) / ((end - a) @ depths) for end in (b, c))
    triangles = [(ab, b, ac), (ac, b, c)] if behind[lone] else [(ab, ac, a)]
    return [torch.stack(triangle) for triangle in triangles]


def cross(a, b):
    return a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]


def sample(corners, points, clip):
    """(barycentrics, signed squared distance, signed area) of a triangle at points [P, 2]."""
    screen = corners[:, :2] / corners[:, 3:]
    area = cross(screen[1] - screen[0], screen[2] - screen[0])
    start, end = screen.roll(-1, 0) - points[:, None], screen.roll(-2, 0) - points[:, None]
    affine = cross(start, end) / area
    weights = affine / corners[:, 3]
    weights = weights.clamp(min=0) if clip else weights
    edge = end - start
    along = (-(start * edge).sum(-1) / edge.square().sum(-1)).clamp(0, 1)
    distance = (start + along[..., None] * edge).square().sum(-1).min(-1).values
    signed = torch.where((affine > 0).all(-1), -distance, distance)
    return weights / weights.sum(-1, keepdim=True), signed, area


def every_face(
    positions, faces, size, blur=0.0, near=0.0, clip_barycentrics=False, cull_backfaces=False
):
    """[pixels, faces, 5] of depth, distance and barycentrics, and where each face is seen."""
    y, x = torch.meshgrid(
        *[(2 * torch.arange(n).double() + 1 - n) / min(size) for n in size], indexing="ij"
    )
    points = torch.stack([x, y], -1).view(-1, 2)
    columns, seen = [], []
    for face in faces.tolist():
        values, least = (
            points.new_full((len(points), 5), -1),
            points.new_full((len(points),), torch.inf),
        )
        for piece in pieces(positions[face], near) if min(face) >= 0 else []:
            weights, distance, area = sample(piece @ positions[face], points, clip_barycentrics)
            weights = weights @ piece
            new = torch.cat([weights @ positions[face, 2:3], distance[:, None], weights], 1)
            nearer = (distance < 0.9999 * least) & (not (cull_backfaces and area > 0))
            values, least = (
                torch.where(nearer[:, None], new, values),
                torch.where(nearer, distance, least),
            )
        columns.append(values)
        seen.append((least < blur) & (values[:, 0] > 0))
    return torch.stack(columns, 1), torch.stack(seen, 1)


def nearest(values, seen, k):
    """[pixels, k] faces."""
    depths, order = values[..., 0].masked_fill(~seen, torch.inf).sort(stable=True)
    return torch.nn.functional.pad(order.masked_fill(depths.isinf(), -1), (0, k), value=-1)[:, :k]


def take(values, ids):
    """The depths, barycentrics and distances of faces [..., k]."""
    rows = ids.reshape(len(values), -1, 1)
    taken = (
        values.take_along_dim(rows.clamp(min=0), 1).masked_fill(rows < 0, -1).view(*ids.shape, 5)
    )
    return taken[..., 0], taken[..., 2:], taken[..., 1]
