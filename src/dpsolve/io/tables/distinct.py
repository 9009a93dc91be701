"""Numbers the different items of long arrays without sorting them, as pandas' `factorize` does."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Codes = NDArray[np.integer[Any]]


def factorise(columns: Sequence[Codes]) -> tuple[Codes, list[Codes]]:
    """The different whole numbers of some columns in the order met, and each column as places among them."""
    low = min(int(keys.min(initial=0)) for keys in columns)
    span = max(int(keys.max(initial=0)) for keys in columns) - low + 1
    if span > 4 * len(columns[0]) + 1000:  # too far apart for a table by number
        values, ranks = np.unique(np.concatenate(columns), return_inverse=True)
        distinct, codes = factorise(np.split(ranks, len(columns)))
        return values[distinct].astype(np.int64), codes
    columns = [keys.astype(np.int64) - low for keys in columns] if low else columns
    code, found = np.full(span, -1, np.int32), np.zeros(0, np.int64)
    for keys in columns:
        new = keys[np.append(True, keys[1:] != keys[:-1])[: len(keys)]]  # a run of equal keys counts once
        new = new[code[new] < 0]
        first = np.full(span, len(new))
        np.minimum.at(first, new, np.arange(len(new)))
        new = new[np.sort(first[first < len(new)])]
        code[new] = len(found) + np.arange(len(new))
        found = np.concatenate([found, new])
    return found + low, [code[keys] for keys in columns]


def representatives(texts: NDArray[np.bytes_]) -> Codes:
    """For each text, the place of one that equals it, the same for all that do. The width is a multiple of 8.

    Each round puts the texts in a hash table. One that finds another text in its slot goes on to the next round.
    """
    words = texts.view(np.uint64).reshape(len(texts), -1)
    found, left = np.empty(len(texts), np.int32), np.arange(len(texts), dtype=np.int32)
    bits, rest, multipliers = 22, words, np.random.default_rng(0)
    while len(left):
        hashes = (rest ^ rest >> 29) @ (multipliers.integers(2**64, size=words.shape[1], dtype=np.uint64) | 1)
        slots, table = (hashes >> 64 - bits).astype(np.int32), np.empty(2**bits, np.int32)
        table[slots] = left
        found[left] = holders = table[slots]
        differs = (words.take(holders, axis=0) != rest).any(axis=1)
        left, rest = left[differs], rest[differs]
    return found
