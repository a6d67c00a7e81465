import pytest
import torch

import scenes
import situ3d
from compare import assert_matches, assert_near
from raster import reference

SCENES = {
    "torus": lambda: scenes.torus_views(),
    "small faces": lambda: scenes.soup(200, 0.04),
    "large faces": lambda: scenes.soup(20, 0.8),
    "near and far planes": lambda: scenes.torus_views(near=2.3, far=2.9),
    "behind the camera": lambda: scenes.soup(30, 1.5, distance=0.3, focal=1.0, near=0.1),
    "far off screen": lambda: scenes.soup(60, 2.0, focal=3000.0),
}


def face_ids(raster):
    return raster.samples[..., 3].long().cpu() - 1


def layers(positions, faces, resolution, count):
    rasters = [situ3d.rasterize(positions, faces, resolution)]
    while len(rasters) < count:
        rasters.append(situ3d.rasterize(positions, faces, resolution, behind=rasters[-1]))
    return rasters


@pytest.mark.parametrize("scene", SCENES)
def test_each_layer_shows_the_faces_that_brute_force_finds(device, scene):
    positions, faces = SCENES[scene]()
    rasters = layers(*scenes.to(device, positions, faces), (75, 101), 3)
    assert rasters[1].covered.any()
    for layer, raster in enumerate(rasters):
        ids, stable = reference.visible_faces(positions, faces, (75, 101), layer)
        assert stable.float().mean() > 0.9
        assert torch.equal(face_ids(raster)[stable], ids[stable])


@pytest.mark.parametrize("cull", [False, True])
@pytest.mark.parametrize("scene", SCENES)
def test_few_faces_are_drawn_exactly_as_among_many(device, scene, cull):
    """The GPU has a schedule for each."""
    positions, faces = SCENES[scene]()
    few, many = faces[:128], torch.cat([faces[:128], faces.new_zeros(200, 3)])
    alone, among = (
        situ3d.rasterize(*scenes.to(device, positions, each), (275, 301), cull_backfaces=cull)
        for each in (few, many)
    )
    assert alone.covered.any()
    assert torch.equal(alone.samples, among.samples)
    assert torch.equal(alone.derivatives, among.derivatives)


@pytest.mark.gpu
@pytest.mark.parametrize("length", [0.05, 0.2, 2])
def test_slivers_of_any_slope_cover_the_same_pixels_on_every_back_end(length):
    corners = (
        torch.rand(3000, 1, 2) * 2 - 1 + torch.randn(3000, 1, 2) * torch.rand(3000, 3, 1) * length
    )
    corners = corners + torch.randn(3000, 3, 2) * 0.004
    corners[::2] = ((corners[::2] * 256).round() + 0.5) / 256  # Edges through pixel centres.
    positions = torch.cat([corners, torch.rand(3000, 3, 1), torch.ones(3000, 3, 1)], -1).view(-1, 4)
    faces = torch.arange(9000).view(-1, 3)
    ids = [
        face_ids(situ3d.rasterize(*scenes.to(device, positions, faces), (512, 512)))
        for device in ("cpu", "cuda")
    ]
    assert torch.equal(*ids)


def assert_same_on_every_back_end(corners, resolution, count=1):
    positions = torch.cat([corners, torch.ones_like(corners[..., :1])], -1).flatten(-3, -2)
    faces = torch.arange(positions.shape[-2]).view(-1, 3)
    on_cpu, on_gpu = (
        layers(*scenes.to(device, positions, faces), resolution, count)
        for device in ("cpu", "cuda")
    )
    assert on_cpu[-1].covered.any()
    for a, b in zip(on_cpu, on_gpu, strict=True):
        assert torch.equal(a.samples, b.samples.cpu())


@pytest.mark.gpu
@pytest.mark.parametrize("resolution", [(300, 517), (40, 30000)])
@pytest.mark.parametrize("reach", [1, 2, 100])
def test_long_slivers_that_cross_in_depth_and_leave_the_image(resolution, reach):
    ends = (torch.rand(2, 2000, 1, 3) * 2 - 1) * torch.tensor([reach, 1, 1.2])
    corners = ends[0].lerp(ends[1], torch.tensor([[0.0], [1], [0.3]]))
    widths = torch.randn(2000, 3, 3) * torch.rand(2000, 1, 1) * 4
    corners += widths / torch.tensor([resolution[1], resolution[0], 1000])
    assert_same_on_every_back_end(corners, resolution, 2)


@pytest.mark.gpu
@pytest.mark.parametrize("depths", ["crossing", "clipped", "equal", "in two planes"])
def test_faces_that_hide_whole_tiles(depths):
    """The GPU skips what lies behind them."""
    corners = torch.rand(2, 600, 3, 3) * 2.4 - 1.2
    corners[..., 2] = {
        "crossing": corners[..., 2] / 2,
        "clipped": corners[..., 2] * 2,
        "equal": 0.25,
        "in two planes": torch.randint(2, (600, 1)) / 2 + corners[..., 0] / 7,
    }[depths]
    assert_same_on_every_back_end(corners, (333, 270), 2)


@pytest.mark.parametrize("scene", SCENES)
def test_values_and_gradients(device, scene):
    positions, faces = SCENES[scene]()
    ids, stable = reference.visible_faces(positions, faces, (37, 70))

    def ours(positions):
        samples, derivatives = situ3d.rasterize(positions, faces.to(device), (37, 70))
        return [part[stable] for part in (samples[..., :2], samples[..., 2:3], derivatives)]

    def theirs(positions):
        return [part[stable] for part in reference.samples(positions, faces, ids)]

    assert_matches(ours, theirs, [positions], device, 2e-3)


def test_gradient_of_the_derivatives_alone(device):
    positions, faces = scenes.torus_views()
    ids, stable = reference.visible_faces(positions, faces, (40, 40))
    assert_matches(
        lambda p: situ3d.rasterize(p, faces.to(device), (40, 40)).derivatives[stable],
        lambda p: reference.samples(p, faces, ids)[2][stable],
        [positions],
        device,
        2e-3,
    )


@pytest.mark.parametrize("spacing", [1, 3, 40, 100])
def test_pixels_on_edges_and_vertices_belong_to_exactly_one_face(device, spacing):
    steps = (torch.arange(-spacing, 128 + 2 * spacing, spacing) + 0.5) / 64 - 1
    positions, faces = scenes.sheet(steps, steps)
    faces[::3] = faces[::3].flip(1)
    first, second = layers(*scenes.to(device, positions, faces), (128, 128), 2)
    assert first.covered.all()
    assert not second.covered.any()


@pytest.mark.parametrize("near", [0.05, 1e-4])
def test_a_surface_around_the_camera_is_watertight(device, near):
    """Its faces are small, large, beyond the guard band and behind the camera."""
    vertices, faces = scenes.torus(12, 24)
    vertices = vertices - torch.tensor([0.7, 0.0, 0.0])
    positions = scenes.views(vertices, 40, distance=0.0, focal=0.4, near=near)
    rasters = layers(*scenes.to(device, positions, faces), (150, 170), 6)
    assert (sum(raster.covered.int() for raster in rasters) % 2 == 1).all()


def test_a_fan_from_a_pixel_centre_to_infinity_covers_each_pixel_once(device):
    angles = torch.arange(7) * (2 * torch.pi / 7)
    rim = torch.stack([angles.cos(), angles.sin(), 0 * angles, 0 * angles], -1)
    positions = torch.cat([rim, torch.tensor([[1 / 64, 1 / 64, 0, 1]])])
    faces = torch.tensor([[7, k, (k + 1) % 7] for k in range(7)])
    first, second = layers(*scenes.to(device, positions, faces), (64, 64), 2)
    assert first.covered.all()
    assert not second.covered.any()


@pytest.mark.parametrize("size", [8, 200])
def test_coincident_faces_peel_in_index_order(device, size):
    positions = torch.tensor([[-1, -1, 0.3, 1], [4, -1, 0.1, 1], [-1, 4, 0.2, 1]], device=device)
    faces = torch.tensor([[0, 1, 2]] * 3, device=device)
    found = [face_ids(r).unique().tolist() for r in layers(positions, faces, (size, size), 5)]
    assert found == [[0], [1], [2], [-1], [-1]]


@pytest.mark.parametrize("size", [16, 300])
def test_culling_keeps_counter_clockwise_faces(device, size):
    positions, faces = scenes.to(device, *scenes.sheet(*[torch.linspace(-1, 1, 3)] * 2))
    assert situ3d.rasterize(positions, faces, (size, size), cull_backfaces=True).covered.all()
    reverse = situ3d.rasterize(positions, faces.flip(1), (size, size), cull_backfaces=True)
    assert not reverse.covered.any()


def test_ranges_draw_their_own_faces_and_share_a_gradient(device):
    positions, faces = scenes.to(device, *scenes.soup(90, 0.5, images=1))
    positions.requires_grad_()
    ranges = [(first, (first * 7) % 21) for first in range(70)]
    together = situ3d.rasterize(positions[0], faces, (20, 90), ranges=torch.tensor(ranges)).samples
    alone = torch.cat(
        [situ3d.rasterize(positions, faces[a : a + n], (20, 90)).samples for a, n in ranges]
    )
    assert torch.equal(together[..., :3], alone[..., :3])
    offsets = torch.tensor(ranges, device=device)[:, 0, None, None]
    assert torch.equal(together[..., 3], alone[..., 3] + offsets * (alone[..., 3] > 0))
    assert_near(*(torch.autograd.grad(x.sum(), positions)[0] for x in (together, alone)), 1e-4)


@pytest.mark.parametrize("shape", [(2, 0, 0), (2, 5, 0), (2, 0, 4), (0, 5, 4)])
def test_empty_input_gives_background(device, shape):
    images, vertices, face_count = shape
    positions = torch.rand(images, vertices, 4, device=device, requires_grad=True)
    faces = torch.zeros(face_count, 3, dtype=torch.int32, device=device)
    raster = situ3d.rasterize(positions, faces, (5, 7))
    color = situ3d.antialias(situ3d.interpolate(positions, raster, faces), raster, positions, faces)
    assert color.shape == raster.samples.shape == (images, 5, 7, 4)
    assert not color.any()
    assert not raster.samples.any()
    assert torch.equal(torch.autograd.grad(color.sum(), positions)[0], 0 * positions)


def test_bad_faces_are_skipped(device):
    positions, faces = scenes.torus_views()
    wild = torch.tensor([[[x, 0.5, 0, 1] for x in (torch.nan, torch.inf)] + [[0, 0, torch.nan, 1]]])
    wild = torch.cat([positions, wild.expand(2, -1, -1)], 1).to(device).requires_grad_()
    indices = [1_112_276_992, -1, -(2**31), 2**32 + 20, 63, 60, 61, 62]
    all_faces = torch.cat([faces, torch.tensor([[0, 35, index] for index in indices])]).to(device)
    raster = situ3d.rasterize(wild, all_faces, (40, 40))
    expected = situ3d.rasterize(*scenes.to(device, positions, faces), (40, 40))
    assert torch.equal(raster.samples, expected.samples)
    color = situ3d.antialias(raster.samples, raster, wild, all_faces)
    assert torch.autograd.grad(color.sum(), wild)[0].isfinite().all()


def test_extreme_coordinates_give_finite_samples(device):
    magnitudes = 10 ** torch.empty(4, 300, 4).uniform_(-44, 38).double()
    positions = (torch.randn(4, 300, 4) * magnitudes.where(torch.rand(4, 300, 4) < 0.4, 1)).float()
    faces = torch.randint(300, (500, 3))
    for raster in layers(*scenes.to(device, positions, faces), (70, 90), 2):
        assert raster.covered.any()
        assert raster.samples.isfinite().all()
        assert raster.derivatives.isfinite().all()


@pytest.mark.parametrize("width", [0, 1e-3, 0.05])
def test_slivers_give_points_at_their_pixels_and_bounded_gradients(device, width):
    start, end = torch.rand(2, 5000, 1, 2) * 2 - 1
    corners = start.lerp(end, torch.rand(5000, 3, 1)) + torch.randn(5000, 3, 2) * width / 128
    positions = torch.cat([corners, 0 * corners + torch.tensor([0.5, 1])], -1).view(-1, 4)
    positions = (positions * (1 + torch.rand(15000, 1))).to(device).requires_grad_()
    faces = torch.arange(15000, device=device).view(-1, 3)
    raster = situ3d.rasterize(positions, faces, (256, 256))
    covered = raster.covered[0, ..., 0].cpu()
    assert covered.sum() > 20
    points = situ3d.interpolate(positions, raster, faces)[0].cpu()[covered]
    error = points[:, :2] / points[:, 3:] - reference.pixel_centers(256, 256)[covered][:, :2]
    assert error.abs().max() * 128 < 1.5
    assert (raster.samples[0, ..., 2].cpu()[covered] - 0.5).abs().max() < 1e-5
    assert torch.autograd.grad(raster.samples.sum(), positions)[0].abs().max() < 1e6


def test_a_distant_dense_mesh_loses_no_face(device):
    """80,000 faces within a few pixels, each in front of those before it."""
    positions, faces = scenes.sheet(*[torch.tensor([-0.1, 0.1])] * 2)
    positions = positions.repeat(40_000, 1, 1)
    positions[..., 2] = torch.linspace(0.9, -0.9, 40_000)[:, None]
    faces = (faces + 4 * torch.arange(40_000)[:, None, None]).flatten(0, 1)
    raster = situ3d.rasterize(positions.view(-1, 4).to(device), faces.to(device), (40, 40))
    assert face_ids(raster).unique().tolist() == [-1, 79_998, 79_999]


@pytest.mark.parametrize(
    ("cells", "resolution"),
    [(500, (4096, 4096)), (20, (300, 419)), (3, (5, 32768)), (40, (16384, 9)), (2, (1, 1))],
)
def test_large_and_odd_images_have_no_seams(device, cells, resolution):
    positions, faces = scenes.to(device, *scenes.sheet(*[torch.linspace(-1, 1, cells + 1)] * 2))
    raster = situ3d.rasterize(positions, faces, resolution, derivatives=False)
    assert raster.derivatives is None
    found = situ3d.interpolate(positions[..., :2], raster, faces)[0].cpu()
    error = (found - reference.pixel_centers(*resolution)[..., :2]).abs().max()
    assert error < 0.02 / min(resolution)


@pytest.mark.gpu
def test_the_full_size_that_is_promised():
    positions, faces = scenes.to("cuda", *scenes.sheet(*[torch.linspace(-1, 1, 4)] * 2))
    if torch.cuda.mem_get_info()[0] < 14 * 2**30:
        pytest.skip("needs 14 GiB of GPU memory")
    raster = situ3d.rasterize(positions, faces, (16384, 16384))
    assert raster.covered.all()
    assert raster.samples[0, -1, 0, 3] == 14


def test_ids_above_2_to_the_24_stay_exact(device):
    positions, few = scenes.to(device, *scenes.torus_views(1))
    faces = torch.cat([few.new_zeros(2**24 - 50, 3), few])
    raster, expected = (situ3d.rasterize(positions, f, (48, 48)) for f in (faces, few))
    color = situ3d.interpolate(positions, raster, faces)
    assert torch.equal(color, situ3d.interpolate(positions, expected, few))
    assert torch.equal(
        situ3d.antialias(color, raster, positions, faces),
        situ3d.antialias(color, expected, positions, few),
    )


def test_more_images_than_a_grid_axis_holds(device):
    positions, faces = scenes.to(device, *scenes.soup(4, 1.0, images=7))
    expected = situ3d.rasterize(positions, faces, (2, 3)).samples
    many = situ3d.rasterize(positions.repeat(10_000, 1, 1), faces, (2, 3)).samples
    assert torch.equal(many, expected.repeat(10_000, 1, 1, 1))


@pytest.mark.gpu
@pytest.mark.parametrize("scene", SCENES)
def test_cpu_and_gpu_write_the_same_values(scene):
    positions, faces = SCENES[scene]()
    on_gpu = layers(positions.cuda(), faces.cuda(), (333, 517), 3)
    for cpu, gpu in zip(layers(positions, faces, (333, 517), 3), on_gpu, strict=True):
        assert torch.equal(cpu.samples, gpu.samples.cpu())
        assert torch.equal(cpu.derivatives, gpu.derivatives.cpu())
