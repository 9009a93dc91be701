"""Writes CSV piece by piece, in a form that a spreadsheet cannot take for formulas."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dpsolve.model.spaces import Column
from dpsolve.report.document import visible
from dpsolve.report.formats.columns import CHUNK, Texts, chunks, interleave, json_items, texts

# The line end before a field that a spreadsheet would calculate. A plain number is not one.
_FORMULA = re.compile(r"(?m)\n(?=[^\S\n]*(?:[=@]|[-+](?!(?:[\d.]+(?:e[-+]?\d+)?|inf)$)))")


def write(batches: Iterable[Sequence[Column]]) -> Iterator[bytes]:
    """Every batch has the same columns, whose names are the header. None and NaN are left empty."""
    for number, columns in enumerate(batches):
        if number == 0:
            yield b",".join(_words([column.name])[0] for column in columns) + b"\n"
        for rows in chunks(len(columns[0].codes), max(1, 8 * CHUNK // len(columns))):
            pieces: list[bytes | Texts] = []
            for column in columns:
                pieces += [texts(column._replace(codes=column.codes[rows]), _fields), b","]
            yield interleave(len(rows), *pieces[:-1], b"\n")


def _fields(values: NDArray[Any]) -> Texts:
    if values.dtype.kind in "OU":
        return _words(values.tolist())
    fields = json_items(values)
    if values.dtype.kind == "f":
        fields[values == np.inf], fields[values == -np.inf], fields[np.isnan(values)] = b"inf", b"-inf", b""
    return fields


def _words(items: list[Any]) -> Texts:
    """Names as fields. For speed they are escaped at once, as the lines of one text, and all quoted if one must be."""
    if set(map(type, items)) != {str} or not "".join(items).isprintable():
        items = list(map(_word, items))
    text = _FORMULA.sub("\n'", "\n" + "\n".join(items))[1:]
    if any(sign in text for sign in '",;'):
        text = '"' + text.replace('"', '""').replace("\n", '"\n"') + '"'
    fields = np.fromiter(text.encode().split(b"\n"), object, len(items))
    fields[fields == b'""'] = b""
    return fields


def _word(item: Any) -> str:
    if isinstance(item, str):
        return visible(item)
    return "" if item is None or item != item else str(item).lower()
