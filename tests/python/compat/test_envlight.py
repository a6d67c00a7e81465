import copy
import pickle

import pytest
import torch

from compare import assert_matches, assert_near
from situ3d.compat import envlight
from texture.reference import sample


def random_light(device, trainable=False):
    light = envlight.EnvLight(device=device, max_res=64, trainable=trainable)
    light.base.data.uniform_()
    light.build_mips()
    return light


@pytest.mark.parametrize("roughness", [0.0, 0.08, 0.3])
def test_narrow_lobes_on_small_maps_are_finite(device, roughness):
    white = torch.ones(6, 16, 16, 3, device=device)
    assert_near(envlight.ru.specular_cubemap(white, roughness), white, 1e-5)


def test_the_diffuse_term_is_as_bright_as_upstreams(device):
    diffuse = envlight.ru.diffuse_cubemap(torch.ones(6, 16, 16, 3, device=device))
    assert [diffuse.min().item(), diffuse.max().item()] == pytest.approx([1.05, 1.12], abs=0.01)


@pytest.mark.parametrize("trainable", [False, True])
def test_the_maps_follow_a_parent_module(device, trainable):
    light = random_light("cpu", trainable)
    directions, roughness = torch.randn(50, 3), torch.rand(50, 1)
    expected = light(directions), light(directions, roughness)
    torch.nn.Sequential(light).to(device)
    assert {x.device for x in (light.diffuse, *light.specular)} == {light.device} == {device}
    actual = light(directions.to(device)), light(directions.to(device), roughness.to(device))
    assert_near(torch.cat(actual), torch.cat(expected), 1e-4)
    if trainable:
        torch.cat(actual).sum().backward()
        assert light.base.grad.sum().item() == pytest.approx(150 * 2.08, rel=0.05)


def test_a_replica_gets_the_maps_on_its_own_device(device):
    light = random_light(device)
    assert list(light.state_dict()) == ["base"]
    # The steps of torch.nn.parallel.replicate, which itself takes only GPUs.
    replica = light._replicate_for_data_parallel()
    replica.base = light.base.to("meta")
    assert all(x.is_meta for x in (replica.diffuse, *replica.specular))
    assert all(x.device == device for x in (light.diffuse, *light.specular))


def test_two_forward_passes_under_ddp(tmp_path):
    torch.distributed.init_process_group("gloo", f"file://{tmp_path}/store", rank=0, world_size=1)
    try:
        model = torch.nn.Sequential(torch.nn.Linear(3, 3), random_light("cpu"))
        model = torch.nn.parallel.DistributedDataParallel(model)
        assert not model.modules_buffers
        (model(torch.randn(9, 3)) + model(torch.randn(9, 3))).sum().backward()
        assert model.module[0].weight.grad.any()
    finally:
        torch.distributed.destroy_process_group()


@pytest.mark.parametrize("shape", [(300,), (2, 9, 40)])
@pytest.mark.parametrize("learned", [(), (0,), (2,), (0, 1, 2, 3)])
def test_a_specular_lookup_matches_the_reference(device, shape, learned):
    light = envlight.EnvLight(device=device, min_res=2, max_res=16)
    maps = [torch.rand(6, side, side, 3) for side in (16, 8, 4, 2)]

    def levels(like, given):
        given = dict(zip(learned, given, strict=True))
        return [given.get(index, fixed.to(like)) for index, fixed in enumerate(maps)]

    def actual(directions, roughness, *given):
        light.specular = levels(directions, given)
        return light(directions, roughness)

    def expected(directions, roughness, *given):
        level = torch.where(roughness < 0.5, (roughness - 0.08) / 0.21, 1 + 2 * roughness)[..., 0]
        return sample(levels(directions, given), directions, None, level, "mip_linear", "cube")

    inputs = [torch.randn(*shape, 3), 1.2 * torch.rand(*shape, 1) - 0.1]
    assert_matches(actual, expected, [*inputs, *(maps[index] for index in learned)], device)


def test_a_subclass_may_choose_the_levels(device):
    class Rougher(envlight.EnvLight):
        def get_mip(self, roughness):
            return super().get_mip(2 * roughness)

    light, rougher = random_light(device), Rougher(device=device, max_res=16)
    rougher.specular = light.specular
    directions, roughness = torch.randn(99, 3, device=device), torch.rand(99, 1, device=device)
    assert_near(rougher(directions, roughness), light(directions, 2 * roughness), 1e-5)


def test_the_specular_list_can_be_edited():
    light = random_light("cpu")
    light.specular[0] = torch.zeros_like(light.specular[0])
    assert not light(torch.randn(9, 3), torch.zeros(9)).any()


def test_a_trained_light_copies_and_pickles(device):
    light, directions = random_light(device, trainable=True), torch.randn(9, 3, device=device)
    for other in (copy.deepcopy(light), pickle.loads(pickle.dumps(light))):
        assert torch.equal(other(directions), light(directions))
        other.build_mips()
        other(directions).sum().backward()
        assert other.base.grad.any()
    assert light.diffuse.requires_grad


@pytest.mark.parametrize("max_res", [8, 32, 48])
def test_few_levels_and_no_lookups(device, max_res):
    light = envlight.EnvLight(device=device, max_res=max_res)
    light.base.data.fill_(2)
    light.build_mips()
    directions = torch.randn(3, 7, 3, device=device)
    roughness = torch.rand(3, 7, 1, device=device)
    assert_near(light(directions, roughness), torch.full((3, 7, 3), 2), 1e-5)
    assert light(directions[:0], roughness[:0]).shape == (0, 7, 3)


def test_hdr_values_above_one_survive(device, tmp_path):
    path = tmp_path / "bright.hdr"
    header = b"#?RADIANCE\nFORMAT=32-bit_rle_rgbe\n\n-Y 2 +X 4\n"
    path.write_bytes(header + bytes([200, 100, 25, 137]) * 8)
    light = envlight.EnvLight(path, device=device, scale=0.5, max_res=4)
    assert_near(light.base, torch.tensor([200.0, 100, 25]).expand(6, 4, 4, 3), 1e-6)
