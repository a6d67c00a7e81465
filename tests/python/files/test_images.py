import io
import struct
import sys
import zlib

import numpy as np
import pytest
import torch
from PIL import Image, PngImagePlugin
from torch.testing import assert_close

from situ3d import read_image

oiio = pytest.importorskip("OpenImageIO")

# Exact in half floats and in Radiance's shared exponent, and wide enough for its run lengths.
RADIANCE = np.arange(2 * 9 * 3, dtype=np.float32).reshape(2, 9, 3) * 4


def encoded(suffix):
    if suffix == ".hdr":  # One exponent for all, and a literal run for each channel of each row.
        rgbe = np.dstack([RADIANCE, np.full((2, 9), 136)]).astype(np.uint8)
        rows = (b"\2\2\0\x09" + b"".join(b"\x09" + x.tobytes() for x in row.T) for row in rgbe)
        return b"#?RADIANCE\nFORMAT=32-bit_rle_rgbe\n\n-Y 2 +X 9\n" + b"".join(rows)
    image = Image.fromarray(RADIANCE.astype(np.uint8))
    image.save(file := io.BytesIO(), Image.registered_extensions()[suffix])
    return file.getvalue()


def png(pixels, size=None):
    """Of 8 or 16 bits, and 1 to 4 channels."""
    height, width, channels = pixels.shape
    kind = 8 * pixels.itemsize, [0, 4, 2, 6][channels - 1]
    rows = b"".join(b"\0" + row.astype(row.dtype.newbyteorder(">")).tobytes() for row in pixels)
    header = struct.pack(">IIBBxxx", *(size or (width, height)), *kind)
    chunks = b"IHDR" + header, b"IDAT" + zlib.compress(rows), b"IEND"
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(x) - 4) + x + struct.pack(">I", zlib.crc32(x)) for x in chunks
    )


def tiff(pixels, orientation=1):
    """Uncompressed. A second or fourth channel is straight alpha."""
    height, width, channels = pixels.shape
    tags = {256: width, 257: height, 258: 8 * pixels.itemsize, 259: 1, 262: 1 + (channels > 2)}
    tags |= {273: 8, 274: orientation, 277: channels, 278: height, 279: pixels.nbytes}
    tags |= {338: 2} if channels % 2 == 0 else {}
    tags[339] = 3 if pixels.dtype.kind == "f" else 1
    entries = b"".join(struct.pack("<HHII", tag, 3, 1, value) for tag, value in tags.items())
    head = b"II*\0" + struct.pack("<I", 8 + pixels.nbytes)
    return head + pixels.tobytes() + struct.pack("<H", len(tags)) + entries + bytes(4)


def write_exr(path, planes, **fields):
    pixels = np.dstack(list(planes.values()))
    spec = oiio.ImageSpec(
        *pixels.shape[1::-1], len(planes), "half" if pixels.itemsize == 2 else "float"
    )
    spec.channelnames = tuple(planes)
    for name, value in fields.items():
        setattr(spec, name, value)
    output = oiio.ImageOutput.create(str(path))
    assert output.open(str(path), spec)
    assert output.write_image(np.ascontiguousarray(pixels, np.float32))
    output.close()
    return path


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize(
    ("encode", "dtype"),
    [(png, np.uint8), (png, np.uint16), (tiff, np.uint8), (tiff, np.uint16), (tiff, np.float32)],
)
def test_depth_and_alpha_are_kept(tmp_path, encode, dtype, channels):
    white = 1 if dtype == np.float32 else np.iinfo(dtype).max
    pixels = np.array([[[200, 64, white, 0]], [[4, 5, 6, 7]]], dtype)[..., :channels].copy()
    (path := tmp_path / "any name").write_bytes(encode(pixels))
    stored = torch.tensor(pixels.astype(np.float32))
    rgb = stored[..., [0, 1, 2] if channels > 2 else [0, 0, 0]]
    alpha = torch.full((2, 1, 1), white) if channels % 2 else stored[..., -1:]
    assert torch.equal(read_image(path), rgb / white)
    assert torch.equal(read_image(path, channels=4), torch.cat([rgb, alpha], 2) / white)
    if channels < 3:
        assert torch.equal(read_image(path, channels=1, normalize=False), stored[..., :1])
    else:
        with pytest.raises(ValueError, match="any name is in colour"):
            read_image(path, channels=1)


@pytest.mark.parametrize(
    ("header", "dtype"),
    [(b"Pf 2 1 -0.0039\n", "<f4"), (b"Pf 2 1 1\n", ">f4"), (b"P5 2 1 65535\n", ">u2")],
)
def test_depths_in_netpbm_formats(tmp_path, header, dtype):
    (tmp_path / "a").write_bytes(header + np.array([1234, 51], dtype).tobytes())
    assert read_image(tmp_path / "a", channels=1, normalize=False).tolist() == [[[1234], [51]]]


@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation(tmp_path, orientation):
    image, exif = Image.fromarray(RADIANCE.astype(np.uint8)), Image.Exif()
    exif[274] = orientation
    image.save(tmp_path / "a.png", exif=exif)
    (tmp_path / "a.tif").write_bytes(tiff(np.array(image), orientation=orientation))
    turned = np.rot90(RADIANCE, [0, 0, 2, 2, -1, -1, 1, 1][orientation - 1])
    expected = torch.tensor((turned[:, ::-1] if orientation in (2, 4, 5, 7) else turned).copy())
    for name in "a.png", "a.tif":
        assert torch.equal(read_image(tmp_path / name, normalize=False), expected)


@pytest.mark.parametrize(
    ("mode", "suffix"), [("P", "tif"), ("CMYK", "tif"), ("P", "gif"), ("RGB", "tga")]
)
def test_other_formats(tmp_path, mode, suffix):
    image = Image.fromarray(RADIANCE.astype(np.uint8)).convert(mode)
    image.save(path := tmp_path / f"a.{suffix}")
    assert_close(read_image(path), torch.tensor(np.array(image.convert("RGB"))) / 255)


def test_an_image_that_is_larger_than_pillow_allows(tmp_path, monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 4)
    (tmp_path / "a.png").write_bytes(encoded(".png"))
    assert read_image(tmp_path / "a.png", normalize=False).tolist() == RADIANCE.tolist()


@pytest.mark.parametrize("mode", ["1", "P", "LA"])
def test_other_kinds_of_png(tmp_path, mode):
    image = Image.fromarray(RADIANCE.astype(np.uint8)).convert(mode)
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
    assert_close(read_image(path, channels=4), torch.tensor(RADIANCE[..., [0, 1, 2, 0]]))
    assert_close(read_image(path, channels="Z"), torch.tensor(RADIANCE[..., :1]))
    for channels in "depth", 2:
        with pytest.raises(ValueError, match="`channels`"):
            read_image(path, channels=channels)


def test_a_cropped_exr_of_depth(tmp_path):
    windows = {"x": -1, "y": 1, "full_width": 2, "full_height": 2}
    path = write_exr(tmp_path / "a.exr", {"Z": RADIANCE[..., 0]}, **windows)
    assert read_image(path).tolist() == [[[0] * 3] * 2, [[12] * 3, [24] * 3]]


def test_an_unclear_or_broken_exr_is_refused(tmp_path):
    planes = {f"{eye}.{name}": RADIANCE[..., 0] for eye in ("left", "right") for name in "RGB"}
    with pytest.raises(ValueError, match=r"a.exr: .*which channels.*left.R"):
        read_image(write_exr(tmp_path / "a.exr", planes))
    data = write_exr(
        path := tmp_path / "a.exr", dict.fromkeys("RGB", RADIANCE[..., 0])
    ).read_bytes()
    for length in range(4, len(data), 3):
        path.write_bytes(data[:length])
        with pytest.raises(ValueError, match=r"a.exr: .*cut short"):
            read_image(path)


def test_without_a_decoder_for_exr_the_package_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "OpenImageIO", None)
    (tmp_path / "a.exr").write_bytes(b"v/1\x01\x02\0\0\0")
    with pytest.raises(ValueError, match=r"a.exr: .*pip install OpenImageIO"):
        read_image(tmp_path / "a.exr")


@pytest.mark.parametrize("suffix", [".png", ".hdr", ".jpg"])
def test_a_truncated_image_is_refused(tmp_path, capfd, suffix):
    data, path = encoded(suffix), tmp_path / f"a{suffix}"
    path.write_bytes(data)
    assert read_image(path).shape == RADIANCE.shape
    # The checksums that end a PNG hold no pixels.
    for length in range(4, len(data) - (21 if suffix == ".png" else 0)):
        path.write_bytes(data[:length])
        with pytest.raises(ValueError, match=f"a{suffix}: .*cut short"):
            read_image(path)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("side", [30000, 65535])
@pytest.mark.parametrize("suffix", [".png", ".hdr", ".jpg", ".exr"])
def test_an_absurd_size_is_refused(tmp_path, suffix, side):
    path = tmp_path / f"a{suffix}"
    if suffix == ".exr":
        write_exr(path, {"Z": RADIANCE[..., 0]}, full_width=side, full_height=side)
    elif suffix == ".png":
        path.write_bytes(png(RADIANCE.astype(np.uint8), (side, side)))
    else:
        old, new = {
            ".jpg": (struct.pack(">BHH", 8, 2, 9), struct.pack(">BHH", 8, side, side)),
            ".hdr": (b"-Y 2 +X 9", b"-Y %d +X %d" % (side, side)),
        }[suffix]
        path.write_bytes(encoded(suffix).replace(old, new))
    with pytest.raises(ValueError, match=f"a{suffix}: .*(header claims|Maximum)"):
        read_image(path)


def test_a_forked_worker_can_read_after_its_parent(tmp_path):
    planes = dict.fromkeys("RGB", np.ones((512, 512), np.float32))
    paths = [write_exr(tmp_path / "a.exr", planes), tmp_path / "a.tif"]
    Image.new("RGB", (512, 512), "white").save(paths[1], compression="tiff_adobe_deflate")
    assert [read_image(path).mean() for path in paths] == [1, 1]
    options = {"num_workers": 1, "timeout": 60, "multiprocessing_context": "fork"}
    loader = torch.utils.data.DataLoader(paths, None, collate_fn=read_image, **options)
    assert [image.mean() for image in loader] == [1, 1]


def test_a_png_with_megabytes_of_metadata(tmp_path):
    notes = PngImagePlugin.PngInfo()
    notes.add_text("history", "edit " * 10**6, zip=True)
    Image.new("RGB", (1, 1), (10, 20, 30)).save(path := tmp_path / "edited.png", pnginfo=notes)
    assert read_image(path, normalize=False).tolist() == [[[10, 20, 30]]]
