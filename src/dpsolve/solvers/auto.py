"""The fast route to optimal values: policy iteration that evaluates each policy no better than it deserves.

It starts with plain sweeps and watches how quickly they contract. Where the chain mixes fast they finish the job.
Where it does not, it takes a first policy outward from the best states, and solves each policy's equations
roughly with a preconditioned Krylov method, more exactly as the policy settles: an inexact Newton's method.
"""

from collections.abc import Generator
from math import inf, log

import numpy as np

from dpsolve.model.arrays import Floats, Ints
from dpsolve.model.mdp import MDP
from dpsolve.solvers.bellman import Bellman, backup
from dpsolve.solvers.chain import Chain
from dpsolve.solvers.equations import Equations
from dpsolve.solvers.graph import Graph
from dpsolve.solvers.outward import outward_policy
from dpsolve.solvers.steps import Step, Steps
from dpsolve.solvers.submodels import following, stopping_pairs

SWEEP_BUDGET = 200  # solving the equations of a whole run of policies costs about as much as this many sweeps
FORCING = 0.05  # an evaluation leaves this share of the residual that it was given
PATIENCE = 4  # iterations near the rounding level that may pass without progress


def discounted(bellman: Bellman, values: Floats, tol: float) -> Steps:
    goal = tol * (1 - bellman.gamma)
    values = yield from _sweep_while_fast(bellman, values, goal)
    greedy = bellman(values)
    if greedy.span > greedy.rounding:
        floor = greedy.values + bellman.gamma * greedy.low / (1 - bellman.gamma)
        values, pairs = outward_policy(Graph(bellman.mdp), bellman.gamma, floor, greedy.pairs)
        yield from newton(bellman, values, pairs, goal)


def stopping(bellman: Bellman, goal: float = 0.0) -> Steps:
    """For gamma = 1, in a model where some policy stops for sure and every endless run loses without bound."""
    mdp = bellman.mdp
    stops = np.flatnonzero(stopping_pairs(mdp))
    values, pairs = np.full(mdp.n_states, -inf), mdp.first_pair[:-1].copy()
    values[mdp.state_of_pair[stops]], pairs[mdp.state_of_pair[stops]] = mdp.reward[stops], stops
    return newton(bellman, *outward_policy(Graph(mdp), 1.0, values, pairs), goal)


def newton(bellman: Bellman, values: Floats, pairs: Ints, goal: float) -> Steps:
    """Inexact policy iteration from a policy and a guess at its values, until only rounding is left."""
    mdp, gamma = bellman.mdp, bellman.gamma
    tolerance = least = inf
    waited, equations = 0, Equations(following(mdp, pairs), gamma)
    while waited < PATIENCE:
        residual = backup(equations.chain, gamma, values)
        # The tolerance always falls, which is what makes inexact policy iteration converge.
        tolerance = max(min(0.9 * tolerance, FORCING * residual.residual), goal / 4, residual.rounding / 16)
        values = values + equations.approximate(residual.values - values, tolerance)
        yield Step("pi", values, pairs)
        greedy = bellman(values)
        if greedy.residual <= greedy.rounding / 2:
            return
        near_floor = least < 1000 * greedy.rounding
        least, waited = (greedy.residual, 0) if greedy.residual < 0.9 * least else (least, waited + near_floor)
        better = greedy.pairs if gamma < 1 else _kept_stopping(mdp, greedy.pairs, pairs)
        if not np.array_equal(better, pairs):
            pairs, equations = better, Equations(following(mdp, better), gamma)
        elif greedy.residual > 4 * tolerance and not np.array_equal(better, greedy.pairs) and tolerance <= goal:
            return


def _sweep_while_fast(bellman: Bellman, values: Floats, goal: float) -> Generator[Step, None, Floats]:
    """Modified policy iteration, for as long as its contraction promises to reach the goal within the budget."""
    spent = 0
    while True:
        yield Step("mpi", values)
        swept = greedy = bellman(values)
        chain = following(bellman.mdp, greedy.pairs)
        enough = max(FORCING * greedy.span, goal, greedy.rounding)
        while swept.span > enough:
            previous, swept = swept, backup(chain, bellman.gamma, swept.values)
            spent += 1
            rate = min(swept.span / previous.span, bellman.gamma)
            if spent > 4 and rate > 0 and spent + log(goal / swept.span) / log(rate) > SWEEP_BUDGET:
                return swept.values
        if swept is greedy and greedy.span <= greedy.rounding:
            return values
        values = swept.values


def _kept_stopping(mdp: MDP, pairs: Ints, fallback: Ints) -> Ints:
    """The policy, with the fallback's actions wherever it would never stop. Rough values can suggest such loops."""
    chain = Chain(mdp, pairs)
    stops = stopping_pairs(chain.mdp)
    if (stops | (chain.recurrent_class < 0)).all():
        return pairs
    return np.where(chain.may_reach(stops), pairs, fallback)
