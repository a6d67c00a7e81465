"""Getting between a program and its libraries, without ever being the reason it fails."""

import contextlib
import functools
import importlib.util
import os
import sys
import traceback
import zlib
from collections.abc import Callable, Container, Iterator, Sequence
from importlib.machinery import ModuleSpec
from types import FrameType, ModuleType
from typing import Any

from .._journal import Journal

Hook = Callable[..., Any]
_failures: set[str] = set()


def say(message: str) -> None:
    action = os.environ.get("SITU3D_CHECK_ACTION", "check")
    print(f"situ3d {action}: {message}", file=sys.stderr, flush=True)


def say_once(journal: Journal, message: str) -> None:
    """Among all the processes of a run."""
    if journal.is_first_to(f"say-{zlib.crc32(os.fsencode(message))}"):
        say(message)


@contextlib.contextmanager
def harmless() -> Iterator[None]:
    """For the checker's own work: a failure is only announced, and `torch.compile` stays out."""
    switch = sys.modules.get("torch._C._dynamo.eval_frame")
    compiler = switch.set_eval_frame(None) if switch else None
    try:
        yield
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        if (where := f"{place.filename}:{place.lineno}") not in _failures:
            _failures.add(where)
            say(f"a check was skipped after {error!r} at {where}")
    finally:
        if switch:
            switch.set_eval_frame(compiler)


def intercept(owner: object, name: str) -> Callable[[Hook], None]:
    """Replaces a function with `hook(original, ...)`, except while `torch.compile` traces it."""

    def install(hook: Hook) -> None:
        original = getattr(owner, name)
        is_compiling = sys.modules["torch"].compiler.is_dynamo_compiling

        @functools.wraps(original)
        def replacement(*arguments: Any, **keywords: Any) -> Any:
            if is_compiling():
                return original(*arguments, **keywords)
            return hook(original, *arguments, **keywords)

        setattr(owner, name, replacement)

    return install


def on_trace_event(frame: FrameType, events: Container[str], action: Callable[[], None]) -> None:
    """Traces one frame until one of `events`, then gives a debugger or coverage its place back."""
    their_tracer, their_frame_tracer = sys.gettrace(), frame.f_trace

    def trace(frame: FrameType, event: str, argument: Any) -> Any:
        if event not in events:
            return None
        frame.f_trace = their_frame_tracer
        with harmless():
            action()
        sys.settrace(their_tracer)
        return their_frame_tracer and their_frame_tracer(frame, event, argument)

    frame.f_trace = trace
    sys.settrace(lambda *_: None)


def after_import(name: str, action: Callable[[], None]) -> None:
    if name in sys.modules:
        return action()
    return sys.meta_path.insert(0, _ImportWatcher(name, action))


class _ImportWatcher:
    def __init__(self, name: str, action: Callable[[], None]) -> None:
        self.name, self.action, self.searching = name, action, False

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name != self.name or self.searching:
            return None
        self.searching = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self.searching = False
        if spec is not None and spec.loader is not None:
            loader: Any = spec.loader
            loader.exec_module = functools.partial(self._execute, loader.exec_module)
        return spec

    def _execute(self, execute: Callable[[ModuleType], None], module: ModuleType) -> None:
        execute(module)
        if self in sys.meta_path:
            sys.meta_path.remove(self)
            with harmless():
                self.action()
