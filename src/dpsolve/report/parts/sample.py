"""The states that a page shows: all of them, or an even spread of a problem too large to draw."""

from typing import NamedTuple

import numpy as np

from dpsolve.model.arrays import Floats, Ints
from dpsolve.model.problem import Problem
from dpsolve.model.solution import Decisions
from dpsolve.model.spaces import DRAWABLE_STATES
from dpsolve.report.document import Cell, Panels, Table
from dpsolve.report.parts.layout import Layout, evenly
from dpsolve.report.parts.tables import Layer, action_cells, by_state, policy_cells, value_cells
from dpsolve.report.style import Style

GRID_SHAPE = (9, 7)
LIST_LENGTH = 15


class Sample(NamedTuple):
    layout: Layout
    states: Ints  # ascending
    whole: bool  # they are all the states in view

    @classmethod
    def of(
        cls, problem: Problem, style: Style, shape: tuple[int, int] = GRID_SHAPE, length: int = LIST_LENGTH
    ) -> Sample:
        """Of too many states, a grid keeps this shape and a list this length."""
        layout = Layout.of(problem, style)
        if layout.count <= DRAWABLE_STATES or style.full:
            return cls(layout, layout.states, True)
        if layout.is_grid:
            layout = layout.thinned(shape)
            return cls(layout, layout.states, False)
        places = evenly(layout.count, length)
        return cls(layout, layout.states[places] if layout.held else places, False)

    @property
    def problem(self) -> Problem:
        return self.layout.problem

    @property
    def remark(self) -> str:
        """What a heading adds if not every state is shown."""
        return (f", where {self.layout.where}" if self.layout.held else "") + ("" if self.whole else " (a sample)")

    def policy(self, decisions: Decisions) -> list[Cell]:
        """Ties are left out of a sample, since finding them costs a backup of the whole model."""
        if self.whole:
            return policy_cells(self.layout, decisions, self.states)
        return action_cells(self.layout, decisions.t, decisions.action, self.states)

    def values(self, title: str, values: Floats, style: Style, noise: Floats | float) -> Layer:
        """A layer from a number for every state of the problem, whose error is at most `noise`."""
        shown = values[self.states]
        noise = noise[self.states] if isinstance(noise, np.ndarray) else noise
        return Layer(title, value_cells(shown, style.numbers(shown, noise=noise)))

    def tables(self, layers: list[Layer]) -> Table | Panels:
        return by_state(self.layout, layers, None if self.layout.is_grid else self.states)
