"""Finds states from what options, tables and mappings call them, many at a time."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from dpsolve.errors import InputError, Place
from dpsolve.io.located import quoted
from dpsolve.kinds.labels import find_levels, to_numbers, unknown_level
from dpsolve.kinds.states import NO_STATE, state_at
from dpsolve.model.arrays import Bools, Ints
from dpsolve.model.spaces import States

Locate = Callable[[int], Place | None]  # where the item with this index was written


def read_state(states: States, given: Any, option: str) -> int:
    """One state: `2,3`, a name, or `stock=3,mode=idle`. A continuous variable goes to its nearest point."""
    place = Place(option)
    state = int(find_states(states, split_states(states, [given], lambda _: place), lambda _: place, snap=True)[0])
    if state == NO_STATE:
        raise InputError(f"{quoted(given)} is no state: it is a wall, or is excluded", "", place)
    return state


def find_states(
    states: States, columns: Sequence[Sequence[Any]], locate: Locate, snap: bool = False, may_count: bool = False
) -> Ints:
    """From the values of each variable in turn. A wall, or a state that is excluded, gives NO_STATE.

    With `may_count`, names that are not all known may instead count each variable's values from 0 or from 1.
    """
    positions = _positions(states, columns, snap, may_count)
    for axis, names, found in zip(states.axes, columns, positions, strict=True):
        if (found < 0).any():
            raise unknown_level(axis, names[int(found.argmin())], locate(int(found.argmin())))
    return state_at(states)[np.ravel_multi_index(positions, states.shape)]


def known_states(states: States, names: Sequence[Sequence[str]], may_count: bool) -> tuple[Ints, Bools]:
    """The state of each name, given as its variables' values, and whether it names one. `s3` is the number 3."""
    columns = [
        [name[index] if axis.has_names else re.sub(r"^[A-Za-z]+_?(?=\d)", "", name[index]) for name in names]
        for index, axis in enumerate(states.axes)
    ]
    positions = np.array(_positions(states, columns, False, may_count))
    cells = np.ravel_multi_index(tuple(positions), states.shape, mode="clip")
    return state_at(states)[cells], positions.min(axis=0) >= 0


def _positions(states: States, columns: Sequence[Sequence[Any]], snap: bool, may_count: bool) -> list[Ints]:
    named = zip(states.axes, columns, strict=True)
    positions = [find_levels(axis, names, snap and axis.continuous) for axis, names in named]
    if not may_count or all((found >= 0).all() for found in positions):
        return positions
    numbers = np.array([to_numbers(names) for names in columns])
    given = numbers[:, ~np.isnan(numbers).any(axis=0)]
    for first in (0, 1) if given.size and (given == np.floor(given)).all() else ():
        if given.min() >= first and (given.max(axis=1) == np.array(states.shape) - 1 + first).all():
            return list(np.nan_to_num(numbers - first, nan=-1).clip(-1, 2**31).astype(np.intp))
    return positions


def split_states(states: States, names: Sequence[Any], locate: Locate) -> list[Sequence[Any]]:
    """From whole states to the values of each variable."""
    variables = [axis.name for axis in states.axes]
    if len(variables) == 1 and (states.axes[0].has_names or set(map(type, names)) <= {int, float}):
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
