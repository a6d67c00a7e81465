"""One declaration per C++ kernel, from which both ways of calling it are derived.

A declaration is a function `name(run, tensors..., [list of tensors], scalars...)` that allocates
the outputs, passes everything to `run`, and returns the outputs. Eager calls go straight to C++,
inside an `autograd.Function` if a gradient is needed. Tracing, dispatch modes and tensor
subclasses get the registered operator `torch.ops.situ3d.name`, which costs several times more.
A floating-point output comes first if there is one, as `torch.library.opcheck` assumes.
"""

import inspect
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.autograd import forward_ad

from situ3d import _core

from . import hooks

Run = Callable[..., None]
Outputs = Sequence[Tensor | None]

_core.connect_to_torch(hooks, hooks.exchange_api())
_LIBRARY = torch.library.Library("situ3d", "DEF")

# A small call's time is all Python, so what each one asks of PyTorch is looked up once.
_are_plain = frozenset((Tensor, torch.nn.Parameter, type(None))).issuperset
_dispatch_modes = torch._C._len_torch_dispatch_stack
_in_functorch = torch._C._are_functorch_transforms_active
_tracing_state = torch._C._get_tracing_state

_AFTER_FORK = (
    "situ3d: a process forked after CUDA has started cannot use a GPU; "
    "use the 'spawn' start method, or tensors on the CPU"
)

_SCHEMA_TYPES: dict[object, str] = {
    Tensor: "Tensor",
    Tensor | None: "Tensor?",
    list[Tensor]: "Tensor[]",
    int: "SymInt",
    float: "float",
    bool: "bool",
}


class Backward(NamedTuple):
    """What a gradient rule receives before the kernel's own arguments."""

    wanted: Sequence[bool]  # For each input tensor, with a list counted item by item.
    grads: Sequence[Any]  # For each output; None if it was not used.
    kept: Sequence[Tensor]  # The outputs named by `keep_outputs`.


class _Edits:
    """Tells whether a tensor has been changed in place, without holding on to its memory."""

    def __init__(self, tensor: Tensor) -> None:
        self.alias = tensor.detach()
        self.alias.data = tensor.new_empty(0)  # The version counter stays shared.
        self.version = tensor._version

    def happened(self) -> bool:
        return bool(self.alias._version != self.version)


GradientRule = Callable[..., Outputs]
# Whether the rule needs the inputs: all, none, or each one given which gradients are wanted.
KeepInputs = bool | Callable[[Sequence[bool]], Sequence[bool]]


class Kernel:
    def __init__(self, declaration: Callable[..., Outputs]) -> None:
        self.name = declaration.__name__.lstrip("_")
        self.declaration = declaration
        self.rule: GradientRule = self._refuse_gradient
        self.keep_inputs: KeepInputs = False
        self.keep_outputs: Sequence[int] = ()
        self.editable = False

        _, *parameters = inspect.signature(declaration).parameters.values()
        types = [_SCHEMA_TYPES[parameter.annotation] for parameter in parameters]
        self.has_list = "Tensor[]" in types
        self.single_tensors = types.count("Tensor") + types.count("Tensor?")
        self.first_scalar = self.single_tensors + self.has_list
        self.native = getattr(_core, self.name)
        # The wrapper in `Function.apply` serves only torch.func, which is refused.
        self.apply = super(torch.autograd.Function, self._make_function()).apply  # type: ignore[misc]
        self._register(", ".join(f"{t} {p.name}" for t, p in zip(types, parameters, strict=True)))
        self.operator = getattr(torch.ops.situ3d, self.name).default

    def gradient(
        self,
        *,
        keep_inputs: KeepInputs = True,
        keep_outputs: Sequence[int] = (),
        editable: bool = False,
    ) -> Callable[[GradientRule], GradientRule]:
        """Declares `rule(Backward, arguments...)`, which returns one gradient per input tensor.

        If `editable`, callers may change the first output in place although it is kept. The
        backward pass then computes it again, from the inputs, which must all be kept.
        """
        self.editable = editable

        def declare(rule: GradientRule) -> GradientRule:
            self.rule, self.keep_inputs, self.keep_outputs = rule, keep_inputs, keep_outputs
            return rule

        return declare

    def __call__(self, *arguments: Any) -> Any:
        """An output declared as None comes back as None or as an empty tensor."""
        if torch.compiler.is_compiling():
            return self.operator(*arguments)
        if _in_functorch():
            raise NotImplementedError("situ3d does not support the transforms of torch.func")
        tensors = self._tensors(arguments) if self.has_list else arguments[: self.single_tensors]
        if (
            not _are_plain(map(type, tensors))
            or tensors[0].is_meta
            or _dispatch_modes()
            or _tracing_state()
        ):
            return self.operator(*arguments)
        try:
            if _needs_autograd(tensors):
                return self.apply(arguments[self.first_scalar :], *tensors)
            return self.declaration(self._run, *arguments)
        except RuntimeError as error:
            # Work on a tensor that a child inherits fails with a bare "initialization error".
            if tensors[0].is_cuda and torch.cuda._is_in_bad_fork():
                raise RuntimeError(_AFTER_FORK) from error
            raise

    def _run(self, *arguments: Any) -> None:
        self.native(torch.are_deterministic_algorithms_enabled(), *arguments)

    def _tensors(self, arguments: Sequence[Any]) -> Sequence[Any]:
        singles = arguments[: self.single_tensors]
        return (*singles, *arguments[self.single_tensors]) if self.has_list else singles

    def _nest(self, tensors: Sequence[Any]) -> Sequence[Any]:
        """The inverse of `_tensors`."""
        if not self.has_list:
            return tensors
        return (*tensors[: self.single_tensors], list(tensors[self.single_tensors :]))

    def _save(self, ctx: Any, tensors: Sequence[Any], scalars: Any, outputs: Outputs) -> None:
        ctx.scalars = scalars
        ctx.wanted = [tensor is not None and tensor.requires_grad for tensor in tensors]
        inputs = tensors if self.keep_inputs else [None] * len(tensors)
        if callable(self.keep_inputs):
            kept = self.keep_inputs(ctx.wanted)
            inputs = [tensor if keep else None for tensor, keep in zip(tensors, kept, strict=True)]
        ctx.save_for_backward(*inputs, *[outputs[index] for index in self.keep_outputs])

    def _differentiate(self, ctx: Any, grads: Outputs) -> Outputs:
        wanted, saved = ctx.wanted, ctx.saved_tensors
        if grads[0] is None and all(grad is None for grad in grads):
            return [None] * len(wanted)
        inputs, kept = saved[: len(wanted)], saved[len(wanted) :]
        arguments = *self._nest(inputs), *ctx.scalars
        if self.editable and hasattr(ctx, "edits") and ctx.edits.happened():
            outputs = self.declaration(self._run, *arguments)
            kept = [outputs[index] for index in self.keep_outputs]
        results = self.rule(Backward(wanted, grads, kept), *arguments)
        return [result if want else None for result, want in zip(results, wanted, strict=True)]

    def _refuse_gradient(self, *_: Any) -> Outputs:
        raise NotImplementedError(f"situ3d has no derivative of {self.name}")

    def _make_function(self) -> Any:
        def forward(ctx: Any, scalars: Any, *tensors: Any) -> Any:
            outputs = self.declaration(self._run, *self._nest(tensors), *scalars)
            ctx.set_materialize_grads(False)
            if self.editable and not torch.is_inference_mode_enabled():
                first: Any = outputs[0]
                ctx.edits = _Edits(first)
                self._save(ctx, tensors, scalars, (first.data, *outputs[1:]))
            else:
                self._save(ctx, tensors, scalars, outputs)
            return tuple(outputs)

        def backward(ctx: Any, *grads: Any) -> Any:
            return None, *self._differentiate(ctx, grads)

        methods = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
        return type(self.name.title().replace("_", ""), (torch.autograd.Function,), methods)

    def _register(self, parameters: str) -> None:
        def implementation(run: Run) -> Callable[..., list[Tensor]]:
            return lambda *arguments: [
                arguments[0].new_empty(0) if output is None else output
                for output in self.declaration(run, *arguments)
            ]

        def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
            # Nothing on this route can watch for edits, so they must not reach what is kept.
            kept = (output[0].clone(), *output[1:]) if self.editable else output
            self._save(ctx, self._tensors(inputs), inputs[self.first_scalar :], kept)

        def backward(ctx: Any, grads: Outputs) -> Any:
            return *self._nest(self._differentiate(ctx, grads)), *[None] * len(ctx.scalars)

        qualified = f"situ3d::{self.name}"
        _LIBRARY.define(f"{self.name}({parameters}) -> Tensor[]")
        _LIBRARY.impl(self.name, implementation(self._run), "CompositeExplicitAutograd")
        torch.library.register_fake(qualified, implementation(lambda *_: None), lib=_LIBRARY)
        torch.library.register_autograd(
            qualified, backward, setup_context=setup_context, lib=_LIBRARY
        )


def _needs_autograd(tensors: Sequence[Any]) -> bool:
    if torch.is_grad_enabled():
        for tensor in tensors:
            if tensor is not None and tensor.requires_grad:
                return True
    # In forward mode the Function refuses tangents, which a plain call would drop in silence.
    return forward_ad._current_level >= 0


def new_indices(like: Tensor, *shape: int) -> Tensor:
    return like.new_empty(*shape, dtype=torch.int32)


def empty_like_if(wanted: bool, tensor: Tensor | None) -> Tensor | None:
    """A dense output shaped like `tensor`, or None."""
    return tensor.new_empty(*tensor.shape) if wanted and tensor is not None else None
