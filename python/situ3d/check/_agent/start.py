"""Connects the checks to the interposer now, and to PyTorch and CuPy once they are imported."""

import atexit
import os
import sys
from collections.abc import Callable
from pathlib import Path

from .._journal import Journal, Record
from .._launches import stream_finding
from . import allocations, launches, native, virtual
from .on_cpu import refusals
from .patching import Hook, after_import, harmless, intercept
from .ranks import Rank
from .stacks import current_stack
from .switches import Switches

_after_failure: list[Callable[[BaseException | None], None]] = []


def start() -> None:
    if not native.is_loaded():
        return
    journal = Journal(Path(os.environ["SITU3D_CHECK_JOURNALS"]))
    agent = _Agent(journal) if os.environ.get("SITU3D_CHECK_ACTION") != "run" else None

    def handle(event: Record) -> None:
        with harmless():
            if event["event"] == "refusal":
                refusals.on_refusal(journal, event)
            elif event["event"] == "own_runtime":
                refusals.on_own_runtime(journal, event)
            elif agent:
                agent.handle(event)

    def connect_to_torch() -> None:
        import torch

        if native.is_on_cpu():
            from .on_cpu.start import install

            install(journal)
        if torch.version.cuda is None:
            return
        if native.virtual_gpus():
            with harmless():
                virtual.adapt_torch(journal)
        if agent:
            agent.connect_to_torch()

    native.listen(handle)
    atexit.register(native.stop_listening)
    after_import("torch", connect_to_torch)
    if native.virtual_gpus() and not native.is_on_cpu():
        after_import("cupy", virtual.adapt_cupy)


def after_test(error: BaseException | None) -> None:
    """For pytest, which catches each test's error and goes on."""
    for action in _after_failure if error else ():
        action(error)
    refusals.raise_unheeded()


class _Agent:
    def __init__(self, journal: Journal) -> None:
        self.journal = journal
        self.rank = Rank(journal)
        self.switches = Switches(journal, _current_device)

    def handle(self, event: Record) -> None:
        match event["event"]:
            case "foreign_memory":
                launches.on_foreign_memory(self.journal, event)
            case "foreign_stream" | "default_stream":
                self.journal.add(stream_finding(event, current_stack()))
            case "switch":
                self.switches.on_extension_switch(event)
            case "context":
                self.rank.on_context(event["device"], current_stack(event["thread"]))
            case "allocation":
                allocations.record_raw_block(event["block"], current_stack(event["thread"]))

    def connect_to_torch(self) -> None:
        import torch

        from . import data_parallel, mismatch, modules

        left_behind = modules.LeftBehind(self.journal)
        mismatches = mismatch.Mismatches(self.journal, left_behind)
        _after_failure.append(mismatches.explain)
        steps: list[Callable[[], None]] = [
            left_behind.install,
            lambda: data_parallel.install(self.journal),
            mismatches.install,
            self.rank.install,
            self._watch_set_device,
            lambda: torch.cuda._lazy_call(_on_cuda_start),
        ]
        # A change in one corner of PyTorch should cost only the check that lives there.
        for step in steps:
            with harmless():
                step()

    def _watch_set_device(self) -> None:
        import torch

        def set_device(original: Hook, device: int) -> None:
            previous = torch.cuda.current_device()
            original(device)
            with harmless():
                if device >= 0:
                    native.select_device(device)
                    self.rank.choose(device, "set_device")
                if device >= 0 and device != previous:
                    self.switches.on_set_device(previous)

        for name in ("_cuda_setDevice", "_accelerator_setDeviceIndex"):
            if hasattr(torch._C, name):
                intercept(torch._C, name)(set_device)


def _on_cuda_start() -> None:
    for step in (allocations.record_tensor_stacks, native.compare_streams_with_torch):
        with harmless():
            step()


def _current_device() -> int:
    torch = sys.modules.get("torch")
    if torch is not None and torch.cuda.is_initialized():
        return int(torch.cuda.current_device())
    return native.current_device()
