"""Python stacks, reduced to the lines that someone could want to edit."""

import functools
import os
import re
import sys
import threading
from collections.abc import Iterable, Iterator
from types import FrameType

from .._finding import Place, Stack

_CHECKER = os.path.dirname(os.path.dirname(__file__)) + os.sep
_SITU3D = os.path.dirname(os.path.dirname(_CHECKER)) + os.sep
_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
_INSTALLED = re.compile(r"/(site|dist)-packages/")
_MACHINERY = re.compile(
    r"/(site|dist)-packages/(torch|triton|cupy|_?pytest|pluggy|xdist|execnet)/"
    r"|/torchinductor_|/bin/(pytest|torchrun)$|^<(?!string>|stdin>)"
)
# What lies beyond these belongs to another thread or process, or to its start-up.
_ENTRY_POINTS = tuple(_STANDARD_LIBRARY + name for name in ("threading.py", "multiprocessing/"))


@functools.cache
def is_machinery(file: str) -> bool:
    standard = file.startswith(_STANDARD_LIBRARY) and not _INSTALLED.search(file)
    return standard or file.startswith(_CHECKER) or bool(_MACHINERY.search(file))


def is_twin(file: str) -> bool:
    """Whether it stands in for PyTorch's C++, which on a real GPU would leave no frame."""
    return file.startswith(os.path.join(_CHECKER, "_agent", "on_cpu", ""))


def program_frames(frame: FrameType | None = None) -> Iterator[FrameType]:
    """From `frame`, or from here, outwards."""
    frame = frame or sys._getframe()
    while frame is not None and not frame.f_code.co_filename.startswith(_ENTRY_POINTS):
        if not is_machinery(frame.f_code.co_filename):
            yield frame
        frame = frame.f_back


def calling_frame() -> FrameType | None:
    """The frame whose call into C++ brought us here."""
    frame: FrameType | None = sys._getframe()
    while frame is not None and frame.f_code.co_filename.startswith(_CHECKER):
        frame = frame.f_back
    return frame


def stack_of(lines: Iterable[tuple[str, int]]) -> Stack:
    """From (file, line) pairs, innermost first."""
    stack = []
    for file, line in lines:
        if file.startswith(_ENTRY_POINTS):
            break
        if not is_machinery(file):
            in_library = bool(_INSTALLED.search(file)) or file.startswith(_SITU3D)
            stack.append(Place(file if file[0] == "<" else os.path.abspath(file), line, in_library))
    return stack


def current_stack(thread: int | None = None) -> Stack:
    """Of this thread, or of another."""
    thread, main = thread or threading.get_ident(), threading.main_thread().ident or 0
    frames = sys._current_frames()
    stack = _stack_from(frames.get(thread))
    if thread != main and all(place.in_library for place in stack):
        # Backward passes and DataParallel's replicas run in threads that the main one waits for.
        stack += _stack_from(frames.get(main))
    frames.clear()  # It holds this frame, and the cycle would keep the program's locals alive.
    return stack


def _stack_from(frame: FrameType | None) -> Stack:
    frames = program_frames(frame) if frame else ()
    return stack_of((frame.f_code.co_filename, frame.f_lineno) for frame in frames)
