"""Gradients, textures, normals and fragments survive being nested, joined or reordered."""

import dataclasses

import pytest
import torch
from torch.testing import assert_close

import scenes
import situ3d
from compare import assert_all_near, assert_near
from situ3d.compat.pytorch3d import renderer, transforms
from situ3d.compat.pytorch3d.structures import Meshes, join_meshes_as_batch, join_meshes_as_scene

SIZE = (24, 31)


def colored_torus(device, detail, texture="vertex", side=5, reach=1.0, **modes):
    vertices, faces = scenes.to(device, *scenes.torus(detail, detail + 3))
    uvs = 0.5 + reach * (torch.rand(len(vertices), 2, device=device) - 0.5)
    image = torch.rand(side, side + 2, 3, device=device)
    textures = {
        "vertex": lambda: renderer.TexturesVertex([torch.rand_like(vertices)]),
        "atlas": lambda: renderer.TexturesAtlas([torch.rand(len(faces), 2, 2, 3, device=device)]),
        "uv": lambda: renderer.TexturesUV([image], [faces], [uvs], **modes),
    }
    return Meshes([vertices], [faces], textures[texture]())


def camera(device, **options):
    R, T = renderer.look_at_view_transform(2.4, 30, 20)
    return renderer.FoVPerspectiveCameras(**{"R": R, "T": T, **options}, device=device)


def rasterize(meshes, cameras=None):
    cameras = camera(meshes.device) if cameras is None else cameras
    return renderer.MeshRasterizer(cameras, renderer.RasterizationSettings(SIZE))(meshes)


def shade(meshes, fragments=None, shader="HardPhongShader", cameras=None, **options):
    cameras = camera(meshes.device) if cameras is None else cameras
    fragments = rasterize(meshes, cameras) if fragments is None else fragments
    return getattr(renderer, shader)(meshes.device, cameras, **options)(fragments, meshes)


def lit_by(**light):
    return lambda mesh: shade(mesh, lights=renderer.PointLights(**light, device=mesh.device))


def seen_by(**options):
    return lambda mesh: shade(mesh, cameras=camera(mesh.device, **options))


def phong(mesh, color):
    points = mesh.verts_padded()
    return situ3d.phong(
        points, points, points.abs(), ambient=color, eye=(3, 2, 1), light=(1, 2, 3), shininess=2
    )


# Each takes three numbers, as a tensor [3] or as a tuple.
USES = {
    "light colour": lambda x: lit_by(diffuse_color=(x,)),
    "light location": lambda x: lit_by(location=[x]),
    "translation": lambda x: seen_by(T=((x[0], x[1], x[2] + 2),)),
    "eye": lambda x: seen_by(R=renderer.look_at_view_transform(eye=(x,))[0]),
    "material": lambda x: (
        lambda mesh: shade(mesh, materials=renderer.Materials((x,), device=mesh.device))
    ),
    "background": lambda x: (
        lambda mesh: shade(mesh, blend_params=renderer.BlendParams(background_color=x))
    ),
    "transform": lambda x: (
        lambda mesh: transforms.Translate(x, 0, 0, device=mesh.device).get_matrix()
    ),
    "native": lambda x: lambda mesh: phong(mesh, x),
}


@pytest.mark.parametrize("use", USES)
def test_tensors_in_a_tuple_get_their_gradient(device, use):
    mesh, numbers = colored_torus(device, 5), torch.tensor([0.2, 0.4, 0.6], device=device)
    numbers.requires_grad_()
    results = []
    for given in (numbers, tuple(numbers), (numbers[0], numbers[1:2], numbers[2])):
        picture = USES[use](given)(mesh)
        results.append([picture, *torch.autograd.grad(picture.square().sum(), numbers)])
        assert results[-1][1].any()
        assert_all_near(results[-1], results[0])


def test_an_option_that_can_have_no_gradient_says_so():
    points, radius = torch.rand(1, 9, 3), torch.tensor(0.5, requires_grad=True)
    with pytest.warns(UserWarning, match="`radius` is read as a number"):
        situ3d.ball_query(points, points, 2, radius)


def test_a_light_may_move_before_the_backward_pass(device):
    mesh, lights = colored_torus(device, 5), renderer.PointLights(device=device)
    T = torch.tensor([[0, 0, 2.4]], device=device, requires_grad=True)
    totals, expected = [], 0
    for z in (-3, 3):
        lights.location[0, 2] = z
        totals.append(shade(mesh, cameras=camera(device, T=T), lights=lights).sum())
        expected += torch.autograd.grad(totals[-1], T, retain_graph=True)[0]
    assert_near(torch.autograd.grad(sum(totals), T)[0], expected, 1e-4)


@pytest.mark.parametrize("order", [[2, 0, 1], [1, 1, 0], [2], [2, 0]])
@pytest.mark.parametrize(
    ("shader", "texture"),
    [
        ("HardPhongShader", "uv"),
        ("SoftPhongShader", "atlas"),
        ("HardGouraudShader", "vertex"),
        ("HardFlatShader", "vertex"),
    ],
)
def test_reordered_fragments_are_shaded_in_that_order(device, shader, texture, order):
    meshes = join_meshes_as_batch([colored_torus(device, n, texture, side=n) for n in (4, 7, 5)])
    whole = rasterize(meshes)
    picked = type(whole)(*(x[order] for x in dataclasses.astuple(whole)))
    assert_near(shade(meshes, picked, shader), shade(meshes, whole, shader)[order], 1e-5)


def test_fragments_edited_in_place_to_show_two_meshes(device):
    meshes = join_meshes_as_batch([colored_torus(device, n, "uv") for n in (4, 7)])
    fragments = rasterize(meshes)
    expected = shade(meshes, fragments)
    for layer in (expected, *vars(fragments).values()):
        layer[:, :12] = layer[:, :12].flip(0)
    assert_near(shade(meshes, fragments), expected, 1e-5)


each_mode = pytest.mark.parametrize(
    "modes",
    [
        {"padding_mode": padding, "align_corners": aligned, "sampling_mode": sampling}
        for padding in ("border", "zeros", "reflection")
        for aligned in (True, False)
        for sampling in ("bilinear", "nearest")
    ],
    ids=lambda modes: "-".join(map(str, modes.values())),
)


@each_mode
def test_maps_of_different_sizes_keep_their_texels_in_a_batch(device, modes):
    meshes = [colored_torus(device, 5, "uv", side, reach=2, **modes) for side in (3, 8)]
    batch = join_meshes_as_batch(meshes)
    assert_near(shade(batch), torch.cat([shade(each) for each in meshes]), 1e-5)
    corners = torch.cat([each.textures.faces_verts_textures_packed() for each in meshes])
    assert_near(batch.textures.faces_verts_textures_packed(), corners, 1e-5)


@each_mode
def test_coordinates_beyond_a_map_keep_their_colours_in_a_scene(device, modes):
    meshes = [colored_torus(device, 5, "uv", side, reach=6, **modes) for side in (3, 8, 1)]
    corners = torch.cat([each.textures.faces_verts_textures_packed() for each in meshes])
    joined = join_meshes_as_scene(meshes).textures.faces_verts_textures_packed()
    assert_close(joined, corners, atol=1e-4, rtol=0)


def test_coordinates_too_far_beyond_a_map_are_refused():
    with pytest.raises(ValueError, match="`verts_uvs` reach too far"):
        join_meshes_as_scene([colored_torus("cpu", 4, "uv", reach=1e30) for _ in range(2)])


def test_given_normals_survive_joining_and_picking(device):
    plain = colored_torus(device, 4)
    normals = torch.rand_like(plain.verts_packed())
    given = Meshes(plain.verts_list(), plain.faces_list(), plain.textures, verts_normals=[normals])
    expected = torch.cat([normals, plain.verts_normals_packed()])
    for join in (join_meshes_as_batch, join_meshes_as_scene):
        assert_close(join([given, plain]).verts_normals_packed(), expected)
        assert not join([plain, plain]).has_verts_normals()
    part = given.submeshes([[torch.tensor([3])]])
    assert_close(part.verts_normals_packed(), normals[plain.faces_packed()[3].sort().values])
