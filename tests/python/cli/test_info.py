import sys

import pytest
import torch

import situ3d
from situ3d._cli import info
from situ3d._cli.main import main


def test_every_device_is_tried(capsys):
    status, output = main(["info"]), capsys.readouterr().out
    assert situ3d.__version__ in output
    assert situ3d.back_ends() in output
    usable = torch.cuda.device_count() if "cuda" in situ3d.back_ends() else 0
    assert output.count(": works") == 1 + usable
    assert status == ("Problem" in output)


@pytest.mark.gpu
def test_all_is_well_on_the_gpus(monkeypatch, capsys):
    monkeypatch.setattr(info, "FILE_TRIALS", {})
    assert main(["info"]) == 0
    assert f"cuda:{torch.cuda.device_count() - 1} " in capsys.readouterr().out


@pytest.mark.parametrize(
    ("built_for", "cure"),
    [(None, "Install a PyTorch built for CUDA 12"), ("13.0", "Update the driver")],
)
def test_a_gpu_that_pytorch_cannot_use(monkeypatch, capsys, built_for, cure):
    monkeypatch.setattr(info, "_driver", lambda: info.Driver(cuda_major=12, gpus=1))
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.version, "cuda", built_for)
    assert main(["info"]) == 1
    assert cure in capsys.readouterr().out


def test_a_wrong_result_is_noticed(monkeypatch, capsys):
    monkeypatch.setattr(situ3d, "interpolate", lambda values, *_: 0 * values)
    assert main(["info"]) == 1
    assert "On cpu: a gradient is [0.0, 0.0, 0.0]" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("module", "package", "kind"),
    [
        ("PIL.Image", "pillow", "PNG"),
        ("OpenImageIO", "OpenImageIO", "HDR"),
        ("mapbox_earcut", "mapbox_earcut", "OBJ"),
    ],
)
def test_a_file_of_each_library_is_tried(monkeypatch, capsys, module, package, kind):
    pytest.importorskip(module)
    main(["info"])
    assert f"{kind:<10} files can be read" in capsys.readouterr().out
    monkeypatch.setitem(sys.modules, module, None)
    assert main(["info"]) == 1
    assert f"pip install {package}" in capsys.readouterr().out


def test_a_misread_file_is_noticed(monkeypatch, capsys):
    monkeypatch.setattr(situ3d, "read_image", lambda _: torch.zeros(1))
    assert main(["info"]) == 1
    assert "Problem: HDR files: a trial gave [0.0]" in capsys.readouterr().out
