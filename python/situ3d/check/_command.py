"""`situ3d check`: runs a command on virtual GPUs, and reports what the checks found."""

import argparse
import ctypes
import os
import sys
from pathlib import Path

from ._launcher import Setting, launch
from ._refusals import CANNOT_RUN
from ._report import Report, Suppression, parse_suppressions

MAX_GPUS = 16  # PyTorch's limit.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "situ3d check [--gpus N] [--cpu] [--json FILE] [--suppress RULE] -- COMMAND..."
    parser.add_argument(
        "--gpus", type=gpu_count, default=4, metavar="N", help="GPUs to show; default: 4"
    )
    parser.add_argument(
        "--cpu",
        action="store_true",
        help="back the GPUs with the CPU, as when there is no real one",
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


def run(arguments: argparse.Namespace, libraries: Path) -> int:
    command = arguments.command[1:] if arguments.command[:1] == ["--"] else arguments.command
    if not command:
        return _refuse("give a command, as in `situ3d check -- python train.py`")
    real_gpus = 0 if arguments.cpu or "SITU3D_CHECK_ON_CPU" in os.environ else count_real_gpus()
    virtual_gpus, on_cpu = arguments.gpus if real_gpus < arguments.gpus else 0, real_gpus == 0
    shown = f"{virtual_gpus} virtual GPU{'s' * (virtual_gpus > 1)}" if virtual_gpus else "real GPUs"
    if on_cpu:
        reason = "" if arguments.cpu else "there is no usable NVIDIA GPU, so it is "
        print(f"situ3d check: {reason}using {shown} backed by the CPU", file=sys.stderr, flush=True)

    if arguments.json and arguments.json.is_file() and not arguments.json.is_symlink():
        arguments.json.unlink()  # An earlier report must not pass for this run's.
    status, journals = launch(command, Setting(libraries, virtual_gpus, on_cpu))
    if journals is None:
        return status
    report = Report(journals, virtual_gpus or real_gpus, arguments.suppress)
    print(f"{report.text(sees_launches=not on_cpu)} (on {shown})", file=sys.stderr)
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


def _refuse(message: str) -> int:
    print(f"situ3d check: {message}", file=sys.stderr)
    return CANNOT_RUN


def gpu_count(text: str) -> int:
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
