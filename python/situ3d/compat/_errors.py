"""Errors that name the arguments as the caller knows them."""

import functools
import re
import sys
import traceback
from collections.abc import Callable, Sized
from typing import Any, ParamSpec, TypeVar

import torch
from torch import Tensor

from ._blame import blame
from ._error_types import STAND_INS, ArgumentError

P = ParamSpec("P")
R = TypeVar("R")

_NAME = re.compile(r"`(\w+)`")
# `situ3d check` loads its patches under a name of their own.
_LIBRARIES = {"situ3d", "_situ3d_check", "torch", "numpy", *sys.stdlib_module_names}
_PASS_CALLS_ON = ("__torch_function__", "__torch_dispatch__")


def renaming(**upstream_names: str) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Takes native_name="upstream_name" pairs. It also does what `naming` does."""

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        @functools.wraps(function)
        def wrapper(*arguments: P.args, **options: P.kwargs) -> R:
            try:
                return function(*arguments, **options)
            except Exception as error:
                if (message := _message(error, function, arguments, options)) is None:
                    raise
                raise _stand_in(error, message, upstream_names)  # noqa: B904  It has its cause.

        # torch.compile counts recompilations by code object, and gives up after a few.
        result: Any = wrapper
        result.__code__ = result.__code__.replace(co_name=function.__name__)
        result.__prepare_scriptable__ = lambda: function  # TorchScript has no `try`.
        return wrapper

    return decorate


def naming(function: Callable[P, R]) -> Callable[P, R]:
    """Turns an error that an argument caused into an `ArgumentError` that names it.

    Nothing is checked before the call: upstream takes any object that happens to work.
    """
    return renaming()(function)


def _names_an_argument(error: Exception) -> bool:
    return isinstance(error, (TypeError, ValueError)) and bool(re.search(r"`\w", str(error)))


def _message(
    error: Exception, function: Callable[..., Any], arguments: Any, options: dict[str, Any]
) -> str | None:
    """One that names the argument, or None if the error is no argument's fault."""
    if type(error) not in STAND_INS or _came_through_a_programs_code(error):
        return None
    return str(error) if _names_an_argument(error) else blame(error, function, arguments, options)


def _came_through_a_programs_code(error: Exception) -> bool:
    """What a program's own shader or camera raises says nothing about our arguments."""
    return any(
        frame.f_globals.get("__name__", "").partition(".")[0] not in _LIBRARIES
        and frame.f_code.co_name not in _PASS_CALLS_ON
        for frame, _ in traceback.walk_tb(error.__traceback__)
    )


def _stand_in(error: Exception, message: str, upstream_names: dict[str, str]) -> ArgumentError:
    message = _NAME.sub(lambda name: f"`{upstream_names.get(name[1], name[1])}`", message)
    result = STAND_INS[type(error)](message)
    # An error that is only being repeated is not shown twice.
    result.__cause__ = error.__cause__ if _names_an_argument(error) else error
    # Raising it adds the wrapper's own frame again.
    return result.with_traceback(error.__traceback__ and error.__traceback__.tb_next)


def check_lists(**values: object) -> None:
    for name, value in values.items():
        if not isinstance(value, Sized):
            raise ArgumentError(f"`{name}` must be a list, got {type(value).__name__}")


def check_shape(name: str, value: Tensor, layout: str) -> None:
    """In a layout such as "..., P, 3", a word is any size and the dots are any dimensions."""
    if not torch.jit.is_scripting():  # type: ignore[attr-defined]
        if not isinstance(value, Tensor):
            raise ArgumentError(f"`{name}` must be a tensor, got {type(value).__name__}")
        if not _fits(value.shape, layout.split(", ")):
            raise ArgumentError(f"`{name}` must have shape [{layout}], got {list(value.shape)}")


def _fits(shape: torch.Size, words: list[str]) -> bool:
    if words[0] == "...":
        shape, words = shape[1 - len(words) :], words[1:]
    return len(shape) == len(words) and all(
        not word.isdigit() or int(word) == size for word, size in zip(words, shape, strict=True)
    )
