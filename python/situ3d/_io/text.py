"""The text of OBJ, MTL and PLY files, and the numbers in it."""

import codecs
import json
import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

_BLANKS = bytes.maketrans(bytes(range(32)), b" " * 32)
_WINDOWS_NAN = re.compile(rb"(?i)nan\(\w*\)|1\.#(?:IN[DF]|[QS]NAN|[IQ]O|J)\d*")
# A name can end in a backslash too, and then no space is before it and no number after it.
_CONTINUED = re.compile(
    r"(?i)\\[ \t]*\n(?=[ \t]*[-+.\d])|\\(?<=\s\\)[ \t]*\n"
    r"(?![ \t]*(?:v[tn]?|f|k[ads]|ns|map_\w+|usemtl|newmtl|mtllib)\s)"
)


class LineError(ValueError):
    """Its message starts with the number of a line, to go after the name of the file."""


def _as_latin_1(error: Any) -> tuple[str, int]:
    """Older Windows tools write names in it."""
    return error.object[error.start : error.end].decode("latin-1"), error.end


codecs.register_error("situ3d.latin-1", _as_latin_1)


def decode(data: bytes) -> str:
    return data.decode(json.detect_encoding(data), "situ3d.latin-1")


def statements(data: bytes) -> str:
    """An OBJ or MTL with one on each line, not indented. A carriage return marks a joined line."""
    # Joined files have several byte-order marks, and a C string has its terminator.
    text = decode(data).replace("\ufeff", "").removesuffix("\0")
    text = text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise LineError(f"{line}: holds zero bytes, so it is damaged or not text")
    text = _CONTINUED.sub("\r", text) if "\\" in text else text
    return re.sub(r"\n[^\S\n]+", "\n", "\n" + text)[1:]


def split_keyword(statement: str) -> tuple[str, str]:
    keyword, *rest = statement.replace("\r", " ").strip().split(maxsplit=1) or [""]
    return keyword.lower(), "".join(rest)


def numeric(text: bytes) -> bytes:
    """Without comments, and with one spelling of NaN and of a space."""
    if b"#" in text or b"(" in text:
        text = re.sub(rb"#.*", b"", _WINDOWS_NAN.sub(b"nan", text))
    return text if text.isascii() else text.replace("\xa0".encode(), b" ")


def numbers(text: bytes, *, whole: bool = False) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """The value of each word, and the places of those that are no numbers and so became NaN.

    With `whole`, words of nothing but digits give integers, which is much faster.
    """
    text = text.translate(_BLANKS)
    others = text.translate(None, b"0123456789 ") if whole else b""
    if whole and (not others or (len(others) == text.count(b" -") and b"- " not in text)):
        return np.fromstring(text.strip(), np.int64, sep=" "), np.zeros(0, np.intp)
    pieces, unreadable, count = [np.zeros(0)], [], 0
    for piece in re.findall(rb"(?s)\S.{0,65536}\S*", text):  # Pieces stay in the processor's cache.
        try:
            values = np.loadtxt([piece.decode("latin-1")], comments=None, ndmin=1)
        except ValueError:
            values = np.full(len(words := piece.split()), np.nan)
            for place, word in enumerate(words):
                try:
                    values[place] = float(word)
                except ValueError:
                    unreadable.append(count + place)
        pieces.append(values)
        count += len(values)
    return np.concatenate(pieces), np.array(unreadable, np.intp)
