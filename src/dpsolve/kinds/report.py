"""The `report` block of a grid, a line or an mdp: named quantities whose long-run means are asked for."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from dpsolve import arithmetic
from dpsolve.io.located import Node, Text
from dpsolve.kinds.context import Context
from dpsolve.kinds.payoffs import PerState
from dpsolve.model.arrays import Floats, Ints
from dpsolve.model.mdp import NO_ACTION
from dpsolve.model.problem import Problem, Report
lazy from dpsolve.expr import Expression, parse


@dataclass(frozen=True, eq=False)
class _ByState:
    values: Floats

    def __call__(self, t: int, states: Ints, actions: Ints) -> Floats:
        return self.values[states]


@dataclass(frozen=True, eq=False)
class _OfStep:
    """A formula of the state, the action and the noise, whose mean is taken over the outcomes of a step."""

    expression: Expression
    scope: Mapping[str, Any]
    problem: Problem

    def __call__(self, t: int, states: Ints, actions: Ints) -> Floats:
        means, acting = np.zeros(len(states), arithmetic.dtype()), np.flatnonzero(actions != NO_ACTION)
        if not len(acting):
            return means
        outcomes = self.problem.outcomes(t, states[acting], actions[acting])
        state, action = states[acting][outcomes.origin], actions[acting][outcomes.origin]
        columns = [*self.problem.states.columns(state), *self.problem.actions(t, state, action), *outcomes.noise]
        labels = [level for column in columns for level in column.levels[:1000].tolist() if isinstance(level, str)]
        variables = {column.name: column.values for column in columns}
        words = [label for label in labels if label in self.expression.names]
        values = self.expression.evaluate({**{word: word for word in words}, **self.scope}, variables)
        if values.dtype == object and any(isinstance(value, str) for value in values):
            raise self.expression.tree.span.error("this gives a label where a number is needed")
        np.add.at(means, acting[outcomes.origin], outcomes.probability * arithmetic.decoded(values.astype(float)))
        return means


def read_reports(given: Mapping[Text, Node], problem: Problem, context: Context) -> dict[str, Report]:
    """Each is given by state as a payoff is, or is a formula that also uses `action` or the kind's noise."""
    states, mdp, reports = problem.states, problem.mdp, dict[str, Report]()
    of_step = {"action", "direction", "w"} - context.params.keys()
    for name, node in given.items():
        if isinstance(node, Text) and not of_step.isdisjoint(context.names(node)):
            report = _OfStep(parse(node, node.place), dict(context.scope), problem)
            reports[str(name)] = arithmetic.Using(arithmetic.table_in_force(), report)
            first = np.flatnonzero(mdp.action != NO_ACTION)[:1]
            report(0, mdp.state_of_pair[first], mdp.action[first])  # shows a wrong name now
        else:
            per_state = PerState(node, context, [axis.name for axis in states.axes])
            reports[str(name)] = _ByState(arithmetic.decoded(per_state.over(states, np.ones(len(states), bool))))
    return reports
