"""The container of a PLY file: a header, then tables of numbers and of lists of numbers."""

import re
import struct
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .files import warn
from .text import decode, numbers, numeric

_BYTE_ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}
_CODES = {"char": "b", "uchar": "B", "short": "h", "ushort": "H", "int": "i", "uint": "I"}
_CODES |= {"float": "f", "double": "d"} | {np.dtype(code).name: code for code in "bBhHiIqQfd"}


class Lists(NamedTuple):
    lengths: NDArray[np.int64]  # [rows]
    values: NDArray[Any]  # [sum of lengths]


Table = dict[str, NDArray[Any] | Lists]  # Columns by property name.
# By name: the type's code, as `struct` and NumPy both write it, after that of a list's length.
_Properties = dict[str, str]


def parse_elements(data: bytes, file: str) -> tuple[dict[str, Table], list[str], bool]:
    """The tables by element name, the comments, and whether text ends without a line break."""
    data = data.removeprefix(b"\xef\xbb\xbf").lstrip()
    if not (first_line := re.match(rb"(?i)ply[ \t]*(\r\n|\n|\r)", data)):
        raise ValueError("not a PLY file, which would start with the line 'ply'")
    # A binary body may itself begin with a line feed, so a lone CR counts only in a file of them.
    newline = rb"\r" if first_line[1] == b"\r" else rb"\r?\n"
    if not (end := re.search(rb"(?i)[\r\n][ \t]*end_header[ \t]*(?:" + newline + rb"|\Z)", data)):
        raise ValueError("the file ends inside its header")
    encoding, elements, comments = _parse_header(data[first_line.end() : end.start()], file)
    body, text = data[end.end() :], encoding == "ascii"
    if text:  # From here on it is a binary file of doubles.
        values, unreadable = numbers(words := numeric(body.replace(b"\r", b"\n")))
        if len(unreadable):
            raise ValueError(f"{decode(words.split()[unreadable[0]][:60])!r} is not a number")
        body = values.tobytes()
    tables, offset = {}, 0
    for name, (rows, properties) in elements.items():
        stored = {key: "d" * len(codes) if text else codes for key, codes in properties.items()}
        try:
            table, offset = _read_table(body, offset, rows, stored, _BYTE_ORDERS[encoding])
        except struct.error:
            raise ValueError(f"the file ends before the {rows} rows of '{name}'") from None
        tables[name] = {key: _typed(table[key], codes[-1]) for key, codes in properties.items()}
    if body[offset:] if text else body[offset:].strip():
        raise ValueError("there is more data than the header describes")
    return tables, comments, text and not data[-1:].isspace()


def _parse_header(
    header: bytes, file: str
) -> tuple[str, dict[str, tuple[int, _Properties]], list[str]]:
    encoding, comments = None, []
    elements: dict[str, tuple[int, _Properties]] = {}
    properties: _Properties = {}
    for line in map(decode, header.splitlines()):
        match line.lower().split():
            case [] | ["obj_info", *_]:
                pass
            case ["comment", *_]:
                comments.append(line.strip()[len("comment") :].strip())
            case ["format", name, _] if name in _BYTE_ORDERS and encoding is None:
                encoding = name
            case ["element", name, rows] if rows.isdecimal() and name not in elements:
                elements[name] = int(rows), (properties := {})
            case ["property", *kind, name] if elements and name not in properties:
                types = kind[1:] if kind[:1] == ["list"] and len(kind) == 3 else [" ".join(kind)]
                if not set(types) <= set(_CODES):
                    raise ValueError(f"the header line '{line[:60]}' has an unknown type")
                properties[name] = "".join(_CODES[each] for each in types)
            case ["format" | "element" | "property", *_]:
                raise ValueError(f"the header line '{line[:60]}' is invalid, misplaced or repeated")
            case _:
                warn(file, f"skipped the header line {line[:60]!r}")
    if encoding is None:
        raise ValueError("the header has no 'format' line")
    return encoding, elements, comments


def _read_table(
    body: bytes, offset: int, rows: int, properties: _Properties, order: str
) -> tuple[Table, int]:
    """Also gives the offset after the table."""
    first, end = _walk(body, offset, min(rows, 1), properties, order)
    if rows < 2 or not properties:
        return first, end
    # Nearly always, every row's lists are as long as the first row's, and NumPy can do the rest.
    lists = {name: column for name, column in first.items() if isinstance(column, Lists)}
    layout: list[Any] = []
    for name, codes in properties.items():
        layout += [(f"{name} length", order + codes[0])] * (name in lists)
        layout.append((name, order + codes[-1], lists[name].values.shape if name in lists else ()))
    if rows * (end - offset) <= len(body) - offset:
        records = np.frombuffer(body, np.dtype(layout), rows, offset)
        if all((records[f"{name} length"] == x.lengths).all() for name, x in lists.items()):
            table: Table = {name: records[name] for name in properties}
            for name, column in lists.items():
                table[name] = Lists(column.lengths.repeat(rows), records[name].ravel())
            return table, offset + records.nbytes
    return _walk(body, offset, rows, properties, order)


def _walk(
    body: bytes, offset: int, rows: int, properties: _Properties, order: str
) -> tuple[Table, int]:
    """Reads one row at a time."""
    if rows * sum(struct.calcsize(order + x[0]) for x in properties.values()) > len(body) - offset:
        raise struct.error
    found: dict[str, tuple[list[int], list[float]]] = {name: ([], []) for name in properties}
    for _ in range(rows):
        for name, codes in properties.items():
            length = 1
            if len(codes) == 2:
                (length,) = struct.unpack_from(order + codes[0], body, offset)
                offset += struct.calcsize(order + codes[0])
                if length < 0 or length % 1 != 0:
                    raise ValueError(f"a list of '{name}' has the length {length}")
                found[name][0].append(length := int(length))
            found[name][1].extend(
                struct.unpack_from(row := f"{order}{length}{codes[-1]}", body, offset)
            )
            offset += struct.calcsize(row)
    table: Table = {}
    for name, (lengths, values) in found.items():
        column = np.array(values, (codes := properties[name])[-1])
        table[name] = Lists(np.array(lengths, np.int64), column) if len(codes) == 2 else column
    return table, offset


def _typed(column: NDArray[Any] | Lists, code: str) -> NDArray[Any] | Lists:
    """Floats stay as precise as they were written, whatever the header calls them."""
    if isinstance(column, Lists):
        return Lists(column.lengths, np.asarray(_typed(column.values, code)))
    typed = column.astype(column.dtype.char if code in "fd" else code)
    if code not in "fd" and (wrong := column[typed != column]).size:
        raise ValueError(f"it holds {wrong[0]} where the header says {typed.dtype}")
    return typed
