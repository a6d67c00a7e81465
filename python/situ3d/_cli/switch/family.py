"""Carries the import hook into child processes, and has only one of them say each thing."""

import contextlib
import fcntl
import os
import sys
import tempfile

# What has been said is listed in a file that has no name, so nothing is left to clean up however
# the processes end. This holds the first one's id, its descriptor, and the file's identity.
_VARIABLE = "SITU3D_RUN"
_BOOT = os.path.join(os.path.dirname(os.path.dirname(os.path.realpath(__file__))), "boot")
_ABOVE_SHELL_DESCRIPTORS = 100

_said: set[str] = set()


def join() -> None:
    """Makes this process the first of a family, unless it already belongs to one."""
    if _VARIABLE not in os.environ:
        os.environ[_VARIABLE] = "::"
        with contextlib.suppress(OSError), tempfile.TemporaryFile() as file:
            descriptor = fcntl.fcntl(file, fcntl.F_DUPFD, _ABOVE_SHELL_DESCRIPTORS)
            os.environ[_VARIABLE] = f"{os.getpid()}:{descriptor}:{_identity(descriptor)}"
    paths = [path for path in os.environ.get("PYTHONPATH", "").split(os.pathsep) if path]
    if not paths or os.path.realpath(paths[0]) != _BOOT:
        os.environ["PYTHONPATH"] = os.pathsep.join([_BOOT, *paths])


def say(message: str) -> None:
    if message in _said or os.environ.get("RANK", "0") != "0":
        return
    _said.add(message)
    if _is_first_to_say(message):
        print(f"situ3d: {message}", file=sys.stderr, flush=True)


def _is_first_to_say(message: str) -> bool:
    line = os.fsencode(message) + b"\n"
    with contextlib.suppress(OSError, ValueError):
        first, descriptor, identity = os.environ.get(_VARIABLE, "").split(":")
        path = f"/proc/{first}/fd/{descriptor}"
        # The first process may have gone, or have put that number to another use.
        if _identity(path) == identity:
            with open(path, "r+b") as file:
                fcntl.flock(file, fcntl.LOCK_EX)
                if line in file.readlines():
                    return False
                file.write(line)
    return True


def _identity(file: int | str) -> str:
    """The count of links tells the nameless file from a later one with the same inode."""
    status = os.stat(file)
    return f"{status.st_dev}.{status.st_ino}.{status.st_nlink}"
