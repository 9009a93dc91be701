"""The part of a Q-value that needs no noise: the reward of each pair, as tables or as a formula."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dpsolve.expr.values import Array, Value
from dpsolve.kinds.system.elimination.axes import Axis, Variables, as_value
from dpsolve.kinds.system.elimination.intervals import Interval, enclose
from dpsolve.kinds.system.elimination.schedule import variables_of
from dpsolve.kinds.system.formulas import System
from dpsolve.kinds.system.grouping import blocks
from dpsolve.kinds.system.pairs import Pairs
from dpsolve.kinds.system.terms import Level, Term, below, evaluate, formula, frontier, or_nan
from dpsolve.model.arrays import Floats, Ints
from dpsolve.model.factored import Tables


class Rewards(NamedTuple):
    """The summands of the reward that need no noise."""

    of_state: Term | None
    of_pair: list[Term]  # each uses other state variables; the first is -inf where the action is not offered


def split_rewards(system: System, summands: Sequence[Term]) -> Rewards:
    span = system.time.span
    offered = formula("1 > 0", span)
    for condition in [*(formula("a < n", span, a=a.digit, n=a.size) for a in system.actions), system.require]:
        offered = formula("a and b", span, a=offered, b=condition) if condition else offered
    first = _state_variables(system, offered)
    sums: dict[tuple[Term, ...] | None, Term] = {first: formula("0", span)}
    for term in summands:
        key = (_state_variables(system, term) or first) if term.level == Level.ACTION else None
        sums[key] = formula("a + b", span, a=sums[key], b=term) if key in sums else term
    sums[first] = formula("x if offered else -inf", span, x=sums[first], offered=offered)
    return Rewards(sums.pop(None, None), list(sums.values()))


def _state_variables(system: System, term: Term) -> tuple[Term, ...]:
    return tuple(each for each in variables_of(system, [term]) if each.level == Level.STATE)


def state_parts(term: Term) -> list[Term]:
    """All that a function of the pair needs to know of the state."""
    return frontier([term], lambda part: part.level == Level.STATE)


class Tabulator:
    """Makes functions of the acting states, which are listed in the order of the slices, and of the action codes."""

    def __init__(self, variables: Variables, states: Pairs) -> None:
        self.variables, self.system, self.states = variables, variables.system, states
        self.digits = [action.digit for action in self.system.actions]
        self.n_actions = math.prod(variables.shape(self.digits))
        cells = states.states.cells
        self.cells = states.state if cells is None else cells[states.state]

    def per_state(self, table: Array, used: Sequence[Term]) -> Array:
        """From an item for each combination of some state variables."""
        shape = [len(state.levels) if state.term in used else 1 for state in self.system.states]
        return np.broadcast_to(table.reshape(shape), self.states.states.shape).ravel()[self.cells]

    def per_action(self, table: Array, used: Sequence[Term]) -> Array:
        """Rows over the action codes, from a table whose last axes are some of the digits."""
        radices = self.variables.shape(self.digits)
        shape = [radix if digit in used else 1 for digit, radix in zip(self.digits, radices, strict=True)]
        table = table.reshape(-1, *shape)
        return np.broadcast_to(table, (len(table), *radices)).reshape(len(table), -1)

    def of_state(self, term: Term) -> Floats:
        if self.system.state_number in term.uses:
            parts = (or_nan(self.states[block].values([term])[0]) for block in blocks(len(self.states)))
            return np.concatenate(list(parts), dtype=float)
        used = variables_of(self.system, [term])
        return self.per_state(self.variables.tabulate(term, used).astype(float, copy=False), used)

    def classes(self, term: Term) -> tuple[Axis, Ints | None]:
        """The states that a function of the pair cannot tell apart, and the class of each; None if there is one."""
        if not (parts := state_parts(term)):
            return Axis({}, None, 1, 1), None
        axis, position = self.variables.distinct(parts)
        return axis, self.per_state(position, variables_of(self.system, parts))

    def rows(self, term: Term) -> tuple[Floats, Ints | None]:
        classes, row = self.classes(term)
        table = self.variables.over(term, [classes, *self.variables.axes(self.digits)])
        return table.astype(float, copy=False).reshape(classes.listed, -1), row


def stacked(tables: Sequence[tuple[Array, Ints | None]]) -> Tables:
    """From tables with a row for each class of states, and the class of each state."""
    count = max(len(row) if row is not None else 0 for _, row in tables)
    rows, first = np.zeros((count, len(tables)), np.int32), 0
    for number, (table, row) in enumerate(tables):
        rows[:, number] = first if row is None else row + first
        first += len(table)
    return Tables(np.concatenate([table for table, _ in tables], axis=None), rows.ravel(), len(tables))


class Formula:
    """A `RewardFormula`. The parts that use only the state, or only the action, are worked out once."""

    def __init__(self, tabulator: Tabulator, summands: Sequence[Term]) -> None:
        term, variables = summands[0], tabulator.variables
        for other in summands[1:]:
            term = formula("a + b if a > -inf else a", term.span, a=term, b=other)
        self.term, self.now = term, variables.now
        self.of_state = {part: tabulator.of_state(part) for part in state_parts(term)}
        own = {*tabulator.digits, tabulator.system.time}
        self.of_action = {
            part: variables.tabulate(part, tabulator.digits).ravel().astype(float)
            for part in frontier([term], lambda part: part.uses <= own)
        }
        terms = below([term], {*self.of_state, *self.of_action})
        fixed = [part for part in terms if part.level <= Level.TIME]
        self.fixed = {part: _point(value) for part, value in zip(fixed, evaluate(fixed, self.now), strict=True)}
        self.mixed = [part for part in terms if part.level > Level.TIME]
        self._ranges: dict[int, dict[Term, Interval]] = {}

    def exactly(self, states: Ints, actions: Ints) -> Floats:
        known = {part: as_value(part, column[states, None]) for part, column in self.of_state.items()}
        known |= {part: as_value(part, column.take(actions)) for part, column in self.of_action.items()}
        return or_nan(evaluate([self.term], {**self.now, **known})[0])

    def at_most(self, states: Ints, width: int, ranges: Ints) -> Floats:
        if width not in self._ranges:
            self._ranges[width] = {part: _extremes(column, width) for part, column in self.of_action.items()}
        known = self.fixed | {part: (column[states, None],) * 2 for part, column in self.of_state.items()}
        known |= {part: (low.take(ranges), high.take(ranges)) for part, (low, high) in self._ranges[width].items()}
        return enclose(self.mixed, known)[1] if self.mixed else known[self.term][1]


def _point(value: Value) -> Interval:
    return (np.asarray(or_nan(value), float),) * 2


def _extremes(column: Floats, width: int) -> Interval:
    starts = np.arange(0, len(column), width)
    return np.minimum.reduceat(column, starts), np.maximum.reduceat(column, starts)
