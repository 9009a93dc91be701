"""Strings, lists and mappings that remember where they were written.

A scalar stays the text that was typed, whatever it looks like: what it means depends on where it is used.
"""

import re
from collections.abc import Iterable
from functools import cached_property
from itertools import islice
from typing import Any, Self

from dpsolve import limits
from dpsolve.errors import InputError, Place, did_you_mean

HOLES = ("", "#", "~", "-", ".", "_", "x", "wall", "null", "nan", ".nan")  # what a table may have at a wall
SAVE_AS_UTF8 = "Save the file as UTF-8 (in Excel, 'CSV UTF-8')."
NUMBER = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?", re.ASCII)
_WHOLE = re.compile(r"[-+]?(0|[1-9]\d{0,17})", re.ASCII)
_FRACTIONAL = re.compile(r"[-+]?(0|[1-9]\d{0,17})?(\.\d+|(\.\d+)?[eE][-+]?\d\d?)", re.ASCII)


class Source:
    """A file's text. Messages quote nothing from a `private` one."""

    def __init__(self, name: str, text: str, private: bool = False) -> None:
        self.name, self.text, self.private = name, text, private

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
        return Place(self.name, line + 1, column + 1, text, max(1, min(width, len(text) - column)))


class Located:
    __slots__ = ()
    source: Source
    line: int
    column: int

    def at(self, source: Source, line: int, column: int) -> Self:
        self.source, self.line, self.column = source, line, column  # type: ignore[misc]
        return self

    def beside(self, other: "Located") -> Self:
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
    def label(self) -> int | float | str:
        """As the name of a state or action: a number if it is written bare as one, else the text."""
        if not self.style and NUMBER.fullmatch(self):
            if _WHOLE.fullmatch(self):
                return int(self)
            if _FRACTIONAL.fullmatch(self):
                return float(self)
        return str(self)

    @property
    def shown(self) -> str:
        return "this" if self.source.private else quoted(self)

    def check_decoded(self) -> None:
        """Which code page a file was saved in cannot be known, so a name in one is refused, not guessed at."""
        if "\ufffd" in self:
            raise self.error(f"{self.shown} has a letter that is not UTF-8", SAVE_AS_UTF8)

    def part(self, start: int, stop: int | None = None) -> "Text":
        """A slice without the spaces around it, which still knows its place."""
        piece = self[start:stop]
        return Text(piece.strip()).at(self.source, self.line, self.column + start + len(piece) - len(piece.lstrip()))


class StyledText(Text):
    __slots__ = ("style",)


class Items(list["Node"], Located):
    __slots__ = ("column", "line", "source")


class Fields(dict[Text, "Node"], Located):
    __slots__ = ("column", "line", "source")

    def key(self, name: str) -> Text:
        """The key as it was written, with its place."""
        return next(key for key in self if key == name)

    def field(self, name: str) -> "Node":
        return self[Text(name)]


Node = Text | Items | Fields


def as_written(value: Any, where: Located) -> Any:
    """Lists, mappings, numbers and strings as if they had been typed, all at one place."""
    if isinstance(value, dict):
        return Fields({as_written(key, where): as_written(item, where) for key, item in value.items()}).beside(where)
    if isinstance(value, str) or not getattr(value, "ndim", isinstance(value, list)):
        return Text(value).beside(where)
    return Items(as_written(item, where) for item in value).beside(where)


def quoted(item: object, place: Place | None = None) -> str:
    """For a message. Nothing is quoted from a file whose lines are withheld."""
    if place and place.line and not place.text:
        return "this"
    return f"'{item}'" if len(str(item)) <= 40 else f"'{str(item)[:37]}...'"


def nearest(word: object, choices: Iterable[object]) -> str:
    """'Did you mean ...?', or nothing if no choice is near."""
    hint = did_you_mean(word, choices)
    return hint if hint.startswith("Did") else ""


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
