"""`situ3d run`: becomes a Python process in which the import hook is installed."""

import argparse
import os
import shutil
import signal
import sys
from collections.abc import Sequence
from pathlib import Path

from situ3d.check._command import gpu_count
from situ3d.check._launcher import Setting, launch

from . import family

VIRTUAL_GPUS = "--virtual-gpus"
USAGE = "situ3d run [--virtual-gpus N] (SCRIPT | -m MODULE | COMMAND) [ARGS...]"
SUMMARY = "run a Python program with its upstream imports replaced by situ3d's drop-ins"


def run(arguments: Sequence[str], libraries: Path) -> int:
    """Without virtual GPUs, it returns only if the program cannot be started."""
    try:
        gpus, arguments = _leading_gpu_count(arguments)
    except argparse.ArgumentTypeError as error:
        return _refuse(f"{VIRTUAL_GPUS} {error}")
    arguments = arguments[1:] if arguments and arguments[0] == "--" else arguments
    first = arguments[0] if arguments else "-m"
    if first == "-m" and len(arguments) < 2:
        return _refuse(f"usage: {USAGE}")
    if first.startswith("-") or _is_runnable_path(first):
        command = [sys.executable, *arguments]
        if not first.startswith("-") and _is_other_program(first):
            command = [os.path.abspath(first), *arguments[1:]]
    elif found := shutil.which(first):
        command = [found, *arguments[1:]]
    else:
        return _refuse(f"there is no script or command {first!r}")
    family.join()
    if gpus:
        return launch(command, Setting(libraries, gpus, on_cpu=True, action="run")).status
    # Python ignores these signals, and a shell script would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execv(command[0], command)
    except OSError as error:
        return _refuse(f"cannot run {first}: {error.strerror}")


def _leading_gpu_count(arguments: Sequence[str]) -> tuple[int, Sequence[str]]:
    """With the arguments after it, or zero if there is none. Other options are Python's."""
    option, equals, value = arguments[0].partition("=")
    if option != VIRTUAL_GPUS:
        return 0, arguments
    if equals:
        return gpu_count(value), arguments[1:]
    return gpu_count("".join(arguments[1:2])), arguments[2:]


def _is_runnable_path(path: str) -> bool:
    """A project may have a folder with the name of a command, such as `python`."""
    return os.path.exists(os.path.join(path, "__main__.py") if os.path.isdir(path) else path)


def _is_other_program(path: str) -> bool:
    return not path.endswith(".py") and os.path.isfile(path) and os.access(path, os.X_OK)


def _refuse(message: str) -> int:
    print(f"situ3d run: {message}", file=sys.stderr)
    return 2
