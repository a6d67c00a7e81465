"""Carries the import hook into child processes, and has only one of them say what it replaced."""

import atexit
import contextlib
import os
import shutil
import sys
import tempfile

# The id of the first process, and a folder of its own with a file for each thing said.
_VARIABLE = "SITU3D_RUN"
_BOOT = os.path.join(os.path.dirname(os.path.dirname(os.path.realpath(__file__))), "boot")

_said: set[str] = set()


def found() -> None:
    """Makes this process the first of a family, unless it already belongs to one."""
    if _VARIABLE not in os.environ:
        folder = ""
        with contextlib.suppress(OSError):
            folder = tempfile.mkdtemp(prefix="situ3d-run-")
        os.environ[_VARIABLE] = f"{os.getpid()}:{folder}"
    paths = [path for path in os.environ.get("PYTHONPATH", "").split(os.pathsep) if path]
    if not paths or os.path.realpath(paths[0]) != _BOOT:
        os.environ["PYTHONPATH"] = os.pathsep.join([_BOOT, *paths])


def join() -> None:
    found()
    atexit.register(_clean_up)


def announce(label: str) -> None:
    if label in _said or os.environ.get("RANK", "0") != "0":
        return
    _said.add(label)
    if folder := _folder():
        try:
            os.close(os.open(os.path.join(folder, label), os.O_CREAT | os.O_EXCL))
        except FileExistsError:
            return
        except OSError:
            pass
    print(f"situ3d: replacing {label}", file=sys.stderr, flush=True)


def _folder() -> str:
    return os.environ.get(_VARIABLE, "").partition(":")[2]


def _clean_up() -> None:
    is_first = os.environ.get(_VARIABLE, "").startswith(f"{os.getpid()}:")
    if is_first and os.path.basename(_folder()).startswith("situ3d-run-"):
        shutil.rmtree(_folder(), ignore_errors=True)
