import pytest
import torch

import scenes
import situ3d
from compare import assert_matches, assert_near
from raster import reference


@pytest.mark.parametrize(("channels", "kept"), [(1, 1.0), (2, 0.6), (3, 1.0), (4, 0.6), (6, 1.0)])
def test_values_and_gradients_of_each_image(device, channels, kept):
    positions, faces = scenes.torus_views(3)
    faces = faces[torch.rand(len(faces)) <= kept]
    samples = situ3d.rasterize(positions, faces, (26, 35)).samples
    raster = situ3d.Raster(samples.to(device))
    assert_matches(
        lambda color, p: situ3d.antialias(color, raster, p, faces.to(device)),
        lambda color, p: torch.stack(
            [reference.antialias(*image, faces) for image in zip(color, samples, p, strict=True)]
        ),
        [torch.rand(3, 26, 35, channels), positions],
        device,
        2e-4,
    )


def coverage(positions, faces, resolution, **options):
    raster = situ3d.rasterize(positions, faces, resolution)
    return situ3d.antialias(raster.covered.float(), raster, positions, faces, **options)


def test_a_gradient_stays_with_its_image(device):
    positions, faces = scenes.to(device, *scenes.torus_views(1))
    positions = positions.repeat(40, 1, 1).requires_grad_()
    weights = torch.arange(40.0, device=device)
    loss = coverage(positions, faces, (12, 12)).sum((1, 2, 3)) @ weights
    (gradient,) = torch.autograd.grad(loss, positions)
    assert gradient[1].any()
    assert_near(gradient, gradient[1] * weights[:, None, None], 1e-4)


def test_an_edge_to_a_vertex_behind_the_camera_blends_as_if_clipped(device):
    floor = torch.tensor(
        [[-0.9, -0.6, 1, 3], [0.8, -0.5, 1, 3], [0.1, -0.7, -3, -1]], device=device
    )
    cut = floor[:2].lerp(floor[2], 0.7)
    whole = coverage(floor, torch.tensor([[0, 1, 2]], device=device), (48, 48))
    quad = torch.tensor([[0, 1, 3], [0, 3, 2]], device=device)
    clipped = coverage(torch.cat([floor[:2], cut]), quad, (48, 48))
    assert ((whole > 0) & (whole < 1)).sum() > 30
    # Near its corners a quad's pixel may belong to the face that lacks the edge.
    assert ((whole - clipped).abs() > 1e-4).sum() <= 2


def test_silhouettes_pull_a_triangle_into_place(device):
    faces = torch.tensor([[0, 1, 2]], device=device)
    goal = torch.tensor([[-0.6, -0.5], [0.7, -0.2], [0.0, 0.6]], device=device)
    corners = (goal * 0.6 + 0.1).requires_grad_()

    def render(xy):
        return coverage(torch.cat([xy, 0 * xy[:, :1], 0 * xy[:, :1] + 1], 1), faces, (48, 48))

    optimizer = torch.optim.Adam([corners], 0.01)
    for _ in range(150):
        optimizer.zero_grad()
        (render(corners) - render(goal)).square().sum().backward()
        optimizer.step()
    assert (corners - goal).abs().max() < 0.03


def test_the_gradient_scale_applies_to_positions(device):
    positions, faces = scenes.to(device, *scenes.torus_views())
    positions.requires_grad_()
    plain, scaled = (
        torch.autograd.grad(
            coverage(positions, faces, (32, 32), position_gradient_scale=scale).sum(), positions
        )[0]
        for scale in (1, 3)
    )
    assert_near(scaled, 3 * plain, 1e-4)


@pytest.mark.parametrize("vertices", [5, 40, 3000])
def test_topology_of_any_face_list(device, vertices):
    faces = torch.cat([torch.randint(vertices, (2000, 3)), scenes.torus(30, 40)[1] + vertices])
    far = reference.far_vertices(faces)

    def across(face, k):
        others = far[frozenset((face[k - 1], face[k - 2]))] if len(set(face)) == 3 else [-1]
        low, high = min(others), max(others)
        return -1 if low == high else {low: high, high: low}.get(face[k], -1)

    expected = [[across(face, k) for k in range(3)] for face in faces.tolist()]
    assert situ3d.edge_topology(faces.to(device)).tolist() == expected
