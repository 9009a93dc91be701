"""Splits text into rows of cells. Every table, small or large, is split by `split`."""

import re
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dpsolve import limits
from dpsolve.errors import InputError
from dpsolve.io.located import Source, Text

SEPARATORS = "\t;|,"  # besides " ", which stands for any white space
_ABSENT = "\x1f"  # fills up a short row. It counts as white space
_DECORATION = re.compile(r"\s*(```.*|sep=.|\|[-:| ]*--[-:| ]*)\s*")  # a code fence, Excel's hint, a Markdown rule
_SPACED_DECIMAL_COMMAS = re.compile(r"[^\s,]+(,\d+)?(\s+[^\s,]+(,\d+)?)+")


def split(lines: Iterable[str], separator: str, dtype: Any, **options: Any) -> NDArray[Any]:
    delimiter = None if separator == " " else separator
    return np.loadtxt(lines, dtype, comments=None, delimiter=delimiter, quotechar='"', **options)


def split_lines(source: Source, separator: str) -> list[str]:
    """The lines, without spaces before an opening quote, after which `split` would not take it for one."""
    text = source.text
    if '"' not in text or ' "' not in text or separator == " ":
        return list(source.lines)
    text = re.sub(rf'(?<![^{separator}\n]) *+("[^"]*")+', lambda cell: cell[0].lstrip(" "), text)
    return text.split("\n")


def find_separator(text: str, is_heading: Callable[[str], bool] | None = None) -> str:
    """The one that parts two headings, if any are known; else the one that most of the first lines have."""
    head = [line[:2000] for line in text[:200_000].split("\n", 100)[:100] if line.strip()]
    if head and (hint := re.fullmatch(r"sep=([,;|\t]) *", head[0])):
        return hint[1]
    if is_heading:
        found = {each: max((sum(map(is_heading, line.split(each))) for line in head), default=0) for each in ",;\t| "}
        if max(found.values()) > 1:
            return max(found, key=found.__getitem__)
    head = [re.sub(r'"[^"]*"', "0", line) for line in head if not _DECORATION.fullmatch(line)]
    head = [line for line in head if not re.match(r"# *[^\W\d]{2}", line)] or head
    for separator in SEPARATORS:
        having = [line.strip() for line in head if separator in line.strip()]
        if having and (2 * len(having) > len(head) or separator in head[-1].strip()):
            spaced = separator == "," and all(_SPACED_DECIMAL_COMMAS.fullmatch(line) for line in having)
            return " " if spaced and re.search(r"\d\s+\S?\d", having[-1]) else separator
    return " "


class Table:
    """The rows that have something in them, as a rectangle of strings with the spaces around them."""

    def __init__(self, source: Source, separator: str | None = None) -> None:
        self.source = source
        self.separator = separator = separator or find_separator(source.text)
        texts = split_lines(source, separator)
        if '"' in source.text:
            self._join_quoted_lines(texts)
        blank = f' \t\xa0"{separator}'
        self.lines = [
            n for n, text in enumerate(texts) if text.strip(blank).strip() and not _DECORATION.fullmatch(text)
        ]
        self.cells = self._split([texts[number] for number in self.lines])

    def row(self, index: int) -> list[str]:
        """The cells that were written in a row, without the spaces around them."""
        return [cell.strip() for cell in self.cells[index].tolist() if cell != _ABSENT]

    def cell(self, row: int, column: int) -> Text:
        """One cell with its place, for a message."""
        line, cells, start = self.source.line(self.lines[row]), self.row(row), 0
        for index, text in enumerate(cells):
            start = max(start, line.find(text, start))
            if index == column:
                return Text(text).at(self.source, self.lines[row], start)
            start = line.find(self.separator, start + len(text)) + 1 or min(start + len(text), len(line))
        return Text().at(self.source, self.lines[row], len(line))

    def used_columns(self, rows: range) -> range:
        """From the first column that has something in these rows to the last."""
        columns = self.cells[rows.start : rows.stop].T
        used = [index for index, column in enumerate(columns) if any(map(str.strip, column))]
        return range(used[0], used[-1] + 1) if used else range(0)

    def _split(self, texts: list[str]) -> NDArray[np.object_]:
        if not texts:
            return np.empty((0, 0), object)
        try:
            return split(texts, self.separator, object, ndmin=2)
        except ValueError:  # the rows differ in length
            lengths = [len(text.split(self.separator.strip(" ") or None)) for text in texts]
        width = max(lengths)
        if width * len(texts) > max(4 * sum(lengths), limits.RAGGED_CELLS):
            place = self.source.place(self.lines[lengths.index(width)])
            raise InputError(f"this row has {width:,} cells, far more than the others", "", place)
        filling = f'{self.separator}"{_ABSENT}"' * width
        return split((text + filling for text in texts), self.separator, object, ndmin=2, usecols=range(width))

    def _join_quoted_lines(self, texts: list[str]) -> None:
        """Bring a quoted cell that has line breaks onto one line. It may not run over what look like further rows."""
        separator = r"\s" if self.separator == " " else self.separator
        opens = re.compile(rf'(?:(?:"(?:[^"]|"")*+"|(?!"))[^{separator}]*+[{separator}])*+"(?:[^"]|"")*+')
        for first in (number for number, text in enumerate(texts) if '"' in text):
            last, width = first, texts[first].count(self.separator)
            while opens.fullmatch(texts[first]):
                last += 1
                is_lost = last == len(texts) or last - first > limits.LINES_IN_A_CELL
                if is_lost or texts[last].partition('"')[0].count(self.separator) >= max(width, 2):
                    raise InputError("a quote in this row is not closed", "Close it.", self.source.place(first))
                texts[first], texts[last] = f"{texts[first]} {texts[last]}", ""
