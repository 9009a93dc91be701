"""A first policy for undiscounted policy iteration: nearly optimal, and with runs that double precision can count."""

from dataclasses import replace
from itertools import islice

import numpy as np

from dpsolve.errors import NoAnswerError
from dpsolve.model.arrays import Bools, Ints
from dpsolve.model.mdp import MDP
from dpsolve.model.submodels import restricted
from dpsolve.operators.sparse import SparseOperator, q_values
from dpsolve.solvers.chain import Chain
from dpsolve.solvers.graph import Graph
from dpsolve.solvers.methods import auto

_WARM_UP = 60  # discounted iterations at most
_ACCURACY = 1e-6  # per step, beside the largest reward
_SMALL_PRIZE = 1e-2


def discounted_warm_start(mdp: MDP) -> Ints:
    """The best policy for a discount near 1, unless it dawdles for longer than that discount can see."""
    if mdp.n_pairs == mdp.n_states:
        return mdp.first_pair[:-1]
    pairs = _discounted_choice(mdp)[0]
    try:
        if Chain(mdp, pairs).longest_wait < 10 * _horizon(mdp):
            return pairs
    except NoAnswerError:
        pass
    # It runs a risk too small to notice, so keep it from ever leaving an end component.
    graph = Graph(mdp)
    inside = graph.end_components(np.ones(mdp.n_pairs, bool))[1]
    confined = restricted(mdp, inside | ~graph.having(inside)[mdp.state_of_pair])
    return confined.origin[_homeward_choice(confined.mdp)].astype(np.int32)


def _homeward_choice(mdp: MDP) -> Ints:
    """Ties are broken by a small reward at one state of each end component."""
    group, roaming = Graph(mdp).end_components(_discounted_choice(mdp)[1])
    states, home = np.arange(mdp.n_states), np.zeros(mdp.n_states, np.int32)
    home[group] = states
    return drawn_to(mdp, roaming & (home[group] == states)[mdp.state_of_pair], _SMALL_PRIZE)


def drawn_to(mdp: MDP, pairs: Ints | Bools, prize: float = 1.0) -> Ints:
    """A far-sighted policy for when these pairs pay a prize, given as a share of the largest reward."""
    reward = mdp.reward.copy()
    reward[pairs] += prize * _scale(mdp)
    return _discounted_choice(replace(mdp, reward=reward))[0]


def _discounted_choice(mdp: MDP) -> tuple[Ints, Bools]:
    """A greedy policy, and the pairs that about tie with it."""
    operator, enough = SparseOperator(mdp, 1 - 1 / _horizon(mdp)), _ACCURACY * _scale(mdp)
    for step in islice(auto.discounted(operator, np.zeros(mdp.n_states), enough * _horizon(mdp)), _WARM_UP):
        if (greedy := operator.backup(step.values)).span <= enough:
            break
    return greedy.policy, q_values(mdp, operator.gamma, step.values) >= greedy.values[mdp.state_of_pair] - 10 * enough


def _horizon(mdp: MDP) -> int:
    return 1000 + 10 * mdp.n_states


def _scale(mdp: MDP) -> float:
    return float(np.abs(mdp.reward).max()) or 1.0
