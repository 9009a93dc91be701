"""The states that a page shows: all of them, or an even spread of a problem too large to draw."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dpsolve.model.arrays import Floats, Ints
from dpsolve.model.problem import Problem
from dpsolve.model.solution import Decisions
from dpsolve.model.spaces import States
from dpsolve.report.document import Cell, Panels, Table
from dpsolve.report.parts.tables import Layer, action_cells, by_state, is_grid, policy_cells, value_cells
from dpsolve.report.style import Style

GRID_SHAPE = (9, 7)
LIST_LENGTH = 15


class Sample(NamedTuple):
    problem: Problem
    states: Ints
    layout: Problem  # the problem with only the rows and columns of the sample, for drawing grids

    @classmethod
    def of(cls, problem: Problem, style: Style) -> Sample:
        every = problem.states
        if problem.drawable or style.full:
            return cls(problem, np.arange(len(every)), problem)
        if not is_grid(problem):
            return cls(problem, _spread(len(every), LIST_LENGTH), problem)
        down, across = map(_spread, every.shape, GRID_SHAPE, strict=True)
        cells = (down[:, None] * every.shape[1] + across).ravel()
        states, kept = cells, None
        if every.cells is not None:
            states = np.searchsorted(every.cells, cells.astype(every.cells.dtype))
            kept = np.flatnonzero(every.cells.take(states, mode="clip") == cells)
            states = states[kept]
        axes = (axis._replace(levels=axis.levels[at]) for axis, at in zip(every.axes, (down, across), strict=True))
        return cls(problem, states, replace(problem, states=States(tuple(axes), kept)))

    @property
    def whole(self) -> bool:
        return len(self.states) == len(self.problem.states)

    @property
    def remark(self) -> str:
        """What a heading adds if not every state is shown."""
        return "" if self.whole else " (a sample)"

    def policy(self, decisions: Decisions) -> list[Cell]:
        """Ties are left out of a sample, since finding them costs a backup of the whole model."""
        if self.whole:
            return policy_cells(self.problem, decisions)
        return action_cells(self.problem, decisions.t, decisions.action, self.states)

    def values(self, title: str, values: Floats, style: Style, noise: Floats | float) -> Layer:
        """A layer from a number for every state of the problem, whose error is at most `noise`."""
        shown = values[self.states]
        noise = noise[self.states] if isinstance(noise, np.ndarray) else noise
        return Layer(title, value_cells(shown, style.numbers(shown, noise=noise)))

    def tables(self, layers: list[Layer]) -> Table | Panels:
        return by_state(self.layout, layers, None if is_grid(self.problem) else self.states)


def _spread(count: int, most: int) -> Ints:
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.int64)
