"""Images of floats, of 16-bit colours or of many channels, through OpenImageIO."""

import re
import tempfile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .libraries import library

_MOST_PIXELS = 2**30
_SUFFIXES = {ord("v"): ".exr", ord("#"): ".hdr", ord("P"): ".pnm", 0x89: ".png", 0xFF: ".jpg"}
_PALETTE, _CMYK = 3, 5
# By orientation, less 1 and modulo 4: the axes to flip, after a transposition from 5 on.
_FLIPS: tuple[tuple[int, ...], ...] = (), (1,), (0, 1), (0,)


def read_with_openimageio(
    data: bytes, channels: int | str, upright: bool
) -> tuple[NDArray[Any], list[str]] | None:
    """The pixels, and the names of their channels. Of an EXR, only those that `channels` needs.

    None for a TIFF in CMYK or with a palette, some of which it misreads or crashes on.
    """
    data, flipped = _plain_hdr(data) if data.startswith(b"#?") else (data, ())
    if scale := re.match(rb"(P[fF]\s+\d+\s+\d+\s+-?)\S+", data):
        data = scale[1] + b"1" + data[scale.end() :]  # Or it would multiply a PFM's values by that.
    oiio = library("OpenImageIO", "reading this kind of image")
    # A forked worker of a DataLoader would wait for ever for the threads of its parent.
    oiio.attribute("threads", 1)
    oiio.attribute("exr_threads", -1)
    config = oiio.ImageSpec()
    config["oiio:UnassociatedAlpha"] = 1  # Or it would multiply the colours by alpha.
    # It cannot read from memory, and reports the error of the format that the suffix names.
    with tempfile.NamedTemporaryFile(suffix=_SUFFIXES.get(data[0], ".tif")) as copy:
        copy.write(data)
        copy.flush()
        if (source := oiio.ImageInput.open(copy.name, config)) is None:
            raise OSError(oiio.geterror().replace(copy.name, "the file"))
        try:
            if source.format_name() == "openexr":
                return _read_exr(source, channels, len(data))
            spec = source.spec()
            if spec.get_int_attribute("tiff:PhotometricInterpretation") in (_PALETTE, _CMYK):
                return None
            pixels = _read(source, 0, range(spec.nchannels), spec.format, len(data))
        finally:
            source.close()
    orientation = spec.get_int_attribute("Orientation", 1)
    if upright and 1 < orientation <= 8:
        pixels = pixels.swapaxes(0, 1) if orientation > 4 else pixels
        flipped = _FLIPS[(orientation - 1) % 4]
    return np.flip(pixels, flipped), list(spec.channelnames)


def check_size(width: int, height: int, file_size: int) -> None:
    """Only a generous bound: a plain image, or a small crop of a frame, takes next to nothing."""
    if width * height > min(_MOST_PIXELS, max(2**26, 2**16 * file_size)):
        raise ValueError(f"its header claims {width} x {height} pixels, which is too many")


def _plain_hdr(data: bytes) -> tuple[bytes, tuple[int, ...]]:
    """A Radiance file with a header that OpenImageIO takes, and the axes to flip afterwards."""
    size = re.search(rb"\n\r?\n([-+])Y +(\d{1,20}) +([-+])X +(\d{1,20}) *\r?\n", data)
    if not size:
        raise ValueError("its header is cut short, or lacks a size such as '-Y 512 +X 1024'")
    if b"FORMAT=32-bit_rle_xyze" in data[: size.start()]:
        raise ValueError("it holds XYZ colours; convert it to RGB")
    check_size(int(size[4]), int(size[2]), len(data))
    header = b"#?RADIANCE\nFORMAT=32-bit_rle_rgbe\n\n-Y %s +X %s\n" % (size[2], size[4])
    return header + data[size.end() :], (0,) * (size[1] == b"+") + (1,) * (size[3] == b"-")


def _read(source: Any, part: int, channels: range, dtype: Any, size: int) -> NDArray[Any]:
    spec = source.spec(part, 0)
    check_size(spec.width, spec.height, size)
    check_size(spec.full_width, spec.full_height, size)
    if spec.deep or spec.depth > 1:
        raise ValueError("deep images and volumes cannot be read")
    pixels = source.read_image(part, 0, channels.start, channels.stop, dtype)
    if pixels is None or source.has_error:
        raise OSError(source.geterror())
    return np.asarray(pixels)


def _read_exr(source: Any, channels: int | str, size: int) -> tuple[NDArray[Any], list[str]]:
    """The display window, black where the file has no data."""
    parts: list[tuple[str, ...]] = []
    while source.seek_subimage(len(parts), 0):
        parts.append(source.spec().channelnames)
    part, names = _exr_layer(parts, channels)
    picks = np.array([parts[part].index(name) for name in names])
    pixels = _read(source, part, range(picks.min(), picks.max() + 1), "float", size)
    pixels, spec = pixels[..., picks - picks.min()], source.spec(part, 0)
    # It makes the frame of a cube map one face.
    if spec.roi == spec.roi_full or "Cube" in spec.get_string_attribute("textureformat"):
        return pixels, names
    frame = np.zeros((spec.full_height, spec.full_width, len(names)), np.float32)
    top, left = spec.y - spec.full_y, spec.x - spec.full_x
    target, pixels = frame[max(top, 0) :, max(left, 0) :], pixels[max(-top, 0) :, max(-left, 0) :]
    rows, columns = np.minimum(target.shape[:2], pixels.shape[:2])
    target[:rows, :columns] = pixels[:rows, :columns]
    return frame, names


def _exr_layer(parts: list[tuple[str, ...]], channels: int | str) -> tuple[int, list[str]]:
    """Plain R, G and B; else those of the only layer that has them; else the only channel."""
    every = [(part, name) for part, names in enumerate(parts) for name in names]
    layers = [
        (part, [red[:-1] + letter for letter in "RGBA"])
        for part, red in every
        if red.rpartition(".")[2] == "R" and {red[:-1] + "G", red[:-1] + "B"} <= set(parts[part])
    ]
    plain = [(part, names) for part, names in layers if names[0] == "R"]
    found = plain or layers or [(part, [name, "A"]) for part, name in every if name != "A"]
    if isinstance(channels, str):
        found = [(part, [name]) for part, name in every if name == channels]
    if len(found) != 1:
        listed = ", ".join(name for _, name in every)
        raise ValueError(f"it is not clear which channels to read: `channels` may be {listed}")
    ((part, names),) = found
    return part, [name for name in names if name in parts[part]]
