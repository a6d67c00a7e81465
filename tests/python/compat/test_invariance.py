"""The drop-ins in another unit or at another origin, where upstream's constants would show."""

import numpy as np
import pytest
import torch
from torch.testing import assert_close

import scenes
from compare import as_list, assert_all_near, assert_near
from situ3d.compat import ffb6d, softsplat
from situ3d.compat.mmcv import ops as mmcv
from situ3d.compat.pointnet2_ops import pointnet2_modules, pointnet2_utils
from situ3d.compat.pytorch3d import loss, ops, renderer
from situ3d.compat.pytorch3d.structures import Meshes

SURVEY = torch.tensor([4.3e5, 5.1e6, 240.0], dtype=torch.float64)
each_unit = pytest.mark.parametrize("unit", [2.0**-24, 2.0**-14, 2.0**17])


def torus(device):
    vertices, faces = scenes.to(device, *scenes.torus(6, 9))
    return (vertices.double() * 2**12 + 99 * torch.rand_like(vertices)).round() / 2**12, faces


def sampled(mesh):
    torch.manual_seed(0)
    return ops.sample_points_from_meshes(mesh, 50, return_normals=True)


# With the power of the unit that each result has.
OF_MESHES = {
    "edge": (loss.mesh_edge_loss, 2),
    "uniform": (loss.mesh_laplacian_smoothing, 1),
    "cot": (lambda mesh: loss.mesh_laplacian_smoothing(mesh, "cot"), 1),
    "cotcurv": (lambda mesh: loss.mesh_laplacian_smoothing(mesh, "cotcurv"), -1),
    "consistency": (loss.mesh_normal_consistency, 0),
    "face_normals": (Meshes.faces_normals_packed, 0),
    "vertex_normals": (Meshes.verts_normals_packed, 0),
    "areas": (Meshes.faces_areas_packed, 2),
    "sampled_normals": (lambda mesh: sampled(mesh)[1], 0),
}


def with_gradient(function, vertices):
    vertices = vertices.detach().requires_grad_()
    value = function(vertices)
    weights = torch.arange(value.numel(), device=value.device).cos().view(value.shape)
    return value, torch.autograd.grad((value * weights).sum(), vertices)[0]


@each_unit
@pytest.mark.parametrize("name", OF_MESHES)
def test_the_unit_of_a_mesh(device, name, unit):
    (function, power), (vertices, faces) = OF_MESHES[name], torus(device)
    scaled, plain = (
        with_gradient(
            lambda x, u=u: function(Meshes([x * u], [faces])) / u**power, vertices.float()
        )
        for u in (unit, 1)
    )
    assert_all_near(scaled, plain)


@pytest.mark.parametrize("name", OF_MESHES)
def test_a_mesh_in_survey_coordinates(device, name):
    (function, _), (vertices, faces) = OF_MESHES[name], torus(device)
    far, near = (
        with_gradient(lambda x: function(Meshes([x], [faces])), each)
        for each in (vertices + SURVEY.to(device), vertices)
    )
    assert_all_near(far, near)


def test_samples_of_a_mesh_in_survey_coordinates(device):
    vertices, faces = torus(device)
    far = sampled(Meshes([vertices + SURVEY.to(device)], [faces]))[0] - SURVEY.to(device)
    assert_near(far, sampled(Meshes([vertices], [faces]))[0], 1e-5)


def test_a_laplacian_that_depends_on_the_origin_warns():
    mesh = Meshes([torch.rand(4, 3)], [torch.tensor([[0, 1, 2]])])
    with pytest.warns(UserWarning, match="in no face"):
        loss.mesh_laplacian_smoothing(mesh)


def test_rendering_warns_of_survey_coordinates():
    vertices, faces = torus("cpu")
    rasterizer = renderer.MeshRasterizer(renderer.PerspectiveCameras(T=-SURVEY[None]))
    with pytest.warns(UserWarning, match="`verts` lie so far"):
        rasterizer(Meshes([vertices + SURVEY], [faces]))


def propagated(points, _):
    spread = pointnet2_modules.PointnetFPModule([1])
    spread.mlp = torch.nn.Identity()
    features = torch.arange(20.0, device=points.device).expand(2, 1, 20)
    return spread(points[:, 20:].contiguous(), points[:, :20].contiguous(), None, features)


def aligned(points, _):
    transform = ops.corresponding_points_alignment(points, 3 * points.flip(2), None, True, True)
    return transform.R, transform.s


def stacked_balls(points, unit):
    counts, flat = torch.tensor([120, 80], device=points.device), points.flatten(0, 1)
    return mmcv.ball_query(0, 0.1 * unit, 5, flat, flat, counts, counts)


def in_boxes(points, unit):
    shape = torch.tensor([0.2 * unit, 0.3 * unit, unit / 4, 0.4]).to(points).expand(2, 5, 4)
    return mmcv.points_in_boxes_all(points, torch.cat([points[:, :5], shape], 2))


def on_arrays(function):
    return lambda x, u: torch.from_numpy(function(x.cpu().numpy(), u))


OF_CLOUDS = {
    "mmcv.knn": lambda x, u: mmcv.knn(4, x.mT, transposed=True),
    "mmcv.stacked": stacked_balls,
    "mmcv.boxes": in_boxes,
    "mmcv.group": lambda x, u: mmcv.QueryAndGroup(0.2 * u, 4, normalize_xyz=True)(x, x[:, :9]),
    "pointnet2.sample": lambda x, u: pointnet2_utils.furthest_point_sample(x + u, 20),
    "pointnet2.propagate": propagated,
    "knn_points": lambda x, u: ops.knn_points(x, x, K=3).idx,
    "ball_query": lambda x, u: (ops.ball_query(x, x, K=1, radius=u).knn - x[:, :, None]) / u,
    "sample": lambda x, u: (ops.sample_farthest_points(x, K=9)[0] - x[:, :1]) / u,
    "chamfer": lambda x, u: loss.chamfer_distance(x[:, :50], x[:, 50:])[0] / u / u,
    "normals": lambda x, u: ops.estimate_pointcloud_normals(x, 9),
    "alignment": aligned,
    "ffb6d.knn": on_arrays(lambda x, u: ffb6d.knn_search(x, x, 3)),
    "ffb6d.fit": on_arrays(lambda x, u: ffb6d.best_fit_transform(x[0], x[1])[:, :3]),
    "ffb6d.grid": on_arrays(
        lambda x, u: np.diff(ffb6d.grid_subsampling.compute(x[0], sampleDl=u / 4), axis=0) / u
    ),
    "ffb6d.vote": lambda x, u: (ffb6d.MeanShiftTorch(u).fit(x[0])[0] - x[0, 0]) / u,
}


def cloud(device):
    return (torch.randint(2**14, (2, 100, 3)).double() / 2**15).to(device)


@each_unit
@pytest.mark.parametrize("name", OF_CLOUDS)
def test_the_unit_of_a_cloud(device, name, unit):
    points, function = cloud(device).float(), OF_CLOUDS[name]
    assert_all_near(as_list(function(points * unit, unit)), as_list(function(points, 1)))


@pytest.mark.parametrize("name", OF_CLOUDS)
def test_a_cloud_in_survey_coordinates(device, name):
    points, function = cloud(device), OF_CLOUDS[name]
    assert_all_near(as_list(function(points + SURVEY.to(device), 1)), as_list(function(points, 1)))


@each_unit
def test_the_length_of_normals_in_the_chamfer_loss(device, unit):
    x, y, ours, theirs = torch.randn(4, 2, 30, 3, device=device)
    scaled, plain = (
        loss.chamfer_distance(x, y, x_normals=ours * u, y_normals=theirs * u)[1] for u in (unit, 1)
    )
    assert_close(scaled, plain)


@each_unit
def test_the_unit_of_a_camera_pose(unit):
    eye, at, up = torch.randn(3, 4, 3)
    R, T = renderer.look_at_view_transform(eye=eye * unit, at=at * unit, up=up * unit**2)
    assert_close((R, T / unit), renderer.look_at_view_transform(eye=eye, at=at, up=up))


def two_cards(device, depth):
    """A red one in front of a blue one."""
    card = torch.tensor([[-3.0, -3, 1], [3, -3, 1], [0, 3, 1]], device=device)
    colors = torch.eye(3, device=device)[[0, 0, 0, 2, 2, 2]]
    vertices, faces = torch.cat([card, 2.5 * card]) * depth, torch.arange(6, device=device)
    return Meshes([vertices], [faces.view(2, 3)], renderer.TexturesVertex([colors]))


def center_color(shader, cameras, meshes, **keywords):
    device = meshes.device
    lights = renderer.AmbientLights(device=device)
    return renderer.MeshRenderer(
        renderer.MeshRasterizer(cameras, renderer.RasterizationSettings(9, faces_per_pixel=2)),
        getattr(renderer, shader)(device, cameras, lights),
    )(meshes, **keywords)[0, 4, 4].cpu()


@pytest.mark.parametrize("shader", ["SoftPhongShader", "SoftGouraudShader"])
@pytest.mark.parametrize(
    ("kind", "depth"),
    [
        *(("PerspectiveCameras", depth) for depth in (1e-3, 30, 100, 300, 1e6)),
        ("OrthographicCameras", 300),
        ("FoVPerspectiveCameras", 300),
    ],
)
def test_a_default_far_plane_hides_nothing(device, shader, kind, depth):
    color = center_color(shader, getattr(renderer, kind)(device=device), two_cards(device, depth))
    assert_close(color, torch.tensor([1.0, 0, 0, 1]), atol=1e-5, rtol=0)


def test_a_chosen_far_plane_is_obeyed(device):
    meshes, kind = two_cards(device, 300), renderer.FoVPerspectiveCameras
    assert center_color("SoftPhongShader", kind(zfar=200, device=device), meshes).eq(1).all()
    assert center_color("SoftPhongShader", kind(device=device), meshes, zfar=100.0).eq(1).all()


@pytest.mark.parametrize("suffix", ["", "-zeroeps"])
@pytest.mark.parametrize(
    ("mode", "change"),
    [
        *(("soft", lambda metric, by=by: metric + by) for by in (-200, -20, -8, 200)),
        ("linear", lambda metric: metric * 1e-9),
    ],
)
def test_the_level_of_a_splat_metric(device, mode, change, suffix):
    image, metric = (0.5 + torch.rand(2, 4, 9, 11, device=device)).split([3, 1], 1)
    flow = torch.full((2, 2, 9, 11), 0.4, device=device)
    one_changed = torch.cat([change(metric[:1]), metric[1:]])
    changed, plain = (
        softsplat.softsplat(image, flow, x, mode + suffix) for x in (one_changed, metric)
    )
    assert_near(changed, plain, 1e-4)
