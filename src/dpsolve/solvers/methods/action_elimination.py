"""Modified policy iteration with action elimination (Puterman, Markov Decision Processes, 6.5 and 6.7).

The order is adaptive: a policy is swept for as long as the span of the change says that it is worth it. The elimination
is a guess, not Puterman's safe test, and lasts only until the next full backup.
"""

from collections.abc import Generator
from math import inf, log
from typing import NamedTuple

import numpy as np

from dpsolve.model.arrays import Floats, Ints
from dpsolve.model.mdp import MDP
from dpsolve.model.options import Method
from dpsolve.model.submodels import packed
from dpsolve.operators.base import forget_last_backup
from dpsolve.operators.sparse import SparseOperator, near_best, sweep
from dpsolve.solvers import tuning
from dpsolve.solvers.iterates import Iterate


class _Progress(NamedTuple):
    values: Floats
    span: float  # of the last sweep's change
    rate: float  # at which that was contracting
    budget: float  # the sweeps that are left


def modified_policy_iteration_while_fast(
    operator: SparseOperator, values: Floats, goal: float, long_paths: bool
) -> Generator[Iterate, None, Floats]:
    """Yields iterates while a span of `goal` seems within the budget, and returns the last values."""
    progress, previous_span = _Progress(values, 0.0, 0.0, tuning.SWEEP_BUDGET), inf
    while True:
        yield Iterate(Method.MODIFIED_POLICY_ITERATION, progress.values)
        span, rounding = operator.backup(progress.values).span, operator.backup(progress.values).rounding
        is_creeping = long_paths and span > tuning.CREEPING * previous_span
        if span <= rounding or progress.budget <= 0 or is_creeping:
            return progress.values
        progress, previous_span = _evaluate(operator, progress, max(goal, rounding)), span


def _evaluate(operator: SparseOperator, before: _Progress, goal: float) -> _Progress:
    """Sweeps to the goal if few actions are left, far if the policy has settled, and otherwise briefly."""
    mdp, gamma, greedy = operator.mdp, operator.gamma, operator.backup(before.values)
    rivals = _rivals(operator, before.values)
    improving_is_dear = mdp.n_pairs > tuning.MANY_ACTIONS * mdp.n_states
    is_brief = rivals is None and not improving_is_dear and greedy.span >= 2 * before.span
    reduction = 0 if rivals is not None else tuning.BRIEF_REDUCTION if is_brief else tuning.FAR_REDUCTION
    enough = max(goal, reduction * greedy.span)

    greedy = greedy._replace(expected=None)
    forget_last_backup(operator)
    remaining = _RemainingActions(mdp, greedy.policy, np.empty(0, np.int32) if rivals is None else rivals)
    values, span, rate, budget = greedy.values, greedy.span, before.rate, before.budget - tuning.IMPROVEMENT_COST
    while True:
        count = int(
            np.clip(steps_to(enough, span, rate), 2, 8 if rate > 0.5 else 4)
        )  # before the next look at the span
        for _ in range(count):
            previous, values = values, remaining.sweep(gamma, values)
        previous_span, span = span, float(np.ptp(values - previous))
        rate, budget = min((span / previous_span) ** (1 / count), gamma), budget - count
        is_slow = count > 4
        if is_slow and steps_to(goal, span, rate) > max(budget, tuning.SWEEP_BUDGET / 3):
            budget = 0
        if span * rate <= enough or (is_slow and is_brief) or budget <= 0:
            return _Progress(values, span, rate, budget)


class _RemainingActions:
    """A policy's pairs and their rivals, with their rows packed together in memory."""

    def __init__(self, mdp: MDP, policy: Ints, rivals: Ints) -> None:
        self.rows = packed(mdp, np.concatenate([policy, rivals], dtype=np.int32))
        self.state_of_rival = np.searchsorted(mdp.first_pair, rivals, "right") - 1

    def sweep(self, gamma: float, values: Floats) -> Floats:
        best, of_rivals = np.split(sweep(self.rows, gamma, values), [len(values)])
        np.maximum.at(best, self.state_of_rival, of_rivals)
        return best


def _rivals(operator: SparseOperator, values: Floats) -> Ints | None:
    """The other pairs that are near the best. None if they are too many, or if backups are too cheap to bother."""
    mdp, greedy = operator.mdp, operator.backup(values)
    if mdp.row_of_pair is not None or greedy.expected is None or mdp.longest_row < tuning.LONG_ROW:
        return None
    near, counts = near_best(mdp, operator.gamma, greedy, tuning.ELIMINATION_MARGIN * greedy.span)
    if counts.sum() > tuning.MOST_REMAINING_ACTIONS * mdp.n_states:
        return None
    near[greedy.policy] = False
    return np.flatnonzero(near)


def steps_to(goal: float, error: float, rate: float) -> float:
    """How many contractions by `rate` take an error down to the goal."""
    if error <= goal or not rate:
        return 0
    return log(goal / error) / log(rate) if rate < 1 and goal else inf
