"""Strings, lists and mappings that remember where they were written.

A scalar stays the text that was typed, whatever it looks like: what it means depends on where it is used.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, pairwise
from pathlib import Path
from typing import Any, Self

from dpsolve import arithmetic, limits
from dpsolve.errors import InputError, Place

PLACEHOLDERS = ("", "#", "~", "-", ".", "_", "x", "wall", "null", "nan", ".nan")  # what a table may have at a wall
SAVE_AS_UTF8 = "Save the file as UTF-8 (in Excel, 'CSV UTF-8')."
NUMBER = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?", re.ASCII)
_WHOLE = re.compile(r"[-+]?(0|[1-9]\d{0,17})", re.ASCII)
_FRACTIONAL = re.compile(r"[-+]?(0|[1-9]\d{0,17})?(\.\d+|(\.\d+)?[eE][-+]?\d\d?)", re.ASCII)

_TRAILING_ZERO = re.compile(r"[-+]?\d*\.0*[1-9]\d*0", re.ASCII)
SPLIT_NUMBER = re.compile(r"(?<![\w.])[1-9]\d{0,2}(,\d{3})*,0\d\d(?!\d)", re.ASCII)  # 1,000 but not 2,100
WITHOUT_THOUSANDS = "Write numbers with no mark between thousands, and with a point before any decimals."

Label = int | float | str


@dataclass(eq=False, repr=False)
class Source:
    """The text of a file, or of an option."""

    name: str
    text: str
    private: bool = False  # messages quote nothing from it
    lines_above: int = 0  # if the text is only a part of its file
    folder: Path = Path()  # what the paths in it are relative to
    roots: tuple[Path, ...] | None = None  # the folders in which those paths must lie; None for anywhere

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    def line(self, index: int) -> str:
        return self.lines[index] if 0 <= index < len(self.lines) else ""

    def place(self, line: int, column: int = 0, width: int = 1) -> Place:
        """From a line and a column that count from 0. Line -1 is the source as a whole."""
        if line < 0:
            return Place(self.name)
        text = "" if self.private else self.line(line)
        width = max(1, min(width, len(text) - column))
        return Place(self.name, self.lines_above + line + 1, column + 1, text, width)


class Located:
    """A value that knows its source, line and column, both counted from 0."""

    __slots__ = ()
    source: Source
    line: int
    column: int

    def at(self, source: Source, line: int, column: int) -> Self:
        self.source, self.line, self.column = source, line, column  # type: ignore[misc]
        return self

    def beside(self, other: Located) -> Self:
        return self.at(other.source, other.line, other.column)

    @property
    def place(self) -> Place:
        return self.source.place(self.line, self.column, len(self) if isinstance(self, str) else 1)

    def error(self, cause: str, hint: str = "") -> InputError:
        return InputError(cause, hint, self.place)


class Text(str, Located):
    __slots__ = ("column", "line", "source")
    style = ""  # as YAML wrote it: "" for bare, else a quotation mark, "|" or ">"

    @property
    def is_null(self) -> bool:
        return not self.style and self in ("", "~", "null", "Null", "NULL")

    @property
    def label(self) -> Label:
        """As the name of a state or action: a number if it is written bare as one, else the text."""
        return str(self) if self.style else as_label(self)

    @property
    def shown(self) -> str:
        return "this" if self.source.private else quoted(self)

    def check_decoded(self) -> None:
        """Which code page a file was saved in cannot be known, so a name in one is refused, not guessed at."""
        if "\ufffd" in self:
            raise self.error(f"{self.shown} has a letter that is not UTF-8", SAVE_AS_UTF8)

    def part(self, start: int, stop: int | None = None) -> Text:
        """A slice without the spaces around it, which still knows its place."""
        piece = self[start:stop]
        return Text(piece.strip()).at(self.source, self.line, self.column + start + len(piece) - len(piece.lstrip()))


class StyledText(Text):
    __slots__ = ("style",)


class Items(list["Node"], Located):
    __slots__ = ("column", "line", "source")

    def check_thousands(self) -> None:
        """Refuse `[1,000, 2,500]`, which YAML reads as four numbers."""
        for before, item in pairwise(self):
            if isinstance(item, Text) and item[:1] == "0" and item[:3].isdigit() and before.line == item.line >= 0:
                found = SPLIT_NUMBER.match(self.source.line(item.line), before.column)
                if found and found.end() > item.column:
                    raise before.error(f"the comma splits '{found[0]}' into two numbers", WITHOUT_THOUSANDS)


class Fields(dict[Text, "Node"], Located):
    __slots__ = ("column", "line", "source")

    def key(self, name: str) -> Text:
        """The key as it was written, with its place."""
        return next(key for key in self if key == name)

    def field(self, name: str) -> Node:
        return self[Text(name)]


Node = Text | Items | Fields


def as_label(text: str) -> Label:
    """A number if the text is plainly one, else the text itself: `7` and `0.5`, but not `007`."""
    if NUMBER.fullmatch(text):
        if _WHOLE.fullmatch(text):
            return int(text)
        if _FRACTIONAL.fullmatch(text):
            return float(text)
    return str(text)


def name_key(text: str) -> Label:
    """Equal for two spellings of one name. `1` and `1.0` are one, as pandas writes both; `1.1` and `1.10` are two."""
    return str(text) if _TRAILING_ZERO.fullmatch(text) else as_label(text)


def distinct_labels(names: Sequence[str]) -> list[Label]:
    """How to show different names: a number as that number, unless it is also another name's, as in `1.1, 1.10`."""
    labels = [name.label if isinstance(name, Text) else as_label(name) for name in names]
    counts = Counter(labels)
    return [label if counts[label] == 1 else name_key(name) for name, label in zip(names, labels, strict=True)]


def as_written(value: Any, where: Located) -> Any:
    """Lists, mappings, numbers and strings as if they had been typed, all at one place."""
    if isinstance(value, dict):
        return Fields({as_written(key, where): as_written(item, where) for key, item in value.items()}).beside(where)
    if isinstance(value, str) or not getattr(value, "ndim", isinstance(value, list)):
        return Text(arithmetic.to_text(value) if isinstance(value, float) else value).beside(where)
    return Items(as_written(item, where) for item in value).beside(where)


def quoted(item: object, place: Place | None = None) -> str:
    """For a message. Nothing is quoted from a file whose lines are withheld."""
    if place and place.line and not place.text:
        return "this"
    return f"'{item}'" if len(str(item)) <= 40 else f"'{str(item)[:37]}...'"


def refuse(mistakes: Iterable[InputError]) -> None:
    """Raise the first few different mistakes together, if there are any."""
    found: dict[str, InputError] = {}
    for mistake in islice(mistakes, 2 * limits.REPORTED_MISTAKES):
        found.setdefault(f"{mistake.place}{mistake.cause}", mistake)
        if len(found) == limits.REPORTED_MISTAKES:
            break
    if found:
        first, *others = found.values()
        raise InputError(first.cause, first.hint, first.place, (*first.others, *others))
