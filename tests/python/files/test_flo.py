"""Middlebury `.flo` files."""

import struct

import pytest
import torch

import situ3d

FLO = b"PIEH" + struct.pack("<ii12f", 3, 2, *range(12))


def test_flo_files_interleave_x_and_y_row_by_row(tmp_path, device):
    (tmp_path / "in.flo").write_bytes(FLO)
    flow = situ3d.read_flo(tmp_path / "in.flo")
    assert flow.tolist() == [[[0, 2, 4], [6, 8, 10]], [[1, 3, 5], [7, 9, 11]]]
    situ3d.write_flo(tmp_path / "out.flo", flow.to(device, torch.bfloat16).requires_grad_())
    assert (tmp_path / "out.flo").read_bytes() == FLO


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not a .flo"),
        (b"HEIP" + FLO[4:], "not a .flo"),
        (FLO[:9], "inside its header"),
        (FLO[:-1], "48 bytes.*47"),
        (FLO + FLO, "48 bytes.*108"),
        (b"PIEH" + struct.pack("<ii", -3, -2) + FLO[12:], "negative"),
        (b"PIEH" + struct.pack("<ii", 2**31 - 1, 2**31 - 1), "2147483647 x 2147483647"),
    ],
)
def test_a_damaged_flo_file_is_named(tmp_path, content, cause):
    (tmp_path / "bad.flo").write_bytes(content)
    with pytest.raises(ValueError, match=rf"bad\.flo.*{cause}"):
        situ3d.read_flo(tmp_path / "bad.flo")


def test_a_bad_flow_leaves_the_file_alone(tmp_path):
    (tmp_path / "kept.flo").write_bytes(FLO)
    with pytest.raises(ValueError, match=r"`flow`.*\[4, 5, 2\]"):
        situ3d.write_flo(tmp_path / "kept.flo", torch.zeros(4, 5, 2))
    assert (tmp_path / "kept.flo").read_bytes() == FLO
