"""A light shows its parameter as it is now, however that came about."""

import copy
import pickle

import pytest
import torch
from torch.nn import Parameter

import situ3d
from compare import assert_near
from situ3d.compat.envlight import EnvLight


class Native:
    name = "radiance"
    derive = "_prefilter"

    def make(self, device):
        return situ3d.EnvironmentLight(torch.ones(6, 16, 16, 3, device=device))

    def arguments(self, directions):
        return directions, directions, directions[:, :1].abs()


class DropIn:
    name = "base"
    derive = "build_mips"

    def make(self, device):
        light = EnvLight(device=device, min_res=4, max_res=16)
        light.base.data.fill_(1)
        light.build_mips()
        return light

    def arguments(self, directions):
        return directions, directions[:, :1].abs()


@pytest.fixture(params=[Native(), DropIn()], ids=["native", "envlight"])
def kind(request):
    return request.param


def shown(kind, light, call=None):
    directions = torch.tensor([[0.3, 0.5, -1]], device=getattr(light, kind.name).device)
    return torch.stack(tuple((light if call is None else call)(*kind.arguments(directions))))


def train_and_freeze(light, name, new):
    light.requires_grad_(True)
    (getattr(light, name) - new).square().sum().backward()
    torch.optim.SGD(light.parameters(), lr=0.5).step()
    light.requires_grad_(False)


def frozen(values):
    return Parameter(values, requires_grad=False)


CHANGES = {
    "training": train_and_freeze,
    "assigning": lambda light, name, new: setattr(light, name, frozen(new)),
    "registering": lambda light, name, new: light.register_parameter(name, frozen(new)),
    "assigning data": lambda light, name, new: setattr(getattr(light, name), "data", new),
    "copying": lambda light, name, new: getattr(light, name).copy_(new),
    "loading": lambda light, name, new: light.load_state_dict({name: new}),
    "loading in its place": lambda light, name, new: light.load_state_dict(
        {name: new}, assign=True
    ),
    "a vector": lambda light, _, new: torch.nn.utils.vector_to_parameters(
        new.flatten(), light.parameters()
    ),
}
AFTERWARDS = {
    "nothing": lambda light: light,
    "deepcopy": copy.deepcopy,
    "pickle": lambda light: pickle.loads(pickle.dumps(light)),
    "move": lambda light: light.double().cpu(),
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("afterwards", AFTERWARDS)
def test_a_changed_parameter_shows(device, kind, change, afterwards):
    light = kind.make(device)
    before = shown(kind, light)
    CHANGES[change](light, kind.name, torch.full((6, 16, 16, 3), 4.0, device=device))
    assert_near(shown(kind, AFTERWARDS[afterwards](light)), 4 * before, 1e-5)


def test_an_edit_of_data_shows_on_the_cpu(kind):
    light = kind.make("cpu")
    before = shown(kind, light)
    getattr(light, kind.name).data.mul_(4)
    assert_near(shown(kind, light), 4 * before, 1e-5)


def test_a_functional_call_shows_its_parameter_and_leaves_no_trace(device, kind):
    light = kind.make(device)
    before, other = shown(kind, light), {kind.name: torch.full((6, 16, 16, 3), 4.0, device=device)}
    during = shown(kind, light, lambda *given: torch.func.functional_call(light, other, given))
    assert_near(during, 4 * before, 1e-5)
    assert_near(shown(kind, light), before, 1e-5)


def test_an_unchanged_light_is_not_prefiltered_again(device, kind, monkeypatch):
    light = kind.make("cpu")
    before = shown(kind, light)
    monkeypatch.delattr(type(light), kind.derive)
    assert_near(shown(kind, copy.deepcopy(light.to(device))), before, 1e-5)


def test_a_replica_shows_the_changed_parameter(device, kind):
    light = kind.make(device)
    before = shown(kind, light)
    getattr(light, kind.name).mul_(4)
    replica = light._replicate_for_data_parallel()
    setattr(replica, kind.name, getattr(light, kind.name).detach().clone())
    assert_near(shown(kind, replica), 4 * before, 1e-5)


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_looking_at_an_unfrozen_light_does_not_cut_off_its_gradient(device, kind, mode):
    light = kind.make(device).requires_grad_(True)
    with mode():
        shown(kind, light)
    shown(kind, light).sum().backward()
    assert getattr(light, kind.name).grad.any()


def test_compiled_code_sees_an_assigned_parameter():
    kind = Native()
    light = kind.make("cpu")
    compiled = torch.compile(light, backend="aot_eager", fullgraph=True)
    before = shown(kind, light, compiled)
    light.radiance = frozen(torch.full((6, 16, 16, 3), 4.0))
    assert_near(shown(kind, light, compiled), 4 * before, 1e-5)


def test_maps_that_a_program_assigned_are_kept():
    light = DropIn().make("cpu")
    light.base.mul_(4)
    light.diffuse = torch.full_like(light.diffuse, 7)
    assert_near(light(torch.randn(5, 3)), torch.full((5, 3), 7), 1e-6)


def test_roughness_may_be_edited_before_the_backward_pass(device, kind):
    light = kind.make(device).requires_grad_(True)
    *directions, roughness = kind.arguments(torch.rand(5, 3, device=device))
    total = sum(
        torch.stack(tuple(light(*directions, roughness.fill_(x)))).sum() for x in (0.2, 0.7)
    )
    total.backward()
    assert getattr(light, kind.name).grad.any()
