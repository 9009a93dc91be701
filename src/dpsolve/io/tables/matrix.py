"""A rectangle of numbers in a table of text, and the labels above it and to its left."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from dpsolve.errors import InputError
from dpsolve.io.located import PLACEHOLDERS, SPLIT_NUMBER, WITHOUT_THOUSANDS, Text
from dpsolve.io.tables.numerals import is_number, not_a_number, parse_numbers
from dpsolve.io.tables.table import Table

SIDE, TOP = 0, 1  # where the labels of the rows, and of the columns, stand


@dataclass(frozen=True)
class Matrix:
    table: Table
    rows: range  # of the numbers
    columns: range
    header: int | None = None  # the row of the labels along the top
    margin: int | None = None  # the column of the labels down the side

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), len(self.columns)

    @property
    def corner(self) -> str:
        """The heading of the labels down the side."""
        if self.header is None or self.margin is None:
            return ""
        return self._headings()[self.margin]

    def labels(self, edge: int) -> list[str]:
        """Those at the SIDE or the TOP; none if that edge has none."""
        if edge == TOP:
            return [] if self.header is None else self._headings()[self.columns.start : self.columns.stop]
        return [] if self.margin is None else [cell.strip() for cell in self.table.cells[self.rows, self.margin]]

    def label(self, edge: int, index: int) -> Text:
        """One of them with its place."""
        at = (self.header or 0, self.columns[index]) if edge == TOP else (self.rows[index], self.margin or 0)
        return Text(self.labels(edge)[index]).beside(self.table.cell(*at))

    def is_index(self, edge: int) -> bool:
        """Whether the labels only count, from 0 or 1 beside an empty corner, as pandas and R write them."""
        return not self.corner and counts(self.labels(edge))

    def with_labels(self, edge: int) -> Self:
        """With its first column taken for labels at the SIDE, or its first row for labels at the TOP."""
        if edge == TOP:
            return replace(self, rows=self.rows[1:], header=self.rows[0])
        return replace(self, columns=self.columns[1:], margin=self.columns[0])

    def numbers(self, blanks: bool = False) -> NDArray[np.float64]:
        """With `blanks`, a cell that is empty or a placeholder such as # is NaN."""
        table, width = self.table, len(self.columns)
        cells = table.cells[self.rows.start : self.rows.stop, self.columns.start : self.columns.stop].ravel().tolist()
        numbers = parse_numbers(cells, table.separator)
        gaps = np.flatnonzero(np.isnan(numbers))
        for row in dict.fromkeys((self.rows.start + gaps // width).tolist()):
            if (length := len(table.row(row))) < self.columns.stop:
                cause = f"this row has {length - self.columns.start} of the table's {width} columns"
                raise table.cell(row, length).error(cause, "Give every row the same length.")
        for gap in gaps.tolist():
            if not (blanks and cells[gap].strip().lower() in PLACEHOLDERS):
                raise not_a_number(table.cell(self.rows[gap // width], self.columns[gap % width]))
        return numbers.reshape(self.shape)

    def _headings(self) -> list[str]:
        """By column. Between spaces, or from R's write.table, an empty corner leaves no cell."""
        cells = self.table.row(self.header or 0)
        return ["", *cells] if len(cells) == self.columns.stop - 1 else cells


def counts(labels: list[str]) -> bool:
    """Whether they are 0..n-1 or 1..n in order."""
    first = int(labels[:1] == ["1"])
    return bool(labels) and all(label == str(number) for number, label in enumerate(labels, first))


def read_matrix(table: Table, blanks: bool = False) -> Matrix:
    """The numbers below any title, with the labels that can be told from numbers without knowing their use."""

    def is_label(cell: str) -> bool:
        return not (is_number(cell) or (blanks and cell.lower() in PLACEHOLDERS))

    rows = range(_first_row_of_numbers(table, is_label), len(table.cells))
    matrix = Matrix(table, rows, table.used_columns(rows))
    matrix = replace(matrix, header=_header(matrix))
    _check_thousands(matrix)
    if len(matrix.columns) == 1:
        return matrix
    if listed := _beside_names(matrix, is_label):
        return listed
    beside = matrix.with_labels(SIDE)
    side = beside.labels(SIDE)
    if len(set(side)) < len(side):
        return matrix
    if matrix.header is None and len(rows) * len(matrix.columns) > 4 and len(rows) > 1:
        framed = beside.with_labels(TOP)
        top = framed.labels(TOP)
        is_counted = framed.is_index(SIDE) and (framed.is_index(TOP) or top == ["x"])  # x is R's name for a vector
        has_corner = is_label(side[0]) and not (side[0] and all(map(is_label, side)))
        if is_counted or (has_corner and len(set(top)) == len(top)):
            return framed
    is_unheaded = matrix.header is not None and not table.row(matrix.header)[matrix.columns[0]]
    return beside if is_unheaded or (len(side) > 1 and all(map(is_label, side))) else matrix


def _beside_names(matrix: Matrix, is_label: Callable[[str], bool]) -> Matrix | None:
    """Under a header, a column of names may follow an index or the numbers, and columns of notes may follow it."""
    if matrix.header is None or len(matrix.rows) < 2:
        return None

    def cells(column: int) -> list[str]:
        return replace(matrix, margin=column).labels(SIDE)

    def is_word(cell: str) -> bool:
        return cell[:1].isalpha() and is_label(cell)

    columns = matrix.columns[1:] if matrix.with_labels(SIDE).is_index(SIDE) else matrix.columns
    first_row = matrix.table.row(matrix.rows[0])
    if not any(map(is_word, first_row)):
        return None
    numeric = [column for column in columns if any(map(is_number, cells(column)))]
    names = next((column for column in columns if all(map(is_word, cells(column)))), None)
    if names is None or not numeric or len(set(cells(names))) < len(matrix.rows):
        return None
    numbers = range(numeric[0], numeric[-1] + 1)
    are_notes = all(is_word(cell) for column in columns if column not in numbers for cell in cells(column) if cell)
    is_whole = len(numbers) + 1 == len(columns) or (len(numbers) == 1 and are_notes)
    return replace(matrix, columns=numbers, margin=names) if is_whole and names not in numbers else None


def _first_row_of_numbers(table: Table, is_label: Callable[[str], bool]) -> int:
    """A row above the numbers has words in it, and either no number or fewer cells than the last row."""
    for index in range(min(len(table.cells), 100)):
        filled = list(filter(None, table.row(index)))
        is_full = len(filled) >= sum(map(bool, table.row(-1)))
        if not any(map(is_label, filled)) or (is_full and any(map(is_number, filled))):
            return index
    raise InputError("there is no table of numbers in this file", "", table.source.place(0))


def _header(matrix: Matrix) -> int | None:
    """The nearest row above that has a heading for each column, except perhaps the first."""
    side = matrix.with_labels(SIDE).labels(SIDE)
    may_be_short = counts(side) or not is_number(side[0])
    for row in reversed(range(matrix.rows.start)):
        headings = replace(matrix, header=row).labels(TOP)
        is_long_enough = may_be_short or len(matrix.table.row(row)) >= matrix.columns.stop
        if is_long_enough and len(headings) == len(matrix.columns) and all(headings[1:]):
            return row
    return None


def _check_thousands(matrix: Matrix) -> None:
    """Refuse `1,000` in a file with commas between its cells, unless all its numbers are padded with zeros."""
    table = matrix.table
    for row in matrix.rows if table.separator == "," else ():
        line = table.source.line(table.lines[row])
        found = ",0" in line and '"' not in line and SPLIT_NUMBER.search(line)
        if found and any(len(cell) != 3 for cell in table.row(row) if is_number(cell)):
            place = table.source.place(table.lines[row], found.start(), len(found[0]))
            raise InputError(f"the comma splits '{found[0]}' into two numbers", WITHOUT_THOUSANDS, place)
