"""The fast route to optimal values: policy iteration that evaluates each policy no better than it deserves.

It starts with plain sweeps and watches how quickly they contract. Where the chain mixes fast they finish the job.
Where it does not, it takes a first policy outward from the best states, and solves each policy's equations
roughly with a preconditioned Krylov method, more exactly as the policy settles: an inexact Newton's method.
"""

from itertools import count
from math import inf

import numpy as np

from dpsolve.model.arrays import Floats, Ints
from dpsolve.model.mdp import MDP
from dpsolve.model.options import Method
from dpsolve.model.submodels import induced_chain, stopping_pairs
from dpsolve.operators.base import Backup
from dpsolve.operators.sparse import SparseOperator, advantage, backup
from dpsolve.solvers.chain import Chain
from dpsolve.solvers.iterates import Iterate, Iterates
from dpsolve.solvers.linalg.policy_evaluator import PolicyEvaluator
from dpsolve.solvers.methods.action_elimination import sweep_while_fast
from dpsolve.solvers.methods.dijkstra import dijkstra_policy
from dpsolve.solvers.methods.gauss_seidel import swept_in_place

FORCING = 0.1  # an evaluation leaves this share of the residual that it was given
PATIENCE = 4  # iterations near the rounding level that may pass without progress
RIPENING = 4  # backups that let the best places show themselves before the first evaluation
_FEW_ENTRIES = 50  # a state
CREEP = 12  # iterations after which a residual that has hardly fallen earns another outward pass


def discounted(operator: SparseOperator, values: Floats, tol: float) -> Iterates:
    goal = tol * (1 - operator.gamma)
    mdp, scattered = operator.mdp, _is_scattered(operator.mdp)
    values = yield from sweep_while_fast(operator, values, goal, scattered)
    if operator.backup(values).span > operator.backup(values).rounding:
        for _ in range(RIPENING):
            values = operator.backup(values).values
        # Where a state has many actions, or moves go anywhere, paths are short and an outward pass is dear.
        outward_at = max(mdp.n_pairs // (10 * mdp.n_states), 3 * CREEP * scattered)
        yield from newton(operator, values, operator.backup(values).policy, goal, outward_at)


def _is_scattered(mdp: MDP) -> bool:
    """Whether moves in a large model jump about with no pattern, judging by a sample."""
    states = np.linspace(0, mdp.n_states - 1, 101).astype(np.int32)
    reached = mdp.next_state[mdp.row_start[mdp.rows(mdp.first_pair[states]) + 1] - 1]
    spread = np.sort(np.abs(np.diff(reached - states)))[len(states) // 2]
    return bool(spread > max(mdp.n_states / 20, 2000))


def newton(operator: SparseOperator, values: Floats, pairs: Ints, goal: float, outward_at: int = CREEP) -> Iterates:
    """Inexact policy iteration from a policy and a guess at its values, until only rounding is left."""
    mdp, gamma = operator.mdp, operator.gamma
    failures: list[float] = []
    equations = PolicyEvaluator(induced_chain(mdp, pairs), gamma, failures)
    own = backup(equations.chain, gamma, values)  # by the policy that is to be evaluated
    tolerance, floor, residuals = inf, None, []
    for k in count():
        # The tolerance always falls, which is what makes inexact policy iteration converge.
        tolerance = max(min(0.9 * tolerance, FORCING * own.residual), goal / 4, own.rounding / 16)
        if k == outward_at:  # the pass starts from the best places, so their values had better be right
            tolerance *= FORCING / 4
        if own.residual:
            values = values + equations.approximate(
                _residual(equations, values, own), min(tolerance / own.residual, 0.3)
            )
        if floor is not None:
            values, floor = np.maximum(values, floor), None  # where the outward policy proved worse than the old
        yield Iterate(Method.POLICY_ITERATION, values, pairs)

        own = operator.backup(values)
        residuals.append(own.residual)
        if _only_rounding_is_left(residuals, own.rounding):
            return
        if np.array_equal(own.policy, pairs):
            tolerance *= FORCING**2
            continue
        values = _looked_ahead(operator, own, pairs)
        own = operator.backup(values)
        better = own.policy
        if k >= outward_at:
            if residuals[k] > residuals[k // 2] / 10:
                del equations  # the pass needs the memory
                floor, (values, better), tolerance = values, dijkstra_policy(mdp, gamma, values, better), inf
            outward_at = 2 * k + CREEP
        pairs = (
            better
            if gamma < 1 or (better is own.policy and _climbs(mdp, values, own))
            else _kept_stopping(mdp, better, pairs)
        )
        equations = PolicyEvaluator(induced_chain(mdp, pairs), gamma, failures)
        if pairs is not own.policy:
            own = backup(equations.chain, gamma, values)


def _residual(equations: PolicyEvaluator, values: Floats, own: Backup) -> Floats:
    """Near the end it is summed in differences, or long runs would multiply its rounding."""
    if own.residual > 1e6 * own.rounding:
        return own.values - values
    return advantage(equations.chain, equations.gamma, equations.chain.reward, values)[0]


def _looked_ahead(operator: SparseOperator, greedy: Backup, pairs: Ints) -> Floats:
    """While much of the policy keeps changing, a sweep in place each way carries improvements far, if it is cheap."""
    cheap = operator.mdp.expanded_entries <= _FEW_ENTRIES * len(pairs) and operator.mdp.longest_row < 8
    if cheap and np.count_nonzero(greedy.policy != pairs) > len(pairs) / 20:
        return swept_in_place(operator, swept_in_place(operator, greedy.values), backward=True)
    return greedy.values


def _only_rounding_is_left(residuals: list[float], rounding: float) -> bool:
    before, lately = min(residuals[:-PATIENCE], default=inf), min(residuals[-PATIENCE:])
    return residuals[-1] <= rounding / 2 or 0.9 * before <= lately < 1000 * rounding


def _climbs(mdp: MDP, values: Floats, greedy: Backup) -> bool:
    """Whether each greedy step raises the expected value or stops, which shows that the policy stops for sure."""
    flat = np.flatnonzero(greedy.values - mdp.reward.take(greedy.policy) <= values + 2 * greedy.rounding)
    return not len(mdp.entries(greedy.policy[flat])[1])


def _kept_stopping(mdp: MDP, pairs: Ints, fallback: Ints) -> Ints:
    """The policy, with the fallback's actions wherever it would never stop. Rough values can suggest such loops."""
    chain = Chain(mdp, pairs)
    stops = stopping_pairs(chain.mdp)
    if (stops | (chain.recurrent_class < 0)).all():
        return pairs
    return np.where(chain.may_reach(stops), pairs, fallback)
