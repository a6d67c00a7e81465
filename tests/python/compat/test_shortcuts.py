"""A render reads plain cameras and lights with kernels, and must get what their methods give."""

import dataclasses
from functools import partial

import pytest
import torch

import scenes
from compare import assert_all_near, assert_matches, assert_near, gradients
from shading.reference import phong, vertex_normals
from situ3d.compat.pytorch3d import renderer
from situ3d.compat.pytorch3d.structures import Meshes

SIZE = (30, 41)
IN_PIXELS = {"principal_point": [[23, 13]], "image_size": [SIZE], "in_ndc": False}
CAMERAS = [
    ("FoVPerspectiveCameras", {"fov": [50, 70], "aspect_ratio": 1.2}),
    ("FoVPerspectiveCameras", {"fov": 0.9, "aspect_ratio": [0.8, 1.1], "degrees": False}),
    ("PerspectiveCameras", {"focal_length": [1.7, 2], "principal_point": [[0.1, -0.2]]}),
    ("PerspectiveCameras", {"focal_length": [[30, 25]], **IN_PIXELS}),
    ("OrthographicCameras", {"focal_length": 0.8, "principal_point": [[0.1, 0], [0, 0.2]]}),
    ("OrthographicCameras", {"focal_length": [[12, 14], [15, 11]], **IN_PIXELS}),
]
each_camera = pytest.mark.parametrize(("kind", "intrinsics"), CAMERAS)


def two_tori(device):
    vertices, faces = scenes.to(device, *scenes.torus())
    return Meshes([vertices], [faces]).extend(2)


def posed(kind, intrinsics, device):
    rotations, translations = renderer.look_at_view_transform(2.4, 30, (20, 70))
    return kind(R=rotations, T=translations, device=device, **intrinsics)


def rasterize(cameras, meshes, **overrides):
    settings = renderer.RasterizationSettings(SIZE)
    return renderer.MeshRasterizer(cameras, settings)(meshes, **overrides)


def assert_draws_what_it_projects(cameras, device, **overrides):
    """The point that a pixel shows is projected onto the centre of that pixel."""
    meshes = two_tori(device)
    fragments = rasterize(cameras, meshes, **overrides)
    corners = meshes.verts_packed()[meshes.faces_packed()][fragments.pix_to_face]
    points = (fragments.bary_coords[..., None] * corners).sum(-2).view(2, -1, 3)
    projected = cameras.transform_points_ndc(points, **overrides)[..., :2].view(2, *SIZE, 2)
    y, x = ((side - 1 - 2 * torch.arange(side)) / min(SIZE) for side in SIZE)
    centers = torch.stack(torch.meshgrid(x, y, indexing="xy"), -1).expand(2, -1, -1, -1)
    covered = fragments.pix_to_face[..., 0].cpu() >= 0
    assert covered.sum((1, 2)).gt(50).all()
    assert_near(projected.cpu()[covered], centers[covered], 1e-4)


def lens_attribute(cameras):
    return "fov" if hasattr(cameras, "fov") else "focal_length"


@each_camera
def test_cameras_as_built_edited_and_overridden(device, kind, intrinsics):
    cameras = posed(getattr(renderer, kind), intrinsics, device)
    name = lens_attribute(cameras)
    assert_draws_what_it_projects(cameras, device)
    assert_draws_what_it_projects(cameras, device, **{name: 0.9 * getattr(cameras, name)})
    assert_draws_what_it_projects(cameras, device, K=torch.eye(4)[[1, 0, 2, 3]] @ matrix(cameras))
    setattr(cameras, name, getattr(cameras, name).clone())
    rasterize(cameras, two_tori(device))
    getattr(cameras, name).data[1] *= 1.2
    cameras.T.data[0, 0] += 0.2
    assert_draws_what_it_projects(cameras, device)


def matrix(cameras):
    return cameras.get_projection_transform().get_matrix().mT.cpu()


@each_camera
@pytest.mark.parametrize("owner", ["subclass", "instance", "patch"])
def test_a_replaced_projection_is_obeyed(device, kind, intrinsics, owner, monkeypatch):
    kind, name = getattr(renderer, kind), "get_projection_transform"
    stock = getattr(kind, name)

    def shrunk(self, **kwargs):
        return stock(self, **kwargs).scale(0.9, 0.8, 1)

    if owner == "subclass":
        kind = type("Shrunk", (kind,), {name: shrunk})
    elif owner == "patch":
        monkeypatch.setattr(kind, name, shrunk)
    cameras = posed(kind, intrinsics, device)
    if owner == "instance":
        setattr(cameras, name, partial(shrunk, cameras))
    assert_draws_what_it_projects(cameras, device)


@each_camera
def test_a_learned_lens_gets_its_gradient(device, kind, intrinsics):
    cameras, meshes = posed(getattr(renderer, kind), intrinsics, device), two_tori(device)
    name, fixed = lens_attribute(cameras), rasterize(cameras, meshes)
    setattr(cameras, name, torch.nn.Parameter(getattr(cameras, name).clone()))
    learned = rasterize(cameras, meshes)
    assert_near(learned.zbuf, fixed.zbuf, 1e-4)
    learned.zbuf.sum().backward()
    assert getattr(cameras, name).grad.ne(0).all()


@pytest.mark.parametrize("directional", [False, True])
@pytest.mark.parametrize(
    ("poses", "lamps", "surfaces"), [(2, 1, 1), (1, 2, 1), (1, 1, 2), (1, 1, 1)]
)
def test_gradients_reach_the_pose_the_light_and_the_material(
    device, directional, poses, lamps, surfaces
):
    meshes = two_tori(device)
    fragments = rasterize(posed(renderer.FoVPerspectiveCameras, {}, device), meshes)
    ids, weights = fragments.pix_to_face.cpu(), fragments.bary_coords.cpu().double()
    covered, texels = ids.view(2, -1, 1) >= 0, torch.rand(2, *SIZE, 1, 3)

    def actual(rotations, translations, source, *rest):
        cameras = renderer.PerspectiveCameras(R=rotations, T=translations, device=device)
        kind = renderer.DirectionalLights if directional else renderer.PointLights
        lights = kind(*rest[:3], source, device=device)
        materials = renderer.Materials(*rest[3:], device=device)
        colors = renderer.phong_shading(
            meshes, fragments, lights, cameras, materials, texels.to(device)
        )
        return colors.view(2, -1, 3) * covered.to(device)

    def expected(rotations, translations, source, *rest):
        eye = -(translations[:, None] @ rotations.inverse())[:, 0]
        points, normals = (
            (weights[..., None] * x[meshes.faces_packed()].cpu()[ids]).sum(-2).view(2, -1, 3)
            for x in (meshes.verts_packed(), meshes.verts_normals_packed())
        )
        colors = [light * surface for light, surface in zip(rest[:3], rest[3:6], strict=True)]
        albedo = texels.view(2, -1, 3)
        return phong(points, normals, albedo, eye, source, *colors, rest[6], directional) * covered

    pose = [torch.eye(3) + 0.3 * torch.rand(poses, 3, 3), torch.randn(poses, 3)]
    lamp = [3 * torch.randn(lamps, 3), *torch.rand(3, lamps, 3)]
    surface = [*torch.rand(3, surfaces, 3), 2 + torch.rand(surfaces)]
    assert_matches(actual, expected, [*pose, *lamp, *surface], device, 1e-3)


def test_a_replaced_camera_center_is_obeyed(device):
    class Moved(renderer.FoVPerspectiveCameras):
        def get_camera_center(self, **kwargs):
            return other.get_camera_center()

    meshes, cameras = two_tori(device), posed(renderer.FoVPerspectiveCameras, {}, device)
    other = renderer.FoVPerspectiveCameras(T=[[1, -2, 1]], device=device)
    scene = meshes, rasterize(cameras, meshes), renderer.PointLights(device=device)
    surface = renderer.Materials(shininess=2, device=device), torch.ones(2, *SIZE, 1, 3).to(device)
    moved = renderer.phong_shading(*scene, posed(Moved, {}, device), *surface)
    assert_near(moved, renderer.phong_shading(*scene, other, *surface), 1e-5)


def picture_and_gradients(render, leaves):
    picture = render()
    weights = torch.arange(picture.numel()).sin().view(picture.shape)
    return [picture, *gradients([picture], leaves, [weights])]


@pytest.mark.parametrize("learned", [(0, 1, 2, 3), (0,), (1,), (2,), (3,)])
@pytest.mark.parametrize("kind", ["PointLights", "DirectionalLights"])
def test_gouraud_shading_in_one_step(device, learned, kind):
    vertices, faces = scenes.torus()
    meshes = two_tori(device)
    cameras = posed(renderer.FoVPerspectiveCameras, {}, device)
    fragments = rasterize(cameras, meshes)
    ids, eye = fragments.pix_to_face.cpu(), cameras.get_camera_center().cpu().double()
    fixed = [vertices + 0.02 * torch.randn(2, 60, 3), torch.rand(2, 60, 3), 3 * torch.randn(1, 3)]
    fixed.append(fragments.bary_coords.cpu())

    def inputs(given):
        by_place = dict(zip(learned, given, strict=True))
        return [by_place.get(place, x.to(given[0])) for place, x in enumerate(fixed)]

    def actual(*given):
        points, albedo, source, weights = inputs(given)
        colored = Meshes(points, meshes.faces_padded(), renderer.TexturesVertex(albedo))
        lights = getattr(renderer, kind)([[0.5] * 3], [[0.3] * 3], [[0.2] * 3], source, device)
        layers = dataclasses.replace(fragments, bary_coords=weights)
        materials = renderer.Materials(shininess=3, device=device)
        return renderer.gouraud_shading(colored, layers, lights, cameras, materials)

    def expected(*given):
        points, albedo, source, weights = inputs(given)
        lighting = eye, source, *torch.tensor([0.5, 0.3, 0.2]).view(3, 1, 1), torch.tensor([3])
        normals = vertex_normals(points, faces.long())
        colors = phong(points, normals, albedo, *lighting, kind == "DirectionalLights")
        corners = colors[:, faces.long()].flatten(0, 1)[ids]
        return (weights[..., None] * corners).sum(-2) * (ids[..., None] >= 0)

    assert_matches(actual, expected, [fixed[place] for place in learned], device, 1e-3)


def silhouette_renderer(device, **settings):
    cameras = posed(renderer.FoVPerspectiveCameras, {}, device)
    rasterizer = renderer.MeshRasterizer(cameras, renderer.RasterizationSettings(SIZE, **settings))
    return renderer.MeshRenderer(
        rasterizer, renderer.SoftSilhouetteShader(renderer.BlendParams(sigma=8e-3))
    )


@pytest.mark.parametrize("layers", [1, 2, 7, 170])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"blur_radius": 0.03},
        {"blur_radius": 0.03, "clip_barycentric_coords": False},
        {"blur_radius": 0.03, "z_clip_value": 2.2, "cull_backfaces": True},
    ],
)
def test_a_silhouette_is_that_of_its_layers(device, layers, settings):
    """Each face is there twice, so that the last layer often ties with the next."""
    vertices, faces = scenes.to(device, *scenes.torus())
    vertices = (vertices + 0.02 * torch.randn(2, 60, 3).to(device)).requires_grad_()
    meshes = Meshes(vertices, faces.repeat(2, 2, 1))
    render = silhouette_renderer(device, faces_per_pixel=layers, **settings)
    leaves = [vertices, render.rasterizer.cameras.T.requires_grad_()]
    assert "Silhouette" in render(meshes).grad_fn.name()
    assert_all_near(
        picture_and_gradients(lambda: render(meshes).mul_(2), leaves),
        picture_and_gradients(lambda: 2 * render.shader(render.rasterizer(meshes), meshes), leaves),
        2e-4,
    )


@pytest.mark.parametrize("part", ["rasterizer", "shader"])
def test_hooks_see_the_steps_of_a_silhouette(part):
    render, seen = silhouette_renderer("cpu"), []
    module = getattr(render, part)
    for register in (
        module.register_forward_hook,
        module.register_forward_pre_hook,
        torch.nn.modules.module.register_module_forward_hook,
    ):
        seen.clear()
        with register(lambda called, *_: seen.append(called)):
            render(two_tori("cpu"))
        assert module in seen


def test_a_silhouette_obeys_subclasses_and_a_learned_sigma():
    class Inverted(renderer.SoftSilhouetteShader):
        def forward(self, fragments, meshes, **kwargs):
            return 1 - super().forward(fragments, meshes, **kwargs)

    render, meshes = silhouette_renderer("cpu", blur_radius=0.01), two_tori("cpu")
    plain, sigma = render(meshes), torch.tensor(8e-3, requires_grad=True)
    render(meshes, blend_params=renderer.BlendParams(sigma)).sum().backward()
    assert sigma.grad != 0
    render.shader = Inverted(render.shader.blend_params)
    assert_near(render(meshes), 1 - plain, 1e-5)


@pytest.mark.parametrize("dtype", [torch.int16, torch.int32, torch.int64, torch.float32])
def test_faces_are_counted_wherever_their_padding_begins(device, dtype):
    counts = torch.arange(40) * 7 % 19
    faces = torch.randint(5, (40, 18, 3))
    faces[torch.arange(18) >= counts[:, None]] = -1
    meshes = Meshes(torch.rand(40, 5, 3, device=device), faces.to(device, dtype))
    assert torch.equal(meshes._kernel_faces().cpu(), faces.int())
    assert meshes._first_faces().tolist() == (counts.cumsum(0) - counts).tolist()


def test_an_index_beyond_32_bits_is_not_wrapped_into_range(device):
    vertices = torch.tensor([[[-1.0, -1, 1], [3, -1, 1], [-1, 3, 1]]], device=device)
    for index, drawn in ((2, 0), (2 + 2**32, -1)):
        meshes = Meshes(vertices, torch.tensor([[[0, 1, index]]], device=device))
        assert renderer.rasterize_meshes(meshes, 2, 0, 1)[0].eq(drawn).all()
