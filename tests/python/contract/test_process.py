"""Import, instruction sets and memory."""

import os
import subprocess
import sys
import threading
from pathlib import Path

import pytest
import torch

import scenes
import situ3d
from compare import assert_near
from operator_table import OPERATORS, evaluate


def run_python(code, **environment):
    result = subprocess.run(
        [sys.executable, "-c", code],
        cwd=Path(__file__).parents[1],
        env={**os.environ, **environment},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()


def test_import_and_cpu_work_touch_no_gpu():
    output = run_python("""
import ctypes, sys, torch, situ3d, situ3d.compat.envlight, situ3d.compat.nvdiffrast.torch as dr
dr.RasterizeCudaContext()
situ3d.split_sum_table(2)
try:
    driver_started = ctypes.CDLL("libcuda.so.1").cuDeviceGetCount(ctypes.byref(ctypes.c_int())) == 0
except OSError:
    driver_started = False
print(driver_started, torch.cuda.is_initialized(), "OpenImageIO" in sys.modules)
""")
    assert output == "False False False"


def test_eight_ranks_start_at_once_and_compile_and_write_nothing():
    output = run_python(
        """
import os, sys, torch
sys.dont_write_bytecode = True
def forbid(event, details):
    writes = event == "open" and details[2] & (os.O_WRONLY | os.O_RDWR)
    if writes or event in ("os.mkdir", "subprocess.Popen", "os.system"):
        os._exit(3)
for rank in range(8):
    if os.fork() == 0:
        sys.addaudithook(forbid)
        import situ3d
        os._exit(int(not situ3d.split_sum_table(2).any()))
print([os.wait()[1] for rank in range(8)])
""",
        PATH="",
    )
    assert output == str([0] * 8)


@pytest.mark.gpu
def test_gpu_work_in_a_forked_child_is_an_error_that_spares_the_parent():
    output = run_python("""
import os, torch, situ3d
cubemap = torch.ones(6, 2, 2, 3, device="cuda")
if os.fork() == 0:
    try:
        situ3d.prefilter_diffuse(cubemap)
    except RuntimeError as error:
        print(error, flush=True)
    os._exit(0)
os.wait()
print(round(situ3d.prefilter_diffuse(cubemap).mean().item(), 3))
""")
    assert "fork" in output
    assert output.endswith("\n1.0")


def evaluate_all():
    results = {}
    for name, (function, make) in OPERATORS.items():
        torch.manual_seed(0)  # The order of the table depends on what a process imported first.
        results[name] = evaluate(function, make())
    return results


def test_the_baseline_instruction_set_agrees(tmp_path):
    file = tmp_path / "baseline.pt"
    code = f"import torch, {__name__} as tests; torch.save(tests.evaluate_all(), {str(file)!r})"
    run_python(code, SITU3D_CPU="baseline")
    baseline = torch.load(file)
    for name, results in evaluate_all().items():
        for ours, theirs in zip(results, baseline[name], strict=True):
            assert_near(ours, theirs, 1e-4)
        assert not name.startswith("rasterize") or torch.equal(results[0], baseline[name][0])


def test_a_zero_tensor_is_read_as_zeros():
    assert not situ3d.prefilter_diffuse(torch._efficientzerotensor((6, 2, 2, 3))).any()


@pytest.mark.gpu
def test_a_new_thread_each_step_leaks_nothing():
    positions, faces = scenes.to("cuda", *scenes.torus_views(2, 12, 20))
    covered = []

    def steps(count):
        for _ in range(count):
            thread = threading.Thread(
                target=lambda: covered.append(
                    situ3d.rasterize(positions, faces, (64, 64)).covered.sum().item()
                )
            )
            thread.start()
            thread.join()
        return torch.cuda.memory_allocated(), torch.cuda.memory_reserved()

    assert steps(10) == steps(1000)
    assert covered == [covered[0]] * 1010


@pytest.mark.gpu
def test_gradients_in_neighbouring_allocations():
    code = """
import torch, situ3d
levels = [torch.rand(side, side, 4, device="cuda", requires_grad=True) for side in (64, 32, 16, 8)]
uv, bias = torch.rand(300, 2, device="cuda"), 3 * torch.rand(300, device="cuda")
situ3d.sample_texture(levels[0], uv, level_bias=bias, mipmaps=levels[1:]).sum().backward()
print(round(sum(level.grad.sum().item() for level in levels)))
"""
    assert run_python(code, PYTORCH_NO_CUDA_MEMORY_CACHING="1") == "1200"


@pytest.mark.gpu
@pytest.mark.real_gpu
def test_running_out_of_scratch_is_torchs_error():
    positions, faces = scenes.to("cuda", *scenes.torus_views(1, 12, 20))
    torch.cuda.empty_cache()
    # Room for 256 MiB of samples, but not for 128 MiB of scratch beside them.
    limit = torch.cuda.memory_reserved() + 300 * 2**20
    torch.cuda.set_per_process_memory_fraction(limit / torch.cuda.mem_get_info()[1])
    try:
        with pytest.raises(torch.cuda.OutOfMemoryError, match=r"allocate 1\d\d\.\d+ MiB"):
            situ3d.rasterize(positions, faces, (4096, 4096), derivatives=False)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert situ3d.rasterize(positions, faces, (64, 64)).covered.any()
