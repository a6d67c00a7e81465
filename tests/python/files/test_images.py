import struct
import sys

import cv2
import numpy as np
import pytest
import torch
from torch.testing import assert_close

from situ3d import read_image

# Exact in half floats and in Radiance's shared exponent, and wide enough for its run lengths.
RADIANCE = np.arange(2 * 9 * 3, dtype=np.float32).reshape(2, 9, 3) * 4


def encoded(suffix):
    pixels = RADIANCE if suffix == ".hdr" else RADIANCE.astype(np.uint8)
    return cv2.imencode(suffix, pixels[..., ::-1])[1].tobytes()


def write_exr(path, channels, **header):
    exr = pytest.importorskip("OpenEXR")
    exr.File(header, {name: plane.copy() for name, plane in channels.items()}).write(str(path))
    return path


@pytest.mark.parametrize("channels", [1, 3, 4])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_a_png_keeps_its_depth(tmp_path, dtype, channels):
    white = np.iinfo(dtype).max
    pixels = np.array([[[1, 2, white, 0]], [[4, 5, 6, 7]]], dtype)[..., :channels]
    cv2.imwrite(str(tmp_path / "A.PNG"), pixels)
    rgb = pixels[..., [2, 1, 0] if channels > 1 else [0, 0, 0]]
    assert_close(read_image(tmp_path / "A.PNG"), torch.tensor(rgb / white).float())


@pytest.mark.parametrize("mode", ["1", "P", "LA"])
def test_other_kinds_of_png(tmp_path, mode):
    image = pytest.importorskip("PIL.Image").fromarray(RADIANCE.astype(np.uint8)).convert(mode)
    image.save(tmp_path / "a.png")
    assert_close(read_image(tmp_path / "a.png"), torch.tensor(np.array(image.convert("RGB"))) / 255)


@pytest.mark.parametrize(
    ("header", "flipped"),
    [
        (b"#?RADIANCE\nFORMAT=32-bit_rle_rgbe\n\n-Y 2 +X 9\n", []),
        (b"#?RGBE\r\n# " + b"long " * 99 + b"\r\nGAMMA=1\r\n\r\n-Y 2 +X 9\r\n", []),
        (b"#?RADIANCE\nFORMAT=32-bit_rle_rgbe\nEXPOSURE=1\n\n+Y 2 +X 9\n", [0]),
        (b"#?RADIANCE\n\n-Y 2 -X 9\n", [1]),
    ],
    ids=["plain", "crlf", "bottom up", "mirrored"],
)
def test_an_hdr_keeps_values_above_one(tmp_path, header, flipped):
    (tmp_path / "a.HDR").write_bytes(header + encoded(".hdr").partition(b"+X 9\n")[2])
    assert_close(read_image(tmp_path / "a.HDR"), torch.tensor(RADIANCE).flip(flipped))


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
@pytest.mark.parametrize("layer", ["", "ViewLayer.Combined."])
def test_an_exr(tmp_path, dtype, layer):
    planes = {layer + name: RADIANCE[..., i % 3].astype(dtype) for i, name in enumerate("RGBA")}
    path = write_exr(tmp_path / "a.EXR", planes | {"Z": RADIANCE[..., 0]})
    assert_close(read_image(path), torch.tensor(RADIANCE))


def test_a_cropped_exr_of_depth(tmp_path):
    windows = {"dataWindow": ((-1, 1), (7, 2)), "displayWindow": ((0, 0), (1, 1))}
    windows = {key: tuple(map(np.int32, corners)) for key, corners in windows.items()}
    path = write_exr(tmp_path / "a.exr", {"Z": RADIANCE[..., 0]}, **windows)
    assert read_image(path).tolist() == [[[0] * 3] * 2, [[12] * 3, [24] * 3]]


def test_an_unclear_or_broken_exr_is_refused(tmp_path):
    planes = {f"{eye}.{name}": RADIANCE[..., 0] for eye in ("left", "right") for name in "RGB"}
    with pytest.raises(ValueError, match=r"a.exr: .*which channels.*left.R"):
        read_image(write_exr(tmp_path / "a.exr", planes))
    data = write_exr(path := tmp_path / "a.exr", {"RGB": RADIANCE}).read_bytes()
    for length in range(4, len(data), 3):
        path.write_bytes(data[:length])
        with pytest.raises(ValueError, match=r"a.exr: .*cut short"):
            read_image(path)


def test_without_a_decoder_for_exr_the_package_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "OpenEXR", None)
    (tmp_path / "a.exr").write_bytes(b"v/1\x01\x02\0\0\0")
    with pytest.raises(ValueError, match=r"a.exr: .*pip install OpenEXR"):
        read_image(tmp_path / "a.exr")


@pytest.mark.parametrize("suffix", [".png", ".hdr", ".jpg"])
def test_a_truncated_image_is_refused(tmp_path, capfd, suffix):
    data, path = encoded(suffix), tmp_path / f"a{suffix}"
    path.write_bytes(data)
    assert read_image(path).shape == RADIANCE.shape
    for length in range(4, len(data)):
        path.write_bytes(data[:length])
        with pytest.raises(ValueError, match=f"a{suffix}: .*cut short"):
            read_image(path)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("side", [30000, 65535])
@pytest.mark.parametrize("suffix", [".png", ".hdr", ".jpg", ".exr"])
def test_an_absurd_size_never_reaches_a_decoder(tmp_path, monkeypatch, suffix, side):
    if suffix == ".exr":
        data = b"v/1\x01\x02\0\0\0dataWindow\0box2i\0" + struct.pack("<5i", 16, 1, 1, side, side)
    else:
        old, new = {
            ".png": (struct.pack(">II", 9, 2), struct.pack(">II", side, side)),
            ".jpg": (struct.pack(">BHH", 8, 2, 9), struct.pack(">BHH", 8, side, side)),
            ".hdr": (b"-Y 2 +X 9", b"-Y %d +X %d" % (side, side)),
        }[suffix]
        data = encoded(suffix).replace(old, new)
    (tmp_path / f"a{suffix}").write_bytes(data)
    monkeypatch.delattr(cv2, "imdecode")
    with pytest.raises(ValueError, match=f"a{suffix}: its header claims {side} x {side}"):
        read_image(tmp_path / f"a{suffix}")
