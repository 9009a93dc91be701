"""Writes CSV piece by piece, in a form that a spreadsheet cannot take for formulas."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dpsolve.model.layout import Column
from dpsolve.views.columns import CHUNK, Texts, chunks, json_items, texts, weave
from dpsolve.views.document import visible

_FORMULA = re.compile(r"\s*[=@]|\s*[-+](?!\d+(\.\d+)?$)")
_PLAIN = re.compile(r"[\w.]*")


def write(batches: Iterable[Sequence[Column]]) -> Iterator[bytes]:
    """Every batch has the same columns, whose names are the header. None and NaN are left empty."""
    for number, columns in enumerate(batches):
        if number == 0:
            yield b",".join(_field(column.name) for column in columns) + b"\n"
        for rows in chunks(len(columns[0].codes), max(1, 8 * CHUNK // len(columns))):
            pieces: list[bytes | Texts] = []
            for column in columns:
                pieces += [texts(column._replace(codes=column.codes[rows]), _fields), b","]
            yield weave(len(rows), *pieces[:-1], b"\n")


def _fields(values: NDArray[Any]) -> Texts:
    if values.dtype.kind in "OU":
        items = values.tolist()
        if set(map(type, items)) == {str} and _PLAIN.fullmatch("".join(items)):
            return np.fromiter(map(str.encode, items), object, len(items))
        return np.fromiter(map(_field, items), object, len(items))
    fields = json_items(values)
    if values.dtype.kind == "f":
        fields[values == np.inf], fields[values == -np.inf], fields[np.isnan(values)] = b"inf", b"-inf", b""
    return fields


def _field(value: Any) -> bytes:
    if not isinstance(value, str):
        return b"" if value is None or value != value else str(value).lower().encode()
    text = "'" * bool(_FORMULA.match(value)) + visible(value)
    return ('"' + text.replace('"', '""') + '"' if re.search(r'[",;]', text) else text).encode()
