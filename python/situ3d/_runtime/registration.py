"""An operator as `torch.ops.situ3d.<name>`, for tracers, dispatch modes and tensor subclasses.

It returns a flat list of tensors, with an empty one of a dtype that no operator uses for each
output that was not written.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import islice
from typing import Any

import torch
from torch import Tensor

from .autograd import Derivative, Values
from .lists import flat, lengths_of
from .signature import Argument

Compute = Callable[[Values], Sequence[Any]]

_LIBRARY = torch.library.Library("situ3d", "DEF")
_NOT_WRITTEN = torch.int8
_SCHEMA_TYPES = {
    "array": "Tensor",
    "arrays": "Tensor[]",
    "sizes": "SymInt[]",
    "flag": "bool",
    "integer": "SymInt",
    "real": "float",
    "pair": "float[]",
    "choice": "str",
}


def _parameter(argument: Argument) -> str:
    kind = "SymInt" if argument.is_one_size else _SCHEMA_TYPES[argument.kind]
    return f"{kind}{'?' if argument.optional and argument.kind != 'arrays' else ''} {argument.name}"


class Registered:
    def __init__(
        self,
        name: str,
        arguments: Sequence[Argument],
        run: Compute,
        fake: Compute,
        derivative: Derivative,
    ) -> None:
        self._inputs = [argument for argument in arguments if not argument.is_output]
        self._outputs = [argument for argument in arguments if argument.is_output]
        self._derivative = derivative
        qualified = f"situ3d::{name}"
        _LIBRARY.define(f"{name}({', '.join(map(_parameter, self._inputs))}) -> Tensor[]")
        _LIBRARY.impl(name, partial(self._compute, run), "CompositeExplicitAutograd")
        torch.library.register_fake(qualified, partial(self._compute, fake), lib=_LIBRARY)
        torch.library.register_autograd(
            qualified, self._backward, setup_context=self._setup_context, lib=_LIBRARY
        )
        self.overload = getattr(torch.ops.situ3d, name).default

    def __call__(self, inputs: Sequence[Any]) -> Values:
        """`inputs` have been converted. The outputs are those of an eager call."""
        outputs = self._read(inputs, self.overload(*inputs))
        return tuple(
            value if value is None or argument.differentiable else value.detach()
            for argument, value in zip(self._outputs, outputs, strict=True)
        )

    def _length(self, output: Argument, inputs: Sequence[Any]) -> int | None:
        return len(inputs[output.shaped_like]) if output.kind == "arrays" else None

    def _compute(self, compute: Compute, *inputs: Any) -> list[Tensor]:
        first = next(value for value in inputs if isinstance(value, Tensor))
        results: list[Tensor] = []
        for argument, value in zip(self._outputs, compute(inputs), strict=True):
            if value is None:
                count = self._length(argument, inputs)
                value = [
                    first.new_empty(0, dtype=_NOT_WRITTEN)
                    for _ in range(1 if count is None else count)
                ]
            results += flat([value])
        return results

    def _read(self, inputs: Sequence[Any], results: Sequence[Tensor]) -> list[Any]:
        """The inverse of `_compute`."""
        outputs, at = [], 0
        for argument in self._outputs:
            count = self._length(argument, inputs)
            items = list(results[at : at + (1 if count is None else count)])
            at += len(items)
            written = len(items) > 0 and items[0].dtype != _NOT_WRITTEN
            outputs.append((items[0] if count is None else items) if written else None)
        return outputs

    def _setup_context(self, ctx: Any, inputs: Any, output: Any) -> None:
        values = [*inputs, *self._read(inputs, output)]
        ctx.input_lengths = lengths_of(inputs)
        ctx.written = [x is not None for x in values[len(inputs) :]]
        for index, argument in enumerate(self._inputs):
            if argument.kind == "arrays":
                values[index] = list(values[index]) or None
        ctx.wanted = tuple(
            x is not None and x.requires_grad for x in flat(self._derivative.inputs(tuple(values)))
        )
        if (editable := self._derivative.editable) is not None:
            # Nothing on this route can watch for edits, so they must not reach what is kept.
            values[editable] = values[editable].clone()
        self._derivative.save(ctx, tuple(values))

    def _backward(self, ctx: Any, grads: Sequence[Any]) -> Values:
        # Only backward passes have lists among their outputs, and they refuse whatever they get.
        of_outputs = tuple(
            grad if written else None
            for argument, grad, written in zip(self._outputs, grads, ctx.written, strict=False)
            if argument.differentiable
        )
        found = iter(self._derivative.gradients(ctx, of_outputs, ctx.wanted))
        gradients: list[Any] = []
        for argument, count in zip(self._inputs, ctx.input_lengths, strict=True):
            if argument.kind == "arrays":
                # An empty list went to the rule as one None.
                gradients.append(list(islice(found, count or 1))[:count])
            else:
                gradients.append(next(found) if argument.differentiable else None)
        return tuple(gradients)
