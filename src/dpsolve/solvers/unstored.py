"""What solving without the stored model needs besides a method: its infeasible states, and a way out if it fails."""

from math import inf

import numpy as np

from dpsolve.model.arrays import Floats
from dpsolve.model.criterion import CriterionName
from dpsolve.operators.implicit import OnTheFlyOperator
from dpsolve.solvers.iterates import Answer
lazy from dpsolve.solvers.infinite_horizon import Outcome

_NEEDS_THE_GRAPH = {
    CriterionName.AVERAGE: (
        "the bounds on the gain do not close. The best gain may differ from state to state, or the states mix slowly"
    ),
    CriterionName.TOTAL: "no bound was found. That needs every policy either to end or to lose without limit",
}


def find_infeasible_states(operator: OnTheFlyOperator, values: Floats) -> None:
    """Tells the operator the states from which every policy risks an infinite loss: the least fixed point of T's."""
    while not operator.backup(values).low > -inf:
        hopeless = np.flatnonzero(operator.backup(values).values == -inf)
        if not len(hopeless):
            return
        operator.infeasible, values = np.union1d(operator.infeasible, hopeless), values.copy()


def with_infeasible_states(operator: OnTheFlyOperator, outcome: Outcome) -> Outcome:
    def put(items: Floats | float | None, item: float) -> Floats | None:
        if items is None:
            return None
        items = np.broadcast_to(items, operator.n_states).copy()
        items[operator.infeasible] = item
        return items

    if not len(operator.infeasible):
        return outcome
    values, policy, bounds, gain, gain_bounds, *_ = outcome.answer
    answer = Answer(put(values, -inf), policy, put(bounds, 0), put(gain, -inf), put(gain_bounds, 0))  # type: ignore[arg-type]
    trace = [
        step._replace(iterate=step.iterate._replace(values=operator.masked(step.iterate.values)))
        for step in outcome.run.trace
    ]
    return outcome._replace(answer=answer, run=outcome.run._replace(trace=trace))


def failure(criterion: CriterionName) -> str | None:
    if criterion not in _NEEDS_THE_GRAPH:
        return None
    return (
        f"without the stored model, {_NEEDS_THE_GRAPH[criterion]}. "
        "Use --operator sparse if the model fits in memory, or a gamma below 1."
    )
