"""`situ3d run` and `compat.install()`, on small stand-ins for the projects that they serve."""

import os
import subprocess
import sys
from textwrap import dedent

import pytest

RUN = [sys.executable, "-m", "situ3d", "run"]
VENDORED = "import cupy\nKERNEL = '__global__'\ndef softsplat(): ...\n"
MMCV_LITE = {
    "mmcv/__init__.py": "own = True",
    "mmcv/ops/__init__.py": """
        from .knn import knn
        from .nms import nms
        from .points_sampler import PointsSampler
        """,
    "mmcv/ops/knn.py": "import mmcv._ext\ndef knn(): ...\nKNN = 'kept'",
    "mmcv/ops/nms.py": "from mmcv._ext import nms",
    "mmcv/ops/points_sampler.py": "from .knn import knn\nclass PointsSampler: ...",
}


@pytest.fixture
def run(tmp_path):
    def run(files, *command, status=0):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(dedent(text))
        (tmp_path / "tmp").mkdir(exist_ok=True)
        environment = {**os.environ, "TMPDIR": str(tmp_path / "tmp")}
        result = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=300
        )
        assert result.returncode == status, result.stderr
        assert not list((tmp_path / "tmp").glob("situ3d-run-*"))
        return result

    return run


def replaced(result):
    start = "situ3d: replacing "
    return sorted(
        line.removeprefix(start) for line in result.stderr.splitlines() if line.startswith(start)
    )


def test_every_upstream_is_reached_under_its_own_names(run):
    program = """
        import pickle, sys
        assert "torch" not in sys.modules
        import nvdiffrast.torch as dr, envlight, normalSpeed, pytest, softsplat
        import cpp_wrappers.cpp_subsampling.grid_subsampling as subsampling
        import nearest_neighbors.lib.python.nearest_neighbors as neighbors
        import pointnet2._ext
        from lib.pointnet2_utils import _ext
        from model import softsplat as vendored
        from other import meanshift_pytorch as other_algorithm, softsplat as namesake
        from pointnet2_ops import pointnet2_utils
        from pytorch3d.renderer.mesh.rasterize_meshes import barycentric_coordinates
        from pytorch3d.renderer.mesh import rasterize_meshes
        from pytorch3d.structures import Meshes, Textures
        from utils.meanshift_pytorch import MeanShiftTorch, kept
        import mmcv.ops.knn, mmcv.ops.points_sampler
        from mmcv.ops import PointsSampler, knn, nms

        for each in (
            dr.rasterize, envlight.EnvLight, normalSpeed.depth_normal, softsplat.softsplat,
            subsampling.compute, neighbors.knn_batch, pointnet2._ext.three_nn, _ext.three_nn,
            vendored.FunctionSoftsplat, pointnet2_utils.QueryAndGroup, rasterize_meshes, Meshes,
            MeanShiftTorch, knn, PointsSampler, mmcv.ops.points_sampler.knn,
        ):
            assert each.__module__.startswith("situ3d.compat."), each
        assert namesake.own and mmcv.own and sys.modules["mmcv.ops.knn"].KNN == "kept"
        assert other_algorithm.MeanShiftTorch.own
        assert pickle.loads(b"cpytorch3d.structures.meshes\\\\nMeshes\\\\n.") is Meshes
        with pytest.raises(NotImplementedError, match="`nms` needs a compiled mmcv"):
            nms()
        with pytest.raises(ModuleNotFoundError, match="no module `pytorch3d.implicitron`"):
            import pytorch3d.implicitron
        print(__name__, sys.argv[1:])
        sys.exit(7)
        """.replace("\\\\", "\\")
    files = {
        **MMCV_LITE,
        "main.py": program,
        "nvdiffrast/__init__.py": "raise ImportError('the installed one')",
        "model/softsplat.py": VENDORED,
        "other/softsplat.py": "own = True",
        "other/meanshift_pytorch.py": "class MeanShiftTorch:\n own = True",
        "utils/meanshift_pytorch.py": "kept = 1\nclass MeanShiftTorch:\n def fit_multi_clus(): ...",
        "lib/pointnet2_utils/__init__.py": "",
    }
    result = run(files, *RUN, "main.py", "--help", "-m", status=7)
    assert result.stdout == "__main__ ['--help', '-m']\n"
    assert len(replaced(result)) == len(set(replaced(result))) == 9


CHILDREN = """
    import multiprocessing, subprocess, sys

    def sample():
        import torch
        from mmcv.ops.furthest_point_sample import furthest_point_sample
        assert furthest_point_sample(torch.eye(3)[None], 2).tolist() == [[0, 1]]

    if __name__ == "__main__":
        if sys.argv[1:]:
            import situ3d.compat
            situ3d.compat.install()
            situ3d.compat.install()
        worker = multiprocessing.get_context("spawn").Process(target=sample)
        worker.start()
        worker.join()
        sample()
        sys.exit(worker.exitcode)
    """


@pytest.mark.parametrize(
    "command",
    [[*RUN, "-m", "main"], [sys.executable, "main.py", "install"]],
    ids=["run", "install"],
)
def test_spawned_workers_follow_and_it_is_said_once(run, command):
    assert replaced(run({"main.py": CHILDREN}, *command)) == ["mmcv's point operators"]


def test_torchrun_ranks_follow(run):
    program = "import os, envlight; open(os.environ['RANK'], 'w').write(envlight.__name__)"
    ranks = [
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr=127.0.0.1",
        "--nproc-per-node=2",
    ]
    assert replaced(run({"main.py": program}, *RUN, *ranks, "main.py")) == ["envlight"]
    assert run({}, "cat", "0", "1").stdout == "situ3d.compat.envlight" * 2


def test_a_shell_command_passes_it_on_and_a_sitecustomize_still_runs(run, tmp_path, monkeypatch):
    monkeypatch.setenv(
        "PYTHONPATH",
        str(tmp_path / "site"),
        prepend=None if "PYTHONPATH" not in os.environ else os.pathsep,
    )
    files = {
        "site/sitecustomize.py": "import sys; sys.customized = True",
        "main.py": "import sys; assert sys.customized and sys.meta_path[0].is_situ3d_hook",
    }
    assert replaced(run(files, *RUN, "env", sys.executable, "main.py")) == []


def test_nothing_is_shadowed_until_asked_nor_after_it_was_imported(run):
    program = """
        import situ3d.compat.envlight, envlight, pytest
        with pytest.warns(match="already imported: envlight"):
            situ3d.compat.install()
        import envlight.light
        assert envlight.light.own
        """
    files = {"main.py": program, "envlight/__init__.py": "", "envlight/light.py": "own = True"}
    assert replaced(run(files, sys.executable, "main.py")) == []


@pytest.mark.parametrize(
    ("arguments", "message"), [(["-m"], "usage"), (["absent.py"], "'absent.py'")]
)
def test_a_bad_command_is_named(arguments, message, capsys):
    from situ3d._cli.main import main

    assert main(["run", *arguments]) == 2
    assert message in capsys.readouterr().err
