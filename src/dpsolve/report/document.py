"""The one description of a page from which text, Markdown, LaTeX and HTML are all written.

Every string in it is plain text: each writer escapes it, and turns arrows and other signs into its own.
Shade and tone only stress what the words already say, since a reader may have no colour.
"""

import math
import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

Tone = Literal["", "strong", "muted", "good", "bad"]


class Cell(NamedTuple):
    text: str
    shade: float | None = None  # from 0 for the lowest value to 1 for the highest
    tone: Tone = ""


class Heading(NamedTuple):
    text: str


class Note(NamedTuple):
    """A paragraph, wrapped to the page."""

    text: str
    tone: Tone = ""


class Hint(Note):
    """Advice about options, which belongs on the screen and not in a report."""


class Verdict(Note):
    """The closing line, which stays in one piece on a page of the usual width, since scripts search for it."""


class Table(NamedTuple):
    """Rows of equal length. One that is too wide is split into bands of columns; no cell is ever cut."""

    rows: Sequence[Sequence[Cell | str]]
    header: Sequence[str] = ()
    title: str = ""
    caption: str = ""  # a line under the table
    labels: int = 0  # the leading columns that name a row, which every band repeats
    align: str = ""  # "l", "c" or "r" per column; the last letter serves the rest, and the default is "r"
    cell_width: int = 0  # the least width of the other columns, so that several grids can have the same shape

    def cells(self) -> list[list[Cell]]:
        return [[Cell(cell) if isinstance(cell, str) else cell for cell in row] for row in self.rows]

    def alignment(self) -> str:
        """One letter for every column."""
        count = len(self.header or (self.rows[0] if self.rows else ()))
        return self.align.ljust(count, self.align[-1:] or "r")[:count]


class Panels(NamedTuple):
    """Tables side by side, as many to a line as fit. Those in an inner `Panels` stay on one line if they can."""

    items: Sequence[Table | Panels]

    def tables(self) -> list[Table]:
        return [table for item in self.items for table in (item.tables() if isinstance(item, Panels) else [item])]


Block = Heading | Note | Table | Panels
Document = list[Block]


class ColumnShape(NamedTuple):
    """A column of text, measured in character cells."""

    width: int
    align: str
    before: int = 0  # spaces
    after: int = 0

    @property
    def full_width(self) -> int:
        return self.before + self.width + self.after


class Band(NamedTuple):
    """As many columns of a table as fit the page, measured and ready to be drawn as text."""

    rows: list[list[Cell]]
    columns: list[ColumnShape]

    @property
    def width(self) -> int:
        return sum(column.full_width for column in self.columns)


# Light enough for black text, from blue through white to orange, which colour-blind readers can tell apart.
# Each is one of the 256 colours of a terminal.
SHADES = ("5fafff", "87d7ff", "afd7ff", "d7ffff", "eeeeee", "ffffd7", "ffffaf", "ffd787", "ffaf5f")

_CONTROLS = "[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"


def shade_colour(shade: float) -> str:
    return SHADES[round(shade * (len(SHADES) - 1))]


def visible(text: str) -> str:
    """The text with its control characters spelt out, so that a name cannot steer the terminal."""
    return text if text.isprintable() else re.sub(_CONTROLS, lambda found: ascii(found[0])[1:-1], text)


def split_columns(widths: Sequence[int], labels: int, room: int) -> list[list[int]]:
    """Split a table's columns into bands that fit the room: as few as will do, evenly filled.

    Every band begins with the first `labels` columns.
    """

    def split(most: int) -> list[list[int]]:
        groups = [list(range(labels))]
        for column in range(labels, len(widths)):
            count = len(groups[-1]) - labels
            if count == most or (count and sum(widths[c] for c in groups[-1]) + widths[column] > room):
                groups.append(list(range(labels)))
            groups[-1].append(column)
        return groups

    fullest = split(len(widths))
    even = split(math.ceil((len(widths) - labels) / len(fullest)) or 1)
    return min(even, fullest, key=len)


def titled(name: str, *lines: str) -> Document:
    """The top of a page: the first text that is not empty as its heading, and the rest as notes."""
    first, *rest = filter(None, [name, *lines])
    return [Heading(first), *map(Note, rest)]


def convergence_note(converged: bool, facts: str) -> Note:
    return Verdict(f"Converged: {facts}", "good") if converged else Verdict(f"Not converged: {facts}", "bad")
