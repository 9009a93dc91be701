"""Finds states from what options, tables and mappings call them, many at a time."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from dpsolve.errors import InputError, Place, did_you_mean
from dpsolve.expr.values import find
from dpsolve.io.located import SAVE_AS_UTF8, quoted
from dpsolve.io.tables.numerals import parse_numbers
from dpsolve.kinds.states import NO_STATE, state_at
from dpsolve.model.arrays import Floats, Ints
from dpsolve.model.spaces import Axis, States

PRINTED = 1e-5  # the relative error of a number as the screen prints it

Locate = Callable[[int], Place | None]  # where the item with this index was written


def read_state(states: States, given: Any, option: str) -> int:
    """One state: `2,3`, a name, or `stock=3,mode=idle`. A continuous variable goes to its nearest point."""
    place = Place(option)
    state = int(find_states(states, split_states(states, [given], lambda _: place), lambda _: place, snap=True)[0])
    if state == NO_STATE:
        raise InputError(f"{quoted(given)} is no state: it is a wall, or is excluded", "", place)
    return state


def find_states(states: States, columns: Sequence[Sequence[Any]], locate: Locate, snap: bool = False) -> Ints:
    """From the values of each variable in turn. A wall, or a state that is excluded, gives NO_STATE."""
    positions = []
    for axis, names in zip(states.axes, columns, strict=True):
        positions.append(found := find_levels(axis, names, snap and axis.continuous))
        if (found < 0).any():
            index = int(found.argmin())
            raise _unknown(axis, names[index], locate(index))
    return state_at(states)[np.ravel_multi_index(positions, states.shape)]


def find_levels(axis: Axis, names: Sequence[Any], snap: bool = False) -> Ints:
    """The position of each among the variable's values, or -1."""
    if axis.levels.dtype.kind in "OU":
        known = Labels(axis.levels.tolist())
        return np.fromiter(map(known.position, map(str, names)), np.intp, len(names))
    levels, numbers = axis.levels.astype(float), to_numbers(names, ";")
    nearest, _ = find(levels, numbers)
    slack = (PRINTED * abs(levels[nearest]) + 1e-12) * (axis.levels.dtype.kind == "f")
    inside = snap & (levels.min() <= numbers) & (numbers <= levels.max())
    return np.where(inside | (abs(levels[nearest] - numbers) <= slack), nearest, -1)


class Labels:
    """Looks a name up as it is written, and failing that in any letter case, as a number, or without CSV's quote."""

    def __init__(self, labels: Sequence[Any]) -> None:
        self.exact = dict(zip(map(str, labels), range(len(labels)), strict=True))
        self.loose: dict[str | float, int] = {}

    def position(self, name: str) -> int:
        if (found := self.exact.get(name)) is not None:
            return found
        if not self.loose:
            for label, position in self.exact.items():
                self.loose[_loosely(label)] = -1 if _loosely(label) in self.loose else position
        return self.exact.get(name.strip().removeprefix("'"), self.loose.get(_loosely(name), -1))


def to_numbers(items: Sequence[Any], separator: str = ",") -> Floats:
    """From numbers or their text; NaN for anything else."""
    if set(map(type, items)) <= {int, float}:
        with suppress(OverflowError):
            return np.array(items, float)
    return parse_numbers([str(item).lower().replace(".inf", "inf") for item in items], separator)


def split_states(states: States, names: Sequence[Any], locate: Locate) -> list[Sequence[Any]]:
    """From whole states to the values of each variable."""
    variables = [axis.name for axis in states.axes]
    if len(variables) == 1 and (states.axes[0].levels.dtype.kind in "OU" or set(map(type, names)) <= {int, float}):
        prefix = f"{variables[0]}="
        return [[name.removeprefix(prefix) if isinstance(name, str) else name for name in names]]
    rows = [name if isinstance(name, list | tuple) else by_variable(name, variables) for name in names]
    for index, row in enumerate(rows):
        if len(row) != len(variables):
            hint = f"Give a value for each of {', '.join(variables)}, with commas between them."
            raise InputError(f"{quoted(names[index], locate(index))} is not a state", hint, locate(index))
    return list(zip(*rows, strict=True)) or [[] for _ in variables]


def by_variable(name: Any, variables: Sequence[str]) -> Sequence[Any]:
    """The values in `2,3`, `[2, 3]`, `col=3,row=2` or a mapping, in the variables' order; none if names are wrong."""
    if not isinstance(name, Mapping):
        parts = re.split(r"\s*[,;]\s*", re.sub(r"\s*=\s*", "=", str(name)).strip("()[] "))
        parts = parts[0].split() if len(parts) == 1 < len(variables) else parts
        if not all("=" in part for part in parts):
            return parts
        name = dict(part.split("=", 1) for part in parts)
        if len(name) < len(parts):
            return []
    return [name[variable] for variable in variables] if set(name) == set(variables) else []


def _loosely(name: str) -> str | float:
    name = " ".join(name.replace("−", "-").split()).casefold()
    return float(name) if re.fullmatch(r"[-+]?\d+(\.\d*)?", name) else name


def _unknown(axis: Axis, name: Any, place: Place | None) -> InputError:
    if "\ufffd" in str(name):
        hint = SAVE_AS_UTF8
    elif axis.levels.dtype.kind in "OU":
        hint = did_you_mean(name, axis.levels)
    else:
        hint = f"It runs from {axis.levels.min()} to {axis.levels.max()}."
    return InputError(f"there is no {axis.name} {quoted(name, place)}", hint, place)
