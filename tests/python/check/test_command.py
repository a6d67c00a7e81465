"""The `situ3d check` command, and the parts of its agent that can run with no GPU."""

import json
import os
import signal
import subprocess
import sys
import time

import pytest
import torch

from situ3d._cli.main import main
from situ3d.check import _command
from situ3d.check._agent.operands import operands
from situ3d.check._agent.patching import on_trace_event

REPORT_AND_DIE = """
import os, pathlib, signal
from _situ3d_check._finding import Finding
from _situ3d_check._journal import Journal
Journal(pathlib.Path(os.environ["SITU3D_CHECK_JOURNALS"])).add(Finding("left-behind", "x", [], "y"))
os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.fixture
def check(monkeypatch):
    """Runs the command as if there were one GPU."""
    monkeypatch.setattr(_command, "count_real_gpus", lambda: 1)
    return lambda code, *options: main(["check", *options, "--", sys.executable, "-c", code])


def test_without_a_gpu_it_says_so_in_one_line():
    command = [sys.executable, "-m", "situ3d", "check", "--", "echo", "ran"]
    environment = {**os.environ, "CUDA_VISIBLE_DEVICES": ""}
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (0, "ran\n")
    assert result.stderr.splitlines() == [
        "situ3d check: there is no usable NVIDIA GPU, "
        "so it is using 4 virtual GPUs backed by the CPU",
        "situ3d check: no findings (on 4 virtual GPUs)",
    ]


def test_with_no_finding_the_status_is_the_commands(check):
    assert check("pass") == 0
    assert check("raise SystemExit(7)") == 7
    assert check("import os; os.abort()") == 134
    assert main(["check", "--", "no-such-command"]) == 127
    assert main(["check"]) == 2


def test_findings_survive_a_crash_and_can_be_suppressed(check, tmp_path):
    path = tmp_path / "report.json"
    assert check(REPORT_AND_DIE, "--json", str(path)) == 1
    assert [each["kind"] for each in json.loads(path.read_text())["findings"]] == ["left-behind"]
    assert check(REPORT_AND_DIE, "--json", str(path), "--suppress", "left-behind:*") == 137
    assert json.loads(path.read_text()) == {"findings": []}


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGUSR1, signal.SIGTERM])
def test_a_signal_reaches_the_command_and_there_is_still_a_report(check, number, capfd):
    code = f"""
import os, signal, time
signal.signal({number:d}, signal.SIG_DFL)  # It is ignored under nohup.
time.sleep(0.5)
os.kill(os.getppid(), {number:d})
time.sleep(60)
"""
    assert check(code) == 128 + number
    assert "virtual GPUs" in capfd.readouterr().err


def test_its_folder_goes_even_if_it_is_killed(tmp_path):
    program = """
from situ3d._cli.main import main
from situ3d.check import _command
_command.count_real_gpus = lambda: 1
main(["check", "--", "sh", "-c", "ls $TMPDIR; kill -KILL $PPID"])
"""
    environment = {**os.environ, "TMPDIR": str(tmp_path)}
    result = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True)
    assert (result.returncode, b"situ3d-check-" in result.stdout) == (-signal.SIGKILL, True)
    deadline = time.monotonic() + 10
    while list(tmp_path.glob("situ3d-*")) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert list(tmp_path.glob("situ3d-*")) == []


# function: (its number of parameters, which of them is the device), as in CUDA's headers
TAKE_A_DEVICE = {
    **{
        f"{api}Device{name}": places
        for api in ("cu", "cuda")
        for name, places in {
            "GraphMemTrim": (1, 0),
            "GetGraphMemAttribute": (3, 0),
            "SetGraphMemAttribute": (3, 0),
            "GetDefaultMemPool": (2, 1),
            "GetMemPool": (2, 1),
            "SetMemPool": (2, 0),
        }.items()
    },
    "cudaDeviceGetTexture1DLinearMaxWidth": (3, 2),
    "cudaArrayGetMemoryRequirements": (3, 2),
    "cudaMipmappedArrayGetMemoryRequirements": (3, 2),
    "cudaKernelSetAttributeForDevice": (4, 3),
    "cuDeviceComputeCapability": (3, 2),
    "cuKernelGetAttribute": (4, 3),
    "cuKernelSetAttribute": (4, 3),
    "cuKernelSetCacheConfig": (3, 2),
}


def test_calls_that_take_a_device_reach_the_physical_one(check, tmp_path, capfd):
    """A stand-in for the runtime and the driver returns its arguments as digits."""
    source = "".join(
        f'extern "C" int {name}({", ".join(f"int p{i}" for i in range(count))}) '
        f"{{ return {' + '.join(f'p{i} * {10**i}' for i in range(count))}; }}\n"
        for name, (count, _) in TAKE_A_DEVICE.items()
    )
    library = tmp_path / "libcudart.so"
    compiler = [os.environ.get("CXX", "c++"), "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1"]
    subprocess.run([*compiler, "-xc++", "-", "-o", library], input=source, text=True, check=True)
    code = f"""
import ctypes
ctypes.CDLL({str(library)!r})
for name, (count, device) in {TAKE_A_DEVICE}.items():
    given = [3 if i == device else 5 + i for i in range(count)]
    print(getattr(ctypes.CDLL(None), name)(*given))
"""
    assert check(code) == 0
    assert capfd.readouterr().out.split() == [
        str(sum((5 + i) * 10**i for i in range(count) if i != device))
        for count, device in TAKE_A_DEVICE.values()
    ]


@pytest.mark.parametrize(
    ("option", "value"),
    [
        ("--gpus", "0"),
        ("--gpus", "17"),
        ("--json", "/no/such/folder/report.json"),
        ("--json", "."),
        ("--suppress", "nonsense:x"),
        ("--suppress", "@/no/such/file"),
    ],
)
def test_a_bad_option_is_named_before_anything_runs(check, option, value, capfd):
    with pytest.raises(SystemExit):
        check("print('ran')", option, value)
    output, errors = capfd.readouterr()
    assert (output, f"argument {option}:" in errors) == ("", True)


def test_only_the_driver_is_told_of_the_physical_gpu(check, monkeypatch, capfd):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "5,6")
    code = """
import ctypes, os
getenv = ctypes.CDLL(None).getenv
getenv.restype = ctypes.c_char_p
print(os.environ.get("CUDA_VISIBLE_DEVICES"), getenv(b"HOME") == os.environb.get(b"HOME"))
for selection in ("2,3", "7"):
    os.environ["CUDA_VISIBLE_DEVICES"] = selection
    print(os.environ["CUDA_VISIBLE_DEVICES"], getenv(b"CUDA_VISIBLE_DEVICES"))
"""
    assert check(code) == 0
    assert capfd.readouterr().out == "None True\n2,3 b'5'\n7 b''\n"


def test_the_program_starts_as_it_would_have(check, monkeypatch, tmp_path, capfd):
    (tmp_path / "sitecustomize.py").write_text("print('their sitecustomize')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    before = dict(os.environ)
    code = """
import ctypes, sys
print("torch" in sys.modules, "situ3d" in sys.modules)
# This call comes from libffi, whose own symbols are in its scope but not in the interposer's.
dlsym = ctypes.CDLL(None).dlsym
dlsym.restype, dlsym.argtypes = ctypes.c_void_p, (ctypes.c_void_p, ctypes.c_char_p)
print(bool(dlsym(None, b"ffi_call")))
"""
    assert check(code) == 0
    assert capfd.readouterr().out == "their sitecustomize\nFalse False\nTrue\n"
    assert dict(os.environ) == before


def test_the_agent_survives_a_script_that_sets_pythonpath(check, capfd):
    code = "import sys; print('_situ3d_check' in sys.modules)"
    assert main(["check", "--", "env", "PYTHONPATH=.", sys.executable, "-c", code]) == 0
    assert capfd.readouterr().out == "True\n"


def test_cpu_programs_compile_and_train_under_the_agent(check, capfd):
    code = """
import torch
model = torch.nn.Linear(2, 1).to("cpu")
torch.compile(lambda x: model(x).sum(), backend="eager", fullgraph=True)(torch.ones(2)).backward()
print(model.weight.grad.tolist())
"""
    assert check(code) == 0
    output, errors = capfd.readouterr()
    assert (output, "skipped" in errors) == ("[[1.0, 1.0]]\n", False)


def test_operands_are_the_tensors_that_a_call_names():
    def callee(*_):
        return [operand.name for operand in operands(sys._getframe(1))]

    layer, maps, unused = torch.nn.Linear(1, 1), [torch.ones(1), 2], torch.ones(1)
    names = callee(layer.weight.t(), maps[0], layer.weight, layer.in_features)
    assert names == ["layer.weight", "maps[0]"]
    assert unused is not None


def test_watching_a_frame_gives_a_debugger_its_place_back():
    seen = []

    def watched():
        on_trace_event(sys._getframe(), ("return",), lambda: seen.append("returned"))
        seen.append("last line")

    def debugger(*_):
        return None

    before = sys.gettrace()
    sys.settrace(debugger)
    try:
        watched()
        assert sys.gettrace() is debugger
    finally:
        sys.settrace(before)
    assert seen == ["last line", "returned"]
