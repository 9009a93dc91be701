"""Solves a discounted or stochastic shortest path problem whose policies' equations are too large to eliminate."""

from itertools import islice
from math import inf

import numpy as np

from dpsolve.model.arrays import EPS, Floats, Ints
from dpsolve.model.mdp import MDP
from dpsolve.model.submodels import stopping_pairs
from dpsolve.operators.sparse import SparseOperator
from dpsolve.solvers import tuning
from dpsolve.solvers.iterates import Iterates
from dpsolve.solvers.methods.dijkstra import dijkstra_policy
from dpsolve.solvers.methods.inexact_policy_iteration import inexact_policy_iteration
from dpsolve.solvers.methods.policy_iteration import policy_iteration

ROUGH_ITERATIONS = 60  # a solve for a certificate that has not arrived by then has found ties that delay without end
MOST_ITERATIONS = 1000  # a loop whose rewards cancel can keep inexact policy iteration going for ever
NEGLIGIBLE = 1000 * EPS  # of the largest value


def solve_large_component(mdp: MDP, gamma: float, policy: Ints | None, goal: float, by_state: bool) -> Iterates:
    """Policy iteration from a proper policy, or from Dijkstra's, down to a Bellman residual of about `goal`."""
    operator, values = SparseOperator(mdp, gamma), np.zeros(mdp.n_states)
    had_policy = policy is not None
    if policy is None:
        values, policy = first_policy(mdp, gamma)
    if by_state:
        yield from policy_iteration(operator, policy, by_state=True)
    elif gamma < 1 or (mdp.reward[~stopping_pairs(mdp)] != 0).all():
        iterates = inexact_policy_iteration(operator, values, policy, goal)
        for iterate in islice(iterates, ROUGH_ITERATIONS if had_policy and goal else MOST_ITERATIONS):
            yield iterate
            if operator.backup(iterate.values).residual <= goal:
                return
    else:
        # Where steps are free, rough values suggest detours that cost nothing and take all but for ever.
        previous = np.full(mdp.n_states, -inf)
        for iterate in policy_iteration(operator, policy, sweeps=tuning.SWEEPS_AFTER_EVALUATION):
            yield iterate
            if (iterate.values - previous).max() <= NEGLIGIBLE * np.abs(iterate.values).max():
                return
            previous = iterate.values


def first_policy(mdp: MDP, gamma: float) -> tuple[Floats, Ints]:
    """A proper policy, and a guess at its values."""
    if gamma < 1:
        greedy = SparseOperator(mdp, gamma).backup(np.zeros(mdp.n_states))
        return greedy.values, greedy.policy
    stops = np.flatnonzero(stopping_pairs(mdp))
    stops = stops[np.argsort(mdp.reward[stops], kind="stable")]  # the best of a state's is assigned last
    owners, values, policy = mdp.state_of_pair[stops], np.full(mdp.n_states, -inf), mdp.first_pair[:-1].copy()
    values[owners], policy[owners] = mdp.reward[stops], stops
    return dijkstra_policy(mdp, 1.0, values, policy)
