"""Columns of millions of items as bytes, with no Python loop per item. JSON and CSV are both built on these."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic_core import to_json

from dpsolve.model.arrays import Ints
from dpsolve.model.spaces import Column

CHUNK = 32_768  # items formatted at a time

Texts = NDArray[np.object_]  # of bytes


def column(name: str, values: NDArray[Any] | Sequence[Any]) -> Column:
    """A column with these values in order. A list may mix names, numbers and None."""
    levels = values if isinstance(values, np.ndarray) else np.array(values, object)
    return Column(name, levels, np.arange(len(levels)))


def constant(name: str, value: object, count: int) -> Column:
    """A column that repeats one value."""
    return Column(name, np.array([value]), np.zeros(count, np.int8))


def chunks(count: int, size: int = CHUNK) -> Iterator[Ints]:
    """The indices below `count`, `size` at a time."""
    return (np.arange(start, min(start + size, count)) for start in range(0, count, size))


def json_list(values: NDArray[Any], indent: int | None = None) -> bytes:
    """Strict JSON, each number with the fewest digits that read back exactly."""
    if values.dtype.kind != "f":
        return to_json(values.tolist(), indent=indent, ensure_ascii=True, inf_nan_mode="strings")
    text = to_json((values + 0.0).tolist(), indent=indent)  # adding 0 turns -0.0 into 0.0
    if np.isfinite(values).all():
        return text
    return text.replace(b"-Infinity", b'"-inf"').replace(b"Infinity", b'"inf"').replace(b"NaN", b"null")


def json_items(values: NDArray[Any]) -> Texts:
    """Each value as JSON. Items are split at line ends, which JSON never has inside a string."""
    items = json_list(values, indent=0)[2:-2].split(b",\n")
    return np.fromiter(items, object, len(values))


def texts(column: Column, write: Callable[[NDArray[Any]], Texts]) -> Texts:
    """The text of each value. `write` is applied to the column's levels or to its values, whichever are fewer."""
    return write(column.levels)[column.codes] if len(column.levels) < len(column.codes) else write(column.values)


def interleave(count: int, *pieces: bytes | Texts) -> bytes:
    """Join `count` rows into one text. Each piece gives one text for every row, or bytes that all rows repeat."""
    table = np.empty((count, len(pieces)), object)
    for place, piece in enumerate(pieces):
        table[:, place] = piece
    return b"".join(table.ravel().tolist())
