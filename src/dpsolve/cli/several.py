"""Options that take several values, as `compare` and `learn` have them."""

import re
from typing import Any

from typer import BadParameter

from dpsolve.api.studies import MOST_SETTINGS
from dpsolve.cli.options import NUMBER, assignments, number
from dpsolve.errors import InputError, Place
from dpsolve.io.located import SPLIT_NUMBER, WITHOUT_THOUSANDS

NUMBERS = r"(?i)[-+−.,/\d_e]*(\d|inf)([-+−.,/\d_e]|inf)*"
VARIADIC = {"--gamma": NUMBERS, "--horizon": NUMBERS, "--set": rf"{NUMBERS}|\w+=.*"}
_RANGE = re.compile(r"([-+−]?[\d.]*\d) *\.\. *([-+−]?[\d.]*\d)")


def settings(gamma: list[str] | None, horizon: list[str] | None, params: list[str] | None) -> dict[str, Any]:
    """The values of --gamma, --horizon and --set, under the names of Python's keywords."""
    for text in (*(horizon or ()), *(params or ())):
        if found := SPLIT_NUMBER.search(text):
            raise InputError(f"the comma splits '{found[0]}' into two numbers", WITHOUT_THOUSANDS)
    return {
        "gamma": [value for word in words(gamma) for value in _numbers(word, "--gamma")],
        "horizon": [value for word in words(horizon) for value in _numbers(word, "--horizon")],
        "params": _params(params or []),
    }


def items(given: list[str] | None) -> list[float | str]:
    """Numbers and formulas."""
    return [number(item) if re.fullmatch(NUMBER, item) else item for text in given or () for item in _split(text)]


def words(given: list[str] | None) -> list[str]:
    return [word for text in given or () for word in text.replace(",", " ").split()]


def _numbers(word: str, option: str) -> list[float]:
    if span := _RANGE.fullmatch(word):
        return _range(span, option)
    try:
        return [number(word)]
    except BadParameter as mistake:
        raise InputError(mistake.message, place=Place(option)) from None


def _range(span: re.Match[str], option: str) -> list[float]:
    """The whole numbers from one end to the other, both included."""
    if "." in span[1] + span[2] or option == "--gamma":
        hint = "List the values instead, such as 0.5,0.75,1."
        raise InputError(f"{span[0]} has no step: a range goes through whole numbers", hint, Place(option))
    low, high = (float(end.replace("−", "-")) for end in span.groups())
    if not 0 <= high - low < MOST_SETTINGS:
        raise InputError(f"{span[0]} must rise, through at most {MOST_SETTINGS:,} values", place=Place(option))
    return [low + step for step in range(int(high - low) + 1)]


def _params(given: list[str]) -> dict[str, list[Any]]:
    """A name may be repeated, and bare values go with the name before them."""
    values: dict[str, list[Any]] = {}
    name = ""
    for text in given:
        ((name, listed),) = assignments([f"{name}={text}" if name and "=" not in text else text]).items()
        values.setdefault(name, [])
        for item in _split(listed):
            values[name] += _numbers(item, "--set") if re.fullmatch(NUMBER, item) or _RANGE.fullmatch(item) else [item]
    return values


def _split(text: str) -> list[str]:
    """At the commas that are in no bracket."""
    items, depth = [""], 0
    for character in text:
        depth += (character in "([{") - (character in ")]}")
        if character == "," and depth == 0:
            items.append("")
        else:
            items[-1] += character
    return [item.strip() for item in items if item.strip()]
