"""A pytest plugin for tests on several GPUs. Load it with `-p situ3d.check.pytest_plugin`."""

import sys
from collections.abc import Iterator
from typing import Any

import pytest
import torch

__all__ = ["other_gpu"]


@pytest.fixture
def other_gpu() -> Iterator[torch.device]:
    """The last GPU, while cuda:0 is current. Under `situ3d check` that is cuda:3."""
    if torch.cuda.device_count() < 2:
        pytest.skip("needs two GPUs; `situ3d check -- pytest` provides them on any machine")
    with torch.cuda.device(0):
        yield torch.device("cuda", torch.cuda.device_count() - 1)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_call() -> Any:
    """Tells the checker how each test ended, which pytest would otherwise keep to itself."""
    outcome = yield
    if agent := sys.modules.get("_situ3d_check._agent.start"):
        try:
            agent.after_test(outcome.excinfo and outcome.excinfo[1])
        except RuntimeError as error:
            outcome.force_exception(error)
