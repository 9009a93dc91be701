"""Recognises the same state, or the same action, in models that number them differently."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dpsolve.model.arrays import Ints, offsets
from dpsolve.model.spaces import Column


def row_ids(tables: Sequence[Sequence[Column]]) -> list[Ints]:
    """An integer for each row of each table. Two rows get the same integer exactly when their values are equal."""
    lengths = [len(table[0].codes) for table in tables]
    numbers, count = np.zeros(sum(lengths), np.int64), 1
    for columns in zip(*tables, strict=True):
        places, known = _common_codes(columns)
        if count * known >= 2**62:
            numbers, count = np.unique(numbers, return_inverse=True)[1], len(numbers)
        numbers, count = numbers * known + places, count * known
    return np.split(numbers, np.cumsum(lengths)[:-1])


def _common_codes(columns: Sequence[Column]) -> tuple[Ints, int]:
    """Recode the columns with one common list of levels. Returns the codes, end to end, and the number of levels."""
    if all(column.levels.dtype.kind in "if" for column in columns):
        levels, places = np.unique(np.concatenate([column.levels for column in columns]), return_inverse=True)
        starts = offsets(np.array([len(column.levels) for column in columns]))
        return np.concatenate([places[start + c.codes] for start, c in zip(starts, columns, strict=False)]), len(levels)
    known: dict[Any, int] = {}
    recoded = [
        np.array([known.setdefault(level, len(known)) for level in column.levels.tolist()], np.int64)[column.codes]
        for column in columns
    ]
    return np.concatenate(recoded), len(known)
