"""`situ3d check` on the programs in programs/: every bug is found, and nothing else."""

import re
import shutil
import subprocess
import sys
from importlib.util import find_spec

import pytest

from .checked import CPU, GPU, PROGRAMS, on_both, on_cpu, on_gpu, run_checked

pytestmark = pytest.mark.starts_checker

TORCHRUN = ["-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2"]

# (program, case, kind, words of the message)
BUGS = [
    ("launches", "unguarded", "foreign-memory", "argument 1 (`float const*`) points to `image`"),
    ("launches", "struct", "foreign-memory", "(`planted::Params`), at byte 8, points to `table`"),
    ("launches", "workspace", "foreign-memory", "on cuda:1 with memory of cuda:0"),
    ("launches", "table", "foreign-memory", "points to `other` on cuda:2"),
    ("launches", "crash", "foreign-memory", "kernel `planted::twice`"),
    ("launches", "backward", "foreign-memory", "points to `ctx.scale` on cuda:0"),
    ("launches", "with_cupy", "foreign-memory", "kernel `fill` is launched on cuda:0"),
    ("launches", "with_triton", "foreign-memory", "with torch.cuda.device(tensor.device)"),
    ("launches", "foreign_stream", "wrong-stream", "on cuda:0 with a stream of cuda:1"),
    ("launches", "default_stream", "wrong-stream", "on the default stream"),
    ("modules", "switch_in_python", "device-switched", "`nearest` leaves"),
    ("launches", "switch_in_extension", "device-switched", "from cuda:0 to cuda:2"),
    ("ranks", "early_context", "foreign-gpu", "rank 1 opens a context on GPU 0"),
    ("ranks", "spawned", "foreign-gpu", "rank 1 opens a context on GPU 0"),
    ("modules", "moved", "left-behind", "`material.light.specular[1]` stays on cuda:0"),
    ("modules", "rebuilt", "left-behind", "`diffuse` stays on cuda:0"),
    ("modules", "replicated", "left-behind", "`scale` stays on cuda:0"),
    ("ranks", "nested", "data-parallel", "nested inside"),
    ("modules", "first_device", "data-parallel", "`weight` is on cuda:0"),
    ("modules", "legacy_constructor", "device-mismatch", "`torch.cuda.FloatTensor` always"),
    ("modules", "bare_cuda", "device-mismatch", 'a bare "cuda"'),
    ("modules", "temporary", "device-mismatch", "a temporary tensor of this line is on cuda:0"),
    ("modules", "on_cpu", "device-mismatch", "`mask`, made here, is on cpu"),
    ("modules", "in_replica", "device-mismatch", "`offset`, made here, is on cuda:0"),
]
# The bugs of the first two kinds lie in kernels, which only a real GPU can run.
each_bug = pytest.mark.parametrize(
    ("backing", "bug"),
    [
        pytest.param(backing.values[0], bug, marks=backing.marks, id=f"{backing.id}-{bug[1]}")
        for bug in BUGS
        for backing in ((GPU,) if bug[2] in ("foreign-memory", "wrong-stream") else (CPU, GPU))
    ],
)


def build_extension(folder, runtime):
    if shutil.which("nvcc") is None:
        pytest.skip("no nvcc")
    library = folder / f"extension_{runtime}.so"
    flags = ["-shared", "-Xcompiler=-fPIC", "-std=c++17", "-arch=native", f"-cudart={runtime}"]
    subprocess.run(["nvcc", *flags, PROGRAMS / "extension.cu", "-o", library], check=True)
    return str(library)


@pytest.fixture(scope="session")
def extension(tmp_path_factory):
    return build_extension(tmp_path_factory.mktemp("extension"), "shared")


@pytest.fixture
def check(backing, tmp_path, request, monkeypatch, capfd):
    def run(program, case, *arguments, options=(), **environment):
        if program == "planted_launches" and "EXTENSION" not in environment:
            environment["EXTENSION"] = request.getfixturevalue("extension")
        wanted = [name for name in ("cupy", "triton", "lightning") if name in case]
        for package in (*wanted, *["torchvision"] * (program == "correct")):
            if find_spec(package) is None:
                pytest.skip(f"no {package}")
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        is_ranked = case in ("early_context", "nested", "ddp", "light_before_device", "sync_norm")
        script = [*TORCHRUN * is_ranked, PROGRAMS / f"{program}.py", case, *arguments]
        return run_checked([*backing, *options], [sys.executable, *script], tmp_path, capfd)

    return run


def marked_lines(program, mark):
    lines = (PROGRAMS / f"{program}.py").read_text().splitlines()
    return [number for number, line in enumerate(lines, 1) if line.endswith(f"# {mark}")]


def assert_clean(result, findings):
    assert (result.status, findings) == (0, [])
    assert "finished" in result.output


def assert_finds(check, bug, **environment):
    program, case, kind, words = bug
    program = f"planted_{program}"
    result, findings = check(program, case, **environment)
    assert result.status == 1
    # The nested DataParallel also has rank 0 scatter to rank 1's GPU.
    (finding,) = [f for f in findings if case != "nested" or f["kind"] != "foreign-gpu"]
    assert finding["kind"] == kind
    assert finding["file"] == str(PROGRAMS / f"{program}.py")
    assert [finding["line"]] == marked_lines(program, f"^{case}")
    assert words in finding["message"]
    for line in marked_lines(program, f"+{case}"):
        assert f"{program}.py:{line}: note" in finding["message"]
    assert finding["count"] == {"unguarded": 5, "nested": 2}.get(case, 1)
    return result


@each_bug
def test_a_planted_bug_is_found(check, bug):
    assert_finds(check, bug)


@each_bug
def test_its_twin_is_clean(check, bug):
    assert_clean(*check(f"planted_{bug[0]}", bug[1], "fixed"))


@on_gpu
def test_with_expandable_segments(check):
    assert_finds(check, BUGS[1], PYTORCH_CUDA_ALLOC_CONF="expandable_segments:True")


@on_gpu
def test_with_a_statically_linked_runtime(check, tmp_path):
    assert_finds(check, BUGS[0], EXTENSION=build_extension(tmp_path, "static"))


@on_gpu
def test_with_the_stream_ordered_allocator(check):
    allocator = {"PYTORCH_CUDA_ALLOC_CONF": "backend:cudaMallocAsync"}
    _, (finding,) = check("planted_launches", "unguarded", **allocator)
    assert "points to `image` on cuda:3" in finding["message"]


@on_gpu
def test_with_enough_real_gpus(check):
    result, (finding,) = check("planted_launches", "default_stream", options=["--gpus", "1"])
    assert finding["kind"] == "wrong-stream"
    assert "on real GPUs" in result.output


@on_cpu
@pytest.mark.parametrize("case", ["unguarded", "backward", "foreign_stream", "default_stream"])
def test_a_kernel_that_cannot_run_is_checked_and_named(check, case):
    result = assert_finds(check, next(bug for bug in BUGS if bug[1] == case))
    assert "error: kernel `planted::twice` of `extension_shared.so`, called at" in result.output


@on_cpu
@pytest.mark.parametrize("case", ["unguarded", "struct", "foreign_stream", "with_triton"])
def test_a_program_cannot_succeed_without_its_kernel(check, case):
    result, findings = check("planted_launches", case, "fixed")
    reads_the_result = case != "foreign_stream"
    assert (result.status, findings) == (1 if reads_the_result else 2, [])
    assert ("finished" in result.output) != reads_the_result
    assert re.search(r"kernel `(planted::twice\w*|fill)`.* needs a real GPU", result.output)


@on_cpu
def test_a_statically_linked_runtime_stops_the_program(check, tmp_path):
    result, _ = check(
        "planted_launches", "unguarded", "fixed", EXTENSION=build_extension(tmp_path, "static")
    )
    assert result.status == 1
    assert "RuntimeError: a kernel of `extension_static.so`, called at" in result.output


@on_both
@pytest.mark.parametrize(
    "case",
    [
        "each_device",
        "data_parallel",
        "ddp",
        "light_before_device",
        "lightning",
        "sync_norm",
        "libraries",
        "tensors_kept_on_purpose",
        "threads",
        "visible_devices",
    ],
)
def test_a_correct_program_is_clean(check, case):
    result, findings = check("correct", case)
    assert_clean(result, findings)
    if "virtual GPUs)" in result.output:
        assert result.output.count("using gloo") == (case in ("ddp", "lightning", "sync_norm"))


@on_gpu
def test_graphs_are_clean(check):
    assert_clean(*check("correct", "graphs"))


@on_cpu
def test_a_compiled_program_runs_as_it_is_and_says_so(check):
    result, findings = check("correct", "compiled")
    assert_clean(result, findings)
    assert result.output.count("`torch.compile` traces but does not compile") == 1


@on_cpu
@pytest.mark.parametrize("allocator", ["expandable_segments:True", "backend:cudaMallocAsync"])
def test_other_allocators_work_on_the_cpu(check, allocator):
    assert_clean(*check("correct", "tensors_kept_on_purpose", PYTORCH_CUDA_ALLOC_CONF=allocator))


@on_gpu
@pytest.mark.parametrize("model", ["0", "1"], ids=["resnet", "transformer"])
def test_a_compiled_program_is_clean(check, model):
    assert_clean(*check("correct", "compiled", MODEL=model))


@on_gpu
@pytest.mark.parametrize("case", ["data_parallel", "ddp", "graphs"])
def test_expandable_segments_are_clean(check, case):
    assert_clean(*check("correct", case, PYTORCH_CUDA_ALLOC_CONF="expandable_segments:True"))
