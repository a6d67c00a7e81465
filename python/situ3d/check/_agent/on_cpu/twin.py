"""An operator's kernel for virtual GPUs, which runs its CPU kernel on the same bytes."""

import re
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map_only

from .. import native
from . import precision, refusals
from .cuda_only import Kernel
from .mixing import MixingRules
from .randomness import next_cpu_generator
from .views import CPU, ON_CPU, on_gpu, on_host, private_view, write_back

Named = dict[str, Any]

_WRITES_ONLY_ELEMENTS = re.compile(r"aten::(_foreach_\w+|_fused_(adam\w?|sgd)|copy|fill|zero)_\b")
_COPIES = ("aten::copy_", "aten::_local_scalar_dense")


class Twin:
    """Most calls take a short way. A kernel that may resize an argument, that draws random
    numbers, or that is run in another precision takes its arguments by name."""

    def __init__(self, operator: Any, cuda_kernel: Kernel, cpu_kernel: Kernel, is_dense: bool) -> None:
        schema = operator._schema
        self.operator, self.cpu_kernel = operator, cpu_kernel
        self.names = [argument.name for argument in schema.arguments]
        self.written = [each.name for each in schema.arguments if _is_written(each)]
        self.returned = [_source_of(result, schema) for result in schema.returns]
        self.is_copy = schema.name in _COPIES
        self.is_random = "generator" in self.names or schema.name == "aten::native_dropout"
        self.is_slow_in_half = schema.name in precision.SLOW_IN_HALF
        self.is_per_tensor = schema.name.startswith("aten::_foreach_")
        self.mixing = MixingRules(cuda_kernel, self.names, self.written)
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
            if not self.takes_numbers:
                arguments = self._with_tensors(arguments)
            devices: list[int] = []
            viewed = [on_host(value, devices) for value in arguments]
            named = options and {name: on_host(value, devices) for name, value in options.items()}
            gpu = devices[0]
            if not self.is_copy:
                native.operators_run_on_cpu[0] += 1
                if devices.count(gpu) != len(devices):
                    if self.is_per_tensor:
                        return self._tensor_by_tensor(arguments, options)
                    gpu = next(index for index in devices if index != ON_CPU)
                    self.mixing.check(self._with_tensors(arguments), options, gpu)
            if self.is_per_tensor and self.written == ["self"]:
                # These count their edits themselves, and would do it on the views.
                torch.autograd.graph.increment_version(arguments[0])
            if self.is_short and not (self.is_slow_in_half and precision.is_low(arguments[0])):
                try:
                    result = self.cpu_kernel(*viewed, **named)
                except RuntimeError as error:
                    if not precision.is_lacking(error):
                        raise
                else:
                    if self.written:
                        return arguments[0] if self.returned else None
                    return on_gpu(result, gpu)
            return self._by_name(dict(zip(self.names, arguments, strict=False)) | options, gpu)

    def _with_tensors(self, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
        """PyTorch hands a Python kernel a number for a scalar that it had wrapped as a tensor."""
        for place in self.tensor_places:
            number = arguments[place]
            if not isinstance(number, Tensor) and number is not None:
                other = next(value for value in arguments if isinstance(value, Tensor))
                wrapped = torch.tensor(number, device=CPU, dtype=torch.result_type(other, number))
                arguments = *arguments[:place], wrapped, *arguments[place + 1 :]
        return arguments

    def _tensor_by_tensor(self, arguments: tuple[Any, ...], options: Named) -> Any:
        """As PyTorch does for lists that span devices."""
        generic = torch._C.DispatchKey.CompositeExplicitAutograd
        return self.operator._op_dk(generic, *arguments, **options)

    def _by_name(self, given: Named, gpu: int) -> Any:
        drawn = {"generator": next_cpu_generator(given.get("generator"), gpu)} if self.is_random else {}
        result, viewed = self._in_suitable_form(lambda: _private_views(given) | drawn)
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

    def _in_suitable_form(self, new_views: Callable[[], Named]) -> tuple[Any, Named]:
        """The result, and the arguments that the kernel has in the end been given."""
        viewed = new_views()
        low = precision.common_low_type(viewed)
        if not (low and self.is_slow_in_half):
            try:
                return self.cpu_kernel(**viewed), viewed
            except RuntimeError as error:
                if not (low and precision.is_lacking(error)):
                    if "not resizable" not in str(error):
                        raise
                    low = None
            viewed = new_views()  # A resize that fails leaves its new shape behind.
        if low:
            viewed = precision.widened(viewed)
        else:
            for name in viewed.keys() & self.written:
                viewed[name] = tree_map_only(Tensor, Tensor.clone, viewed[name])
        result = self.cpu_kernel(**viewed)
        return precision.narrowed(result, low) if low else result, viewed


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
