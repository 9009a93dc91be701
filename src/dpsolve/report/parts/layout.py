"""Where the states stand in a table or a figure: which variables are drawn, which are held, and which way is up."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from dpsolve.errors import InputError, Place, did_you_mean
from dpsolve.model.arrays import Ints
from dpsolve.model.problem import Problem
from dpsolve.model.spaces import MOVES, Axis, States
from dpsolve.report.names import level
from dpsolve.report.style import Style
lazy from dpsolve.analysis.moves import Move, moves_of

_MOVE_NAMES = {step: name for name, step in MOVES.items()}
_UP, _RIGHT = ("up", "north", "n", "u"), ("right", "east", "e", "r")


@dataclass(frozen=True, eq=False)
class Layout:
    """The states in view. With two free variables they form a grid, whose rows are the first; else a list.

    A grid is a map if its actions are moves, which are then drawn as arrows.
    """

    problem: Problem
    coordinates: States  # the problem's own, or the rows and columns of its drawing
    free: Mapping[int, Ints]  # by variable, in the order drawn: the places of the values that are drawn
    held: Mapping[int, int]  # by variable: the place of its one value
    moves: Mapping[str, str] | None = None  # on a map: by the name of an action, that of its move

    @classmethod
    def of(cls, problem: Problem | Layout, style: Style | None = None, most_axes: int | None = None) -> Layout:
        """The view that `style.axes` and `style.at` choose. Other variables are held as at the start, or midway."""
        if isinstance(problem, Layout):
            return problem
        style, coordinates = style or Style(), problem.drawing.states if problem.drawing else problem.states
        held = dict(_held(coordinates, name, value) for name, value in (style.at or {}).items())
        free = _chosen_axes(coordinates, style, held)[:most_axes]
        if others := [index for index in range(len(coordinates.axes)) if index not in (*free, *held)]:
            typical = coordinates.columns(np.array([len(coordinates) // 2 if problem.start is None else problem.start]))
            held |= {index: int(typical[index].codes[0]) for index in others}
        layout = cls(problem, coordinates, {index: np.arange(coordinates.shape[index]) for index in free}, held)
        if held and not len(layout.states):
            raise InputError(f"there is no state with {layout.where}", "Choose other values with --at.")
        return _as_map(layout) if layout.is_grid else layout

    @property
    def is_grid(self) -> bool:
        return len(self.free) == 2

    @property
    def is_map(self) -> bool:
        return self.moves is not None

    @property
    def has_rows_and_columns(self) -> bool:
        """Whether it is a map whose variables need no names."""
        return self.is_map and self.problem.kind != "system"

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.free.values()))

    @property
    def count(self) -> int:
        """The number of states in view."""
        is_everything = math.prod(self.shape) == math.prod(self.coordinates.shape)
        return len(self.coordinates if is_everything else self.states)

    @property
    def axes(self) -> list[Axis]:
        """The free variables, each with the values that are drawn."""
        every = self.coordinates.axes
        return [every[index]._replace(levels=every[index].levels[places]) for index, places in self.free.items()]

    @property
    def where(self) -> str:
        """The held variables, such as `c = 3`."""
        axes = self.coordinates.axes
        return ", ".join(f"{axes[i].name} = {level(axes[i].levels[place])}" for i, place in sorted(self.held.items()))

    @cached_property
    def box(self) -> Ints:
        """The state at each position, with an axis for each free variable; -1 where there is none."""
        places: dict[int, Any] = dict(zip(self.free, np.ix_(*self.free.values()), strict=True)) | dict(self.held)
        flat = np.asarray(np.ravel_multi_index([places[index] for index in sorted(places)], self.coordinates.shape))
        if (cells := self.coordinates.cells) is None:
            return flat
        found = np.searchsorted(cells, flat.astype(cells.dtype))
        return np.where(cells.take(found, mode="clip") == flat, found, -1)

    @cached_property
    def states(self) -> Ints:
        """Those in view, ascending."""
        return np.sort(self.box[self.box >= 0], kind="stable")

    def positions(self, states: Ints) -> list[Ints]:
        """Where these states stand along each free variable, of which no value may be left out."""
        columns = self.coordinates.columns(states)
        return [np.argsort(places)[columns[index].codes] for index, places in self.free.items()]

    def thinned(self, shape: tuple[int, int]) -> Layout:
        """A grid with at most so many rows and columns, evenly spread."""
        kept = zip(self.free.items(), shape, strict=True)
        return replace(self, free={index: places[evenly(len(places), most)] for (index, places), most in kept})


def evenly(count: int, most: int) -> Ints:
    """At most so many of the numbers below `count`, evenly spaced, with the first and the last."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.int64)


def _variable(states: States, name: str, option: str) -> int:
    names = [axis.name for axis in states.axes]
    if name not in names:
        hint = did_you_mean(name, names) or f"The state variables are {', '.join(names)}."
        raise InputError(f"there is no state variable '{name}'", hint, Place(option))
    return names.index(name)


def _chosen_axes(states: States, style: Style, held: Mapping[int, int]) -> list[int]:
    names = style.axes.replace(",", " ").split() if isinstance(style.axes, str) else style.axes
    chosen = [_variable(states, name, "--axes") for name in names or ()]
    if len(chosen) > 2 or len(set(chosen)) < len(chosen):
        raise InputError("a view has one variable, or two that differ", "For example: --axes a,b", Place("--axes"))
    if both := [states.axes[index].name for index in chosen if index in held]:
        raise InputError(f"'{both[0]}' cannot be both drawn and held", "Leave it out of --axes or --at.")
    if len(held) == len(states.axes):
        raise InputError("--at leaves no variable to draw", "The command 'explain' shows one state.")
    return chosen or [index for index in range(len(states.axes)) if index not in held]


def _held(states: States, name: str, value: Any) -> tuple[int, int]:
    """A variable and the place of its value. A continuous variable is held at the nearest point of its grid."""
    index = _variable(states, name, "--at")
    axis, text = states.axes[index], level(value).strip()
    if axis.has_names:
        names = list(map(level, axis.levels.tolist()))
        if text in names:
            return index, names.index(text)
        raise InputError(f"{name} has no value '{text}'", did_you_mean(text, names), Place("--at"))
    low, high = axis.levels.min(), axis.levels.max()
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    place = int(np.abs(axis.levels - number).argmin())
    if math.isclose(axis.levels[place], number, rel_tol=1e-5, abs_tol=1e-12) or (
        axis.continuous and low < number < high
    ):
        return index, place
    raise InputError(f"{name} has no value '{text}'", f"It runs from {level(low)} to {level(high)}.", Place("--at"))


def _as_map(layout: Layout) -> Layout:
    """The grid as a map, if it is one, turned so that north is up."""
    problem, (first, second) = layout.problem, layout.free
    if problem.kind == "grid" or problem.drawing:
        moves = problem.drawing.moves if problem.drawing else {name: name for name in MOVES}
        return replace(layout, free=dict(sorted(layout.free.items())), moves=moves)
    if not (found := moves_of(problem, first, second)):
        return layout
    down, right = _orientation(found, [axis.name.lower() for axis in layout.axes])
    free = {}
    for unit in (down, right):
        index = first if unit[0] else second
        free[index] = layout.free[index][:: unit.sum()]
    named = {",".join(map(level, action)): _MOVE_NAMES[int(down @ step), int(right @ step)] for action, step in found}
    return replace(layout, free=free, moves=named)


def _orientation(moves: list[Move], variables: list[str]) -> tuple[Ints, Ints]:
    """The steps of the two variables that go down and right on the page: by the actions' names, or the variables'."""
    steps = {str(action[0]).lower(): np.array(step) for action, step in moves}
    up, right = (next((steps[word] for word in words if word in steps), np.zeros(2, int)) for words in (_UP, _RIGHT))
    if abs(up).sum() == abs(right).sum() == 1 and up @ right == 0:
        return -up, right
    units = np.eye(2, dtype=int)
    if sorted(variables) == ["x", "y"]:
        return -units[variables.index("y")], units[variables.index("x")]
    return units[0], units[1]
