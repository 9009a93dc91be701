"""Reads the picture of a grid into one symbol per cell."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dpsolve import limits
from dpsolve.io.located import NUMBER, Fields, Items, Node, Source, Text
from dpsolve.io.spec import expect

_QUOTE = "Put the row in quotes, or write the map as a block of lines under 'map: |'."


class Map(NamedTuple):
    symbols: list[str]
    cells: NDArray[np.int32]  # for each row and column, a place in `symbols`
    rows: Sequence[Text | Items]
    spaced: bool

    def written(self, cell: int) -> Text:
        """The symbol in a cell, with its place."""
        index, column = divmod(cell, self.cells.shape[1])
        row = self.rows[index]
        if isinstance(row, Items):
            return expect(row[column], Text)
        return row.part(*(list(re.finditer(r"\S+", row))[column].span() if self.spaced else (column, column + 1)))


def rows_of_file(source: Source, is_table: bool) -> list[Text]:
    """In a spreadsheet's table, separators and quotes become spaces, which leaves each cell in its column."""
    if is_table:
        from dpsolve.io.tables.table import Table

        if (blank := Table(source).first_blank()) is not None:
            raise blank.error("this cell of the map is empty", "Write . for floor, or # for a wall.")
    spaces = str.maketrans(',;"', "   ") if is_table else {}
    return [Text(line.translate(spaces)).at(source, index, 0) for index, line in enumerate(source.lines)]


def rows_of_node(node: Node, symbols: Collection[str]) -> list[Text | Items]:
    if isinstance(node, Text) and node.style == "|":
        return [_line_of_block(node, index, line) for index, line in enumerate(node.split("\n"))]
    if isinstance(node, Text) and "\n" in node.strip():
        return [Text(line).beside(node) for line in node.split("\n")]
    if isinstance(node, Text):
        _check_one_line(node)
    rows = [node] if isinstance(node, Text) else expect(node, Items)
    for row in rows:
        if isinstance(row, Fields):
            raise row.error("a row of the map is a text or a list", _QUOTE)
    _check_comments(node, rows, symbols)
    return rows  # type: ignore[return-value]


def read_map(rows: Sequence[Text | Items], where: Node, space_is_a_cell: bool) -> Map:
    rows = [row for row in rows if isinstance(row, Items) or row.strip() or space_is_a_cell]
    rows = rows[: max((index + 1 for index, row in enumerate(rows) if row), default=0)]
    if not rows:
        raise where.error("the map has no cells", _QUOTE)
    texts = [row for row in rows if isinstance(row, Text)]
    spaced = not space_is_a_cell and any(len(row.split(maxsplit=1)) > 1 for row in texts)
    if space_is_a_cell:
        width = max(map(len, rows))  # editors drop the spaces at the end of a line
        limits.check_model_size(width * len(rows), 0, 0, where.place)
        rows = [Text(row.ljust(width)).beside(row) if isinstance(row, Text) else row for row in rows]
    elif not spaced:
        rows = [row.part(0) if isinstance(row, Text) else row for row in rows]
    width = len(_cells(rows[0], spaced))
    limits.check_model_size(width * len(rows), 0, 0, where.place)
    codes: dict[str, int] = defaultdict(count().__next__)
    cells = np.empty((len(rows), width), np.int32)
    for index, row in enumerate(rows):
        symbols = _cells(row, spaced)
        if len(symbols) != width:
            hint = "Give every row the same length." + " Spaces separate the cells of this map." * spaced
            raise row.error(
                f"this row has {len(symbols)} cell{'s' * (len(symbols) != 1)}, but the first has {width}", hint
            )
        cells[index] = np.fromiter(map(codes.__getitem__, symbols), np.int32, width)
    return Map(list(codes), cells, rows, spaced)


def _cells(row: Text | Items, spaced: bool) -> Sequence[str]:
    if isinstance(row, Items):
        return [expect(cell, Text) for cell in row]
    return row.split() if spaced else row


def _line_of_block(block: Text, index: int, line: str) -> Text:
    number = block.line + 1 + index
    return Text(line).at(block.source, number, max(0, len(block.source.line(number)) - len(line)))


def _check_one_line(text: Text) -> None:
    line = text.source.line(text.line)
    if text.style == ">" or not line[: text.column].strip(" '\"") or not (text.strip() in line or "\\" in line):
        raise text.error("YAML joins these lines into one", "Write the map as a block of lines under 'map: |'.")


def _check_comments(node: Node, rows: Sequence[Node], symbols: Collection[str]) -> None:
    """Refuse the walls that YAML has silently taken for comments: after a bare row, or on a line inside [...]."""
    source = node.source
    ends = {row.line: row.column + len(row) for row in rows if isinstance(row, Text) and not row.style}
    if rows and source.line(node.line).startswith("[", node.column):
        line = node.line + 1
        while line <= rows[-1].line or (
            source.line(line).lstrip().startswith("#") and "]" not in source.line(rows[-1].line)
        ):
            ends.setdefault(line, 0)
            line += 1
    for line, end in ends.items():
        rest = Text(source.line(line)).at(source, line, 0).part(end)
        words = rest.replace(",", " ").split()
        if (
            words
            and words[0].startswith("#")
            and all(w in symbols or NUMBER.fullmatch(w) or set(w) <= {*symbols} for w in words)
        ):
            raise rest.error("# starts a comment here, not a wall", _QUOTE)
