"""`situ3d check`: runs a command with the interposer and the agent inside it."""

import argparse
import contextlib
import ctypes
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from ._journal import read_journals
from ._report import Report, Suppression, parse_suppressions

MAX_GPUS = 16  # PyTorch's limit.
_CANNOT_CHECK = 2


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "situ3d check [--gpus N] [--json FILE] [--suppress RULE] -- COMMAND..."
    parser.add_argument(
        "--gpus", type=_gpu_count, default=4, metavar="N", help="GPUs to show; default: 4"
    )
    parser.add_argument("--json", type=_output, metavar="FILE", help="also write the findings here")
    parser.add_argument(
        "--suppress",
        type=_suppressions,
        action="extend",
        default=[],
        metavar="RULE",
        help="KIND:PATTERN, or @FILE with one on each line; may be repeated",
    )
    parser.add_argument("command", nargs=argparse.REMAINDER, metavar="COMMAND")


def run(arguments: argparse.Namespace, interposer: Path) -> int:
    command = arguments.command[1:] if arguments.command[:1] == ["--"] else arguments.command
    if not command:
        return _refuse("give a command, as in `situ3d check -- python train.py`")
    real_gpus = count_real_gpus()
    if real_gpus == 0:
        return _refuse("this machine has no usable NVIDIA GPU, and the checker needs one")
    virtual_gpus = arguments.gpus if real_gpus < arguments.gpus else 0

    if arguments.json and arguments.json.is_file() and not arguments.json.is_symlink():
        arguments.json.unlink()  # An earlier report must not pass for this run's.
    with _temporary_folder() as folder:
        try:
            status = _wait_for(command, _environment(folder, interposer, virtual_gpus))
        except OSError as error:
            _refuse(f"cannot run {command[0]}: {error.strerror}")
            return 127 if isinstance(error, FileNotFoundError) else 126
        report = Report(read_journals(folder), virtual_gpus or real_gpus, arguments.suppress)

    shown = f"{virtual_gpus} virtual GPUs" if virtual_gpus else "real GPUs"
    print(f"{report.text()} (on {shown})", file=sys.stderr)
    if arguments.json:
        try:
            arguments.json.write_text(report.json())
        except OSError as error:
            return _refuse(f"cannot write {arguments.json}: {error.strerror}")
    return 1 if report.findings else status


def count_real_gpus() -> int:
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return 0
    count = ctypes.c_int()
    failed = driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count))
    return 0 if failed else count.value


@contextlib.contextmanager
def _temporary_folder() -> Iterator[Path]:
    """A process in a session of its own removes it when this one lets go, even by being killed."""
    # LD_PRELOAD splits at spaces and colons.
    parent = "/tmp" if {" ", ":"} & set(tempfile.gettempdir()) else None
    folder = tempfile.mkdtemp(prefix="situ3d-check-", dir=parent)
    janitor = ["/bin/sh", "-c", 'trap "" HUP INT TERM; read _; command -p rm -rf "$0"', folder]
    with subprocess.Popen(janitor, stdin=subprocess.PIPE, start_new_session=True):
        yield Path(folder)


def _environment(folder: Path, interposer: Path, virtual_gpus: int) -> dict[str, str]:
    environment = dict(os.environ, SITU3D_CHECK_JOURNALS=str(folder))
    # Through links, whose paths these lists can hold wherever situ3d is installed.
    for variable, link, target in (
        ("LD_PRELOAD", folder / interposer.name, interposer),
        ("PYTHONPATH", folder / "situ3d-boot", Path(__file__).parents[1] / "_cli/boot"),
    ):
        link.symlink_to(target.resolve())
        others = environment.get(variable)
        # A sanitizer's runtime insists on being preloaded first; our sitecustomize must be.
        order = (others, str(link)) if variable == "LD_PRELOAD" else (str(link), others)
        environment[variable] = os.pathsep.join(filter(None, order))
    already_virtual = environment.get("SITU3D_CHECK_VIRTUAL_GPUS", "0") != "0"
    if virtual_gpus or already_virtual:
        first_visible = environment.pop("CUDA_VISIBLE_DEVICES", "0").split(",")[0].strip()
        physical = environment.setdefault("SITU3D_CHECK_PHYSICAL_GPU", first_visible)
        if not virtual_gpus:
            environment["CUDA_VISIBLE_DEVICES"] = physical
    environment["SITU3D_CHECK_VIRTUAL_GPUS"] = str(virtual_gpus)
    return environment


def _wait_for(command: Sequence[str], environment: dict[str, str]) -> int:
    """Outlasts a signal, so that a run that is stopped still gets its report."""
    with subprocess.Popen(command, env=environment, close_fds=False) as process:
        # A terminal sends the first two to the child as well.
        before = {
            number: signal.signal(number, lambda *_: None)
            for number in (signal.SIGINT, signal.SIGQUIT)
        } | {
            number: signal.signal(number, lambda given, _: process.send_signal(given))
            for number in (signal.SIGHUP, signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2)
        }
        status = process.wait()
    for number, handler in before.items():
        signal.signal(number, handler)
    return status if status >= 0 else 128 - status


def _refuse(message: str) -> int:
    print(f"situ3d check: {message}", file=sys.stderr)
    return _CANNOT_CHECK


def _gpu_count(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) <= MAX_GPUS:
        raise argparse.ArgumentTypeError(f"must be between 1 and {MAX_GPUS}, got {text!r}")
    return int(text)


def _output(text: str) -> Path:
    path = Path(text).absolute()
    writable = os.access(path if path.exists() else path.parent, os.W_OK)
    if path.is_dir() or not path.parent.is_dir() or not writable:
        raise argparse.ArgumentTypeError(f"cannot write {text}")
    return path


def _suppressions(text: str) -> list[Suppression]:
    try:
        return parse_suppressions(text)
    except OSError as error:
        raise argparse.ArgumentTypeError(f"cannot read {text[1:]}: {error.strerror}") from None
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
