"""Finds the values of a variable from the labels that tables and options give them, many at a time."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from dpsolve import arithmetic
from dpsolve.errors import InputError, Place, did_you_mean
from dpsolve.io.located import SAVE_AS_UTF8, Label, quoted
from dpsolve.io.tables.numerals import parse_numbers
from dpsolve.model.arrays import Floats, Ints
from dpsolve.model.spaces import Axis
lazy from dpsolve.expr.values import find

PRINTED = 1e-5  # the relative error of a number as the screen prints it


class LabelIndex:
    """Looks a name up as it is written, and failing that in any letter case, as a number, or without CSV's quote."""

    def __init__(self, labels: Sequence[Any]) -> None:
        self.exact = dict(zip(map(str, labels), range(len(labels)), strict=True))
        self.loose: dict[Label, int] = {}

    def position(self, name: str) -> int:
        """-1 if it names none, or several."""
        if (found := self.exact.get(name)) is not None:
            return found
        if not self.loose:
            for label, position in self.exact.items():
                self.loose[_loosely(label)] = -1 if _loosely(label) in self.loose else position
        return self.exact.get(name.strip().removeprefix("'"), self.loose.get(_loosely(name), -1))


def _loosely(name: str) -> Label:
    name = " ".join(name.replace("−", "-").replace("_", " ").split()).casefold()
    return float(name) if re.fullmatch(r"[-+]?\d+(\.\d*)?", name) else name


def find_levels(axis: Axis, names: Sequence[Any], snap: bool = False) -> Ints:
    """The position of each name among the variable's values, or -1. `snap` takes any number to the nearest value."""
    if axis.has_names:
        known = LabelIndex(axis.levels.tolist())
        return np.fromiter(map(known.position, map(str, names)), np.intp, len(names))
    levels, numbers = axis.levels.astype(float), to_numbers(names, ";")
    nearest, _ = find(levels, numbers)
    slack = (PRINTED * abs(levels[nearest]) + 1e-12) * (axis.levels.dtype.kind == "f")
    inside = snap & (levels.min() <= numbers) & (numbers <= levels.max())
    return np.where(inside | (abs(levels[nearest] - numbers) <= slack), nearest, -1)


def to_numbers(items: Sequence[Any], separator: str = ",") -> Floats:
    """An array from numbers or their texts, with NaN for any item that is neither."""
    if set(map(type, items)) <= {int, float}:
        with suppress(OverflowError):
            return np.array(arithmetic.from_python(items), float)
    return parse_numbers([str(item).lower().replace(".inf", "inf") for item in items], separator)


def unknown_level(axis: Axis, name: Any, place: Place | None) -> InputError:
    if "\ufffd" in str(name):
        hint = SAVE_AS_UTF8
    elif axis.has_names:
        hint = did_you_mean(name, axis.levels)
    else:
        hint = f"It runs from {axis.levels.min()} to {axis.levels.max()}."
    return InputError(f"there is no {axis.name} {quoted(name, place)}", hint, place)
