"""`situ3d.check.audit`, which needs no GPU."""

import threading
from collections import deque, namedtuple
from types import SimpleNamespace

import pytest
import torch
from torch import nn

import situ3d
from situ3d.check import audit
from situ3d.compat import envlight


def holding(**attributes):
    module = nn.Linear(2, 2)
    vars(module).update(attributes)
    return module


def test_it_names_each_tensor_by_its_path_and_changes_nothing():
    light = holding(specular=[torch.ones(2) for _ in range(3)], lock=threading.Lock())
    light.specular[0] = light.weight
    system = nn.ModuleDict({"material": nn.ModuleDict({"light": light})})
    assert audit(system) == ["material.light.specular[1]", "material.light.specular[2]"]
    assert light.specular[0] is light.weight
    assert {x.device.type for x in (*system.parameters(), *light.specular)} == {"cpu"}


def test_it_looks_in_containers_objects_and_unregistered_modules():
    module = holding(
        cache={"key": (torch.ones(1),)},
        pair=namedtuple("Pair", "a b")(1, torch.ones(1)),
        mesh=SimpleNamespace(vertices=torch.ones(1)),
        blocks=[nn.Linear(1, 1, bias=False)],
    )
    module.mesh.owner = module
    expected = {"cache['key'][0]", "pair[1]", "mesh.vertices", "blocks[0].weight"}
    assert set(audit(module)) == expected


class Follower(nn.Module):
    def __init__(self):
        super().__init__()
        self.table = torch.ones(3)

    def to(self, device):
        self.table = self.table.to(device)
        return super().to(device)


def test_it_runs_no_finalizer_and_moves_nothing():
    closed = []

    class Careful(nn.Module):
        def __del__(self):
            closed.append(self)

        def _apply(self, fn, recurse=True):
            self.prior.loc = fn(self.prior.loc)
            self.queue[0].data = fn(self.queue[0].data)
            return super()._apply(fn, recurse)

    module = Careful()
    module.prior = torch.distributions.Normal(torch.zeros(2), torch.ones(2))
    module.queue = deque([torch.ones(2), torch.ones(2)])
    assert set(audit(module)) == {"prior.scale", "queue[1]"}
    assert (closed, module.prior.loc.tolist(), module.queue[0].tolist()) == ([], [0, 0], [1, 1])


def test_an_overridden_to_helps_only_when_it_is_called_directly():
    assert audit(Follower()) == []
    assert audit(nn.Sequential(Follower())) == ["0.table"]


@pytest.mark.filterwarnings("ignore:.*(weight_norm|Lazy|torch.jit)")
def test_correct_modules_pass():
    trained = nn.Linear(2, 2)
    trained(torch.ones(2)).sum().backward()
    trained.optimizer = torch.optim.Adam(trained.parameters())
    trained.optimizer.step()
    modules = [
        trained,
        holding(scalar=torch.tensor(2.0)),
        holding(cache={torch.device("cpu"): torch.ones(2), (8, "cpu"): torch.ones(2)}),
        nn.LSTM(2, 2),
        nn.LazyLinear(2),
        nn.BatchNorm1d(2),
        nn.TransformerEncoderLayer(4, 2),
        nn.utils.weight_norm(nn.Linear(2, 2)),
        nn.utils.spectral_norm(nn.Linear(2, 2)),
        situ3d.EnvironmentLight(torch.rand(6, 32, 32, 3)),
        envlight.EnvLight(device="cpu", max_res=32, trainable=True),
    ]
    if hasattr(torch.jit, "trace"):  # The newest PyTorch has none.
        modules.append(torch.jit.trace(nn.Linear(2, 2), torch.ones(2)))
    assert audit(nn.ModuleList(modules)) == []
    assert trained.weight.grad.device.type == "cpu"


def test_it_wants_a_module():
    with pytest.raises(TypeError, match=r"`module` must be a torch\.nn\.Module, got list"):
        audit([])
