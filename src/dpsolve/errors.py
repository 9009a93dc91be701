"""The two ways in which a request fails: bad input (exit 2) and no certified answer (exit 3)."""

import re
import warnings
from collections.abc import Iterable
from contextvars import ContextVar
from itertools import islice
from typing import Any, NamedTuple
lazy from difflib import get_close_matches

# Messages are written with the command line's options. Elsewhere they are reworded to name Python's arguments.
on_command_line = ContextVar("on_command_line", default=False)
_OPTION = re.compile(r"(?<![^\s(])--([a-z]+(?:-[a-z]+)*)(?: (\d[\d.,]*\d(?:e[-+]?\d+)?|\d(?:e[-+]?\d+)?|auto\b))?")
_ARGUMENTS = {"set": "params", "from": "low", "to": "high", "exact": "exact=True"}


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
        self, cause: str, hint: str = "", place: Place | None = None, others: Iterable[InputError] = ()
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


class InputWarning(UserWarning):
    """Part of the input was not used, or is not what it seems. The command line prints it as a note."""


def warn(message: str, place: Place | None = None) -> None:
    warnings.warn(in_callers_terms(f"{place}: {message}" if place else message), InputWarning, stacklevel=1)


def nearest(word: object, choices: Iterable[object]) -> str:
    """'Did you mean ...?' if the word is a misspelling or an abbreviation of one of the choices; else nothing."""
    typed = str(word).lower()[:100]
    known = {str(choice).lower(): str(choice) for choice in islice(choices, 10_000)}
    matches = get_close_matches(typed, [choice for choice in known if _may_stand_for(typed, choice)], n=1)
    return f"Did you mean '{known[matches[0]]}'?" if matches else ""


def _may_stand_for(typed: str, choice: str) -> bool:
    """A further syllable (`lognormal`, `discount_rate`) or another number (`s10`, `log2`) means something else."""
    typed_digits, choice_digits = ([sign for sign in text if sign.isnumeric()] for text in (typed, choice))
    if choice.startswith(typed) and not typed_digits:
        return True
    return abs(len(typed) - len(choice)) <= 1 and typed_digits == choice_digits


def choose_from(choices: Iterable[object]) -> str:
    """The hint that lists the first few choices."""
    first = [str(choice) for choice in islice(choices, 17)]
    if len(first) > 16:
        first[16] = "..."
    return f"Choose from: {', '.join(first)}." if first else ""


def did_you_mean(word: object, choices: Iterable[object]) -> str:
    """The hint for an unknown name: the choice that it misspells, or else the first few."""
    known = list(dict.fromkeys(islice(choices, 10_000)))
    return nearest(word, known) or choose_from(known)
