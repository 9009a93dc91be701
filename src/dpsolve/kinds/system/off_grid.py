"""A system between the points of its grid: its true steps, and the best action by one lookahead.

The lookahead is that of the discretised model, made from the point itself: the next states are interpolated on the
grid (Bertsekas, "Dynamic Programming and Optimal Control", volume 1, chapter 6, one-step lookahead).
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
lazy from numpy.random import Generator

from dpsolve.errors import InputError, NoAnswerError, Place, did_you_mean
from dpsolve.expr import parse
from dpsolve.expr.values import Value
from dpsolve.io.located import Node
from dpsolve.kinds.states import state_numbers
from dpsolve.kinds.system.domains import StateVariable
from dpsolve.kinds.system.expansion import Batch, Expansion
from dpsolve.kinds.system.factors import Factor
from dpsolve.kinds.system.grouping import blocks
from dpsolve.kinds.system.outcomes import column, raise_payoff_error
from dpsolve.kinds.system.pairs import Pairs, offered
from dpsolve.kinds.system.rewards import means
from dpsolve.kinds.system.stages import Stages
from dpsolve.kinds.system.terms import Known, Term
from dpsolve.model.arrays import Bools, Floats, Ints, owners
from dpsolve.model.off_grid import Move
from dpsolve.model.spaces import Column

TIE = 1e-12  # Q-values this close, relative to their size, are equal, and the first action is taken
OVERSHOOT = 1e-6  # of a variable's range: a point so little beyond it, as in single precision, is at its end


@dataclass(frozen=True, eq=False)
class _Points(Pairs):
    """Pairs whose `state` is a row of `points`."""

    points: Floats = field(kw_only=True)

    def _state_variables(self, states: Ints, parts: list[Term]) -> Known:
        system, rows = self.system, self.points[states]
        known = {v.term: Value(rows[:, i], labelled=v.term.value.labelled) for i, v in enumerate(system.states)}
        if any(system.state_number in part.uses for part in parts):  # a table by state gives its nearest entry
            state, weight = _corners(self, rows)
            known[system.state_number] = Value(1.0 * state[np.arange(len(rows)), weight.argmax(axis=1)])
        return known


def _corners(grid: Pairs, points: Floats) -> tuple[Ints, Floats]:
    """For each point, the states around it and their weights in multilinear interpolation. Excluded ones have none."""
    variables = grid.system.states
    staying = Factor(grid.system, [variable.term for variable in variables], range(len(variables)), None)
    batch = Batch(np.arange(len(points)), np.ones((len(points), 1)), [Value(x[:, None]) for x in points.T], [])
    cell, weight, *_ = staying.arrivals(batch)
    state = state_numbers(grid.states, cell[:, 0])
    return np.maximum(state, 0), weight[:, 0] * (state >= 0)


class OffGridSystem:
    """The `TrueDynamics` of a system. `final` is the formula of its final payoff, if it has one.

    `start` is the state nearest to the file's start, and `written` its continuous variables before that rounding.
    """

    def __init__(self, stages: Stages, start: int | None, written: Mapping[int, float], final: Node | None) -> None:
        self.stages, self.system, self.final = stages, stages.system, final
        self.start = None if start is None else self.grid_points(np.array([start]))[0].astype(float)
        if self.start is not None:
            self.start[list(written)] = list(written.values())

    @property
    def has_noise(self) -> bool:
        return bool(self.system.noise)

    def point(self, given: Any, option: str) -> Floats:
        variables, place = self.system.states, Place(option)
        names = [str(variable.name) for variable in variables]
        if isinstance(given, str):
            items = [item.strip() for item in given.strip("()[] ").split(",")] if len(names) > 1 else [given.strip()]
            pairs = [item.partition("=") for item in items]
            given = {name.strip(): value.strip() for name, _, value in pairs} if "=" in given else items
        if isinstance(given, Mapping):
            given = [given[name] for name in names] if given.keys() == set(names) else []
        values = np.array(given, object).ravel().tolist()
        if len(values) != len(names):
            raise InputError(f"a state is written as [{', '.join(names)}]", "", place)
        point = np.array([self._coordinate(*pair, place) for pair in zip(variables, values, strict=True)])
        if self.system.exclude and self._at(0, point[None]).checked(self.system.exclude)[0]:
            raise InputError(f"{self._at(0, point[None]).describe(0)} is no state: it is excluded", "", place)
        return point

    def grid_points(self, states: Ints) -> Floats:
        positions = self.stages.acting.states.columns(states)
        return np.column_stack([v.levels[at.codes] for v, at in zip(self.system.states, positions, strict=True)])

    def columns(self, points: Floats) -> list[Column]:
        return [column(v.name, x, v.continuous, v.codes) for v, x in zip(self.system.states, points.T, strict=True)]

    def is_terminal(self, points: Floats) -> Bools:
        terminal = self.system.terminal
        return self._at(0, points).everywhere(terminal).astype(bool) if terminal else np.zeros(len(points), bool)

    def interpolated(self, values: Floats, points: Floats) -> Floats:
        state, weight = _corners(self.stages.acting, points)
        return np.asarray((weight * np.where(weight > 0, values[state], 0)).sum(axis=1) / weight.sum(axis=1))

    def final_payoffs(self, on_grid: Floats, points: Floats) -> Floats:
        if self.final is None:
            return self.interpolated(on_grid, points)
        horizon = self.system.context.criterion.horizon or 0
        return self._at(horizon, points).everywhere(self.system.names.number(self.final)).astype(float)

    def best_actions(self, t: int, points: Floats, later: Floats) -> list[Column]:
        return self._actions(self._best(t, points, later))

    def move(self, t: int, points: Floats, later: Floats, generator: Generator) -> Move:
        pairs, system, n = self._best(t, points, later), self.system, len(self.system.states)
        drawn = [
            [np.broadcast_to(value.data, batch.probability.shape)[:, 0] for value in (*batch.values, *batch.noise)]
            for batch in self._step.batches(pairs, 1, generator)
        ]
        payoff, *values = map(np.concatenate, zip(*drawn, strict=True))
        ended = values[n].astype(bool) if system.end else np.zeros(len(points), bool)
        draws = dict(zip(self._step.noise, values[n + bool(system.end) :], strict=True))
        noise = [column(w.name, draws[w], w.continuous, system.names.codes) for w in system.noise if w in draws]
        reached = np.where(ended[:, None], points, np.column_stack(values[:n]))
        for index, variable in enumerate(system.states):
            if not variable.continuous:  # 3 - 1e-16 is 3
                reached[:, index] = variable.levels[variable.locate(reached[:, index]).point]
        return Move(self._actions(pairs), noise, payoff.astype(float), reached, ended)

    @cached_property
    def _step(self) -> Expansion:
        return Expansion(self.system, [self.stages.payoff, *self.stages.whole.roots], detail=True, merge=False)

    def _at(self, t: int, points: Floats) -> _Points:
        rows = np.arange(len(points), dtype=np.int32)
        return _Points(self.system, self.stages.acting.states, t, rows, points=points)

    def _best(self, t: int, points: Floats, later: Floats) -> Pairs:
        """The pair with the best Q-value at each point."""
        here, worth = self._at(t, points), np.append(self.stages.sign * later, 0.0)  # the last is that of ending
        parts = [self._greedy(here[block], worth) for block in blocks(len(points), 16)]
        return replace(here, digits=tuple(map(np.concatenate, zip(*(part.digits for part in parts), strict=True))))

    def _greedy(self, here: Pairs, worth: Floats) -> Pairs:
        stages, pairs = self.stages, offered(here, self.system.require)
        q = np.zeros(0)
        if len(pairs):
            q = stages.sign * stages.expectation.over(pairs, lambda part: means(part, pairs, None))[0]
            pairs, q = pairs[q != -np.inf], q[q != -np.inf]
        if len(pairs):
            within, rows = stages.rows(pairs, every_pair=False)
            pairs, q = (pairs, q) if within is None else (pairs[within], q[within])
            if not np.isfinite(q).all():
                raise_payoff_error(pairs[[np.isfinite(q).argmin()]], stages.payoff, stages.sign)
            cell, probability = rows.cell[: rows.start[-1]], rows.probability[: rows.start[-1]]
            ahead = np.bincount(owners(rows.start), probability * np.where(probability > 0, worth[cell], 0))
            q = q + (ahead if rows.of_pair is None else ahead[rows.of_pair])
        if (stuck := ~np.isin(here.state, pairs.state)).any():
            raise NoAnswerError(f"No action is allowed at the point {here.describe(int(stuck.argmax()))}.")
        first = np.searchsorted(pairs.state, here.state)
        best = np.maximum.reduceat(q, first)
        good = np.flatnonzero(q >= (best - TIE * abs(best))[pairs.state - here.state[0]])
        return pairs[good[np.searchsorted(good, first)]]

    def _actions(self, pairs: Pairs) -> list[Column]:
        codes = self.system.names.codes
        return [column(a.name, pairs.everywhere(a.value), a.continuous, codes) for a in self.system.actions]

    def _coordinate(self, variable: StateVariable, given: Any, place: Place) -> float:
        if variable.term.value.labelled:
            known = {variable.codes.show(level): float(level) for level in variable.levels}
            if (label := str(given).removesuffix(".0")) not in known:
                raise InputError(f"unknown {variable.name} '{given}'", did_you_mean(given, known), place)
            return known[label]
        try:
            value = float(parse(given, place).evaluate(self.system.context.scope) if isinstance(given, str) else given)
        except TypeError:
            raise InputError(f"{variable.name} must be a number, not {given!r}", "", place) from None
        if variable.matrix is not None and math.isfinite(value):  # an autoregression is known only at its points
            return float(variable.points[abs(variable.points - value).argmin()])
        low, high = float(variable.points.min()), float(variable.points.max())
        if variable.wrap and math.isfinite(value):
            value = low + (value - low) % (high - low)
        elif variable.continuous and (
            self.system.spec.outside == "clip" or abs(value - np.clip(value, low, high)) <= OVERSHOOT * (high - low)
        ):
            value = float(np.clip(value, low, high))
        position = variable.locate(np.array([value]))
        if np.any(position.beyond) or np.any(position.between):
            raise InputError(f"{value:.10g} is outside the domain of '{variable.name}', {variable}", "", place)
        return value if variable.continuous else float(variable.levels[position.point[0]])
