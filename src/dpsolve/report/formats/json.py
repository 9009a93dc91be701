"""Writes strict JSON piece by piece, so that a large result is never in memory as text."""

import json
import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from dpsolve.model.arrays import Ints
from dpsolve.model.spaces import Column
from dpsolve.report.formats.columns import CHUNK, Texts, chunks, json_items, json_list, texts


class Items(NamedTuple):
    """A long list. `write` gives the items at some consecutive places as JSON, each followed by a comma."""

    length: int
    write: Callable[[Ints], bytes]
    chunk: int = CHUNK


def write(data: Any) -> Iterator[bytes]:
    """`data` is made of mappings, lists, generators, arrays, `Items` and plain values."""
    yield from _value(data, b"\n")
    yield b"\n"


def label_pieces(columns: list[Column]) -> list[bytes | Texts]:
    """States or actions as JSON, in pieces for `interleave`: the value of one variable, or a mapping of several."""
    if len(columns) == 1:
        return [texts(columns[0], json_items)]
    pieces: list[bytes | Texts] = []
    for column in columns:
        pieces += [(b"," if pieces else b"{") + _scalar(column.name) + b":", texts(column, json_items)]
    return [*pieces, b"}"]


def _value(data: Any, newline: bytes) -> Iterator[bytes]:
    if isinstance(data, np.ndarray) and data.ndim:
        array, per_item = data, max(1, math.prod(data.shape[1:]))
        data = Items(len(array), lambda at: json_list(array[at])[1:-1] + b",", max(1, CHUNK // per_item))
    if isinstance(data, Items):
        yield b"["
        for at in chunks(data.length, data.chunk):
            text = data.write(at)
            yield text[:-1] if at[-1] == data.length - 1 else text
        yield b"]"
    elif isinstance(data, Mapping):
        yield from _members(b"{", ((_scalar(str(key)) + b": ", item) for key, item in data.items()), b"}", newline)
    elif isinstance(data, list | tuple) and not any(isinstance(item, _NESTED) for item in data):
        yield b"[" + b",".join(map(_scalar, data)) + b"]"
    elif isinstance(data, list | tuple | Iterator):
        yield from _members(b"[", ((b"", item) for item in data), b"]", newline)
    else:
        yield _scalar(data)


_NESTED = (Mapping, list, tuple, np.ndarray, Iterator)


def _members(opening: bytes, members: Iterator[tuple[bytes, Any]], closing: bytes, newline: bytes) -> Iterator[bytes]:
    yield opening
    separator, indented = b"", newline + b"  "
    for key, item in members:
        yield separator + indented + key
        yield from _value(item, indented)
        separator = b","
    yield newline + closing if separator else closing


def _scalar(value: Any) -> bytes:
    value = value.item() if isinstance(value, np.generic | np.ndarray) else value
    return json_list(np.array(value)) if isinstance(value, float) else json.dumps(value).encode()
