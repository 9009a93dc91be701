"""What the numbered states and coded actions of a model are called, and where they stand."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dpsolve.model.arrays import Ints

DRAWABLE_STATES = 1000  # above this a problem gets a summary instead of tables

MOVES = {
    "up": (-1, 0),
    "down": (1, 0),
    "left": (0, -1),
    "right": (0, 1),
    "stay": (0, 0),
    "up-left": (-1, -1),
    "up-right": (-1, 1),
    "down-left": (1, -1),
    "down-right": (1, 1),
}


class Axis(NamedTuple):
    """A variable and the values it takes: int64, float64, or objects (labels, perhaps mixed with numbers)."""

    name: str
    levels: NDArray[Any]
    continuous: bool = False

    @property
    def has_names(self) -> bool:
        """Whether its values are looked up by their text, and not as numbers."""
        return self.levels.dtype.kind in "OU"


class Column(NamedTuple):
    """A variable's value for many states or actions. A writer formats `levels` once and indexes the result."""

    name: str
    levels: NDArray[Any]
    codes: Ints

    @property
    def values(self) -> NDArray[Any]:
        return self.levels[self.codes]


def labels(columns: list[Column]) -> list[Any]:
    """Plain values for one variable, mappings for several: how output names a state or an action."""
    if len(columns) == 1:
        return columns[0].values.tolist()
    names = [column.name for column in columns]
    rows = zip(*(column.values.tolist() for column in columns), strict=True)
    return [dict(zip(names, row, strict=True)) for row in rows]


@dataclass(frozen=True, eq=False)
class States:
    """The states that the user sees (not the hidden sink), as cells of a box whose last axis changes fastest."""

    axes: tuple[Axis, ...]
    cells: Ints | None = None  # the flat position of each state, ascending; None if the box has no holes

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(axis.levels) for axis in self.axes)

    def __len__(self) -> int:
        return math.prod(self.shape) if self.cells is None else len(self.cells)

    def columns(self, states: Ints | None = None) -> list[Column]:
        states = np.arange(len(self)) if states is None else states
        positions = np.unravel_index(states if self.cells is None else self.cells[states], self.shape)
        return [Column(axis.name, axis.levels, codes) for axis, codes in zip(self.axes, positions, strict=True)]

    def boxed(self, per_state: NDArray[Any], hole: Any) -> NDArray[Any]:
        """One item per state, arranged in the box, with `hole` at walls and excluded states."""
        if self.cells is None:
            return per_state.reshape(self.shape)
        box = np.full(math.prod(self.shape), hole, per_state.dtype)
        box[self.cells] = per_state
        return box.reshape(self.shape)


# (t, states, action codes) -> one column per action variable. It takes the time and the states because an
# action's domain may depend on both. It is never given NO_ACTION.
ActionNames = Callable[[int, Ints, Ints], list[Column]]


@dataclass(frozen=True, eq=False)
class ListedActions:
    """Names actions whose code is their place in one list, or with no list, the number that they are called by."""

    levels: NDArray[Any] | None

    def __call__(self, t: int, states: Ints, codes: Ints) -> list[Column]:
        if self.levels is None:
            return [Column("action", codes.astype(np.int64), np.arange(len(codes)))]
        return [Column("action", self.levels, codes)]


@dataclass(frozen=True)
class Stationary[Item]:
    """A function of time that is the same at every time. Unlike a lambda, it can be pickled."""

    item: Item

    def __call__(self, t: int) -> Item:
        return self.item


class Drawing(NamedTuple):
    """The map on which a problem's numbered states lie. It changes how they are drawn, and not what they are called."""

    states: States  # the same states in the same order, by row and column
    moves: Mapping[str, str]  # by the name of an action, that of its move in MOVES


# Grid cells that a drawing marks, by role (such as "terminal", "exit" or "hole"): the states with that role.
Marks = Mapping[str, Ints]
