"""Finding the files that a mesh refers to, and saving without putting a file at risk."""

import contextlib
import errno
import os
import re
import shutil
import unicodedata
import uuid
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from .images import decode_image
from .text import LineError, decode

Reader = Callable[[str], bytes]  # The contents of a named file.


def read_companion(name: str) -> bytes:
    """A file that another names. A pipe or a device might never end."""
    if os.path.exists(name) and not os.path.isfile(name):
        raise OSError(errno.EINVAL, "Not a regular file", name)
    return Path(name).read_bytes()


def warn(file: str, flaw: str) -> None:
    """Of a flaw that leaves the rest of the file usable."""
    warnings.warn(f"{file}: {flaw}", stacklevel=1)


def warn_of_open_end(file: str) -> None:
    """Not an error, because some tools end whole files so."""
    warnings.warn(f"{file} may be cut short: its last line has no line break", stacklevel=1)


@contextlib.contextmanager
def reading(file: str) -> Iterator[None]:
    """Names the file in errors. What is not finite is dealt with after the arithmetic."""
    try:
        with np.errstate(all="ignore"):
            yield
    except LineError as error:
        raise ValueError(f"{file}:{error}") from None
    except ValueError as error:
        raise ValueError(f"{file}: {error}") from None


def beside(file: str, name: str) -> str:
    """Resolves a name found in `file`. As text, because `file` may be a URI.

    The name may come from another machine: in another case or encoding, or as an absolute path.
    """
    folder, name = os.path.dirname(file), name.strip('"').replace("\\", "/")
    if os.path.exists(written := os.path.join(folder, name)):
        return written
    path = folder
    for part in name.split("/")[-1 if re.match(r"([A-Za-z]:)?/", name) else 0 :]:
        if not os.path.exists(os.path.join(path, part)):
            if len(alike := _entries_like(part, path)) != 1:
                return written
            (part,) = alike
        path = os.path.join(path, part)
    return path


def _entries_like(name: str, folder: str) -> list[str]:
    try:
        entries = os.listdir(os.fsencode(folder or "."))
    except (OSError, ValueError):
        return []
    return [os.fsdecode(entry) for entry in entries if _folded(decode(entry)) == _folded(name)]


def _folded(name: str) -> str:
    """macOS stores accents apart from their letters."""
    return unicodedata.normalize("NFC", name).lower()


def read_texture(file: str, read: Reader = read_companion) -> NDArray[np.float32] | None:
    """None, with a warning, if the image cannot be had: the mesh is still of use."""
    try:
        return decode_image(read(file), file)
    except FileNotFoundError:
        warnings.warn(f"Texture file does not exist: {file}", stacklevel=1)
    except (OSError, ValueError) as error:
        warnings.warn(f"The mesh loads without a texture: {error}", stacklevel=1)
    return None


def replace_file(name: str | os.PathLike[str], data: bytes) -> None:
    """If this fails, a file of that name keeps its contents."""
    path = Path(name)
    if not path.is_file() or path.stat().st_size == 0:
        # Nothing can be lost, and a pipe or an open temporary file must remain the same file.
        path.write_bytes(data)
        return
    path = path.resolve()
    path.open("ab").close()  # Renaming would not respect a read-only file.
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        draft.write_bytes(data)
        shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
