"""Reads the picture of a grid into one symbol per cell."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dpsolve import limits
from dpsolve.io import files
from dpsolve.io.located import NUMBER, Fields, Items, Node, Source, Text
from dpsolve.io.spec import expect
from dpsolve.kinds.context import is_file, path_in
lazy from dpsolve.io.tables.table import Table

_QUOTE = "Put the row in quotes, or write the map as a block of lines under 'map: |'."
_SIZE_LINE = re.compile(r"\s*(?:[A-Za-z]{3,}:? +)?(\d{1,9})(?:[\s,;x×]+(\d{1,9}))?[\s,;]*")

Row = Text | Items


class Map(NamedTuple):
    symbols: list[str]
    cells: NDArray[np.int32]  # for each row and column, a place in `symbols`
    place: Node
    written: Callable[[int, int], Text]  # the symbol in a row and a column, with its place

    def first(self, code: int) -> Text:
        """Where a symbol first stands."""
        return self.written(*divmod(int((self.cells == code).argmax()), self.cells.shape[1]))


def read_map(node: Node, symbols: Collection[str], has_size: bool) -> Map:
    """`symbols` are those that have a meaning. `has_size` says that the file's `size` will check the shape."""
    is_sheet = is_file(node) and path_in(node).suffix.lower() in (".csv", ".tsv")
    space_is_a_cell = " " in symbols and not is_sheet
    if is_file(node):
        source = files.read_source(path_in(node), node.place)
        rows: list[Row] = [Text(line).at(source, index, 0) for index, line in enumerate(source.lines)]
    else:
        rows = _rows_of_node(node, symbols)
    rows = [row for row in rows if isinstance(row, Items) or row.strip() or space_is_a_cell]
    rows = rows[: max((index + 1 for index, row in enumerate(rows) if row), default=0)]

    separators = ',;|\t"' if is_sheet else "".join(set(",;|").difference(*symbols))

    def read(rows: list[Row]) -> Map:
        if not rows:
            raise node.error("the map has no cells", _QUOTE)
        texts = [row for row in rows if isinstance(row, Text)]
        if len(texts) == len(rows) and separators and any(re.search(f"[{separators}]", text) for text in texts[:100]):
            return _from_table(texts, node)
        return _from_rows(rows, node, space_is_a_cell)

    size, lines = _size_line(rows, symbols)
    if not size:
        return read(rows)
    drawing = read(rows[lines:])
    if sorted(size) != sorted(drawing.cells.shape):
        return read(rows)
    if lines == 1 and drawing.cells.shape[1] == 2 and not has_size:
        hint = "If it is a row of two exits, write them with signs, as +2. If it is the size, remove it."
        raise rows[0].error("this line may be the map's size or its first row", hint)
    return read(rows) if lines == 1 and drawing.cells.shape[1] == 2 else drawing


def _size_line(rows: Sequence[Row], symbols: Collection[str]) -> tuple[list[int], int]:
    """Two numbers above the map, one of which counts its rows, and how many lines they take; or nothing."""
    size: list[int] = []
    for lines, row in enumerate(rows[:2], 1):
        found = _SIZE_LINE.fullmatch(row) if isinstance(row, Text) and len(row) < 1000 else None
        if not found or any(number in symbols for number in found.groups()):
            break
        size += [int(number) for number in found.groups() if number]
        if len(size) == 2 and 0 < len(rows) - lines in size:
            return size, lines
    return [], 0


def _from_table(rows: Sequence[Text], node: Node) -> Map:
    """Rows with commas or another separator between their cells."""
    table = Table(Source(rows[0].source.name, "\n".join(rows), rows[0].source.private, rows[0].line))
    columns = table.used_columns(range(len(table.cells)))
    if not columns:
        raise node.error("the map has no cells", _QUOTE)

    def written(row: int, column: int) -> Text:
        cell, line = table.cell(row, columns[column]), rows[table.lines[row]]
        return cell.at(line.source, line.line, line.column + cell.column)

    cells = table.cells[:, columns.start : columns.stop]
    drawing = _coded((map(str.strip, row) for row in cells), cells.shape, node, written)
    if "" in drawing.symbols:
        cause, hint = "this cell of the map is empty", "Write . for floor, or # for a wall."
        raise drawing.first(drawing.symbols.index("")).error(cause, hint)
    return drawing


def _from_rows(rows: Sequence[Row], node: Node, space_is_a_cell: bool) -> Map:
    """Rows that are lists, or texts in which spaces part the cells or else each character is one."""
    spaced = not space_is_a_cell and any(isinstance(row, Text) and len(row.split(maxsplit=1)) > 1 for row in rows)
    if space_is_a_cell:
        longest = max(map(len, rows))  # editors drop the spaces at the end of a line
        limits.check_model_size(longest * len(rows), 0, 0, node.place)
        rows = [Text(row.ljust(longest)).beside(row) if isinstance(row, Text) else row for row in rows]
    elif not spaced:
        rows = [row.part(0) if isinstance(row, Text) else row for row in rows]

    def cells(row: Row) -> Sequence[str]:
        if isinstance(row, Items):
            row.check_thousands()
            return [expect(cell, Text) for cell in row]
        return row.split() if spaced else row

    def checked(row: Row) -> Sequence[str]:
        if len(symbols := cells(row)) != width:
            hint = "Spaces separate the cells of this map." if spaced else ""
            cause = f"this row has {len(symbols)} {'cell' if len(symbols) == 1 else 'cells'}, but the first has {width}"
            raise row.error(cause, f"Give every row the same length. {hint}".strip())
        return symbols

    def written(index: int, column: int) -> Text:
        row = rows[index]
        if isinstance(row, Items):
            return expect(row[column], Text)
        return row.part(*(list(re.finditer(r"\S+", row))[column].span() if spaced else (column, column + 1)))

    width = len(cells(rows[0]))
    return _coded(map(checked, rows), (len(rows), width), node, written)


def _coded(
    rows: Iterable[Iterable[str]], shape: tuple[int, ...], node: Node, written: Callable[[int, int], Text]
) -> Map:
    limits.check_model_size(shape[0] * shape[1], 0, 0, node.place)
    codes: dict[str, int] = defaultdict(count().__next__)
    cells = np.empty(shape, np.int32)
    for index, symbols in enumerate(rows):
        cells[index] = np.fromiter(map(codes.__getitem__, symbols), np.int32, shape[1])
    return Map(list(codes), cells, node, written)


def _rows_of_node(node: Node, symbols: Collection[str]) -> list[Row]:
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
        line, is_closed = node.line + 1, "]" in source.line(rows[-1].line)
        while line <= rows[-1].line or (source.line(line).lstrip().startswith("#") and not is_closed):
            ends.setdefault(line, 0)
            line += 1
    for line, end in ends.items():
        rest = Text(source.line(line)).at(source, line, 0).part(end)
        words = rest.replace(",", " ").split()
        are_cells = all(word in symbols or NUMBER.fullmatch(word) or set(word) <= {*symbols} for word in words)
        if rest.startswith("#") and are_cells:
            raise rest.error("# starts a comment here, not a wall", _QUOTE)
