"""Initial policy for undiscounted policy iteration: the optimal policy for a discount near 1.

For a discount close enough to 1 that policy has the optimal gain and bias (Blackwell, 1962). It is also cheap, since a
discounted policy can be evaluated roughly.
"""

from contextlib import suppress
from dataclasses import replace
from itertools import islice
from math import sqrt

import numpy as np

from dpsolve.errors import NoAnswerError
from dpsolve.model.arrays import Bools, Ints
from dpsolve.model.mdp import MDP
from dpsolve.model.submodels import induced_chain, restricted
from dpsolve.operators.sparse import SparseOperator, q_values
from dpsolve.solvers import tuning
from dpsolve.solvers.chain import Chain
from dpsolve.solvers.graph import Graph
from dpsolve.solvers.linalg.ordering import bandwidth
from dpsolve.solvers.methods import auto

_MOST_ITERATIONS = 60
_ACCURACY = 1e-6  # per step, as a share of the largest reward
_TIE_BREAKING_BONUS = 1e-2  # as a share of the largest reward


def discounted_warm_start(mdp: MDP) -> tuple[Ints, Chain | None]:
    """The optimal policy for a discount near 1, and its chain if that was analysed on the way.

    If its expected time to reach a recurrent state exceeds ten times the discount's effective horizon, the problem is
    solved again: with a longer horizon, and then with actions restricted to those that stay inside an end component.
    """
    if mdp.n_pairs == mdp.n_states:
        return mdp.first_pair[:-1], None
    for horizon in [tuning.WARM_START_HORIZON] * _is_large_and_planar(mdp) + [_long_horizon(mdp)]:
        pairs = _discounted_policy(mdp, horizon)[0]
        with suppress(NoAnswerError):
            if (chain := Chain(mdp, pairs)).longest_hitting_time < 10 * horizon:
                return pairs, chain
    graph = Graph(mdp)
    inside = graph.maximal_end_components[1]
    confined = restricted(mdp, inside | ~graph.having(inside)[mdp.state_of_pair])
    return confined.origin[_with_ties_broken(confined.mdp)].astype(np.int32), None


def _is_large_and_planar(mdp: MDP) -> bool:
    """Judged by the chain of the first actions. Only on such a model does a long horizon make evaluation slow."""
    if mdp.n_states < tuning.SHORT_WARM_START_STATES:
        return False
    width = bandwidth(induced_chain(mdp, mdp.first_pair[:-1])) / sqrt(mdp.n_states)
    return 1 / tuning.PLANAR_BANDWIDTH <= width <= tuning.PLANAR_BANDWIDTH


def _with_ties_broken(mdp: MDP) -> Ints:
    """Breaks ties by adding a small reward at one state of each end component of tied actions.

    Arbitrary tie-breaking can give a nearly decomposable chain, whose linear system is too ill-conditioned to solve.
    """
    group, inside = Graph(mdp).end_components(_discounted_policy(mdp, _long_horizon(mdp))[1])
    states, representative = np.arange(mdp.n_states), np.zeros(mdp.n_states, np.int32)
    representative[group] = states
    return policy_attracted_to(mdp, inside & (representative[group] == states)[mdp.state_of_pair], _TIE_BREAKING_BONUS)


def policy_attracted_to(mdp: MDP, pairs: Ints | Bools, bonus: float = 1.0) -> Ints:
    """The discounted policy for when these pairs pay a bonus, which is given as a share of the largest reward."""
    reward = mdp.reward.copy()
    reward[pairs] += bonus * _largest_reward(mdp)
    return _discounted_policy(replace(mdp, reward=reward), _long_horizon(mdp))[0]


def _discounted_policy(mdp: MDP, horizon: int) -> tuple[Ints, Bools]:
    """A nearly optimal policy for the discount 1 - 1 / horizon, and the pairs that about tie with it."""
    goal = _ACCURACY * _largest_reward(mdp)
    operator = SparseOperator(mdp, 1 - 1 / horizon)
    for iterate in islice(auto.discounted(operator, np.zeros(mdp.n_states), goal * horizon), _MOST_ITERATIONS):
        if (greedy := operator.backup(iterate.values)).span <= goal:
            break
    return greedy.policy, q_values(mdp, operator.gamma, iterate.values) >= greedy.values[mdp.state_of_pair] - 10 * goal


def _long_horizon(mdp: MDP) -> int:
    """Several times the longest path."""
    return 1000 + 10 * mdp.n_states


def _largest_reward(mdp: MDP) -> float:
    return float(np.abs(mdp.reward).max()) or 1.0
