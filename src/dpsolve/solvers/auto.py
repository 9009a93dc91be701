"""The fast route to optimal values: policy iteration that evaluates each policy no better than it deserves.

It starts with plain sweeps and watches how quickly they contract. Where the chain mixes fast they finish the job.
Where it does not, it takes a first policy outward from the best states, and solves each policy's equations
roughly with a preconditioned Krylov method, more exactly as the policy settles: an inexact Newton's method.
"""

from collections.abc import Generator
from itertools import count
from math import inf, log

import numpy as np

from dpsolve.model.arrays import Floats, Ints
from dpsolve.model.mdp import MDP
from dpsolve.solvers.bellman import Backup, Bellman, backup, near_best
from dpsolve.solvers.chain import Chain
from dpsolve.solvers.equations import Equations
from dpsolve.solvers.outward import outward_policy
from dpsolve.solvers.steps import Step, Steps
from dpsolve.solvers.submodels import following, packed, stopping_pairs

SWEEP_BUDGET = 300  # solving the equations of a whole run of policies costs about as much as this many sweeps
FORCING = 0.05  # an evaluation leaves this share of the residual that it was given
PATIENCE = 4  # iterations near the rounding level that may pass without progress
_CALL = 20_000  # calling a kernel costs as much as visiting this many entries
RIPENING = 4  # backups that let the best places show themselves before the first evaluation
CREEP = 12  # iterations that may pass without the residual falling tenfold, before another outward pass


def discounted(bellman: Bellman, values: Floats, tol: float) -> Steps:
    goal = tol * (1 - bellman.gamma)
    values = yield from _sweep_while_fast(bellman, values, goal)
    greedy = bellman(values)
    if greedy.span > greedy.rounding:
        for _ in range(RIPENING):
            values = greedy.values
            greedy = bellman(values)
        # Where a state has many actions, one step reaches far: paths are short, and an outward pass is dear.
        yield from newton(bellman, values, greedy.pairs, goal, outward_at=bellman.mdp.n_pairs // (10 * len(values)))


def newton(bellman: Bellman, values: Floats, pairs: Ints, goal: float, outward_at: int = CREEP) -> Steps:
    """Inexact policy iteration from a policy and a guess at its values, until only rounding is left."""
    mdp, gamma = bellman.mdp, bellman.gamma
    failures: list[float] = []
    equations = Equations(following(mdp, pairs), gamma, failures)
    own, floor = backup(equations.chain, gamma, values), None
    tolerance = least = landmark = inf
    waited = 0
    for k in count():
        # The tolerance always falls, which is what makes inexact policy iteration converge.
        tolerance = max(min(0.9 * tolerance, FORCING * own.residual), goal / 4, own.rounding / 16)
        if k == outward_at:  # the pass starts from the best places, so their values had better be right
            tolerance *= FORCING
        if own.residual:
            values = values + equations.approximate(own.values - values, min(tolerance / own.residual, 0.3))
        if floor is not None:
            values, floor = np.maximum(values, floor), None  # where the outward policy proved worse than the old
        yield Step("pi", values, pairs)
        own = bellman(values)
        stalled = least < 1000 * own.rounding
        least, waited = (own.residual, 0) if own.residual < 0.9 * least else (least, waited + stalled)
        if own.residual <= own.rounding / 2 or waited == PATIENCE:
            return
        better = greedy = own.pairs
        if np.array_equal(greedy, pairs):
            tolerance *= FORCING**2
            continue
        if own.residual < landmark / 10 and k > outward_at - CREEP >= 0:
            landmark, outward_at = own.residual, k + CREEP
        elif k >= outward_at:
            floor, (values, better) = values, outward_policy(mdp, gamma, values, greedy)
            landmark, outward_at, tolerance = own.residual, 2 * k + CREEP, inf
        pairs = better if gamma < 1 else _kept_stopping(mdp, better, pairs)
        equations = Equations(following(mdp, pairs), gamma, failures)
        if pairs is not greedy:
            own = backup(equations.chain, gamma, values)


def _sweep_while_fast(bellman: Bellman, values: Floats, goal: float) -> Generator[Step, None, Floats]:
    """Modified policy iteration, for as long as its contraction promises to reach the goal within the budget."""
    mdp, gamma = bellman.mdp, bellman.gamma
    sweep = _CALL + mdp.n_states + mdp.expanded_entries * mdp.n_states / mdp.n_pairs
    backup_cost = 3 + (mdp.n_pairs + mdp.n_entries) / sweep
    budget, spent, spans = SWEEP_BUDGET + 10 * backup_cost, 0.0, []

    def too_slow(before: float, after: float, cost: float) -> bool:
        return after > goal and (after >= before or spent + cost * log(goal / after) / log(after / before) > budget)

    while True:
        yield Step("mpi", values)
        swept = greedy = bellman(values)
        spans.append(greedy.span)
        if greedy.span <= greedy.rounding or (len(spans) > 3 and too_slow(spans[1], greedy.span, spent)):
            return values
        contenders, enough = _contenders(bellman, greedy, goal)
        spent += backup_cost
        while swept.span > max(enough, goal, greedy.rounding) or swept is greedy:
            previous, swept = swept, backup(contenders, gamma, swept.values)
            spent += 1
            if spent > backup_cost + 3 and too_slow(previous.span, min(swept.span, gamma * previous.span), 1):
                return swept.values
        values = swept.values


def _contenders(bellman: Bellman, greedy: Backup, goal: float) -> tuple[MDP, float]:
    """The actions to sweep with, and the span down to which that is worth while."""
    mdp = bellman.mdp
    if mdp.row_of_pair is None and len(greedy.expected):
        near = near_best(mdp, bellman.gamma, greedy, greedy.span / 3)
        if len(near) < 2 * mdp.n_states:  # few actions can still win, so solve among those to the end
            return packed(mdp, near), goal
    return packed(mdp, greedy.pairs), FORCING * greedy.span


def _kept_stopping(mdp: MDP, pairs: Ints, fallback: Ints) -> Ints:
    """The policy, with the fallback's actions wherever it would never stop. Rough values can suggest such loops."""
    chain = Chain(mdp, pairs)
    stops = stopping_pairs(chain.mdp)
    if (stops | (chain.recurrent_class < 0)).all():
        return pairs
    return np.where(chain.may_reach(stops), pairs, fallback)
