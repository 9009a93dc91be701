"""Long tables, read column by column under their header. Large files go through Arrow's parser."""

import json
import re
import unicodedata
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dpsolve import limits
from dpsolve.errors import InputError, Place
from dpsolve.io import files
from dpsolve.io.located import Source, Text, nearest
from dpsolve.io.tables.numerals import parse_numbers
from dpsolve.io.tables.table import Table, split_rows

LARGE_BYTES = 2**20  # a file up to this size is read whole before Arrow could be imported
_WHOLE_NUMBERS = re.compile(r"(?:(?:0|-?[1-9]\d{0,17})?\n)*+", re.ASCII)
_NEEDS_CLEANING = re.compile(r"\n(?:[\s'\d.+-](?<!\n\n))|[^\S\n]\n")

Codes = NDArray[np.integer[Any]]


class Header(NamedTuple):
    line: int
    separator: str
    cells: list[str]
    positions: dict[str, int]  # of the columns that were looked for


class Columns:
    """The rows below the header that are not empty. `spellings` gives the headings that each column may have."""

    def __init__(
        self,
        path: Path,
        named_at: Place,
        spellings: Mapping[str, Sequence[str]],
        required: Sequence[str],
        numeric: Sequence[str],
    ) -> None:
        self.path, self.named_at = path, named_at
        with files.opened(path, named_at, limits.model_file_bytes()) as file:
            head = file.read(min(2**16, path.stat().st_size))
        self.head = files.decode(head, str(path), files.is_private(path))
        self.header = _find_header(self.head, spellings, required)
        self.arrow: Any = None
        if path.stat().st_size > LARGE_BYTES and self.header.separator != " ":
            from dpsolve.io.tables.arrow import ArrowColumns

            self.arrow = ArrowColumns.read(path, json.detect_encoding(head), self.header, numeric)

    def __contains__(self, name: str) -> bool:
        return name in self.header.positions

    def numbers(self, name: str) -> NDArray[np.float64]:
        """NaN where a cell is empty or no number."""
        if self.arrow and (numbers := self.arrow.numbers(name)) is not None:
            return numbers
        distinct, codes = self._encoded([name])
        return parse_numbers([cell or "nan" for cell in distinct], self.header.separator)[codes]

    def labels(self, *names: str) -> tuple[NDArray[Any], list[Codes]]:
        """The names in some columns, in the order met, and each column as places in that list; -1 where empty."""
        distinct, codes = self._encoded(names)
        levels, merged = _as_labels(distinct)
        return levels, np.split(merged[codes], len(names))

    def cell(self, row: int, name: str) -> Text:
        """For a message. It reads the file again as far as that row."""
        rows = (line for line, _ in split_rows(self._source, self.header.separator) if line > self.header.line)
        line = next((line for index, line in enumerate(rows) if index == row), self.header.line)
        alone = Table(Source("", self._source.line(line)), self.header.separator)
        cell = alone.cell(0, self.header.positions[name]) if alone.rows else Text().at(self._source, 0, 0)
        return cell.at(self._source, line, cell.column)

    def _encoded(self, names: Sequence[str]) -> tuple[list[str], Codes]:
        if self.arrow:
            return self.arrow.encoded(names)
        cells = list(chain.from_iterable(self._cells[name] for name in names))
        codes = {cell: code for code, cell in enumerate(dict.fromkeys(cells))}
        return list(codes), np.fromiter(map(codes.__getitem__, cells), np.int32, len(cells))

    @cached_property
    def _source(self) -> Source:
        return files.read_source(self.path, self.named_at, limits.MODEL_FILE_BYTES)

    @cached_property
    def _cells(self) -> dict[str, list[str]]:
        header, source = self.header, self._source
        cells: dict[str, list[str]] = {name: [] for name in header.positions}
        width = max(index + 1 for index, cell in enumerate(header.cells) if cell.strip())
        for line, row in split_rows(source, header.separator):
            if line <= header.line:
                continue
            if len(row) > width and "".join(row[width:]).strip():
                hint = "Put quotes around a cell that has the separator in it, as a decimal comma does."
                raise InputError(f"this row has more cells than the header's {width}", hint, source.place(line))
            for name, position in header.positions.items():
                cells[name].append(row[position] if position < len(row) else "")
        return cells


def _find_header(head: Source, spellings: Mapping[str, Sequence[str]], required: Sequence[str]) -> Header:
    """The first line, under the first separator, that has the most of the required headings."""
    best = Header(0, ",", [], {})
    for line, text in enumerate(head.lines[:100]):
        for separator in ",;\t| ":
            for _, cells in split_rows(Source(head.name, text), separator):
                words = [_heading(cell) for cell in cells]
                found = {name: [words.index(w) for w in ways if w in words] for name, ways in spellings.items()}
                positions = {name: places[0] for name, places in found.items() if places}
                if len(positions.keys() & required) > len(best.positions.keys() & required):
                    best = Header(line, separator, cells, positions)
    _check_header(best, head, spellings, required)
    return best


def _heading(cell: str) -> str:
    """Without case, spaces, punctuation and a unit in brackets."""
    return re.sub(r"[(\[].*|[^\w']|_", "", unicodedata.normalize("NFKC", cell).lower().replace("’", "'"))


def _check_header(
    header: Header, head: Source, spellings: Mapping[str, Sequence[str]], required: Sequence[str]
) -> None:
    words = [_heading(cell) for cell in header.cells]
    place = head.place(header.line, 0, len(head.line(header.line)))
    unused = [word for index, word in enumerate(words) if index not in header.positions.values()]
    for name in spellings:
        if name in header.positions and words.count(words[header.positions[name]]) > 1:
            raise InputError(f"there are two columns '{name}'", "Keep one of the two.", place)
        if name not in header.positions and name in required:
            near = nearest(name, unused)
            hint = "Check its spelling." if near else f"The header needs {', '.join(required)}, in any order."
            raise InputError(f"there is no column '{name}'", hint, place)


def _as_labels(distinct: list[str]) -> tuple[NDArray[Any], Codes]:
    """The different names among some cells, and each cell's place among those."""
    joined = "\n".join(["", *distinct, ""])
    whole = bool(_WHOLE_NUMBERS.fullmatch(joined)) and joined.count("\n") == len(distinct) + 1
    if whole or (unicodedata.is_normalized("NFC", joined) and not _NEEDS_CLEANING.search(joined)):
        filled = np.fromiter(map(bool, distinct), bool, len(distinct))
        names = np.array(distinct, object)[filled]
        return names.astype(np.int64) if whole else names, np.where(filled, filled.cumsum() - 1, -1).astype(np.int32)
    codes: dict[Any, int] = {}
    merged = [-1 if (name := _label(cell)) == "" else codes.setdefault(name, len(codes)) for cell in distinct]
    return np.array(list(codes), object), np.array(merged, np.int32)


def _label(cell: str) -> int | float | str:
    """Without the apostrophe that keeps a spreadsheet from taking a name for a formula."""
    text = unicodedata.normalize("NFC", cell).strip()
    return Text(text[1:] if text.startswith(("'=", "'+", "'-", "'@")) else text).label
