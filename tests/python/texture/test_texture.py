import pytest
import torch

import situ3d
from compare import assert_matches, assert_near
from texture import reference

FILTERS = ["nearest", "linear", "mip_nearest", "mip_linear"]
BOUNDARIES = ["wrap", "clamp", "zero", "cube"]


def lookups(boundary, shape):
    uv = torch.randn(*shape, 3) if boundary == "cube" else torch.rand(*shape, 2) * 2 - 0.5
    footprints = torch.rand(*shape, 1) ** 2 * 0.4 + 0.01
    return uv, torch.randn(*shape, 2 * uv.shape[-1]) * footprints, torch.randn(shape)


def inland_lookups(boundary, shape):
    """Far from every border of a 64 x 64 map, on its three finest levels."""
    uv = 0.3 + 0.4 * torch.rand(*shape, 2)
    if boundary == "cube":
        uv = torch.cat([2 * uv - 1, torch.ones(*shape, 1)], -1).roll(1, -1)
    slopes = (0.5 + torch.rand(*shape, 2 * uv.shape[-1])) / 128
    return uv, slopes, torch.rand(shape) - 0.2


def check(device, texture, shape, filter, boundary, lookups=lookups):
    """`texture` has a batch axis, and the reference takes one map at a time."""

    def ours(texture, uv, derivatives, bias):
        options = {"level_bias": bias, "filter": filter, "boundary": boundary}
        return situ3d.sample_texture(texture, uv, derivatives, **options)

    def theirs(texture, *inputs):
        images = zip(texture.expand(shape[0], *texture.shape[1:]), *inputs, strict=True)
        return torch.stack(
            [
                reference.sample(reference.mip_chain(t), *rest, filter, boundary)
                for t, *rest in images
            ]
        )

    assert_matches(ours, theirs, [texture, *lookups(boundary, shape)], device, 2e-4)


@pytest.mark.parametrize("boundary", BOUNDARIES)
@pytest.mark.parametrize("filter", FILTERS)
def test_many_lookups_in_a_batch_of_maps(device, filter, boundary):
    """Small maps, so that lookups collide, and land on every corner of every cube."""
    extent = (6, 4, 4) if boundary == "cube" else (8, 16)
    check(device, torch.rand(3, *extent, 3), (3, 19, 45), filter, boundary)


@pytest.mark.parametrize("boundary", ["wrap", "cube"])
@pytest.mark.parametrize("channels", [1, 2, 4, 5, 6, 8])
def test_channel_counts_with_a_shared_map(device, channels, boundary):
    extent = (6, 7, 7) if boundary == "cube" else (13, 6)
    check(device, torch.rand(1, *extent, channels), (2, 9, 7), "mip_linear", boundary)


@pytest.mark.parametrize("boundary", ["wrap", "zero", "cube"])
@pytest.mark.parametrize("channels", [1, 3, 4, 6])
def test_lookups_that_all_lie_inland(device, channels, boundary):
    """They take a shorter path, on which rows of RGB texels move in pairs at any alignment."""
    extent = (6, 63, 63) if boundary == "cube" else (64, 61)
    texture = torch.rand(2, *extent, channels)
    check(device, texture, (2, 16, 40), "mip_linear", boundary, inland_lookups)


@pytest.mark.parametrize("extent", [(64, 512), (128, 2), (1, 64), (24, 40), (16, 1)])
def test_even_sides_take_their_gradient_from_many_levels_at_once(device, extent):
    check(device, torch.rand(2, *extent, 3), (2, 1, 300), "mip_linear", "wrap")


@pytest.mark.parametrize("extent", [(200, 300), (1, 9), (31, 1), (1, 1)])
def test_sides_that_are_not_powers_of_two(device, extent):
    check(device, torch.rand(1, *extent, 3), (2, 1, 150), "mip_linear", "clamp")


def test_the_last_level_is_the_mean(device):
    texture = torch.rand(45, 77, 2, device=device)
    at = torch.rand(2, device=device)
    value = situ3d.sample_texture(texture, at, level_bias=torch.tensor(99.0, device=device))
    assert_near(value, texture.mean((0, 1)), 1e-5)


@pytest.mark.parametrize("boundary", ["zero", "cube"])
def test_custom_levels_get_their_own_gradients(device, boundary):
    faces = (6,) if boundary == "cube" else ()
    levels = [torch.rand(*faces, side, side, 3) for side in (10, 5, 2)]
    uv, _, bias = lookups(boundary, (700,))
    assert_matches(
        lambda uv, bias, first, *rest: situ3d.sample_texture(
            first, uv, level_bias=bias, mipmaps=rest, boundary=boundary
        ),
        lambda uv, bias, *levels: reference.sample(levels, uv, None, bias, "mip_linear", boundary),
        [uv, bias + 1, *levels],
        device,
    )


def test_prebuilt_levels_pass_their_gradient_to_the_texture(device):
    uv, derivatives, _ = lookups("wrap", (300,))
    assert_matches(
        lambda t, *at: situ3d.sample_texture(t, *at, mipmaps=situ3d.build_mipmaps(t, max_level=2)),
        lambda t, *at: reference.sample(
            reference.mip_chain(t)[:3], *at, None, "mip_linear", "wrap"
        ),
        [torch.rand(20, 28, 3), uv, derivatives],
        device,
    )


@pytest.mark.parametrize("size", [(256, 256), (200, 136), (130, 67), (3, 700), (640, 1), (1, 1)])
def test_every_level_of_a_long_chain(device, size):
    """The GPU builds several levels at once, tile by tile, for as long as their sides are even."""
    uv, bias = torch.randint(1024, (3000, 2)) / 1024, torch.rand(3000) * 10  # Exact in texels.
    assert_matches(
        lambda t: situ3d.sample_texture(t, uv.to(device), level_bias=bias.to(device)),
        lambda t: reference.sample(
            reference.mip_chain(t), uv.double(), None, bias.double(), "mip_linear", "wrap"
        ),
        [torch.rand(*size, 3)],
        device,
    )


def test_a_whole_level_can_be_moved_by_its_gradient(device):
    levels = [torch.full((side, side, 1), float(side), device=device) for side in (4, 2, 1)]
    bias = torch.tensor([-1.0, 0, 1, 2], device=device, requires_grad=True)
    uv = torch.rand(4, 2, device=device)
    situ3d.sample_texture(levels[0], uv, level_bias=bias, mipmaps=levels[1:]).sum().backward()
    assert_near(bias.grad, torch.tensor([0, -2, -1, 0]), 1e-6)


@pytest.mark.parametrize("boundary", BOUNDARIES)
@pytest.mark.parametrize("filter", FILTERS)
def test_wild_lookups_stay_finite_and_leave_the_others_exact(device, filter, boundary):
    cube = boundary == "cube"
    texture = torch.rand((6, 4, 4, 3) if cube else (8, 8, 3), device=device, requires_grad=True)
    uv, derivatives, bias = (x.to(device) for x in lookups(boundary, (20,)))
    options = {"filter": filter, "boundary": boundary}
    before = situ3d.sample_texture(texture, uv, derivatives, level_bias=bias, **options)
    uv[0, 0], uv[1, 1], uv[2], uv[3], uv[4] = torch.nan, torch.inf, 0, 3e38, -1e20
    derivatives[5], derivatives[6], derivatives[7], derivatives[8] = torch.nan, torch.inf, 0, 1e30
    bias[9], bias[10], bias[11] = torch.nan, torch.inf, -torch.inf
    inputs = [texture, *(x.requires_grad_() for x in (uv, derivatives, bias))]
    values = situ3d.sample_texture(texture, uv, derivatives, level_bias=bias, **options)
    assert values.isfinite().all()
    assert not values[: 2 + cube].any()
    assert torch.equal(values[12:], before[12:])
    grads = torch.autograd.grad(values.sum(), inputs, materialize_grads=True)
    assert all(grad.isfinite().all() for grad in grads)
    assert not grads[1][: 2 + cube].any()


@pytest.mark.parametrize("shape", [(1, 1, 0), (0, 4, 4), (0,)])
def test_no_lookups(device, shape):
    texture = torch.rand(8, 8, 3, device=device, requires_grad=True)
    uv, derivatives, _ = (x.to(device) for x in lookups("wrap", shape))
    values = situ3d.sample_texture(texture, uv, derivatives)
    assert values.shape == (*shape, 3)
    assert not torch.autograd.grad(values.sum(), texture)[0].any()


def test_a_batch_of_over_2_to_the_31_elements(device):
    if device.type == "cuda" and torch.cuda.mem_get_info(device)[0] < 10 * 2**30:
        pytest.skip("needs 10 GiB of GPU memory")
    # On the CPU, pages that nothing touches take no memory.
    textures = torch.empty(2050, 512, 512, 4, device=device)
    textures[-1].uniform_()
    uv = torch.rand(2050, 1, 3, 2, device=device)
    assert torch.equal(
        situ3d.sample_texture(textures, uv)[-1:], situ3d.sample_texture(textures[-1:], uv[-1:])
    )
