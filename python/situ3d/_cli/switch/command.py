"""`situ3d run`: becomes a Python process in which the import hook is installed."""

import os
import shutil
import signal
import sys
from collections.abc import Sequence

from . import family

USAGE = "situ3d run (SCRIPT | -m MODULE | COMMAND) [ARGS...]"
SUMMARY = "run a Python program with its upstream imports replaced by situ3d's drop-ins"


def run(arguments: Sequence[str]) -> int:
    """Returns only if the program cannot be started."""
    arguments = arguments[1:] if arguments[0] == "--" else arguments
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
    # Python ignores these signals, and a shell script would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execv(command[0], command)
    except OSError as error:
        return _refuse(f"cannot run {first}: {error.strerror}")


def _is_runnable_path(path: str) -> bool:
    """A project may have a folder with the name of a command, such as `python`."""
    return os.path.exists(os.path.join(path, "__main__.py") if os.path.isdir(path) else path)


def _is_other_program(path: str) -> bool:
    return not path.endswith(".py") and os.path.isfile(path) and os.access(path, os.X_OK)


def _refuse(message: str) -> int:
    print(f"situ3d run: {message}", file=sys.stderr)
    return 2
