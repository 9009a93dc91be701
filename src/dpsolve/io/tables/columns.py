"""A table of any length with a header, read by column a block of lines at a time."""

import re
import unicodedata
import warnings
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dpsolve import arithmetic, limits
from dpsolve.errors import InputError, Place
from dpsolve.io import files
from dpsolve.io.located import Label, Source, Text, distinct_labels, name_key
from dpsolve.io.tables.distinct import Codes, factorise, representatives
from dpsolve.io.tables.numerals import is_number, parse_numbers
from dpsolve.io.tables.table import Table, find_separator, split, split_lines

BLOCK = 2**18  # characters: few enough for the processor's cache
_NAME_TYPES = (np.uint32, "S16", "S48", object)  # the quickest first


def heading_key(cell: str) -> str:
    """A heading without case, spaces, punctuation or a unit in brackets, and with any prime as '."""
    text = unicodedata.normalize("NFKC", re.sub("[’′ʹ´‘`]", "'", cell)).lower()
    return re.sub(r"[(\[].*|[^\w']|_", "", text)


class Columns:
    """The header is the first row with the most cells that satisfy `is_heading`. Call `read` once it is understood."""

    def __init__(self, path: Path, named_at: Place, is_heading: Callable[[str], bool]) -> None:
        self.path, self.named_at, self._private = path, named_at, files.is_private(path)
        self._lines_above = 0
        head = next(self._blocks(), Source(str(path), ""))
        self.separator = find_separator(head.text, is_heading)
        table = Table(head, self.separator)
        if not table.lines:
            raise InputError("the file is empty", "", head.place(0))
        top = max(range(min(len(table.lines), 100)), key=lambda row: sum(map(is_heading, table.row(row))))
        self.header = [table.cell(top, column) for column in range(table.used_columns(range(top, top + 1)).stop)]
        self._lines_above = table.lines[top + 1] if top + 1 < len(table.lines) else len(head.lines) - 1
        self._first_row = table.row(top + 1) if top + 1 < len(table.lines) else []

    def read(self, names: Collection[int], numbers: Collection[int]) -> None:
        """Read all rows. These columns hold names and numbers; any other is taken for what its first cell is."""
        others = {index for index, cell in enumerate(self._first_row[: len(self.header)]) if is_number(cell)}
        self._numeric = {*numbers, *others.difference(names)}
        self._names = set(names)
        self._read(points=not arithmetic.is_exact())
        if self._has_floats() and any("," in text for text in self._number_texts):
            self._read(points=False)  # with a decimal comma about, 1.000 may be a thousand
        self._numbers = parse_numbers([text.strip() or "nan" for text in self._number_texts], self.separator)

    def numbers(self, column: int) -> NDArray[np.float64]:
        """NaN where a cell is empty or no number."""
        return np.concatenate([self._numbers[part] if part.dtype.kind == "i" else part for part in self._parts[column]])

    def filled(self, column: int) -> NDArray[np.bool_]:
        """Which cells of a column of numbers have anything in them."""
        has_text = np.array([bool(text.strip()) for text in self._number_texts], bool)
        return np.concatenate([has_text[p] if p.dtype.kind == "i" else ~np.isnan(p) for p in self._parts[column]])

    def words(self, column: int) -> set[str]:
        """The different cells of a column that are not empty. Plain numbers may all be given as '0'."""
        texts = list(self._number_texts if column in self._numeric else self._name_texts)
        coded = [part for part in self._parts[column] if part.dtype.kind == "i"]
        words = {texts[code].strip() for code in np.flatnonzero(np.bincount(np.concatenate([[0], *coded])[1:]))} - {""}
        has_floats = any(part.dtype.kind == "f" and not np.isnan(part).all() for part in self._parts[column])
        return words | {"0"} if has_floats else words

    def labels(self, *columns: int) -> tuple[NDArray[Any], list[Codes]]:
        """The different names in these columns in the order met, and each column as places among them; -1 if empty."""
        texts = list(self._name_texts)
        # A cell that was read as a whole number is that number, and one read as text is its code, made negative.
        keys = [np.concatenate([~p if p.dtype.kind == "i" else p for p in self._parts[column]]) for column in columns]
        distinct, codes = factorise(keys)
        if distinct.min(initial=0) >= 0:
            return distinct, codes
        levels, merged = _merged([texts[~key] if key < 0 else str(key) for key in distinct.tolist()])
        return levels, [merged[part] for part in codes]

    def cell(self, row: int, column: int) -> Text:
        """One cell with its place, for a message. Its block is read again."""
        for block, part in zip(self._blocks(), self._parts[0][1:], strict=True):
            if row < len(part):
                return Table(block, self.separator).cell(row, column)
            row -= len(part)
        raise IndexError(row)

    def _blocks(self) -> Iterator[Source]:
        with files.opened(self.path, self.named_at, limits.model_file_bytes()) as binary:
            file, above = files.decoded(binary), self._lines_above
            for _ in range(above):
                file.readline()
            while text := file.read(BLOCK) + file.readline():
                is_open = '"' in text and text.count('"') % 2 == 1
                for _ in range(limits.LINES_IN_A_CELL):  # end the block outside any quotes
                    if not is_open:
                        break
                    line = file.readline()
                    text, is_open = text + line, line.count('"') % 2 == 0
                yield (block := Source(str(self.path), text, self._private, above))
                above += len(block.lines) - 1

    def _read(self, points: bool) -> None:
        """Each column becomes parts, one per block: floats, unsigned whole numbers, or signed codes of texts."""
        self._name_texts: dict[str, int] = defaultdict(count().__next__)
        self._number_texts: dict[str, int] = defaultdict(count().__next__)
        self._parts: list[list[NDArray[Any]]] = [[np.zeros(0, np.uint8)] for _ in self.header]
        for block in self._blocks():
            columns = self._split_typed(block) if points and self._numeric else None
            for index, cells in enumerate(columns or self._split_as_text(block)):
                if cells.dtype == object:
                    texts = self._number_texts if index in self._numeric else self._name_texts
                    cells = np.fromiter(map(texts.__getitem__, cells), np.int32, len(cells))
                self._parts[index].append(cells)
        for parts in self._parts:
            self._encode_bytes(parts)

    def _encode_bytes(self, parts: list[NDArray[Any]]) -> None:
        """Replace the parts that are fixed-width texts by their codes, looking up each different text once."""
        at = [index for index, part in enumerate(parts) if part.dtype.kind == "S"]
        if at:
            cells = np.concatenate([parts[index] for index in at])
            distinct, (codes,) = factorise([representatives(cells)])
            known = np.array([self._name_texts[text.decode("latin-1")] for text in cells[distinct].tolist()], np.int32)
            pieces = np.split(known[codes], np.cumsum([len(parts[index]) for index in at]))
            for index, piece in zip(at, pieces, strict=False):
                parts[index] = piece

    def _split_typed(self, block: Source) -> list[NDArray[Any]] | None:
        """The columns with their numbers converted on the way, which is several times as fast. None if untidy."""
        text, lines, blank = block.text, split_lines(block, self.separator), f' \t"{self.separator}'
        for converters in (None, dict.fromkeys(self._numeric, _float_or_nan)):
            lines = [line for line in lines if line.strip(blank)] if converters else lines
            for of_names in _NAME_TYPES:
                types = dict.fromkeys(self._names, of_names) | dict.fromkeys(self._numeric, float)
                dtype = [(str(index), types.get(index, object)) for index in range(len(self.header))]
                # Older NumPy only warns where it cuts 1.5 to a whole number.
                with suppress(ValueError, Warning), warnings.catch_warnings(action="error"):
                    rows = split(lines, self.separator, dtype, ndmin=1, converters=converters, encoding=None)
                    if '"' in text and (len(rows) < len(lines) - lines.count("") or text.count('"') % 2):
                        return None
                    columns = [np.ascontiguousarray(rows[name]) for name, _ in dtype]
                    if _keeps_names([columns[index] for index in self._names], text):
                        return columns
        return None

    def _split_as_text(self, block: Source) -> list[NDArray[Any]]:
        table, width = Table(block, self.separator), len(self.header)
        for row, extra in enumerate(table.cells[:, width:].tolist()):
            if "".join(extra).strip():
                hint = "Put quotes around a cell that has the separator in it, and no mark between thousands."
                raise table.cell(row, 0).error(f"this row has more cells than the header's {width}", hint)
        missing = [np.full(len(table.cells), "", object)] * (width - table.cells.shape[1])
        return [*table.cells.T[:width], *missing]

    def _has_floats(self) -> bool:
        return any(part.dtype.kind == "f" for parts in self._parts for part in parts)


def _float_or_nan(cell: str) -> float:
    if "_" in cell:  # which float() would skip
        raise ValueError(cell)
    return float(cell or "nan")


def _keeps_names(columns: list[NDArray[Any]], text: str) -> bool:
    """Whether their type loses nothing of these names: no text is cut short, and no 007 is taken for 7."""
    if columns[0].dtype.kind == "S":
        return not any(column.view(np.uint8)[column.itemsize - 1 :: column.itemsize].any() for column in columns)
    if columns[0].dtype == object:
        return True
    signs = np.frombuffer(f" {text}".encode(), np.uint8)
    opens_cell = signs[:-2] - ord("-") > ord("9") - ord("-")  # not so the . of 0.05 or the - of 1e-05
    return not (opens_cell & (signs[1:-1] == ord("0")) & (signs[2:] - ord("0") < 10)).any()


def _merged(cells: list[str]) -> tuple[NDArray[Any], Codes]:
    """The names that some cells spell, and each cell's place among them; -1 for an empty one."""
    names = [unicodedata.normalize("NFC", cell).strip() for cell in cells]
    # An apostrophe keeps a spreadsheet from taking a name for a formula.
    names = [name[1:] if name.startswith(("'=", "'+", "'-", "'@")) else name for name in names]
    if len(set(names)) == len(names) and all(name[:1].isalpha() for name in names):
        return np.array(names, object), np.arange(len(names), dtype=np.int32)
    keys = list(map(name_key, names))
    spelt: dict[Label, str] = {}
    for key, name in zip(keys, names, strict=True):
        spelt.setdefault(key, name)
    spelt.pop("", None)
    places = {key: place for place, key in enumerate(spelt)} | {"": -1}
    labels = distinct_labels(list(spelt.values()))
    levels = np.array(labels, np.int64 if all(type(label) is int for label in labels) else object)
    return levels, np.array([places[key] for key in keys], np.int32)
