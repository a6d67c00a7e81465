"""What a function needs of its arguments. It is looked at only after a call has failed.

The rules are consulted only for an error that names no argument, and the first that fails gets the
blame. So give none to an argument that is ignored, and keep each as lenient as the function is.
"""

import operator
import os
from collections.abc import Callable, Iterable, Mapping
from numbers import Real
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor

F = TypeVar("F", bound=Callable[..., Any])

# From the arguments by name, what is wrong with them, or None.
Complaint = Callable[[Mapping[str, Any]], str | None]


class Rule(NamedTuple):
    """A test of one value. A test that raises has failed."""

    wanted: str
    test: Callable[[Any], object]

    def passes(self, value: Any) -> bool:
        try:
            return bool(self.test(value))
        except (TypeError, ValueError, RuntimeError, AttributeError, IndexError, OverflowError):
            return False

    def of(self, name: str) -> Complaint:
        def complaint(given: Mapping[str, Any]) -> str | None:
            if name not in given or self.passes(given[name]):
                return None
            return f"`{name}` must be {self.wanted}, got {described(given[name])}"

        return complaint


def expecting(*relations: Complaint, **rules: Rule) -> Callable[[F], F]:
    """Goes below `naming` or `renaming`, which read it. It adds nothing to a call.

    Rules are for single arguments, and go first. Relations are between several.
    """

    def attach(function: F) -> F:
        vars(function)["complaints"] = [
            *(rule.of(name) for name, rule in rules.items()),
            *relations,
        ]
        return function

    return attach


def described(value: Any) -> str:
    if isinstance(value, (Tensor, np.ndarray)):
        return f"{type(value).__name__} of {value.dtype} and shape {list(value.shape)}"
    if isinstance(value, (list, tuple)):
        return f"[{', '.join(map(described, value[:4]))}{', ...' if len(value) > 4 else ''}]"
    return repr(value) if value is None or isinstance(value, (str, Real)) else type(value).__name__


def list_of(item: Rule) -> Rule:
    def test(values: Any) -> bool:
        # Looking into an iterator would use it up.
        return all(map(item.passes, values)) if hasattr(values, "__len__") else bool(iter(values))

    return Rule(f"a list in which each item is {item.wanted}", test)


def either(first: Rule, second: Rule) -> Rule:
    return Rule(f"{first.wanted} or {second.wanted}", lambda x: first.passes(x) or second.passes(x))


def one_of(*options: str) -> Rule:
    return Rule(f"one of {', '.join(map(repr, options))}", lambda x: x in options)


def having(attribute: str, wanted: str) -> Rule:
    return Rule(wanted, lambda x: hasattr(x, attribute))


def layouts(**wanted: str) -> Complaint:
    """In layouts such as "B, N, *", a letter is one size throughout, and a star is any."""

    def complaint(given: Mapping[str, Any]) -> str | None:
        known: dict[str, tuple[int, str]] = {}
        for name, layout in wanted.items():
            if (value := given.get(name)) is None:
                continue
            letters = layout.split(", ")
            if not isinstance(value, Tensor) or value.ndim != len(letters):
                return f"`{name}` must be a tensor [{layout}], got {described(value)}"
            for letter, size in zip(letters, value.shape, strict=True):
                expected, source = known.setdefault(letter, (size, name))
                if letter != "*" and size != expected:
                    return (
                        f"`{name}` must have shape [{layout}] with {letter} = {expected} "
                        f"like `{source}`, got {list(value.shape)}"
                    )
        return None

    return complaint


def broadcasting(*names: str, own_axes: int = 0) -> Complaint:
    """The arguments broadcast with each other, apart from the last `own_axes` of each."""

    def complaint(given: Mapping[str, Any]) -> str | None:
        shapes = {name: given[name].shape for name in names if hasattr(given.get(name), "shape")}
        if can_broadcast(shape[: len(shape) - own_axes] for shape in shapes.values()):
            return None
        listed = ", ".join(f"{list(shape)} for `{name}`" for name, shape in shapes.items())
        return f"shapes must broadcast, got {listed}"

    return complaint


def can_broadcast(shapes: Iterable[tuple[int, ...]]) -> bool:
    return Rule("", lambda each: np.broadcast_shapes(*each) is not None).passes(shapes)


BOOL = Rule("True or False", lambda x: isinstance(x, (bool, np.bool_)))
INTEGER = Rule("an integer", lambda x: operator.index(x) is not None)
COUNT = Rule("an integer of at least 0", lambda x: operator.index(x) >= 0)
NUMBER = Rule("a number", lambda x: not isinstance(x, (str, bytes)) and float(x) is not None)
PAIR = Rule("two numbers", lambda x: len(x) == 2 and all(map(NUMBER.passes, x)))
TENSOR = Rule("a tensor", lambda x: isinstance(x, Tensor))
FLOATS = Rule("a floating-point tensor", lambda x: x.is_floating_point())
LIST = Rule("a list", lambda x: iter(x) is not None)
PATH = Rule("a path", lambda x: isinstance(x, (str, bytes, os.PathLike)))
DEVICE = Rule("a device", lambda x: torch.device(x) is not None)
DTYPE = Rule("a dtype", lambda x: torch.empty(0, dtype=x, device="meta") is not None)
