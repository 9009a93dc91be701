"""Inexact policy iteration for a model that is not stored (Puterman, Markov Decision Processes, 6.5 and 8.7).

Each greedy policy is evaluated only until its residual is a fraction of the Bellman residual, by applying its operator.
All the equations are solved up to a constant, which no policy depends on and which the certificates supply.
"""

from itertools import count
from math import inf

import numpy as np

from dpsolve.model.arrays import EPS, Floats
from dpsolve.model.options import Method
from dpsolve.operators.base import Backup, BellmanOperator
from dpsolve.operators.implicit import OnTheFlyOperator
from dpsolve.solvers import tuning
from dpsolve.solvers.iterates import Iterate, Iterates
from dpsolve.solvers.methods.policy_iteration import EVALUATION_SWEEPS

_ROUNDING, _DIVERGED = 16 * EPS, 1e6


def inexact_policy_iteration(
    operator: BellmanOperator, values: Floats, average: bool, enough: float, most_sweeps: float = inf
) -> Iterates:
    """Yields the values before each exact backup, until it has used up its sweeps or they have ceased to help.

    No policy is evaluated beyond a residual whose span is `enough`.
    """
    evaluator, least, improved = _Evaluator(operator, average), inf, 0
    for k in count():
        if average and k:
            values = values - values[0]
        greedy = operator.backup(values)
        gain = np.broadcast_to((greedy.low + greedy.high) / 2, len(values)) if average else None
        yield Iterate(Method.MODIFIED_POLICY_ITERATION, values, gain=gain)
        if operator.gamma == 1:
            # Shortest paths are settled a few states at a time, which shows in the mean residual alone.
            residual = greedy.span if average else float(np.abs(greedy.values - values).mean())
            if residual < (1 - (0.01 if average else 1e-6)) * least:
                least, improved = residual, k
            if k > improved + tuning.FRUITLESS_POLICIES:
                return
        if evaluator.sweeps > most_sweeps:
            return
        values = evaluator.values(greedy, enough)
        if isinstance(operator, OnTheFlyOperator) and operator.can_search:
            values = _by_local_search(operator, evaluator, values)


def _by_local_search(operator: OnTheFlyOperator, evaluator: _Evaluator, values: Floats) -> Floats:
    """Improves on the values until only rounding is left, since neighbouring actions may differ by very little."""
    for _ in range(tuning.MOST_SEARCHES):
        found = operator.search(values)
        if not found.rounding < found.span < inf:
            break
        values = evaluator.values(found, 0.0)
    return values


class _Evaluator:
    """Evaluates greedy policies: by plain sweeps while they contract quickly, and then by Anderson acceleration."""

    def __init__(self, operator: BellmanOperator, average: bool) -> None:
        self.operator, self.average, self.sweeps = operator, average, 0
        self._plain_until = tuning.SWEEPS_BEFORE_ANDERSON * (operator.n_states > tuning.ANDERSON_STATES)
        self._is_damped = False  # by the aperiodicity transformation

    def values(self, greedy: Backup, enough: float) -> Floats:
        of_policy, values, span = self.operator.for_policy(greedy.policy), greedy.values, inf
        target = max(tuning.FORCING * greedy.span, enough, greedy.rounding / 2)
        stays_plain = self.sweeps < self._plain_until
        most = min(tuning.PLAIN_SWEEPS + self.sweeps / 8, EVALUATION_SWEEPS) if stays_plain else inf
        for done in count(1):
            swept = of_policy.backup(values)
            values = (values + swept.values) / 2 if self._is_damped else swept.values
            span, before, self.sweeps = swept.span, span, self.sweeps + 1
            if not span > target or done >= most:
                return values
            if not (stays_plain or span < tuning.QUICK_CONTRACTION * before):
                break
        accelerated, left, sweeps = _accelerated(of_policy, values, target)
        self.sweeps += sweeps
        if left > span / 2:  # as where the policy has several recurrent classes, and its equation no solution
            self._plain_until, self._is_damped = 2 * self.sweeps, self.average
        return values if left > span / 2 and self.operator.gamma == 1 else accelerated


def _accelerated(of_policy: BellmanOperator, values: Floats, target: float) -> tuple[Floats, float, int]:
    """Anderson acceleration (Walker and Ni, 2011), which on a linear equation is GMRES with a limited memory.

    Returns the values with the least span of the residual, that span, and the number of sweeps taken.
    """
    depth = int(np.clip(tuning.ANDERSON_NUMBERS // (2 * len(values)), 2, tuning.ANDERSON_DEPTH))
    steps, changes = np.empty((2, depth, len(values)))
    products = np.zeros((depth, depth))
    best, least, found, previous = values, inf, 0, None
    for k in range(tuning.MOST_EVALUATION_SWEEPS):
        swept = of_policy.apply(values)
        residual = swept - values
        residual -= residual.mean()
        # A residual that is small only because huge values have absorbed it does not count.
        if (span := float(np.ptp(residual) + _ROUNDING * np.ptp(swept))) < least:
            best, least, found = swept, span, k if span < 0.999 * least else found
        if not target < span < _DIVERGED * least or k > found + 2 * tuning.ANDERSON_DEPTH:
            break
        values = swept
        if previous is not None:
            slot, used = (k - 1) % depth, min(k, depth)
            np.subtract(swept, previous[0], out=steps[slot])
            np.subtract(residual, previous[1], out=changes[slot])
            steps[slot] -= steps[slot].mean()
            products[slot, :used] = products[:used, slot] = np.einsum("ij,j", changes[:used], changes[slot])
            scale = np.sqrt(products.diagonal()[:used]) + 1e-300
            gram, right = products[:used, :used] / scale / scale[:, None], np.einsum("ij,j", changes[:used], residual)
            values = swept - np.einsum("i,ij", np.linalg.lstsq(gram, right / scale, 1e-12)[0] / scale, steps[:used])
        previous = swept, residual
    return best, least, k + 1
