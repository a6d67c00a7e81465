"""The Python face of an operator that is defined in C++.

A call goes straight to C++, which checks the arguments, allocates the outputs and runs the kernel.
C++ comes back here only when it has to: to `convert` an argument of another type, to `record` the
call for autograd, or to `dispatch` it through `torch.ops` for a tracer, a mode or a subclass.
"""

from typing import Any

import torch
from torch import Tensor
from torch.compiler import is_dynamo_compiling

from situ3d import _core

from . import hooks
from .autograd import Derivative, Rule
from .registration import Registered
from .signature import arguments_of, convert

_core.connect_to_torch(hooks, hooks.exchange_api())
_SIGNATURES = _core.signatures()
_AFTER_FORK = (
    "situ3d: a process forked after CUDA has started cannot use a GPU; "
    "use the 'spawn' start method, or tensors on the CPU"
)

OPERATORS: dict[str, "Operator"] = {}
"""All that have been made, with their backward passes."""


class Operator:
    """Takes the inputs and options of a definition in their order, then its `with_` flags.

    It returns a tuple of the outputs, with None for each that was not requested.
    """

    def __init__(self, name: str) -> None:
        OPERATORS[name] = self
        self.name = name
        self._signature = _SIGNATURES[name]
        self._call = self._signature.call
        self.arguments = arguments_of(self._signature)
        self.inputs = [argument for argument in self.arguments if not argument.is_output]

        backward = f"{name}_backward"
        self._derivative = Derivative(name, self.arguments, self.__call__)
        if backward in _SIGNATURES:
            self._derivative.follow(arguments_of(_SIGNATURES[backward]))
            if _SIGNATURES[backward].has_kernel:
                self.backward = Operator(backward)
                self._derivative.rule = self.backward.__call__
        self.record, self.record_lists = self._derivative.record, self._derivative.record_lists
        self.registered = Registered(
            name, self.arguments, self._run, self._signature.fake_outputs, self._derivative
        )

    def __call__(self, *arguments: Any) -> tuple[Tensor, ...]:
        if is_dynamo_compiling():
            return self.dispatch(arguments)
        try:
            return self._call(self, arguments)
        except RuntimeError as error:
            # Work on a tensor that a child inherits fails with a bare "initialization error".
            on_gpu = any(isinstance(each, Tensor) and each.is_cuda for each in arguments)
            if on_gpu and torch.cuda._is_in_bad_fork():
                raise RuntimeError(_AFTER_FORK) from error
            raise

    def gradient(self, rule: Rule) -> Rule:
        """Declares a gradient rule, for an operator whose `backward` is not the whole of it.

        The rule takes the arguments of `backward`: what was kept, the gradient of each output that
        has one, whether each input that can have a gradient wants it (item by item, for a list),
        the options, and the shapes of inputs that were not kept. It returns a gradient, or None,
        for each of those inputs.
        """
        self._derivative.rule = rule
        return rule

    def convert(self, index: int, value: Any, first: Tensor | None) -> Any:
        converted = convert(self.inputs[index], value, first)
        if isinstance(converted, Tensor):
            hooks.require_data(self.inputs[index].name, converted)
        return converted

    def dispatch(self, arguments: tuple[Any, ...]) -> tuple[Tensor, ...]:
        converted, first = [], None
        for argument, given in zip(self.inputs, arguments, strict=True):
            value = convert(argument, given, first)
            if isinstance(value, Tensor):
                value = (
                    value.detach() if value.requires_grad and not argument.differentiable else value
                )
                first = value if first is None and argument.place == "device" else first
            converted.append(value)
        return self.registered(converted)

    def _run(self, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
        return self._signature.run(self, arguments)


def needs_gradient(*values: object) -> bool:
    return torch.is_grad_enabled() and any(
        isinstance(x, Tensor) and x.requires_grad for x in values
    )
