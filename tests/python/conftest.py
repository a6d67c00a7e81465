import pytest
import torch

import situ3d
from situ3d._core import gpus_are_on_cpu


def pytest_runtest_setup(item):
    if item.get_closest_marker("real_gpu") and (gpus_are_on_cpu() or not torch.cuda.is_available()):
        pytest.skip("no real GPU")
    if item.get_closest_marker("gpu") and not gpus_are_on_cpu():
        if not torch.cuda.is_available():
            pytest.skip("no GPU")
        if "cuda" not in situ3d.back_ends():
            pytest.skip("built without CUDA")


@pytest.fixture
def gpu():
    """The last GPU, while the first stays current. Under `make test-gpu` that is cuda:3."""
    yield torch.device("cuda", torch.cuda.device_count() - 1)
    assert torch.cuda.current_device() == 0


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    return torch.device("cpu") if request.param == "cpu" else request.getfixturevalue("gpu")


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


@pytest.fixture
def deterministic():
    torch.use_deterministic_algorithms(True)
    yield
    torch.use_deterministic_algorithms(False)


@pytest.fixture
def threads():
    """Sets the number of CPU threads for one test."""
    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)
