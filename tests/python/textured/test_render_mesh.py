"""`render_mesh` against the steps that it stands for, which have float64 references."""

import pytest
import torch

import scenes
import situ3d
from compare import assert_all_near, assert_near
from operator_table import evaluate

SIZE = (61, 83)
SCENES = {
    "torus": lambda: scenes.torus_views(distance=1.4),
    "soup": lambda: scenes.soup(150, 0.2),
    "few_faces": lambda: scenes.soup(9, 0.6),
}


def fused(positions, faces, uvs, uv_faces, attributes, textures, size=SIZE, **options):
    images = situ3d.render_mesh(
        positions,
        faces,
        size,
        attributes=attributes,
        textures=textures,
        uvs=uvs,
        uv_faces=uv_faces,
        return_coverage=True,
        **options,
    )
    return [*images.attributes, *images.textures, images.coverage]


def in_steps(positions, faces, uvs, uv_faces, attributes, textures, size=SIZE, **options):
    antialias = options.pop("antialias", True)
    raster = situ3d.rasterize(positions, faces, size)
    lookups = situ3d.interpolate_with_derivatives(uvs, raster, uv_faces)
    images = [situ3d.interpolate(each, raster, faces) for each in attributes]
    images += [situ3d.sample_texture(x, *lookups, **options) * raster.covered for x in textures]
    images.append(raster.covered.float())
    return [situ3d.antialias(x, raster, positions, faces) if antialias else x for x in images]


def compare(device, scene, attribute_channels, texture_shapes, **options):
    positions, faces = scene
    mesh = [positions, faces, 1.4 * torch.rand(77, 2) - 0.2, torch.randint(77, faces.shape)]
    attributes = [torch.rand(positions.shape[1], count) for count in attribute_channels]
    inputs = scenes.to(device, *mesh, *attributes, *map(torch.rand, texture_shapes))

    def results(render):
        def function(*tensors):
            layers = tensors[4:]
            count = len(attributes)
            *images, coverage = render(*tensors[:4], layers[:count], layers[count:], **options)
            return [*images, coverage if options.get("antialias", True) else coverage.detach()]

        return evaluate(function, inputs)

    assert_all_near(results(fused), results(in_steps))


@pytest.mark.parametrize("antialias", [False, True])
@pytest.mark.parametrize("scene", SCENES)
def test_a_material(device, scene, antialias):
    textures = [(37, 50, 3), (2, 16, 64, 4), (8, 8, 1)]
    compare(device, SCENES[scene](), [3, 2], textures, antialias=antialias)


@pytest.mark.parametrize("boundary", ["wrap", "clamp", "zero"])
def test_boundaries(device, boundary):
    compare(device, SCENES["torus"](), [], [(32, 32, 3)], boundary=boundary)


@pytest.mark.parametrize(("attributes", "textures"), [(0, 0), (1, 0), (13, 1), (2, 9)])
@pytest.mark.parametrize("exact", [False, True])
def test_any_number_of_layers(device, attributes, textures, exact, request):
    if exact:
        request.getfixturevalue("deterministic")
    shapes = [(4 + side, 8, 1 + side) for side in range(textures)]
    compare(device, SCENES["torus"](), range(1, attributes + 1), shapes)


def test_an_image_large_enough_for_tall_tiles_of_silhouettes(device):
    compare(device, scenes.soup(150, 0.2, images=1), [1], [(16, 16, 3)], size=(700, 801))


def test_coverage_is_exactly_one_inside(device):
    positions, faces = scenes.to(device, *SCENES["soup"]())
    images = situ3d.render_mesh(positions, faces, SIZE, return_coverage=True, return_raster=True)
    background = (~images.raster.covered[..., 0]).float()
    inside = torch.max_pool2d(background, 3, 1, 1) == 0
    assert inside.sum() > 1000
    assert (images.coverage[inside] == 1).all()
    assert torch.equal(images.raster.samples, situ3d.rasterize(positions, faces, SIZE).samples)


def test_attributes_with_faces_of_their_own(device):
    positions, faces = scenes.to(device, *SCENES["torus"]())
    per_face = torch.arange(len(faces), device=device)[:, None].expand(-1, 3).clone()
    per_face[:10, 1] = -1
    attributes = [torch.rand(len(faces), 3, device=device), positions[..., :3]]
    images = situ3d.render_mesh(
        positions,
        faces,
        SIZE,
        attributes=attributes,
        attribute_faces=[per_face, None],
        antialias=False,
    )
    raster = situ3d.rasterize(positions, faces, SIZE)
    expected = map(situ3d.interpolate, attributes, [raster] * 2, [per_face, faces])
    assert_all_near(images.attributes, list(expected))


def test_mipmaps_may_be_given_for_some_textures(device):
    positions, faces = scenes.to(device, *SCENES["torus"]())
    uvs, texture = scenes.to(device, 9 * torch.rand(60, 2), torch.rand(64, 64, 3))
    mipmaps = [situ3d.build_mipmaps(texture, max_level=0), None]
    layers = {"textures": [texture, texture], "mipmaps": mipmaps}
    images = situ3d.render_mesh(positions, faces, SIZE, **layers, uvs=uvs, antialias=False)
    raster = situ3d.rasterize(positions, faces, SIZE)
    uv, slopes = situ3d.interpolate_with_derivatives(uvs, raster, faces)
    expected = [
        situ3d.sample_texture(texture, uv, each) * raster.covered for each in (None, slopes)
    ]
    assert_all_near(images.textures, expected)


def small_step(device):
    positions, faces = scenes.to(device, *SCENES["torus"]())
    leaves = [
        positions,
        *scenes.to(device, torch.rand(60, 2), torch.rand(60, 3), torch.rand(8, 8, 3)),
    ]
    positions, uvs, attribute, texture = (each.requires_grad_() for each in leaves)
    layers = [attribute, attribute.detach()], [texture, texture.detach()]
    return leaves, (positions, faces, uvs, faces, *layers)


@pytest.mark.parametrize("used", range(5))
def test_only_what_a_used_image_depends_on_gets_a_gradient(device, used):
    leaves, arguments = small_step(device)
    ours, expected = (
        torch.autograd.grad(render(*arguments)[used].square().sum(), leaves, allow_unused=True)
        for render in (fused, in_steps)
    )
    assert [each is None for each in ours] == [each is None for each in expected]
    for a, b in zip(ours, expected, strict=True):
        if b is not None:
            assert_near(a, b, 1e-4)


def test_it_is_one_node_that_keeps_five_bytes_a_pixel(device):
    leaves, arguments = small_step(device)
    kept = []
    with torch.autograd.graph.saved_tensors_hooks(lambda x: kept.append(x) or x, lambda x: x):
        images = fused(*arguments)
    (node,) = {image.grad_fn for image in images}
    assert {id(source.variable) for source, _ in node.next_functions if source} == set(
        map(id, leaves)
    )
    assert sum(x.nbytes for x in kept if x.shape[1:3] == SIZE) == 5 * images[-1].numel()


def test_images_may_be_edited_in_place(device):
    leaves, arguments = small_step(device)
    ours, expected = (
        torch.autograd.grad(sum(x.mul_(2).sum() for x in render(*arguments)), leaves)
        for render in (fused, in_steps)
    )
    assert_all_near(ours, expected, 2e-4)


@pytest.mark.parametrize(
    ("culprit", "changes"),
    [
        ("uvs", {"uvs": None}),
        ("textures", {"textures": torch.rand(2, 4, 4, 3)}),
        ("textures", {"textures": [torch.rand(0, 4, 3)]}),
        ("attributes", {"attributes": torch.rand(2, 60, 3)}),
        ("attribute_faces", {"attribute_faces": [None, None]}),
        ("mipmaps", {"mipmaps": []}),
        ("mipmaps", {"mipmaps": [situ3d.build_mipmaps(torch.rand(8, 8, 3))]}),
    ],
)
def test_lists_that_do_not_fit(culprit, changes):
    layers = {
        "attributes": [torch.rand(60, 3)],
        "textures": [torch.rand(4, 4, 3)],
        "uvs": torch.rand(60, 2),
    }
    with pytest.raises((TypeError, ValueError), match=f"`{culprit}`"):
        situ3d.render_mesh(*SCENES["torus"](), SIZE, **(layers | changes))


@pytest.mark.parametrize("name", ["attribute_faces", "mipmaps"])
def test_an_empty_list_does_not_stand_for_none(name):
    positions, faces = scenes.soup(3, 0.3)
    layers = {"attributes": [positions], "textures": [torch.rand(4, 4, 3)], name: []}
    with pytest.raises(ValueError, match=f"`{name}` must have an item for each of the 1"):
        situ3d.render_mesh(positions, faces, (5, 6), uvs=positions[..., :2], **layers)
