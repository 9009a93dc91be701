"""The two ways in which a request fails: bad input (exit 2) and no certified answer (exit 3)."""

import re
from collections.abc import Iterable
from contextvars import ContextVar
from typing import Any, NamedTuple

# Messages are written with the command line's options. Elsewhere they are reworded to name Python's arguments.
on_command_line = ContextVar("on_command_line", default=False)
_OPTION = re.compile(r"(?<![^\s(])--([a-z]+(?:-[a-z]+)*)(?: (\d[\d.,]*\d(?:e[-+]?\d+)?|\d(?:e[-+]?\d+)?|auto\b))?")
_ARGUMENTS = {"set": "params", "from": "low", "to": "high"}


def in_callers_terms(message: str) -> str:
    """For a Python caller, `--max-iter 5` becomes `max_iter=5`."""

    def argument(option: re.Match[str]) -> str:
        name, value = _ARGUMENTS.get(option[1], option[1].replace("-", "_")), option[2]
        return name if value is None else f"{name}={value if value[0].isdigit() else repr(value)}"

    return message if on_command_line.get() else _OPTION.sub(argument, message)


class Place(NamedTuple):
    """Where in the input a mistake is. Lines and columns count from 1; 0 means not known."""

    source: str  # a file's name, or an option such as "--set"
    line: int = 0
    column: int = 0
    text: str = ""  # the whole line
    width: int = 1  # characters to underline

    def __str__(self) -> str:
        return ":".join([self.source, *(str(number) for number in (self.line, self.column) if number)])


class InputError(ValueError):
    """Something that the user wrote is wrong. `others` are further mistakes found in the same pass."""

    def __init__(
        self, cause: str, hint: str = "", place: Place | None = None, others: Iterable["InputError"] = ()
    ) -> None:
        super().__init__(cause)
        self.cause, self.hint, self.place, self.others = cause, hint, place, tuple(others)

    def __str__(self) -> str:
        message = f"{self.place}: {self.cause}" if self.place else self.cause
        return in_callers_terms("\n".join(filter(None, [message, self.hint, *map(str, self.others)])))


class NoAnswerError(RuntimeError):
    """The problem has no answer, or none was certified. `solution` is the best that was reached, if any."""

    def __init__(self, reason: str, solution: Any = None) -> None:
        super().__init__(in_callers_terms(reason))
        self.solution = solution


def did_you_mean(word: object, choices: Iterable[object]) -> str:
    """The hint for an unknown name: the nearest known one, or else the first few."""
    from difflib import get_close_matches
    from itertools import islice

    known = {str(choice).lower(): str(choice) for choice in islice(choices, 10_000)}
    if nearest := get_close_matches(str(word).lower()[:100], known, n=1):
        return f"Did you mean '{known[nearest[0]]}'?"
    shown = ", ".join(islice(known.values(), 16)) + (", ..." if len(known) > 16 else "")
    return f"Choose from: {shown}." if known else ""
