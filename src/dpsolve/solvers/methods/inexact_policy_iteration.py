"""Inexact policy iteration: Newton's method on the Bellman equation, with each linear system solved only roughly.

See Gargiani, Sieber, Balta, Liao-McPherson and Lygeros, Inexact Policy Iteration Methods for Large-Scale Markov
Decision Processes (2024). The forcing terms are Eisenstat and Walker's second choice (1996).
"""

from itertools import count
from math import inf

import numpy as np

from dpsolve.model.arrays import Floats, Ints
from dpsolve.model.mdp import MDP
from dpsolve.model.options import Method
from dpsolve.model.submodels import induced_chain, stopping_pairs
from dpsolve.operators.advantage import advantage
from dpsolve.operators.base import Backup
from dpsolve.operators.sparse import SparseOperator, backup
from dpsolve.solvers import tuning
from dpsolve.solvers.chain import Chain
from dpsolve.solvers.iterates import Iterate, Iterates
from dpsolve.solvers.linalg.inexact_evaluator import InexactEvaluator
from dpsolve.solvers.methods.asynchronous import AsynchronousSweeps, are_cheap
from dpsolve.solvers.methods.dijkstra import dijkstra_policy
from dpsolve.solvers.methods.gauss_seidel import swept_in_place

_PATIENCE = 4  # iterations near the rounding level that may pass without progress


def inexact_policy_iteration(
    operator: SparseOperator,
    values: Floats,
    policy: Ints,
    goal: float,
    dijkstra_at: int = tuning.DIJKSTRA_RETRY,
    sweeps: AsynchronousSweeps | None = None,
) -> Iterates:
    """From a policy and a guess at its values, yields each policy with its rough values until only rounding is left.

    No system is solved much beyond a Bellman residual of `goal`. With gamma = 1 the first policy must be proper. If
    progress is slow at iteration `dijkstra_at`, or at ever longer intervals after it, Dijkstra's policy comes next.
    """
    mdp, gamma = operator.mdp, operator.gamma
    evaluator, forcing, residuals, floor = InexactEvaluator(mdp, gamma), _Forcing(mdp, goal), [], None
    if sweeps is None and gamma < 1 and are_cheap(mdp):
        sweeps = AsynchronousSweeps(mdp, gamma)
    greedy: Backup | None = None  # the backup of `values`, if `policy` is greedy for them
    for k in count():
        residual, rounding = _policy_residual(operator, policy, values, greedy, goal)
        if size := max(float(residual.max()), -float(residual.min())):
            reduction = forcing.reduction(size, rounding, before_dijkstra=k == dijkstra_at)
            values = values + evaluator.correction(policy, residual, reduction)
        if floor is not None:
            values, floor = np.maximum(values, floor), None  # where Dijkstra's policy proved worse than the old one
        del residual, greedy  # frees their memory for the next backup
        yield Iterate(Method.POLICY_ITERATION, values, policy)

        greedy = operator.backup(values)
        residuals.append(greedy.residual)
        if _only_rounding_is_left(residuals, greedy.rounding):
            return
        is_stable = np.array_equal(greedy.policy, policy)
        forcing.observe(0.0 if is_stable else greedy.residual / (size or 1))
        if is_stable:
            continue
        evaluator.release()
        if k >= dijkstra_at and residuals[k] > residuals[k // 2] / 10:
            floor, (values, improved) = values, dijkstra_policy(mdp, gamma, greedy.values, greedy.policy)
            forcing, greedy = _Forcing(mdp, goal), None
        else:
            if greedy.residual > tuning.SLOW_PROGRESS * size and are_cheap(mdp):
                values = _look_ahead(operator, sweeps, greedy)
                greedy = operator.backup(values)
            improved = greedy.policy
        if k >= dijkstra_at:
            dijkstra_at = 2 * k + tuning.DIJKSTRA_RETRY
        if gamma == 1 and not (greedy and _is_surely_proper(mdp, values, greedy)):
            improved, greedy = _made_proper(mdp, improved, policy), None
        policy = improved


class _Forcing:
    """Decides how far each system is solved: roughly while the policy changes much, and further as it settles."""

    def __init__(self, mdp: MDP, goal: float) -> None:
        improving_is_dear = mdp.n_pairs > tuning.MANY_ACTIONS * mdp.n_states
        self.largest = self.term = tuning.FORCING_WITH_MANY_ACTIONS if improving_is_dear else tuning.LARGEST_FORCING
        self.goal, self.ceiling = goal, inf

    def reduction(self, residual: float, rounding: float, before_dijkstra: bool) -> float:
        """The share of this residual that the evaluation may leave."""
        # The ceiling always falls, which is what makes the method converge.
        self.ceiling = min(0.9 * self.ceiling, self.largest * residual)
        tolerance = max(min(self.ceiling, self.term * residual), self.goal / 4, rounding / 16)
        return min(tolerance / residual * (tuning.FORCING_BEFORE_DIJKSTRA if before_dijkstra else 1), 0.3)

    def observe(self, contraction: float) -> None:
        """Takes the ratio of the Bellman residuals after and before an iteration."""
        self.term = min(self.largest, max(min(contraction, 1) ** 2, tuning.LEAST_FORCING))


def _policy_residual(
    operator: SparseOperator, policy: Ints, values: Floats, greedy: Backup | None, goal: float
) -> tuple[Floats, float]:
    """T_pi V - V, and its rounding. Near a goal as small as that rounding, it is summed in differences."""
    own = greedy or backup(induced_chain(operator.mdp, policy), operator.gamma, values)
    if own.residual > 1e6 * own.rounding or goal > 100 * own.rounding or not own.residual:
        return own.values - values, own.rounding
    chain = induced_chain(operator.mdp, policy)
    return advantage(chain, operator.gamma, chain.reward, values)[0], own.rounding


def _look_ahead(operator: SparseOperator, sweeps: AsynchronousSweeps | None, greedy: Backup) -> Floats:
    """Gauss-Seidel sweeps carry an improvement along a whole path, where a backup carries it one step."""
    if sweeps is None:
        return swept_in_place(operator, swept_in_place(operator, greedy.values), backward=True)
    values = greedy.values.copy()
    sweeps.wake_all()
    for _ in range(tuning.LOOKAHEAD_ROUNDS):
        sweeps.round(values, tuning.LOOKAHEAD_THRESHOLD * greedy.residual, sweeps=1)
    return values


def _only_rounding_is_left(residuals: list[float], rounding: float) -> bool:
    before, lately = min(residuals[:-_PATIENCE], default=inf), min(residuals[-_PATIENCE:])
    return residuals[-1] <= rounding / 2 or 0.9 * before <= lately < 1000 * rounding


def _is_surely_proper(mdp: MDP, values: Floats, greedy: Backup) -> bool:
    """A policy is proper if each of its steps either raises the expected value or stops."""
    flat = np.flatnonzero(greedy.values - mdp.reward.take(greedy.policy) <= values + 2 * greedy.rounding)
    return not len(mdp.entries(greedy.policy[flat])[1])


def _made_proper(mdp: MDP, policy: Ints, fallback: Ints) -> Ints:
    """The policy, with the fallback's actions wherever it would never stop. Rough values can suggest such loops."""
    chain = Chain(mdp, policy)
    stops = stopping_pairs(chain.mdp)
    if (stops | (chain.recurrent_class < 0)).all():
        return policy
    return np.where(chain.may_reach(stops), policy, fallback)
