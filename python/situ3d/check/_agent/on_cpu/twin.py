"""An operator's kernel for virtual GPUs, which runs its CPU kernel on the same bytes."""

import re
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map_only

from .. import native
from . import precision, refusals
from .cuda_only import Kernel
from .dry_run import DryRun
from .randomness import next_cpu_generator
from .views import CPU, ON_CPU, on_gpu, on_host, private_view, write_back

Named = dict[str, Any]

_WRITES_ONLY_ELEMENTS = re.compile(r"aten::(_foreach_\w+|_fused_(adam\w?|sgd)|copy|fill|zero)_\b")
_FOR_CPU = torch._C.DispatchKey.CPU
_FOR_ALL_DEVICES = torch._C.DispatchKey.CompositeExplicitAutograd
_COPIES = ("aten::copy_", "aten::_local_scalar_dense")


class Twin:
    """Most calls take a short way. One that may resize an argument, that draws random numbers, or
    that is computed in another precision takes its arguments by name."""

    def __init__(
        self, operator: Any, cuda_kernel: Kernel, cpu_kernel: Kernel, is_dense: bool
    ) -> None:
        schema = operator._schema
        self.operator, self.cpu_kernel = operator, cpu_kernel
        self.names = [argument.name for argument in schema.arguments]
        self.written = [each.name for each in schema.arguments if _is_written(each)]
        self.returned = [_source_of(result, schema) for result in schema.returns]
        self.is_copy = schema.name in _COPIES
        self.is_random = "generator" in self.names or schema.name == "aten::native_dropout"
        self.sums_in_float32 = precision.sums_in_float32(schema.name) and not any(
            "dtype" in name for name in self.names
        )
        self.is_per_tensor = schema.name.startswith("aten::_foreach_")
        self.dry_run = DryRun(cuda_kernel, schema.name, self.names, self.written)
        keeps_shapes = not self.written or (
            is_dense
            and "out" not in schema.overload_name
            and (torch.Tag.pointwise in operator.tags or _WRITES_ONLY_ELEMENTS.match(schema.name))
        )
        self.is_short = keeps_shapes and not self.is_random and self.written[:1] in ([], ["self"])
        self.takes_numbers = torch._C._should_allow_numbers_as_tensors(schema.name.split("::")[1])
        self.tensor_places = [
            place
            for place, argument in enumerate(schema.arguments)
            if str(argument.type) == "Tensor" and not argument.kwarg_only
        ]

    def run(self, arguments: tuple[Any, ...], options: Named) -> Any:
        refusals.raise_unheeded()
        if torch.is_autocast_enabled("cpu"):
            with torch._C._DisableAutocast():
                return self.run(arguments, options)
        with torch._C.DisableTorchFunction():
            devices: list[int] = []
            viewed = [on_host(value, devices) for value in arguments]
            named = options and {name: on_host(value, devices) for name, value in options.items()}
            gpu = devices[0]
            if not self.is_copy:
                native.operators_run_on_cpu[0] += 1
                if devices.count(gpu) != len(devices):
                    if self.is_per_tensor:  # As PyTorch does for lists that span devices.
                        return self.operator._op_dk(_FOR_ALL_DEVICES, *arguments, **options)
                    gpu = next(index for index in devices if index != ON_CPU)
                    self.dry_run.check(self._with_tensors(arguments), options, gpu)
                elif gpu == ON_CPU:  # Only a generator is on a GPU, which the CPU's kernel refuses.
                    return self.operator._op_dk(_FOR_CPU, *arguments, **options)
            if self.is_per_tensor and self.written == ["self"]:
                # These count their edits themselves, and would do it on the views.
                torch.autograd.graph.increment_version(arguments[0])
            if self.sums_in_float32 and not precision.starts_with_float32(arguments):
                return self._in_any_precision(arguments, options, gpu)
            try:
                if not self.is_short:
                    return self._by_name(arguments, options, gpu)
                if not self.takes_numbers:
                    viewed = self._with_tensors(viewed)
                result = self.cpu_kernel(*viewed, **named)
            except RuntimeError as error:
                if not precision.is_lacking(error):
                    raise
            else:
                if self.written:
                    return arguments[0] if self.returned else None
                return on_gpu(result, gpu)
            return self._in_any_precision(arguments, options, gpu)

    def _with_tensors(self, arguments: Sequence[Any]) -> list[Any]:
        """PyTorch hands a Python kernel a number for a scalar that it had wrapped as a tensor."""
        arguments = list(arguments)
        for place in self.tensor_places:
            number = arguments[place]
            if not isinstance(number, Tensor) and number is not None:
                other = next(value for value in arguments if isinstance(value, Tensor))
                # In two steps, so that an integer wraps around and does not overflow.
                exact = torch.tensor(number, device=CPU, dtype=type(number))  # type: ignore
                arguments[place] = exact.to(torch.result_type(other, number))
        return arguments

    def _in_any_precision(self, arguments: Sequence[Any], options: Named, gpu: int) -> Any:
        """Widening could make a call work that a GPU refuses, so PyTorch is asked first."""
        # What a forward pass has saved has the CPU's types, which a CUDA kernel might not take.
        if "backward" not in self.operator._schema.name:
            self.dry_run.check(self._with_tensors(arguments), options, gpu)
        low = precision.common_low_type(self._named(arguments, options))
        return self._by_name(arguments, options, gpu, low)

    def _named(self, arguments: Sequence[Any], options: Named) -> Named:
        arguments = arguments if self.takes_numbers else self._with_tensors(arguments)
        return dict(zip(self.names, arguments, strict=False)) | options

    def _by_name(
        self, arguments: Sequence[Any], options: Named, gpu: int, low: torch.dtype | None = None
    ) -> Any:
        """With `low`, tensors of that type are widened, and the results are rounded to it."""
        given, drawn = self._named(arguments, options), {}
        if self.is_random:
            drawn["generator"] = next_cpu_generator(given.get("generator"), gpu)
        viewed = _private_views(given) | drawn
        if low:
            viewed = precision.widened(viewed)
        try:
            result = self.cpu_kernel(**viewed)
        except RuntimeError as error:
            if "not resizable" not in str(error):
                raise
            viewed = _private_views(given) | drawn  # The failed resize has left its shape behind.
            for name in viewed.keys() & self.written:
                viewed[name] = tree_map_only(Tensor, Tensor.clone, viewed[name])
            result = self.cpu_kernel(**viewed)
        return self._deliver(precision.narrowed(result, low) if low else result, given, viewed, gpu)

    def _deliver(self, result: Any, given: Named, viewed: Named, gpu: int) -> Any:
        for name in self.written:
            pairs = zip(tree_leaves(given.get(name)), tree_leaves(viewed.get(name)), strict=True)
            for tensor, written in pairs:
                if tensor is not None and tensor is not written:
                    write_back(tensor, written)
        results = result if len(self.returned) > 1 else [result]
        moved = [
            given[source] if source else on_gpu(each, gpu)
            for source, each in zip(self.returned, results, strict=False)
        ]
        return tuple(moved) if len(moved) > 1 else next(iter(moved), None)


def _is_written(argument: Any) -> bool:
    return argument.alias_info is not None and bool(argument.alias_info.is_write)


def _source_of(result: Any, schema: Any) -> str | None:
    """The argument that is returned, if any is."""
    sources = (
        argument.name
        for argument in schema.arguments
        if _is_written(result)
        and _is_written(argument)
        and argument.alias_info.before_set == result.alias_info.before_set
    )
    return next(sources, None)


def _private_views(given: Named) -> Named:
    """They share memory, and are the same object, wherever the tensors do and are."""
    storages: dict[int, Any] = {}
    views: dict[int, Tensor] = {}

    def convert(value: Any) -> Any:
        if isinstance(value, list):
            return [convert(item) for item in value]
        if not (isinstance(value, Tensor) and value.is_cuda):
            return on_host(value, [])
        if id(value) not in views:
            views[id(value)] = private_view(value, storages)
        return views[id(value)]

    return {name: convert(value) for name, value in given.items()}
