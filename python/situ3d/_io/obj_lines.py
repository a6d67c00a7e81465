"""The lines of an OBJ as arrays. A loop in Python over each would take several times as long."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .text import LineError, numbers, numeric, split_keyword, statements


class Lines:
    def __init__(self, data: bytes) -> None:
        self.text = f"\n{statements(data)}\n".encode(errors="replace")
        self._codes = np.frombuffer(self.text, np.uint8)
        self.breaks = np.flatnonzero(self._codes == ord("\n"))  # One before each line, and a last.
        self._initials = self._codes[self.breaks[:-1] + 1] | 32  # In lower case.

    def __getitem__(self, row: int) -> str:
        return self.text[self.breaks[:-1][row] + 1 : self.breaks[1:][row]].decode()

    def rows(self, keyword: bytes) -> NDArray[np.intp]:
        rows = np.flatnonzero(self._initials == keyword[0])
        for place, letter in enumerate([*keyword[1:], None], 2):
            found = self._codes[self.breaks[rows] + place]
            rows = rows[found | 32 == letter if letter else (found <= 32) | (found == 0xC2)]
        return rows

    def argument(self, row: int) -> str:
        return split_keyword(self[row])[1]


class Numbers:
    """Those of all the lines that have one keyword, in one list."""

    def __init__(self, lines: Lines, keyword: bytes) -> None:
        self._lines, self.rows = lines, lines.rows(keyword)
        starts = lines.breaks[self.rows[np.diff(self.rows, prepend=-2) > 1]].tolist()
        ends = lines.breaks[
            self.rows[np.diff(self.rows, append=len(lines.breaks)) > 1] + 1
        ].tolist()
        text = b"".join([*(lines.text[a:b] for a, b in zip(starts, ends, strict=True)), b"\n"])
        if is_face := keyword == b"f":  # An index that is left out becomes 0, which none can be.
            text = text.replace(b"//", b"/0/")
        codes = np.frombuffer(numeric(text).replace(b"\\", b" "), np.uint8).copy()
        breaks, slashes = np.flatnonzero(codes == ord("\n")), (codes == ord("/")) & is_face
        codes[slashes] = codes[breaks[:-1, None] + 1 + np.arange(len(keyword))] = ord(" ")
        gaps = np.flatnonzero((codes[:-1] <= 32) & (codes[1:] > 32))  # The last before each word.
        self.after_slash, self.bounds = slashes[gaps], gaps.searchsorted(breaks)
        self.counts = np.diff(self.bounds)
        self.values, self.unreadable = numbers(codes.tobytes(), whole=is_face)

    def columns(self, first: int, stop: int, missing: float = np.nan) -> NDArray[np.float64]:
        places = np.arange(first, stop)
        padded = np.append(self.values, self.values.dtype.type(0))
        found: NDArray[np.float64] = padded.take(self.bounds[:-1, None] + places, mode="clip")
        return np.where(places < self.counts[:, None], found, missing)

    def owners(self, places: NDArray[Any]) -> NDArray[Any]:
        """Which of the lines holds each of these numbers."""
        return np.asarray(self.bounds.searchsorted(places, "right") - 1)

    def refuse(self, wrong: NDArray[Any], reason: str) -> None:
        if len(wrong):
            lines, row = self._lines, self.rows[wrong[0]]
            number = row + 1 + lines.text.count(b"\r", 0, lines.breaks[row])
            raise LineError(f"{number}: cannot read {lines[row][:60]!r}: {reason}")
