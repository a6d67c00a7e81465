"""Finds the argument behind an error that names none, such as one from a PyTorch operation."""

import dataclasses
import inspect
import re
from collections.abc import Callable, Iterator, Mapping
from inspect import Parameter
from typing import Any, get_args

import numpy as np
from torch import Tensor

from ._rules import DEVICE, DTYPE, Complaint, described

# These have causes of their own, even if an argument that went unused is bad too.
_NO_ARGUMENTS_FAULT = re.compile("allocate memory|out of memory|CUDA error|same device")


def blame(
    error: Exception, function: Callable[..., Any], arguments: Any, options: dict[str, Any]
) -> str | None:
    """A message that names the argument, or None if nothing points to one."""
    if _NO_ARGUMENTS_FAULT.search(str(error)):
        return None
    try:
        suspects = list(_suspects(function, arguments, options))
    except TypeError:  # The call does not fit the signature, and Python has said how.
        return None
    # Where two share a name, the call's own argument is first and overrides the stored one.
    values = {parameter.name: value for parameter, value in reversed(suspects)}
    given = {
        parameter.name: value
        for parameter, value in suspects
        if value is values[parameter.name] and value is not parameter.default
    }
    complaints: list[Complaint] = getattr(function, "complaints", [])
    for complaint in complaints:
        if message := complaint(given):
            return message
    # These two mean the same wherever they appear, and None asks for the default.
    for name, rule in (("device", DEVICE), ("dtype", DTYPE)):
        if given.get(name) is not None and (message := rule.of(name)(given)):
            return message
    scalars = {each.name for each, _ in suspects if _is_scalar(each.annotation)}
    return (
        _lacks_the_attribute(error, given)
        or _has_many_values(error, {name: given[name] for name in given if name in scalars})
        or _has_the_refused_dtype(error, given)
    )


def _suspects(
    function: Callable[..., Any], arguments: Any, options: dict[str, Any]
) -> Iterator[tuple[Parameter, Any]]:
    """The call's arguments, then those that its object and its settings were made with."""
    signature = inspect.signature(function)
    found = []
    for name, value in signature.bind(*arguments, **options).arguments.items():
        if signature.parameters[name].kind is Parameter.VAR_KEYWORD:
            found += [(Parameter(key, Parameter.KEYWORD_ONLY), x) for key, x in value.items()]
        else:
            found.append((signature.parameters[name], value))
    if "self" in signature.parameters and function.__name__ != "__init__":
        found += _stored_arguments(found[0][1])
    yield from found
    for _, value in found:
        if dataclasses.is_dataclass(value) or (
            isinstance(value, tuple) and hasattr(value, "_make")
        ):
            yield from _stored_arguments(value)


def _stored_arguments(owner: object) -> list[tuple[Parameter, Any]]:
    kinds = [kind for kind in type(owner).__mro__ if kind.__module__.startswith("situ3d.")]
    return [
        (parameter, getattr(owner, name))
        for kind in kinds
        for name, parameter in inspect.signature(kind).parameters.items()
        # A property may compute, and fail.
        if not isinstance(getattr(type(owner), name, None), property) and hasattr(owner, name)
    ]


def _is_scalar(annotation: Any) -> bool:
    return all(
        x in (bool, int, float, str, type(None)) for x in get_args(annotation) or [annotation]
    )


def _lacks_the_attribute(error: Exception, given: Mapping[str, Any]) -> str | None:
    # An error that was raised by hand has no name, and None for its object.
    if not isinstance(error, AttributeError) or not error.name:
        return None
    names = [name for name, value in given.items() if value is error.obj and name != "self"]
    return f"`{'` or `'.join(names)}` has the wrong type: {error}" if names else None


def _has_many_values(error: Exception, scalars: Mapping[str, Any]) -> str | None:
    if "is ambiguous" not in str(error):  # So say PyTorch and NumPy of an array in a condition.
        return None
    for name, value in scalars.items():
        if isinstance(value, (Tensor, np.ndarray)) and np.prod(value.shape) != 1:
            return f"`{name}` must be a single value, got {described(value)}"
    return None


def _has_the_refused_dtype(error: Exception, given: Mapping[str, Any]) -> str | None:
    refused = re.findall(r"bool\b|complex", str(error).lower())
    for name, value in given.items():
        for item in value if isinstance(value, (list, tuple)) else [value]:
            if isinstance(item, Tensor) and any(word in str(item.dtype) for word in refused):
                return f"`{name}` must hold real numbers, got {item.dtype}"
    return None
