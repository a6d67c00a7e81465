import pytest
import torch

import scenes
import situ3d
from compare import assert_matches, assert_near
from fragments import reference
from situ3d._ops.fragments.projection import project

BLUR = {"blur": 4e-3, "clip_barycentrics": True}


def pinhole(scene):
    positions, faces = scene
    return positions[..., [0, 1, 3, 3]], faces


def flat(corners, depth=1.0):
    """Positions at (x, y) and one depth, with no perspective."""
    corners = torch.as_tensor(corners, dtype=torch.float32)
    return torch.cat([corners, torch.tensor([depth, 1.0]).expand(len(corners), 2)], 1)


def assert_rasterizes(positions, faces, size, device, k, tolerance=2e-4, **options):
    """The faces are those of brute force, and their values and gradients those of float64."""
    faces = faces.expand(len(positions), -1, -1)
    ids = situ3d.rasterize_soft(
        positions.to(device), faces.to(device), size, k=k, **options
    ).faces.cpu()
    assert torch.equal(ids, situ3d.rasterize_soft(positions, faces, size, k=k, **options).faces)

    def expected(positions):
        images = []
        for own, rows, found in zip(positions, faces, ids, strict=True):
            values, seen = reference.every_face(own, rows, size, **options)
            nearest = reference.nearest(values, seen, k).view_as(found)
            # Clipped barycentrics give the faces around a vertex one depth, up to rounding.
            assert_near(reference.take(values, found)[0], reference.take(values, nearest)[0], 1e-5)
            assert torch.equal(found >= 0, nearest >= 0)
            images.append(reference.take(values, found))
        return [torch.stack(each) for each in zip(*images, strict=True)]

    def actual(positions):
        return situ3d.rasterize_soft(positions, faces.to(device), size, k=k, **options)[1:]

    assert ids.ge(0).any()
    ranked = ids.sort().values
    assert not ((ranked[..., 1:] == ranked[..., :-1]) & (ranked[..., 1:] >= 0)).any()
    assert_matches(actual, expected, [positions], device, tolerance)


@pytest.mark.parametrize("k", [1, 2, 7])
@pytest.mark.parametrize(
    "options", [{}, {"cull_backfaces": True}, BLUR], ids=["hard", "culled", "blurred"]
)
@pytest.mark.parametrize("size", [(31, 45), (70, 19)])
def test_a_closed_mesh_in_perspective(device, k, options, size):
    assert_rasterizes(
        *pinhole(scenes.torus_views(rows=5, columns=7)), size, device, k, 1e-3, **options
    )


@pytest.mark.parametrize("perspective", [False, True])
def test_barycentrics_reach_beyond_the_face_unless_clipped(device, perspective):
    corners = flat([(-0.5, -0.4), (0.6, -0.3), (0.1, 0.7)]).repeat(4, 1) + 0.2 * torch.rand(12, 4)
    corners[:, 3] = corners[:, 2] if perspective else 1
    assert_rasterizes(corners[None], torch.arange(12).view(4, 3), (30, 30), device, 3, blur=0.02)


@pytest.mark.parametrize("k", [1, 5])
@pytest.mark.parametrize("options", [{}, BLUR], ids=["hard", "blurred"])
@pytest.mark.parametrize("perspective", [False, True])
def test_faces_are_cut_at_the_near_plane(device, k, options, perspective):
    positions, faces = pinhole(scenes.soup(12, 0.7, distance=0.8, focal=0.7))
    if not perspective:
        positions[..., 3] = 1
    assert_rasterizes(positions, faces, (40, 52), device, k, 2e-3, near=0.5, **options)


@pytest.mark.parametrize("near", [None, 0.1])
@pytest.mark.parametrize("behind", [-3.0, 0.0])
def test_a_floor_that_reaches_behind_the_camera(device, near, behind):
    floor = torch.tensor([[-40.0, 1, 9], [40, 1, 9], [0, 1, behind]], device=device)
    positions = floor[:, [0, 1, 2, 2]].requires_grad_()
    ids, depths, weights, _ = situ3d.rasterize_soft(
        positions, torch.tensor([[0, 1, 2]], device=device), (32, 32), near=near
    )
    assert ids[0, :18].eq(-1).all()
    assert ids[0, 18:].eq(0).all()
    rays = (2 * torch.arange(18, 32.0) - 31) / 32
    assert_near(depths[0, 18:, :, 0], (1 / rays)[:, None].expand(-1, 32), 1e-3)
    assert_near(weights[0, 18:, :, 0] @ floor[:, 2], depths[0, 18:, :, 0], 1e-4)
    assert torch.autograd.grad(depths.sum(), positions)[0].isfinite().all()


def test_each_image_has_its_own_mesh_and_near_plane(device):
    positions, faces = pinhole(scenes.soup(20, 0.4, images=3))
    faces = torch.stack([faces, faces.flip(0), faces.roll(3, 0)])
    faces[1, 7:] = faces[2] = -1
    assert_rasterizes(positions, faces, (24, 24), device, 3, 1e-3)
    positions, faces, near = scenes.to(device, positions[0], faces[0], torch.tensor([1.0, 2.6]))
    both = situ3d.rasterize_soft(positions, faces.expand(2, -1, -1), (24, 24), near=near)
    for image, plane in enumerate(near.tolist()):
        alone = situ3d.rasterize_soft(positions, faces, (24, 24), near=plane)
        assert torch.equal(both.depths[image], alone.depths[0])
    assert not torch.equal(*both.faces)


@pytest.mark.parametrize("k", [1, 3])
@pytest.mark.parametrize("flip", [False, True])
def test_pixels_on_shared_edges_belong_to_exactly_one_face(device, k, flip):
    centres = (2 * torch.arange(-2, 20, 3.0) - 15) / 16
    positions, faces = scenes.to(device, *scenes.sheet(centres, centres))
    positions[..., 2] = 1
    ids = situ3d.rasterize_soft(positions, faces.flip(1) if flip else faces, (16, 16), k=k).faces
    assert ids.ge(0).sum(-1).eq(1).all()


@pytest.mark.parametrize("k", [1, 4, 170])
def test_equal_depths_go_to_the_lower_face(device, k):
    positions = flat([(-3, -3), (3, -3), (0, 5)], 0.7).repeat(200, 1)
    positions[:, :2] += torch.rand(600, 2) / 9
    ids = situ3d.rasterize_soft(
        *scenes.to(device, positions, torch.arange(600).view(-1, 3)), (9, 13), k=k
    ).faces
    assert torch.equal(ids.cpu(), torch.arange(k).expand(1, 9, 13, k))


@pytest.mark.parametrize("k", [1, 6, 200])
def test_thousands_of_faces_on_a_few_pixels(device, k):
    count = 40_000
    depths = 1 + torch.randperm(count) / count
    positions = flat([(-0.04, -0.04), (0.04, -0.04), (0, 0.05)]).repeat(count, 1)
    positions[:, 2] = depths.repeat_interleave(3)
    ids = situ3d.rasterize_soft(
        *scenes.to(device, positions, torch.arange(3 * count).view(-1, 3)), (65, 65), k=k
    ).faces
    assert torch.equal(ids[0, 32, 32].cpu(), depths.argsort()[:k])


@pytest.mark.gpu
@pytest.mark.parametrize("size", [(300, 419), (5, 5000), (2100, 7)])
@pytest.mark.parametrize("k", [1, 8])
@pytest.mark.parametrize("options", [{}, {"blur": 1e-3}, {"near": 1.5, **BLUR}])
def test_the_gpu_writes_the_same_bits_as_the_cpu(gpu, size, k, options):
    positions, faces = pinhole(scenes.soup(3000, torch.rand(3000, 1, 1) ** 12 * 3 + 0.01))
    expected = situ3d.rasterize_soft(positions, faces, size, k=k, **options)
    actual = situ3d.rasterize_soft(*scenes.to(gpu, positions, faces), size, k=k, **options)
    assert all(torch.equal(a.cpu(), b) for a, b in zip(actual, expected, strict=True))


def test_one_layer_is_the_first_of_several(device):
    positions, faces = scenes.to(device, *pinhole(scenes.soup(400, torch.rand(400, 1, 1) ** 6)))
    for options in ({}, BLUR):
        one, several = (
            situ3d.rasterize_soft(positions, faces, (150, 90), k=k, **options) for k in (1, 3)
        )
        assert all(torch.equal(a, b[:, :, :, :1]) for a, b in zip(one, several, strict=True))


@pytest.mark.parametrize("clip", [False, True])
def test_blur_across_the_horizon_stays_finite(device, clip):
    # The correction's denominator is exactly zero along the row at y = 0.
    corners = torch.tensor([[-1.0, 1, 2], [1, 1, 2], [0, 1, 8]], device=device)
    positions = corners[:, [0, 1, 2, 2]].requires_grad_()
    faces = torch.tensor([[0, 1, 2]], device=device)
    _, *values = situ3d.rasterize_soft(positions, faces, (17, 17), blur=0.5, clip_barycentrics=clip)
    assert values[0][0, 8].gt(0).any()
    grads = torch.autograd.grad(sum(each.tanh().sum() for each in values), positions)
    assert all(each.isfinite().all() for each in (*values, *grads))


@pytest.mark.parametrize("k", [1, 3])
@pytest.mark.parametrize("bad", [torch.nan, torch.inf, 1_112_276_992, -7])
def test_bad_faces_are_skipped(device, k, bad):
    positions, faces = pinhole(scenes.soup(30, 0.5))
    expected = situ3d.rasterize_soft(positions, faces[:20], (20, 20), k=k, near=2.0, **BLUR)
    if isinstance(bad, int):
        faces[20:, 1] = bad
    else:
        positions[:, faces[20:, 0], torch.arange(10) % 4] = bad
    positions = positions.to(device).requires_grad_()
    actual = situ3d.rasterize_soft(positions, faces.to(device), (20, 20), k=k, near=2.0, **BLUR)
    assert torch.equal(actual.faces.cpu(), expected.faces)
    assert torch.autograd.grad(actual.distances.sum(), positions)[0].isfinite().all()


@pytest.mark.parametrize("k", [1, 3])
@pytest.mark.parametrize(
    ("images", "vertices", "faces", "side"),
    [(2, 0, 0, 5), (2, 4, 0, 5), (0, 4, 2, 5), (2, 4, 2, 0)],
)
def test_empty_scenes(device, k, images, vertices, faces, side):
    positions = torch.ones(images, vertices, 4, device=device, requires_grad=True)
    faces = torch.zeros(faces, 3, dtype=torch.int32, device=device)
    fragments = situ3d.rasterize_soft(positions, faces, (side, 7), k=k)
    assert fragments.faces.shape == (images, side, 7, k)
    assert all(each.eq(-1).all() for each in fragments)
    normals = situ3d.interpolate_fragments(
        situ3d.vertex_normals(positions[..., :3], faces), fragments, faces
    )
    image = situ3d.blend(
        situ3d.phong(normals, normals, normals, eye=(0, 0, 1), light=(0, 1, 0)), fragments
    )
    assert torch.equal(image.cpu(), torch.tensor([1.0, 1, 1, 0]).expand(images, side, 7, 4))
    assert torch.autograd.grad(image.sum(), positions)[0].eq(0).all()


@pytest.mark.parametrize("cameras", [1, 3])
def test_projection(device, cameras):
    def expected(points, rotations, translations, projections):
        view = points @ rotations + translations[:, None]
        x, y, _, w = (view @ projections[:, :3] + projections[:, 3:]).unbind(-1)
        return torch.stack([-x, -y, view[..., 2], w], -1)

    shapes = (3, 2500, 3), (cameras, 3, 3), (cameras, 3), (cameras, 4, 4)
    assert_matches(project, expected, [torch.randn(shape) for shape in shapes], device)


@pytest.mark.parametrize("channels", [1, 2, 3, 4, 10])
@pytest.mark.parametrize("images", [1, 2])
def test_interpolation(device, channels, images):
    ids, faces = torch.randint(-1, 9, (2, 11, 13, 3)), torch.randint(7, (2, 8, 3))
    ids[0, 0, :3, 0] = torch.tensor([2**32, -(2**40), 2**31])
    valid = (ids >= 0) & (ids < 8)

    def actual(attributes, weights):
        fragments = situ3d.Fragments(ids.to(device), None, weights, None)
        return situ3d.interpolate_fragments(attributes, fragments, faces.to(device))

    def expected(attributes, weights):
        image = torch.arange(2).view(2, 1, 1, 1)
        corners = attributes.expand(2, -1, -1)[image[..., None], faces[image, ids * valid]]
        return (corners * weights[..., None]).sum(-2) * valid[..., None]

    assert_matches(
        actual, expected, [torch.randn(images, 7, channels), torch.randn(*ids.shape, 3)], device
    )
