"""What the build makes of a machine's nvcc, compilers and GPUs, which shell scripts play here."""

import importlib.util
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

MODULE = Path(__file__).parents[3] / "cmake/Nvcc.cmake"
PACKAGE = importlib.util.find_spec("cmake")  # With no origin, it is only this project's folder.
CMAKE = [sys.executable, "-m", "cmake"] if PACKAGE and PACKAGE.origin else ["cmake"]
SCRIPT = f"""
cmake_minimum_required(VERSION 3.25)
set(SITU3D_CUDA AUTO)
set(CMAKE_CXX_COMPILER c++)
set(CMAKE_CXX_COMPILER_VERSION 14.2)
include("{MODULE}")
situ3d_find_nvcc()
if(SITU3D_NVCC)
  situ3d_choose_host_compiler()
  situ3d_choose_architectures(chosen)
  message("chose [${{chosen}}] with [${{CMAKE_CUDA_HOST_COMPILER}}]")
endif()
"""


@pytest.fixture
def configure(tmp_path):
    def configure(gpus="9.0", release="12.4", known="50 70 75 80 86 90", accepts="*", **variables):
        programs = {
            "nvcc": f"""case "$*" in
                --version) echo "Cuda compilation tools, release {release}, V{release}.1";;
                --list-gpu-code) printf 'sm_%s\\n' {known};;
                {accepts}) ;;
                *) echo "unsupported GNU version!" >&2; exit 1;;
            esac""",
            "nvidia-smi": f"printf '%s\\n' {gpus}",
            "g++-12": "",
        }
        for name, text in programs.items():
            (tmp_path / name).write_text(f"#!/bin/sh\n{text}\n")
            (tmp_path / name).chmod(0o755)
        (tmp_path / "script.cmake").write_text(SCRIPT)
        result = subprocess.run(
            [shutil.which(CMAKE[0]), *CMAKE[1:], "-P", "script.cmake"],
            cwd=tmp_path,
            env={"PATH": str(tmp_path), **variables},
            capture_output=True,
            text=True,
        )
        return result.returncode, " ".join(result.stderr.split())

    return configure


@pytest.mark.parametrize(
    ("machine", "chosen", "reason"),
    [
        ({"gpus": "8.6 9.0 8.6"}, "86;90", "chose"),
        ({"gpus": "6.1 8.6"}, "86", "capability 6.1, because situ3d needs 7.0"),
        ({"gpus": "7.0 9.0", "known": "75 90 100 120"}, "90", "Use nvcc 12 for it"),
        ({"gpus": "12.0 8.9"}, "90;86", "chose"),
        ({"gpus": "12.0", "known": "100 120 75 90"}, "120", "chose"),
        ({"gpus": "N/A 8.0"}, "80", "chose"),
        ({"gpus": ""}, "75", 'Name the GPUs that will run it, as in CUDAARCHS="80;90"'),
        ({"gpus": "6.1", "CUDAARCHS": "80;90"}, "80;90", "chose"),
    ],
)
def test_it_builds_for_the_gpus_that_it_can(configure, machine, chosen, reason):
    status, said = configure(**machine)
    assert (status, f"chose [{chosen}]" in said, reason in said) == (0, True, True), said


def test_an_older_host_compiler_is_taken_if_nvcc_refuses_the_default(configure, tmp_path):
    assert configure(accepts="*g++-12*") == (0, f"chose [90] with [{tmp_path}/g++-12]")


@pytest.mark.parametrize(
    "machine", [{"accepts": "none"}, {"accepts": "*g++-12*", "CUDAHOSTCXX": "g++-14"}]
)
def test_a_refused_host_compiler_stops_the_build_with_cause_and_cure(configure, machine):
    status, said = configure(**machine)
    assert status != 0
    for words in ("unsupported GNU version!", "CUDAHOSTCXX=g++-12", "-DSITU3D_CUDA=OFF"):
        assert words in said


def test_an_old_or_missing_nvcc_is_named(configure):
    assert (
        "nvcc is release 11.8, so this build will not run on GPUs" in configure(release="11.8")[1]
    )
    assert "/no/nvcc was not found" in configure(CUDACXX="/no/nvcc")[1]
