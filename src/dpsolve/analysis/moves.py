"""Finds whether two variables of a system move as a position on a map does, and which way each action goes."""

from typing import NamedTuple

import numpy as np

from dpsolve.analysis.lookahead import offered_actions
from dpsolve.model.arrays import Floats, Ints
from dpsolve.model.problem import ENDED, Problem
from dpsolve.model.spaces import Column

PROBED_STATES = 150
MOST_ACTIONS = 12
LONGEST_STEP = 3  # a longer one is a jump, such as a return to the start, and says nothing of the action's direction
LEAST_DRIFT = 0.15  # cells per step: a move that slips two times in three, and is often blocked, still makes this

Step = tuple[int, int]
COMPASS = {(-1, 0), (1, 0), (0, -1), (0, 1)}


class Move(NamedTuple):
    action: tuple[object, ...]  # the value of each action variable
    step: Step  # the change of the two variables, in places along their lists of values


def moves_of(problem: Problem, first: int, second: int) -> list[Move]:
    """The actions that move these two state variables, or that stay; none unless they are the moves of a map.

    An action's direction is that of its mean step. The directions must differ, and include all four of the compass.
    """
    axes = problem.states.axes[first], problem.states.axes[second]
    if problem.sample or problem.criterion.horizon == 0 or any(axis.continuous for axis in axes):
        return []
    count = len(problem.states)
    probed = np.arange(count)
    if count > PROBED_STATES:  # multiples of the golden ratio fall into step with no row length
        probed = np.array(sorted({int(count * (n * 0.6180339887 % 1)) for n in range(PROBED_STATES)}))
    states, codes = offered_actions(problem, 0, probed)
    if not 0 < len(states) <= MOST_ACTIONS * len(probed):
        return []
    columns = problem.actions(0, states, codes)
    numbers: dict[tuple[object, ...], int] = {}
    rows = zip(*(column.values.tolist() for column in columns), strict=True)
    action = np.array([numbers.setdefault(row, len(numbers)) for row in rows])
    if not len(COMPASS) <= len(numbers) <= MOST_ACTIONS or (len(columns) > 1 and not all(map(_is_signed, columns))):
        return []
    drift, stays = _mean_steps(problem, states, codes, action, [first, second])
    for wind in (0.0, drift.mean(axis=0)):
        steps = list(map(_direction, drift - wind))
        moving = [step for step in steps if step != (0, 0)]
        if len(set(moving)) == len(moving) and set(moving) >= COMPASS:
            found = zip(numbers, steps, stays.tolist(), strict=True)
            return [Move(name, step) for name, step, still in found if step != (0, 0) or still]
    return []


def _is_signed(column: Column) -> bool:
    """Two action variables are a step only as dx and dy are. Two order quantities also shift a state every way."""
    return column.levels.dtype.kind in "if" and bool(column.values.min() < 0)


def _mean_steps(problem: Problem, states: Ints, codes: Ints, action: Ints, axes: list[int]) -> tuple[Floats, Floats]:
    """For each numbered action: its mean step in the two variables, and whether it always leaves the state as it is."""
    listed = problem.outcomes(0, states, codes)
    origin, of_action = states[listed.origin], action[listed.origin]
    reached = np.where(listed.next_state == ENDED, origin, listed.next_state)
    here, there = problem.states.columns(origin), problem.states.columns(reached)
    steps = np.array([there[axis].codes - here[axis].codes for axis in axes])
    weight = np.asarray(listed.probability, float) * (np.abs(steps).max(axis=0) <= LONGEST_STEP)
    total = np.maximum(np.bincount(of_action, weight), 1e-300)
    drift = np.array([np.bincount(of_action, weight * step) / total for step in steps]).T
    return drift, np.bincount(of_action, listed.next_state != origin) == 0


def _direction(drift: Floats) -> Step:
    """The nearest of the eight directions, or (0, 0)."""
    size = np.abs(drift).max()
    first, second = np.round(drift / size).astype(int).tolist() if size >= LEAST_DRIFT else (0, 0)
    return first, second
