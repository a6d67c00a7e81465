"""`situ3d info`: what is installed, whether it works, and what to do if not."""

import ctypes
import os
import platform
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import torch

import situ3d

from .file_trials import FILE_TRIALS

SUMMARY = "print versions, try each device and some files, and name the cure for what is wrong"


class Driver(NamedTuple):
    cuda_major: int
    gpus: int


def run() -> int:
    driver = _driver()
    gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
    print(f"situ3d     {situ3d.__version__} in {Path(situ3d.__file__).parent}")
    print(f"Back ends  {situ3d.back_ends()}")
    print(f"Python     {platform.python_version()} on {platform.system()} {platform.machine()}")
    print(f"PyTorch    {torch.__version__}, with CUDA {torch.version.cuda or 'absent'}")
    print(f"Driver     {f'for CUDA {driver.cuda_major}' if driver else 'none'}")
    problems = list(_installation_problems(driver, gpus))
    for name in ("cpu", *(f"cuda:{index}" for index in range(gpus))):
        try:
            print(f"{name:<10} {_describe(torch.device(name))}: ", end="", flush=True)
            _try_out(torch.device(name))
            print("works")
        except RuntimeError as error:
            print("FAILS")
            problems.append(f"On {name}: {str(error).splitlines()[0]}")
    for kind, attempt in FILE_TRIALS.items():
        try:
            with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
                warnings.simplefilter("error", UserWarning)
                attempt(Path(folder))
            print(f"{kind:<10} files can be read")
        except Exception as error:  # A library that does not suit the others can raise anything.
            print(f"{kind:<10} files FAIL")
            problems.append(f"{kind} files: {error}")
    if driver and not gpus and "CUDA_VISIBLE_DEVICES" in os.environ:
        print(f"Note: CUDA_VISIBLE_DEVICES is {os.environ['CUDA_VISIBLE_DEVICES']!r}.")
    for problem in problems:
        print(f"Problem: {problem}")
    return int(bool(problems))


def _driver() -> Driver | None:
    """Asked directly, because a PyTorch that cannot use it says only that there is no GPU."""
    try:
        library = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return None
    version, gpus = ctypes.c_int(), ctypes.c_int()
    library.cuDriverGetVersion(ctypes.byref(version))
    if library.cuInit(0) == 0:
        library.cuDeviceGetCount(ctypes.byref(gpus))
    return Driver(version.value // 1000, gpus.value)


def _installation_problems(driver: Driver | None, gpus: int) -> Iterator[str]:
    if driver and driver.gpus and not gpus:
        needed = int((torch.version.cuda or "0").split(".")[0])
        if needed > driver.cuda_major:
            yield (
                f"PyTorch needs a driver for CUDA {needed}. Update the driver, or install a "
                f"PyTorch built for CUDA {driver.cuda_major}."
            )
        else:
            yield (
                "There is a GPU, but PyTorch cannot use it. Install a PyTorch built for CUDA "
                f"{driver.cuda_major}."
            )


def _describe(device: torch.device) -> str:
    if device.type == "cpu":
        return f"{torch.get_num_threads()} threads"
    card = torch.cuda.get_device_properties(device)
    return f"{card.name}, sm_{card.major}{card.minor}, {card.total_memory / 2**30:.0f} GiB"


def _try_out(device: torch.device) -> None:
    """Draws a face over the whole image, whose vertices then share one unit of weight a pixel."""
    positions = torch.tensor([[-1.0, -1, 0, 1], [3, -1, 0, 1], [-1, 3, 0, 1]], device=device)
    faces = torch.tensor([[0, 1, 2]], device=device)
    values = torch.ones(3, 1, device=device, requires_grad=True)
    with torch.enable_grad():
        situ3d.interpolate(
            values, situ3d.rasterize(positions, faces, (8, 8)), faces
        ).sum().backward()
    found = [] if values.grad is None else values.grad.flatten().round().tolist()
    if found != [32, 16, 16]:
        raise RuntimeError(f"a gradient is {found}, not [32, 16, 16]. Please report this.")
