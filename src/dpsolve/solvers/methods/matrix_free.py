"""Inexact policy iteration for a model that is not stored (Gargiani et al., iPI; Puterman, 6.5 and 8.7).

Each greedy policy is evaluated only until its residual is a fraction of the Bellman residual, by applying its operator.
All the equations are solved up to a constant, which no policy depends on and which the certificates supply.
"""

from math import inf

import numpy as np

from dpsolve.model.arrays import Floats
from dpsolve.model.options import Method
from dpsolve.operators.base import Backup, BellmanOperator
from dpsolve.operators.searching import SearchingOperator
from dpsolve.solvers import tuning
from dpsolve.solvers.iterates import Iterate, Iterates


def inexact_policy_iteration(operator: BellmanOperator, values: Floats, average: bool, tol: float) -> Iterates:
    """Yields the values before each exact backup. `tol` only spares work that the certificate would not need."""
    enough = tol * (1 if average else 1 - operator.gamma)
    while True:
        greedy = operator.backup(values)
        gain = np.broadcast_to((greedy.low + greedy.high) / 2, len(values)) if average else None
        yield Iterate(Method.MODIFIED_POLICY_ITERATION, values, gain=gain)
        values = _evaluated(operator, greedy, enough)
        if isinstance(operator, SearchingOperator):
            values = _by_local_search(operator, values)


def _by_local_search(operator: SearchingOperator, values: Floats) -> Floats:
    """Improves on the values until only rounding is left, since neighbouring actions may differ by very little."""
    for _ in range(tuning.MOST_SEARCHES):
        found = operator.search(values)
        if not found.rounding < found.span < inf:
            break
        values = _evaluated(operator, found, 0.0)
    return values


def _evaluated(operator: BellmanOperator, greedy: Backup, enough: float) -> Floats:
    target = max(tuning.FORCING * greedy.span, enough, greedy.rounding / 2)
    return evaluate(operator.for_policy(greedy.policy), greedy.values, target)


def evaluate(of_policy: BellmanOperator, values: Floats, target: float) -> Floats:
    """Values whose residual has a span of at most `target`, or the best that a limited number of sweeps gives.

    Plain sweeps are taken while they contract quickly, and then those of Anderson acceleration.
    """
    patience = 1 if len(values) < tuning.ANDERSON_STATES else tuning.PLAIN_SWEEPS
    spans: list[float] = []
    while True:
        swept = of_policy.backup(values)
        spans.append(swept.span)
        if not swept.span > target:
            return swept.values
        if len(spans) > patience and not swept.span < tuning.QUICK_CONTRACTION**patience * spans[-1 - patience]:
            return _accelerated(of_policy, swept.values, target)
        values = swept.values


def _accelerated(of_policy: BellmanOperator, values: Floats, target: float) -> Floats:
    """Anderson acceleration (Walker and Ni, 2011), which on a linear equation is GMRES with a limited memory."""
    depth = int(np.clip(tuning.ANDERSON_NUMBERS // (2 * len(values)), 2, tuning.ANDERSON_DEPTH))
    steps, changes = np.empty((2, depth, len(values)))
    products = np.zeros((depth, depth))
    best, least, previous = values, inf, None
    for k in range(tuning.MOST_EVALUATION_SWEEPS):
        swept = of_policy.apply(values)
        residual = swept - values
        residual -= residual.mean()
        if (span := float(np.ptp(residual))) < least:
            best, least = swept, span
        if not target < span < inf:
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
    return best
