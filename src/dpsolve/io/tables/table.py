"""Tables as people save or paste them: any usual separator, a title on top, empty rows and columns."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from dpsolve.errors import InputError, Place
from dpsolve.io import files
from dpsolve.io.located import HOLES, Source, Text
from dpsolve.io.tables.numerals import not_a_number, parse_numbers

_DECORATION = re.compile(r"\s*(```.*|sep=.|\|[-:| ]*--[-:| ]*)\s*")  # a code fence, Excel's hint, a Markdown rule
_SPACED_DECIMAL_COMMAS = re.compile(r"[^\s,]+(,\d+)?(\s+[^\s,]+(,\d+)?)+")


class Table:
    """The rows that have something in them, as plain strings. `cell` finds where one of those was written."""

    def __init__(self, source: Source, separator: str | None = None) -> None:
        self.source = source
        self.separator = separator or find_separator(source)
        self.lines: list[int] = []  # where each row starts
        self.rows: list[list[str]] = []
        for line, row in split_rows(source, self.separator):
            self.lines.append(line)
            self.rows.append(row)

    def cell(self, row: int, column: int) -> Text:
        return next(islice(self.cells(row), column, None))

    def first_blank(self) -> Text | None:
        """Empty columns at the edges do not count."""
        columns = _used_columns(self.rows)
        for index, row in enumerate(self.rows):
            if "" in (cells := [cell.strip() for cell in row[columns.start : columns.stop]]):
                return self.cell(index, columns.start + cells.index(""))
        return None

    def cells(self, row: int) -> Iterator[Text]:
        """Those of one row without the spaces around them, and then empty ones for ever."""
        line, start = self.source.lines[self.lines[row]], 0
        for cell in self.rows[row]:
            text = cell.strip()
            start = max(start, line.find(text, start))
            yield Text(text).at(self.source, self.lines[row], start)
            start = line.find(self.separator, start + len(text)) + 1 or min(start + len(text), len(line))
        while True:
            yield Text().at(self.source, self.lines[row], len(line))


def split_rows(source: Source, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each row that has something in it, with the line on which it starts."""
    lines = source.lines
    quoted = separator != " " and '"' in source.text
    reader = csv.reader((line + "\n" for line in lines), delimiter=separator, skipinitialspace=True)
    start = 0
    try:
        for row in reader if quoted else (line.split(separator.strip(" ") or None) for line in lines):
            if "".join(row).strip() and not _DECORATION.fullmatch(lines[start][:200]):
                yield start, row
            start = reader.line_num if quoted else start + 1
    except csv.Error:
        hint = "Check that its quotes are closed."
        raise InputError("this row cannot be split into cells", hint, source.place(start)) from None


def find_separator(source: Source) -> str:
    """Judged by the first lines, taken together so that a title has no say. " " stands for any white space."""
    head = [line[:2000] for line in source.text[:200_000].split("\n", 60)[:60] if line.strip()]
    if head and (hint := re.fullmatch(r"sep=([,;|\t]) *", head[0])):
        return hint[1]
    head = [re.sub(r'"[^"]*"', "0", line) for line in head if not _DECORATION.fullmatch(line)]
    head = [line for line in head if not re.match(r"# *[^\W\d]{2}", line)] or head
    for separator in "\t;|,":
        having = [line.strip() for line in head if separator in line.strip()]
        if having and (2 * len(having) > len(head) or separator in head[-1].strip()):
            spaced = separator == "," and all(_SPACED_DECIMAL_COMMAS.fullmatch(line) for line in having)
            return " " if spaced and re.search(r"\d\s+\S?\d", having[-1]) else separator
    return " "


def read_numbers(path: Path, named_at: Place | None = None, holes: bool = False) -> NDArray[np.float64]:
    """A .npy file, or a table of text. With `holes`, a cell that is blank or a placeholder such as # is NaN."""
    if path.suffix.lower() != ".npy":
        return table_numbers(Table(files.read_source(path, named_at)), holes)
    from dpsolve.io.tables.binary import read_npy

    numbers = read_npy(path, named_at)
    if not holes and np.isnan(numbers).any():
        at = np.argwhere(np.isnan(np.atleast_1d(numbers)))[0].tolist()
        raise InputError(f"'{path}' has NaN at {at}", "", named_at)
    return numbers


def table_numbers(table: Table, holes: bool = False) -> NDArray[np.float64]:
    """The rectangle of numbers, without the title and headings above it and the labels to its left."""
    top = _first_row_of_numbers(table, holes)
    rows = table.rows[top:]
    columns = _used_columns(rows)
    for index, row in enumerate(rows):
        if len(row) < columns.stop:
            found = f"this row has {len(row) - columns.start} of the table's {len(columns)} columns"
            raise table.cell(top + index, len(row)).error(found, "Give every row the same length.")
    cells = list(chain.from_iterable(row[columns.start : columns.stop] for row in rows))
    numbers = parse_numbers(cells, table.separator).reshape(len(rows), -1)
    first_column = {cell.strip().lower() for cell in cells[:: len(columns)]} if np.isnan(numbers[:, 0]).all() else set()
    left = int(len(columns) > 1 and len(first_column) == len(rows) > 1 and first_column.isdisjoint(HOLES))
    numbered = _is_numbered(numbers, cells[0])
    left, below = max(left, numbered), int(numbered)
    gaps = np.isnan(numbers)
    gaps[:below], gaps[:, :left] = False, False
    for position in np.flatnonzero(gaps).tolist():
        if not (holes and cells[position].strip().lower() in HOLES):
            raise not_a_number(table.cell(top + position // len(columns), columns[position % len(columns)]))
    return numbers[below:, left:]


def _is_numbered(numbers: NDArray[np.float64], corner: str) -> bool:
    """Whether the first row and column only count the others, around an empty corner, as pandas writes them."""
    edges = numbers[0, 1:], numbers[1:, 0]
    counting = (len(edge) > 0 and edge[0] in (0, 1) and bool((np.diff(edge) == 1).all()) for edge in edges)
    return not corner.strip() and numbers.size > 4 and all(counting)


def _first_row_of_numbers(table: Table, holes: bool) -> int:
    """A row above the numbers has words in it, and either no number or fewer cells than the last row."""
    for index, row in enumerate(table.rows[:100]):
        filled = [cell.strip().lower() for cell in row if cell.strip()]
        gaps = np.isnan(parse_numbers(filled, ";"))
        words = [cell for cell, gap in zip(filled, gaps, strict=True) if gap and not (holes and cell in HOLES)]
        if not words or (not gaps.all() and len(filled) >= sum(bool(cell.strip()) for cell in table.rows[-1])):
            return index
    raise InputError("there is no table of numbers in this file", "", table.source.place(0))


def _used_columns(rows: list[list[str]]) -> range:
    """From the first column that has something in it to the last. No row is empty."""

    def margin(cells: Iterable[str]) -> int:
        return next(count for count, cell in enumerate(cells) if cell.strip())

    start = 0 if any(row[0].strip() for row in rows) else min(map(margin, rows), default=0)
    width = max(map(len, rows), default=0)
    if any(len(row) == width and row[-1].strip() for row in rows):
        return range(start, width)
    return range(start, max((len(row) - margin(reversed(row)) for row in rows), default=0))
