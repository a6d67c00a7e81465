"""Virtual GPUs backed by the CPU: the commands, the pytest plugin, and what they refuse."""

import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from situ3d._cli.main import main

from .checked import PROGRAMS, needs_cpu_backing, run_checked

pytestmark = [pytest.mark.starts_checker, needs_cpu_backing]
TESTS = Path(__file__).parents[1]
PYTEST = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"]
PLUGIN = ["-p", "situ3d.check.pytest_plugin"]


def situ3d_run(*arguments):
    command = [sys.executable, "-m", "situ3d", "run", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=600)


@pytest.mark.parametrize(
    "files",
    [
        "check/test_pytorch_on_gpus.py lighting compat/test_envlight.py",
        "contract/test_devices.py",
        "compat/test_cameras.py compat/test_meshes.py compat/test_rendering.py",
    ],
)
def test_our_own_placement_tests_pass_with_no_finding(files, tmp_path, capfd):
    command = [*PYTEST, "-m", "gpu and not real_gpu", *(TESTS / name for name in files.split())]
    result, findings = run_checked(["--cpu"], command, tmp_path, capfd)
    assert (result.status, findings) == (0, [])
    assert " passed" in result.output
    assert " skipped" not in result.output


def test_pytorchs_own_samples_give_the_cpus_results():
    if find_spec("expecttest") is None:
        pytest.skip("no expecttest")
    result = situ3d_run("--virtual-gpus=4", PROGRAMS / "opinfo_sweep.py", "--samples", "1")
    assert result.returncode == 0, result.stdout + result.stderr


def test_run_gives_a_cuda_program_the_drop_ins_and_checks_nothing():
    code = """
import torch, nvdiffrast.torch as dr
module = torch.nn.Linear(1, 1)
module.left_behind = torch.ones(2).cuda()
module.cuda(1)
positions = torch.tensor([[[-1.0, -1, 0, 1], [3, -1, 0, 1], [-1, 3, 0, 1]]]).cuda(1)
faces = torch.tensor([[0, 1, 2]]).int()
ids = dr.rasterize(dr.RasterizeCudaContext(), positions, faces.cuda(1), (4, 4))[0][..., 3]
print(torch.cuda.device_count(), ids.device, ids.sum().item())
dr.rasterize(dr.RasterizeCudaContext(), positions, faces.cuda(0), (4, 4))
"""
    result = situ3d_run("--virtual-gpus", "2", "-c", code)
    assert (result.returncode, result.stdout) == (1, "2 cuda:1 16.0\n")
    assert "`pos` on cuda:1, `tri` on cuda:0" in result.stderr
    assert "left-behind" not in result.stderr


@pytest.mark.parametrize("arguments", [["0", "x.py"], ["17", "x.py"], ["x.py"], []], ids=" ".join)
def test_run_names_a_bad_count(arguments, capfd):
    assert main(["run", "--virtual-gpus", *arguments]) == 2
    assert "--virtual-gpus must be between 1 and 16" in capfd.readouterr().err


def test_what_needs_a_gpu_fails_by_name_and_the_program_can_go_on(tmp_path, capfd):
    code = """
import torch
from torch.multiprocessing.reductions import reduce_tensor
x = torch.ones(2, 2, device="cuda:1")
for attempt in (
    lambda: torch.cuda.graph(torch.cuda.CUDAGraph()).__enter__(),
    lambda: reduce_tensor(x),
    lambda: torch.sparse.softmax(x.to_sparse(), 0),
    lambda: torch.nested.nested_tensor([x, x[:1]]).to_padded_tensor(0).cpu(),
):
    try:
        attempt()
    except RuntimeError as error:
        print("refused:", str(error).splitlines()[0])
tail = x.clone()[1:]
tail.untyped_storage().resize_(0)
try:
    tail + 1
except RuntimeError as error:
    print(error)
print("then", torch.cuda.make_graphed_callables(torch.sum, (x,))(x).item())
"""
    result, _ = run_checked(["--cpu"], [sys.executable, "-c", code], tmp_path, capfd)
    refused = [line for line in result.output.splitlines() if line.startswith("refused:")]
    names = ["a CUDA graph", "to another process", "kernel `", "kernel `at::native::add_padding"]
    for line, name in zip(refused, names, strict=True):
        assert name in line
        assert "needs a real GPU" in line
    assert "has had its storage freed" in result.output
    assert "graphed callables run without a graph" in result.output
    assert (result.status, "then 4.0" in result.output) == (0, True)


@pytest.mark.parametrize(
    ("pretence", "advice"),
    [
        ("version = types.SimpleNamespace(cuda=None)", "Install the ordinary build"),
        ("library = None", "is older than 2.9"),
        ("version = types.SimpleNamespace(cuda='14.0')", "a build for CUDA 12 or 13"),
        ("", "differs from the versions that situ3d knows"),
    ],
)
def test_a_pytorch_that_cannot_serve_is_refused(pretence, advice, tmp_path, capfd):
    (tmp_path / "torch.py").write_text(
        "import types\n__version__ = '9.9'\nversion = types.SimpleNamespace(cuda='13.0')\n"
        f"library = types.SimpleNamespace(get_kernel=None)\n{pretence}\n"
    )
    (tmp_path / "train.py").write_text("import torch\nprint('trained')\n")
    result, _ = run_checked(["--cpu"], [sys.executable, tmp_path / "train.py"], tmp_path, capfd)
    assert (result.status, "trained" in result.output) == (2, False)
    assert advice in result.output


PROJECT = """
import torch

def test_unplaced(other_gpu):
    mask = torch.ones(2, device="cuda")
    image = torch.ones(2, device=other_gpu)
    image * mask

def test_placed(other_gpu):
    assert (str(other_gpu), torch.cuda.current_device()) == ("cuda:3", 0)
"""


def test_the_plugin_gives_a_gpu_and_has_every_failure_explained(tmp_path, capfd):
    (path := tmp_path / "test_model.py").write_text(PROJECT)
    result, (finding,) = run_checked(["--cpu"], [*PYTEST, *PLUGIN, path], tmp_path, capfd)
    assert "1 failed, 1 passed" in result.output
    assert (finding["kind"], finding["file"], finding["line"]) == ("device-mismatch", str(path), 5)


def test_the_plugin_skips_where_there_are_no_gpus(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    (path := tmp_path / "test_model.py").write_text(PROJECT)
    output = subprocess.run([*PYTEST, *PLUGIN, "-rs", path], capture_output=True, text=True).stdout
    assert "2 skipped" in output
    assert "`situ3d check -- pytest` provides them" in output
