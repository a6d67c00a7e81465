"""The material libraries of OBJ files."""

import os
import re
import warnings
from dataclasses import dataclass, field

import numpy as np

from .files import Reader, beside, warn, warn_of_open_end
from .text import numbers, numeric, split_keyword, statements

_VALUES = {"ka": 3, "kd": 3, "ks": 3, "ns": 1}
_NUMBER = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?"
_MAP_OPTION = re.compile(
    rf"-([ost])\s+((?:{_NUMBER}\s+){{1,3}})|-mm\s+(?:{_NUMBER}\s+){{1,2}}|-[a-z]+\s+\S+\s+",
    re.IGNORECASE,
)


@dataclass
class Material:
    values: dict[str, list[float]] = field(default_factory=dict)  # By lower-case MTL keyword.
    texture_file: str | None = None
    placement: tuple[float, ...] = (1, 1, 0, 0)  # The texture's scale and offset, in u and v.


def read_libraries(file: str, text: str, read: Reader) -> list[dict[str, Material]]:
    """`text` follows `mtllib` in `file`. It is one name, perhaps with spaces, or several."""
    path = beside(file, text)
    try:
        return [_parse(read(path), path)]
    except (OSError, ValueError) as error:
        names = [x for x in re.split(r'(?i)(?<=\.mtl)"?\s+', text) if x]
        names = names if len(names) > 1 or text.lower().endswith(".mtl") else text.split()
        if len(names) > 1 and not os.path.exists(path):
            return [found for name in names for found in read_libraries(file, name, read)]
        if isinstance(error, FileNotFoundError):
            warnings.warn(f"Mtl file does not exist: {path}", stacklevel=1)
        else:
            warn(file, f"it loads without the materials of {path}: {error}")
        return []


def _parse(data: bytes, file: str) -> dict[str, Material]:
    materials: dict[str, Material] = {}
    current, keyword = Material(), ""
    for keyword, rest in map(split_keyword, statements(data).split("\n")):
        if keyword == "newmtl":
            materials[rest] = current = Material()
        elif keyword == "map_kd" and rest:
            name, current.placement = _parse_map(rest)
            current.texture_file = beside(file, name)
        elif count := _VALUES.get(keyword):
            values = numbers(numeric(rest.encode(errors="replace")))[0]
            values = (values.repeat(3) if len(values) == 1 else values)[:count]  # One is a grey.
            if len(values) == count and (np.abs(values) < 1e38).all():
                current.values[keyword] = values.tolist()
            else:
                warn(file, f"skipped '{keyword} {rest[:60]}'")
    # Many tools end a library without a line break, and a file name that is cut is not found.
    if keyword == "kd":
        warn_of_open_end(file)
    return materials


def _parse_map(text: str) -> tuple[str, tuple[float, ...]]:
    options, at = {"s": [1.0, 1.0], "o": [0.0, 0.0], "t": []}, 0
    while option := _MAP_OPTION.match(text, at):
        if option[1]:
            values = [float(word) for word in option[2].split()[:2]]
            options[option[1].lower()][: len(values)] = values
        at = option.end()
    return text[at:], (*options["s"], *options["o"])
