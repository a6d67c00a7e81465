"""When a program dies of a device mismatch: which tensor was the odd one, and who made it."""

import atexit
import linecache
import multiprocessing.process
import re
import sys
import threading
from collections import deque
from itertools import islice
from types import TracebackType
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .._audit import is_host_scalar
from .._finding import Finding, Note, Stack
from .._journal import Journal
from . import allocations
from .data_parallel import FIRST_DEVICE
from .modules import LeftBehind
from .operands import Operand, arguments, operands
from .patching import Hook, harmless, intercept
from .stacks import is_machinery, is_twin, stack_of

_DEVICE = re.compile(r"\bcuda:\d+|\bcpu\b")
_PHRASE = re.compile(r"(same|inconsistent|different) (\w+ )?device|\) should be the same")
_IMPLICIT_DEVICES = (
    (re.compile(r"torch\.cuda\.\w+Tensor\b"), "`{}` always allocates on the current device"),
    (re.compile(r"""(["'])cuda\1"""), "a bare {} means the current device"),
    (re.compile(r"\.cuda\(\)"), "`{}` moves to the current device"),
)
_FIX = "create it on the device of the tensors it meets, with `device=other.device`."


class _Suspect(NamedTuple):
    name: str
    tensor: Tensor
    made: Stack
    passed_in: bool = False


def _implicit_device(stack: Stack) -> str:
    """Why these lines put a tensor on the current device, as a clause to append; or nothing."""
    for place in stack:
        for pattern, reason in _IMPLICIT_DEVICES:
            if found := pattern.search(place.source()):
                return f"; {reason.format(found[0])}"
    return ""


class Mismatches:
    def __init__(self, journal: Journal, left_behind: LeftBehind) -> None:
        self.journal, self.left_behind = journal, left_behind
        self.from_replicas: deque[BaseException] = deque(maxlen=16)
        self.explained: BaseException | None = None

    def install(self) -> None:
        # The interpreter and pytest both leave the fatal error there, whatever hooks are set.
        atexit.register(lambda: self.explain(getattr(sys, "last_value", None)))

        @intercept(multiprocessing.process.BaseProcess, "run")
        def _(original: Hook, process: Any) -> None:
            try:
                original(process)
            except BaseException as error:
                self.explain(error)
                raise
            finally:
                self.left_behind.finish()  # Such a process runs no exit handlers.

        @intercept(sys, "exit")
        def _(original: Hook, status: object = None) -> None:
            if status:
                self.explain(sys.exc_info()[1])
            original(status)

        @intercept(threading, "excepthook")
        def _(original: Hook, failure: Any) -> None:
            self.explain(failure.exc_value)
            original(failure)

        @intercept(torch._utils.ExceptionWrapper, "__init__")
        def _(original: Hook, *rest: Any, **keywords: Any) -> None:
            # DataParallel raises a copy of a replica's error, which has lost its frames.
            with harmless():
                if (error := sys.exc_info()[1]) and _is_mismatch(error):
                    self.from_replicas.append(error)
            original(*rest, **keywords)

    def explain(self, error: BaseException | None) -> None:
        with harmless():
            while error is not None and not _is_mismatch(error):
                error = error.__cause__ or error.__context__
            error = next((e for e in reversed(self.from_replicas) if str(e) in str(error)), error)
            if error is self.explained:
                return
            self.explained = error
            if error is not None and (finding := self._finding(error)):
                self.left_behind.program_died = True
                self.journal.add(finding)

    def _finding(self, error: BaseException) -> Finding | None:
        entries = _innermost_first(error.__traceback__)
        failure = stack_of((e.tb_frame.f_code.co_filename, e.tb_lineno) for e in entries)
        mentioned = set(_DEVICE.findall(str(error)))
        suspects = _suspects(entries, mentioned if len(mentioned) > 1 else None)
        devices = {str(suspect.tensor.device) for suspect in suspects}
        if len(devices) < 2:
            if len(mentioned | devices) != 2:
                return None
            where = " and ".join(sorted(mentioned - devices))
            summary = (
                f"a temporary tensor of this line is on {where}, "
                f"but `{suspects[0].name}` is on {suspects[0].tensor.device}"
                if suspects
                else f"temporary tensors of this line are on {where}"
            )
            return Finding(
                "device-mismatch", summary + _implicit_device(failure[:1]), failure, _FIX
            )

        odd = max(suspects, key=self._oddness)
        usual = next(each for each in suspects if each.tensor.device != odd.tensor.device)
        summary = (
            f"`{odd.name}`{', made here,' if odd.made else ''} is on {odd.tensor.device}, "
            f"but `{usual.name}` is on {usual.tensor.device}"
        )
        if odd.tensor.is_cuda:
            summary += _implicit_device(odd.made)
        notes = [Note("the two meet here, and the program fails", failure)] if odd.made else []
        if usual.made:
            notes.append(Note(f"`{usual.name}` was made here", usual.made))
        fix = "make it a buffer, so that it moves with its module."
        fix = fix if self.left_behind.includes(odd.tensor) else _FIX
        return Finding("device-mismatch", summary, odd.made or failure, fix, odd.name, notes)

    def _oddness(self, suspect: _Suspect) -> tuple[int, ...]:
        """In falling order of evidence. A program's real work is where most of its memory is."""
        device = suspect.tensor.device
        on_gpu, implicit = device.type == "cuda", _implicit_device(suspect.made)
        return (
            self.left_behind.includes(suspect.tensor),
            not on_gpu,
            # Off device 0, a bare "cuda" follows a `set_device`, and is likely meant.
            "torch.cuda." in implicit or (bool(implicit) and device.index == 0),
            not suspect.passed_in,
            bool(implicit),
            -torch.cuda.memory_allocated(device) if on_gpu else 0,
            -(device.index or 0),
        )


def _is_mismatch(error: BaseException | None) -> bool:
    if not isinstance(error, Exception) or isinstance(error, torch.cuda.OutOfMemoryError):
        return False
    text = str(error)
    if FIRST_DEVICE.search(text):
        return False  # data_parallel.py explains this one.
    return bool(_PHRASE.search(text)) or len(set(_DEVICE.findall(text))) > 1


def _innermost_first(traceback: TracebackType | None) -> list[TracebackType]:
    entries: list[TracebackType] = []
    while traceback is not None:
        if not is_twin(traceback.tb_frame.f_code.co_filename):
            entries.insert(0, traceback)
        traceback = traceback.tb_next
    return entries


def _suspects(entries: list[TracebackType], devices: set[str] | None) -> list[_Suspect]:
    """The operands of the failing call, under the outermost names that they have."""
    found: dict[object, tuple[Operand, TracebackType]] = {}
    complete = False
    for entry in entries:
        of_program = not is_machinery(entry.tb_frame.f_code.co_filename)
        for operand in operands(entry.tb_frame, entry.tb_lasti):
            tensor = operand.tensor
            if is_host_scalar(tensor) or (devices and str(tensor.device) not in devices):
                continue
            key = tensor.device, operand.memory or id(tensor)
            if not complete or (of_program and key in found):
                if not of_program and operand.name.startswith("self."):
                    owner = type(entry.tb_frame.f_locals["self"]).__name__
                    operand = Operand(owner + operand.name.removeprefix("self"), tensor)
                found[key] = operand, entry
        on_two_devices = len({operand.tensor.device for operand, _ in found.values()}) > 1
        complete = complete or on_two_devices or (of_program and bool(found))
    program = (e.tb_frame for e in entries if not is_machinery(e.tb_frame.f_code.co_filename))
    passed_in = {id(each.tensor) for frame in islice(program, 1) for each in arguments(frame)}
    return [
        _Suspect(*operand, _made(operand, entry), id(operand.tensor) in passed_in)
        for operand, entry in found.values()
    ]


def _made(operand: Operand, entry: TracebackType) -> Stack:
    if operand.tensor.is_cuda:
        return allocations.stack_of_tensor(operand.tensor)
    # Nothing records CPU allocations, so take the last assignment to the name.
    file = entry.tb_frame.f_code.co_filename
    assignment = re.compile(rf"\s*{re.escape(operand.name.split('[')[0])}\s*(:[^=]+)?=[^=]")
    lines = range(entry.tb_lineno - 1, 0, -1)
    line = next((n for n in lines if assignment.match(linecache.getline(file, n))), None)
    return stack_of([(file, line)]) if line else []
