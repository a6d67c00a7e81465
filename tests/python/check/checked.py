"""Runs commands under `situ3d check`, on virtual GPUs that a real GPU or the CPU backs."""

import json
from pathlib import Path
from typing import NamedTuple

import pytest
import torch

from situ3d._cli.main import main

PROGRAMS = Path(__file__).with_name("programs")

needs_cpu_backing = pytest.mark.skipif(
    torch.version.cuda is None or torch.__version__ < (2, 9),
    reason="GPUs backed by the CPU need a CUDA build of PyTorch 2.9 or later",
)
CPU = pytest.param(["--cpu"], marks=needs_cpu_backing, id="cpu")
GPU = pytest.param([], marks=[pytest.mark.gpu, pytest.mark.real_gpu], id="gpu")
on_cpu = pytest.mark.parametrize("backing", [CPU])
on_gpu = pytest.mark.parametrize("backing", [GPU])
on_both = pytest.mark.parametrize("backing", [CPU, GPU])


class Result(NamedTuple):
    status: int
    output: str


def run_checked(options, command, folder, capfd):
    """The result and the findings. The checker runs in this process, which spares an import."""
    report = folder / "report.json"
    status = main(["check", "--json", str(report), *options, "--", *map(str, command)])
    output = "".join(capfd.readouterr())
    print(output)
    assert "a check was skipped" not in output
    return Result(status, output), json.loads(report.read_text())["findings"]
