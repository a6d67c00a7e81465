"""Runs one workload on every library: first the comparison, then the clocks."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from . import gauges
from .workload import Call, Inputs, Workload, agreement

DROP_IN, FORWARD, BACKWARD = "drop-in", "forward", "forward_backward"
_ONLY_ON = dict.fromkeys(("nvdiffrast", "envlight", "softsplat", "mmcv"), "cuda")
_ONLY_ON |= dict.fromkeys(("pykdtree", "scipy", "fpsample"), "cpu")


@dataclass
class Timing:
    ms: float
    floor_ms: float
    peak_mib: float | None = None
    busy_ms: float | None = None
    deterministic_ms: float | None = None


@dataclass
class Result:
    name: str
    bound: float
    ours: dict[str, dict[str, Timing]] = field(default_factory=dict)
    """By variant, then by pass. `peers` is by peer, then by pass."""

    peers: dict[str, dict[str, Timing]] = field(default_factory=dict)
    agreement: dict[str, float] = field(default_factory=dict)
    """By variant, with the peer that agrees least."""

    skipped: dict[str, str] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)

    def label(self, variant: str) -> str:
        return self.name if variant == DROP_IN else f"{self.name} ({variant})"

    def agrees(self, variant: str) -> bool:
        return self.agreement.get(variant, 1) >= self.bound

    def fastest_peer(self, stage: str) -> tuple[str, Timing] | None:
        timings = [(peer, stages[stage]) for peer, stages in self.peers.items()]
        return min(timings, key=lambda each: each[1].ms, default=None)


def run(
    workload: Workload, device: torch.device, seconds: float, bandwidth: float, busy: bool
) -> Result:
    result, gpu = Result(workload.name, workload.bound.fraction), device.type == "cuda"
    ours = {DROP_IN: workload.drop_in, **workload.variants}
    torch.manual_seed(0)
    with device:
        inputs = workload.inputs()

    def give_up(name: str, error: Exception) -> None:
        text = f"{type(error).__name__}: {error}".splitlines()[0]
        if name in ours:
            result.problems.append(f"situ3d's {name} variant failed with {text}")
        elif isinstance(error, ModuleNotFoundError) and error.name in (name.split()[0], "moderngl"):
            result.skipped[name] = "absent"
        else:
            lacking = isinstance(error, AttributeError | ImportError)
            result.skipped[name] = f"{'lacks it' if lacking else 'failed'} ({text})"

    calls: dict[str, Call] = {}
    outputs: dict[str, list[Tensor]] = {}
    for name, setup in {**ours, **workload.peers}.items():
        if _ONLY_ON.get(name.split()[0], device.type) != device.type:
            result.skipped[name] = "CPU only" if gpu else "GPU only"
            continue
        try:
            calls[name] = setup(inputs)
            with torch.no_grad():
                outputs[name] = _tensors(calls[name]())
        except Exception as error:
            give_up(name, error)
    sizes = {name: _bytes(each) for name, each in outputs.items()}
    _compare(workload, inputs, outputs, ours, result)
    del outputs

    for name, size in sizes.items():
        try:
            clock = _Clock(gpu, seconds, bandwidth, busy, is_ours=name in ours)
            stages = clock.stages(calls[name], inputs, size)
        except Exception as error:
            give_up(name, error)
            continue
        (result.ours if name in ours else result.peers)[name] = stages
        if gpu:  # What a library holds outside PyTorch shows when its context is freed.
            held = gauges.bytes_outside_torch()
            del calls[name]
            held = max(held - gauges.bytes_outside_torch(), 0)
            for timing in stages.values():
                timing.peak_mib = (timing.peak_mib or 0) + held / gauges.MIB
    return result


@torch.no_grad()
def _compare(
    workload: Workload,
    inputs: Inputs,
    outputs: dict[str, list[Tensor]],
    ours: Iterable[str],
    result: Result,
) -> None:
    bound = workload.bound
    views = {name: [bound.view(each, inputs) for each in outputs[name]] for name in outputs}
    for variant in (name for name in ours if name in views):
        # With no peer at hand, the drop-in vouches for the other variants.
        others = [name for name in views if name in workload.peers] or views.keys() & {DROP_IN}
        for other in (name for name in others if name != variant):
            fraction = agreement(views[variant], views[other], bound)
            result.agreement[variant] = min(fraction, result.agreement.get(variant, 1))
            if fraction < bound.fraction:
                result.problems.append(
                    f"situ3d's {variant} variant disagrees with {other}: "
                    f"{fraction:.2%} of the elements are close, and {bound.fraction:.1%} must be"
                )


@dataclass
class _Clock:
    gpu: bool
    seconds: float
    bandwidth: float
    busy: bool
    is_ours: bool

    def stages(self, call: Call, inputs: Inputs, output_bytes: int) -> dict[str, Timing]:
        tensors = _tensors(list(vars(inputs).values()))
        traffic = _bytes(tensors) + output_bytes
        with torch.no_grad():
            stages = {FORWARD: self.time(call, traffic)}
        if leaves := [each for each in tensors if each.requires_grad]:

            def outputs() -> list[Tensor]:
                return [each for each in _tensors(call()) if each.requires_grad]

            def both_passes() -> object:
                return torch.autograd.grad(outputs(), leaves, gradients)

            first = outputs()
            gradients = [torch.rand_like(each) for each in first]
            torch.autograd.grad(first, leaves, gradients)
            del first
            stages[BACKWARD] = self.time(both_passes, traffic + _bytes(gradients + leaves))
        return stages

    def time(self, call: Call, traffic: int) -> Timing:
        if self.gpu:
            torch.cuda.reset_peak_memory_stats()
            resident = torch.cuda.memory_allocated()
        ms = gauges.elapsed_ms(call, self.gpu, self.seconds)
        timing = Timing(ms, floor_ms=1e3 * traffic / self.bandwidth)
        if self.gpu:
            timing.peak_mib = (torch.cuda.max_memory_allocated() - resident) / gauges.MIB
        if self.is_ours:
            with gauges.deterministic():
                call()
                timing.deterministic_ms = gauges.elapsed_ms(call, self.gpu, self.seconds / 2)
        if self.busy and ms < gauges.SLOW_MS:
            timing.busy_ms = gauges.busy_ms(call, repeats=5 if ms < 10 else 1)
        return timing


def _tensors(values: Any) -> list[Tensor]:
    values = values if isinstance(values, tuple | list) else [values]
    return [each for each in values if isinstance(each, Tensor)]


def _bytes(tensors: list[Tensor]) -> int:
    """An expanded tensor counts once."""
    return sum(min(each.nbytes, each.untyped_storage().nbytes()) for each in tensors)
