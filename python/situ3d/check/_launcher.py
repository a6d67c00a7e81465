"""Starts a command with the interposer and the agent inside it, and waits for it."""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ._journal import Record, read_journals
from ._refusals import CANNOT_RUN, refusals_in

_INTERPOSER = "libsitu3d_check.so"
_STAND_INS = ("libsitu3d_check_cuda.so", "libsitu3d_check_nvml.so")


class Setting(NamedTuple):
    libraries: Path  # The folder of those to preload.
    virtual_gpus: int  # Zero shows the real ones.
    on_cpu: bool
    action: str = "check"  # With "run", nothing is checked.


class Outcome(NamedTuple):
    status: int
    journals: list[list[Record]] | None = None  # None if the command could not be started.


def launch(command: Sequence[str], setting: Setting) -> Outcome:
    def say(message: str) -> None:
        print(f"situ3d {setting.action}: {message}", file=sys.stderr)

    with _temporary_folder() as folder:
        try:
            status = _wait_for(command, _environment(folder, setting))
        except OSError as error:
            say(f"cannot run {command[0]}: {error.strerror}")
            return Outcome(127 if isinstance(error, FileNotFoundError) else 126)
        journals = read_journals(folder)
    refusals = refusals_in(journals)
    for message in refusals:
        say(f"error: {message}")
    return Outcome(status or (CANNOT_RUN if refusals else 0), journals)


@contextlib.contextmanager
def _temporary_folder() -> Iterator[Path]:
    """A process in a session of its own removes it when this one lets go, even by being killed."""
    # LD_PRELOAD splits at spaces and colons.
    parent = "/tmp" if {" ", ":"} & set(tempfile.gettempdir()) else None
    folder = tempfile.mkdtemp(prefix="situ3d-check-", dir=parent)
    janitor = ["/bin/sh", "-c", 'trap "" HUP INT TERM; read _; command -p rm -rf "$0"', folder]
    with subprocess.Popen(janitor, stdin=subprocess.PIPE, start_new_session=True):
        yield Path(folder)


def _environment(folder: Path, setting: Setting) -> dict[str, str]:
    environment = dict(
        os.environ, SITU3D_CHECK_JOURNALS=str(folder), SITU3D_CHECK_ACTION=setting.action
    )
    virtual_gpus, preloaded = setting.virtual_gpus, (_INTERPOSER, *_STAND_INS * setting.on_cpu)
    # Through links, whose paths these lists can hold wherever situ3d is installed.
    for variable, link, target in (
        *(("LD_PRELOAD", folder / name, setting.libraries / name) for name in preloaded),
        ("PYTHONPATH", folder / "situ3d-boot", Path(__file__).parents[1] / "_cli/boot"),
    ):
        link.symlink_to(target.resolve())
        others = environment.get(variable)
        # A sanitizer's runtime insists on being preloaded first; our sitecustomize must be.
        order = (others, str(link)) if variable == "LD_PRELOAD" else (str(link), others)
        environment[variable] = os.pathsep.join(filter(None, order))
    if setting.on_cpu:
        environment |= {"SITU3D_CHECK_ON_CPU": "1", "SITU3D_CHECK_PHYSICAL_GPU": "0"}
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
