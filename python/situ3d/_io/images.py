"""Images as float32 arrays. Pillow reads those that it can hold without loss."""

import functools
import io
import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .libraries import MissingLibrary, library
from .wide_images import check_size, read_with_openimageio

# EXR, Radiance, TIFF, PFM, PPM, and 16-bit PNG with more than one channel.
_WIDE = re.compile(rb"v/1\x01|#\?|II[*+]\0|MM\0[*+]|P[fF36]\s|\x89PNG.{20}\x10[^\0]", re.DOTALL)
_ORIENTATION = 274  # Its tag in EXIF.
_PILLOW_FORMATS = re.compile("AVIF|BMP|DDS|GIF|JPEG|PNG|PPM|SUN|TGA|TIFF|WEBP")


def decode_image(
    data: bytes, name: str, channels: int | str = 3, normalize: bool = True, upright: bool = False
) -> NDArray[np.float32]:
    """[height, width, channels], top row first. `upright` obeys EXIF, which UVs do not."""
    try:
        stored, names = _read(data, channels, upright)
        picks = _picks(names, channels)
    except MissingLibrary as error:
        raise MissingLibrary(f"{name}: {error}") from error.__cause__
    except OSError as error:
        detail = " ".join(str(error).split())[:200]
        raise ValueError(f"{name}: not an image, or cut short or damaged ({detail})") from None
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None
    white = np.iinfo(stored.dtype).max if stored.dtype.kind in "iu" else 1
    image = np.full((*stored.shape[:2], 4 if channels == 4 else len(picks)), white, np.float32)
    for channel, pick in enumerate(picks):
        image[..., channel] = stored[..., pick]
    if channels == 1:
        if not np.array_equal(image, image[..., [0, 0, 0]], equal_nan=True):
            raise ValueError(f"{name} is in colour, so `channels` must be 3, 4 or one of {names}")
        image = image[..., :1].copy()
    if normalize:
        image /= white
    return image


def write_png(path: Path, pixels: NDArray[np.float32]) -> None:
    path.write_bytes(encode_png(pixels))


def encode_png(pixels: NDArray[np.float32]) -> bytes:
    """From [height, width, 1 or 3] in [0, 1], top row first."""
    levels = np.rint(np.clip(pixels, 0, 1) * 255).astype(np.uint8)
    plain = levels[..., 0] if levels.shape[2] == 1 else levels
    library("PIL.Image", "writing an image").fromarray(plain).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def _picks(names: list[str], channels: int | str) -> list[int]:
    """`names` are in the order grey or RGB, then alpha."""
    if isinstance(channels, str):
        if channels not in names:
            raise ValueError(f"`channels` must be 1, 3, 4 or one of {names}, got {channels!r}")
        return [names.index(channels)]
    color, alpha = ([0, 0, 0], 1) if len(names) < 3 else ([0, 1, 2], 3)
    return [*color, alpha] if channels == 4 and alpha < len(names) else color


def _read(data: bytes, channels: int | str, upright: bool) -> tuple[NDArray[Any], list[str]]:
    """Each library passes on what the other reads better."""
    wide = functools.partial(read_with_openimageio, data, channels, upright)
    plain = functools.partial(_read_with_pillow, data, upright)
    if not (found := (wide() or plain()) if _WIDE.match(data) else (plain() or wide())):
        raise ValueError("it has more pixels than `PIL.Image.MAX_IMAGE_PIXELS` allows")
    return found


def _read_with_pillow(data: bytes, upright: bool) -> tuple[NDArray[Any], list[str]] | None:
    """None for an image that has more pixels or more metadata than Pillow allows."""
    pillow = library("PIL.Image", "reading an image")
    pillow.init()
    try:
        image = pillow.open(io.BytesIO(data), formats=[*filter(_PILLOW_FORMATS.match, pillow.ID)])
        check_size(image.width, image.height, len(data))
        image.load()
        if upright and "exif" in image.info and image.getexif().get(_ORIENTATION, 1) != 1:
            image = library("PIL.ImageOps", "reading an image").exif_transpose(image)
        if image.mode.startswith("I"):
            return np.asarray(image).astype(np.uint16)[..., None], ["Y"]
        return np.asarray(image.convert("RGBA")), list("RGBA")
    except pillow.DecompressionBombError:
        return None
    except pillow.UnidentifiedImageError:
        raise OSError("its header is of no known format") from None
    except Exception as error:  # Pillow lets through whatever its decoders raise.
        if "decompressed data too large" in str(error).lower():
            return None
        raise OSError(error) from None
