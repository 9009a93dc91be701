"""The ways in which a submitted text may be split into rows of cells."""

import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from dpsolve.errors import Place
from dpsolve.io.located import PLACEHOLDERS, Source
from dpsolve.io.tables.table import Table
from dpsolve.submissions.sections import LONGEST

_MOST_ALIGNED = 2_000_000  # characters in the rectangle of a text that is split by its columns


class Cells(NamedTuple):
    """The rows that have something in them, without the spaces around the cells."""

    rows: list[list[str]]
    separator: str  # which tells what a comma in a number means
    place: Callable[[int, int], Place]  # of a row's cell


def delimited(source: Source, separator: str) -> Cells:
    table = Table(source, separator)
    rows = list(map(table.row, range(len(table.lines))))
    return Cells(rows, separator, lambda row, column: table.cell(row, column).place)


def at_spaces(source: Source, names: Iterable[str]) -> Cells:
    """Ties (`a | b`), probabilities (`a: 0.5`), headings (`k = 1`) and the names that have spaces stay whole."""
    lines = [number for number, line in enumerate(source.lines) if line.strip() and not line.startswith("```")]
    if len(source.text) > LONGEST:
        rows = [source.lines[line].split() for line in lines]
    else:
        spaced = sorted({name for name in names if " " in name}, key=len, reverse=True)[:1000]
        word = "(?:" + "".join(rf"{re.escape(name)}(?!\S)|" for name in spaced) + r"\d+ more\b|k = \d+|\S+)"
        cell = re.compile(rf"{word}(?:(?: \| |(?<=:) (?=[\d.])){word})*")
        rows = [cell.findall(source.lines[line]) for line in lines]
    return _located(source, lines, rows)


def aligned(source: Source) -> Cells:
    """Split where every line has a space, which shows the cells that are blank."""
    lines = [number for number, line in enumerate(source.lines) if line.strip()]
    width = max(map(len, source.lines))
    if not lines or width * len(lines) > _MOST_ALIGNED:
        return _located(source, [], [])
    texts = [source.lines[line].ljust(width) for line in lines]
    is_used = (np.array(texts).view("U1").reshape(len(texts), width) != " ").any(axis=0)
    spans = np.flatnonzero(np.diff(is_used, prepend=False, append=False)).reshape(-1, 2).tolist()
    return _located(source, lines, [[text[left:right].strip() for left, right in spans] for text in texts])


def wanted_only(cells: Cells, fits: Callable[[str], bool], height: int) -> Cells:
    """Where values and actions share cells or take turns by rows: the wanted ones, if they make `height` rows."""

    def wanted(cell: str) -> str:
        words = [word for word in re.findall(r"[←-↙]+|[^\s←-↙]+", cell) if fits(word)]
        return words[0] if len(words) == 1 else cell

    rows = [list(map(wanted, row)) for row in cells.rows] if sum(map(len, cells.rows)) <= 10_000 else []
    kept = [index for index, row in enumerate(rows) if 2 * sum(map(fits, row)) >= max(1, _count_written(row))]
    kept = kept if len(kept) == height else []
    return Cells([rows[index] for index in kept], cells.separator, lambda row, column: cells.place(kept[row], column))


def _count_written(row: list[str]) -> int:
    return sum(cell.lower() not in PLACEHOLDERS for cell in row)


def _located(source: Source, lines: list[int], rows: list[list[str]]) -> Cells:
    def place(row: int, column: int) -> Place:
        line, start, cell = source.lines[lines[row]], 0, ""
        for following in rows[row][: column + 1]:
            start, cell = max(start, line.find(following, start + len(cell))), following
        return source.place(lines[row], start, len(cell))

    return Cells(rows, " ", place)
