"""The linear programs whose solutions are the optimal values (Puterman, Markov Decision Processes, 6.9 and 9.3).

HiGHS solves them to about 1e-7, so each function returns the policy of the optimal basis, to be evaluated exactly.
"""

from typing import Any

import numpy as np
from scipy import optimize, sparse

from dpsolve.errors import NoAnswerError
from dpsolve.model.arrays import Floats, Ints
from dpsolve.model.mdp import MDP
from dpsolve.model.submodels import stopping_pairs
from dpsolve.operators.sparse import best_per_state, first_per_state


def optimal_basis(mdp: MDP, gamma: float) -> Ints:
    """Minimise the sum of V subject to V(s) >= r(s, a) + gamma E[V(s')]. The duals count the uses of each pair."""
    uses = _duals(np.ones(mdp.n_states), _constraint_matrix(mdp, gamma), mdp.reward)
    return _most_used(mdp, uses)


def gain_optimal_basis(mdp: MDP) -> Ints:
    """Minimise the sum of g subject to g >= E[g] and g + h >= r + E[h] (Hordijk and Kallenberg)."""
    matrix = _constraint_matrix(mdp, 1.0)
    constraints = sparse.block_array([[matrix, None], [_own_state(mdp), matrix]])
    objective = np.repeat([1.0, 0.0], mdp.n_states)
    transient_visits, frequencies = np.split(
        _duals(objective, constraints, np.concatenate([0 * mdp.reward, mdp.reward])), 2
    )
    recurrent = best_per_state(mdp, frequencies) > 0
    return np.where(recurrent, _most_used(mdp, frequencies), _most_used(mdp, transient_visits))


def _duals(objective: Floats, constraints: Any, least: Floats) -> Floats:
    # HiGHS drops tiny coefficients and has absolute tolerances, so bring rows and payoffs to size 1.
    sizes = abs(constraints).max(axis=1).toarray().ravel()
    sizes[sizes == 0] = 1
    constraints, least = sparse.diags_array(1 / sizes) @ constraints, least / sizes
    scale = np.abs(least).max() or 1.0
    result = optimize.linprog(objective, -constraints, -least / scale, bounds=(None, None), method="highs")
    if not result.success:
        raise NoAnswerError(f"HiGHS could not solve the linear program: {result.message} Use --method auto or pi.")
    return -result.ineqlin.marginals / sizes


def _constraint_matrix(mdp: MDP, gamma: float) -> Any:
    """The matrix that takes V to V(s) - gamma E[V(s')] for each pair."""
    rows = sparse.csr_array((mdp.probability, mdp.next_state, mdp.row_start), (mdp.n_rows, mdp.n_states))
    rows, own = rows[mdp.every_row], _own_state(mdp)
    moves = gamma * (rows - rows.multiply(own))
    # The diagonal is the sum of what leaves, since 1 - p would lose digits.
    return sparse.diags_array(np.where(stopping_pairs(mdp), 1, 1 - gamma) + moves.sum(axis=1)) @ own - moves


def _own_state(mdp: MDP) -> Any:
    return sparse.eye_array(mdp.n_states, format="csr")[mdp.state_of_pair]


def _most_used(mdp: MDP, uses: Floats) -> Ints:
    return first_per_state(mdp, uses == best_per_state(mdp, uses)[mdp.state_of_pair])
