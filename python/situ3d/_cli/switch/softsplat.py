"""A project's copy of softsplat.py whose Python has been edited: it runs, on situ3d's kernels."""

import contextlib
import importlib.util
import sys
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from . import edits

# The autograd function that launches the CUDA kernels, now and before 2022.
FUNCTIONS = ("softsplat_func", "_FunctionSoftsplat")
_KERNELS = tuple(f"kernel_Softsplat_update{each}" for each in ("Output", "GradInput", "GradFlow"))


def has_published_kernels(statements: list[edits.Statement], changed: list[str]) -> bool:
    """Only then is it certain that the rest of the file fits situ3d's."""
    has_function = any(each.name in FUNCTIONS for each in statements)
    return has_function and {*FUNCTIONS, *_KERNELS}.isdisjoint(changed)


class _AbsentCupy(ModuleType):
    """Serves the decorators that the file uses as it is imported."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        if name in ("util", "_util"):
            return self
        if name == "memoize":
            return lambda *_, **__: lambda function: function
        raise ModuleNotFoundError(f"`cupy.{name}` needs CuPy, which is not installed", name="cupy")


@contextlib.contextmanager
def without_need_of_cupy() -> Iterator[None]:
    """Where CuPy is installed it is used, since the project may have added kernels."""
    if "cupy" in sys.modules or importlib.util.find_spec("cupy"):
        yield
        return
    sys.modules["cupy"] = _AbsentCupy("cupy")
    try:
        yield
    finally:
        del sys.modules["cupy"]
