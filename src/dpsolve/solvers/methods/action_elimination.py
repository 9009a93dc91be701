"""The first phase of `auto`: modified policy iteration that sweeps only the actions that may still win.

It watches how fast the span of the change contracts, and gives way when solving equations would be quicker.
"""

from collections.abc import Generator
from math import inf, log
from typing import NamedTuple

import numpy as np

from dpsolve.model.arrays import Floats, offsets
from dpsolve.model.mdp import MDP
from dpsolve.model.options import Method
from dpsolve.model.submodels import packed
from dpsolve.operators.base import Backup
from dpsolve.operators.sparse import SparseOperator, backup, near_best, sweep
from dpsolve.solvers.iterates import Iterate

# Costs, in sweeps of one policy.
BUDGET = 700  # about that of solving a whole run of policies' equations, where moves stay near in memory
_IMPROVEMENT = 12
_BURST = 12  # sweeps between looks at the span


def sweep_while_fast(
    operator: SparseOperator, values: Floats, goal: float, scattered: bool
) -> Generator[Iterate, None, Floats]:
    """Goes on while the goal seems within the budget, and returns the last values."""
    spans: list[float] = []
    progress = _Progress(values, 0.0, 0.0, BUDGET * (4 if scattered else 1))
    while True:
        yield Iterate(Method.MODIFIED_POLICY_ITERATION, progress.values)
        greedy = operator.backup(progress.values)
        goal, spans = max(goal, greedy.rounding), [*spans[-3:], greedy.span]
        if greedy.span <= greedy.rounding or progress.budget <= 0:
            return progress.values
        if len(spans) > 3 and not scattered:  # news that spreads by a few states an improvement is slow too
            by_improvements = _steps_to(goal, spans[3], (spans[3] / spans[0]) ** (1 / 3)) * (_IMPROVEMENT + _BURST)
            if min(by_improvements, 2 * _steps_to(goal, spans[3], operator.gamma)) > progress.budget:
                return progress.values
        progress = _evaluate(operator.mdp, operator.gamma, greedy, goal, progress)


class _Progress(NamedTuple):
    values: Floats
    span: float  # of the last sweep's change
    rate: float  # at which that was contracting
    budget: float  # left


def _evaluate(mdp: MDP, gamma: float, greedy: Backup, goal: float, before: _Progress) -> _Progress:
    """Sweeps to the end among a few actions, far with a policy that has settled, and briefly with a passing one."""
    shortlist = _shortlist(mdp, gamma, greedy, greedy.span / 4, 2 * mdp.n_states)
    settled = shortlist or greedy.span < 2 * before.span
    mdp = shortlist or packed(mdp, greedy.policy)
    enough = goal if shortlist else max(goal, greedy.span * (0.01 if settled else 0.15))
    values, span, rate, budget = greedy.values, greedy.span, before.rate, before.budget - _IMPROVEMENT
    while True:
        burst = int(np.clip(_steps_to(enough, span, rate), 2, _BURST if rate > 0.5 else 4))
        for _ in range(burst - 1):
            values = sweep(mdp, gamma, values)
        swept = backup(mdp, gamma, values)
        rate = min((swept.span / span) ** (1 / burst), gamma)
        values, span, budget = swept.values, swept.span, budget - burst
        if burst > 4 and _steps_to(goal, span, rate) > max(budget / 2.5, 200):
            return _Progress(values, span, rate, 0)
        if span * rate <= enough or (burst > 4 and not settled) or budget <= 0:
            return _Progress(values, span, rate, budget)
        mdp = _shortlist(mdp, gamma, swept, span, mdp.n_pairs) or mdp


def _shortlist(mdp: MDP, gamma: float, greedy: Backup, margin: float, most: int) -> MDP | None:
    """The model with only the actions near the best. This is a guess: the next full backup has the last word."""
    if mdp.row_of_pair is not None or greedy.expected is None or mdp.longest_row < 8:
        return None
    near, counts = near_best(mdp, gamma, greedy, margin)
    return packed(mdp, np.flatnonzero(near), offsets(counts)) if counts.sum() < most else None


def _steps_to(goal: float, span: float, rate: float) -> float:
    if span <= goal or not rate:
        return 0
    return log(goal / span) / log(rate) if rate < 1 else inf
