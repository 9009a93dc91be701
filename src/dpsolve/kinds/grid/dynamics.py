"""Where a step on a grid leads, and what it pays."""

from typing import NamedTuple

import numpy as np

from dpsolve import arithmetic
from dpsolve.kinds.moves import StepPayoffs
from dpsolve.kinds.states import NO_STATE, state_at
from dpsolve.model.arrays import Bools, Floats, Ints, offsets, owners
from dpsolve.model.problem import Outcomes
from dpsolve.model.spaces import MOVES, Column, States

RESTART = -2  # as a destination: a state drawn from the start distribution
DIRECTIONS = {move: code for code, move in enumerate(MOVES.values())}  # by (down, right)
_NAMES = np.array(list(MOVES), object)
_DOWN, _RIGHT = np.array(list(MOVES.values())).T


class Geometry:
    """Where moves lead. The grid is framed by a ring of walls, so that an edge needs no test of its own."""

    def __init__(self, states: States, wind: Ints | None) -> None:
        self.rows, self.cols = states.shape
        self.wind = wind
        self.state_at = np.pad(state_at(states).reshape(states.shape), 1, constant_values=NO_STATE).ravel()
        self.position = np.flatnonzero(self.state_at >= 0)
        self.offset = _DOWN * (self.cols + 2) + _RIGHT

    def is_open(self, direction: int) -> Bools:
        return self.state_at[self.position + self.offset[direction]] >= 0

    def move(self, states: Ints, directions: Ints) -> tuple[Ints, Bools]:
        """The states reached, and whether by a bump. `directions` has a row for each of the states."""
        position = self.position[states, None]
        reached = self.state_at[position + self.offset[directions]]
        bumped = reached < 0
        if self.wind is not None:
            row, col = np.divmod(position, self.cols + 2)
            push = self.wind[col - 1]
            aimed_row, aimed_col = row + _DOWN[directions], col + _RIGHT[directions]
            to_row, to_col = np.clip(aimed_row - push, 1, self.rows), np.clip(aimed_col, 1, self.cols)
            reached = np.where(push == 0, reached, self.state_at[to_row * (self.cols + 2) + to_col])
            # Being blown against an edge is no bump. Moving into one is, unless the wind undoes the move.
            at_edge = ((aimed_row < 1) & (push >= 0)) | ((aimed_row > self.rows) & (push <= 0)) | (to_col != aimed_col)
            bumped = at_edge | ((reached < 0) & (directions != DIRECTIONS[0, 0]))
        return np.where(reached < 0, states[:, None], reached), bumped


class GridDynamics(NamedTuple):
    geometry: Geometry
    directions: Ints  # by action and way of slipping
    probabilities: Floats  # likewise; 0 where an action cannot slip that way
    payoffs: StepPayoffs
    jump: Ints | None  # per state: where a step that ends there lands
    departs: Bools  # per state: whether it is an exit or a teleport
    departure: Ints  # and if so, where each of its actions lands

    def outcomes(self, t: int, states: Ints, actions: Ints) -> Outcomes:
        directions, probabilities = self.directions.take(actions, axis=0), self.probabilities.take(actions, axis=0)
        reached, bumped = self.geometry.move(states, directions)
        payoff = self.payoffs.of(states, actions, reached, bumped)
        if self.jump is not None:
            reached = self.jump[reached]
        if len(leaving := np.flatnonzero(self.departs[states])):
            payoff = payoff.copy()
            step, move = self.payoffs.step[states[leaving]], self.payoffs.move[actions[leaving]]
            payoff[leaving, 0] = arithmetic.decoded(step) + arithmetic.decoded(move)
            reached[leaving, 0] = self.departure[states[leaving]]
            probabilities[leaving] = np.eye(1, probabilities.shape[1], dtype=int)
        origin = np.repeat(np.arange(len(states), dtype=np.int32), probabilities.shape[1])
        kept = slice(None) if probabilities.all() else np.flatnonzero(probabilities)
        noise = (Column("direction", _NAMES, directions.ravel()[kept]),) if probabilities.shape[1] > 1 else ()
        return Outcomes(origin[kept], probabilities.ravel()[kept], reached.ravel()[kept], payoff.ravel()[kept], noise)


class Restarting(NamedTuple):
    """A grid in which some steps land at the start, which is one of several states."""

    grid: GridDynamics
    starts: Ints
    probabilities: Floats

    def outcomes(self, t: int, states: Ints, actions: Ints) -> Outcomes:
        """Each outcome that restarts becomes one outcome for each start."""
        rows = self.grid.outcomes(t, states, actions)
        first = offsets(np.where(rows.next_state == RESTART, len(self.starts), 1))
        old = owners(first)
        which, restarts = np.arange(len(old)) - first[old], rows.next_state[old] == RESTART
        probability = rows.probability[old] * np.where(restarts, self.probabilities[which], 1)
        next_state = np.where(restarts, self.starts[which], rows.next_state[old])
        noise = tuple(column._replace(codes=column.codes[old]) for column in rows.noise)
        return Outcomes(rows.origin[old], probability, next_state, rows.payoff[old], noise)
