"""Keeps one huge value, such as a trap's, from blurring the states that keep clear of it.

Multichain policy iteration has one error bound for all states, which grows with the largest value. So the states from
which no possibly optimal action leads to the largest values are solved again, as a model of their own.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from dpsolve.model.arrays import Bools, distance
from dpsolve.model.submodels import closed_part, restricted
from dpsolve.model.tolerance import Tolerance
from dpsolve.solvers.graph import Graph
from dpsolve.solvers.iterates import Answer, Iterates, answer_of
from dpsolve.solvers.lookahead import optimal_pairs

HUGE = 1e-3  # a value counts as huge from this share of the largest


def apart_from_huge_values(
    graph: Graph, answer: Answer, possible: Bools, tolerance: Tolerance, solve: Callable[[Graph, Tolerance], Iterates]
) -> Answer:
    """`possible` are the pairs that the answer's bound leaves possibly optimal."""
    mdp = graph.mdp
    if not tolerance.absolute / 1000 < answer.bound < np.inf:
        return answer
    size = np.where(np.isinf(answer.values), 0.0, abs(answer.values)) + (0 if answer.gain is None else abs(answer.gain))
    clear = ~graph.may_reach(size >= HUGE * size.max(), possible)
    if not (clear & graph.having(possible & (mdp.reward != 0))).any():
        return answer
    kept, _, origin = restricted(mdp, possible)
    part, pairs = closed_part(kept, clear), origin[clear[kept.state_of_pair]]
    own = answer_of(solve(Graph(part), tolerance))
    moved = distance(own.values, answer.values[clear])
    if not (own.bound < answer.bound and moved < np.inf):
        return answer

    def spliced(whole: Any, part: Any) -> Any:
        whole = np.array(np.broadcast_to(whole, mdp.n_states))
        whole[clear] = part
        return whole

    # The other states may lead to these, where the policy may have changed.
    gain, gain_bounds = None, None
    if answer.gain is not None and own.gain is not None:
        gain_moved = distance(own.gain, answer.gain[clear]) + own.gain_bound
        gain, gain_bounds = spliced(answer.gain, own.gain), spliced(2 * answer.gain_bound + gain_moved, own.gain_bounds)
        moved = max(moved, gain_moved)
    bounds = spliced(2 * answer.bounds + own.bound + moved, own.bounds)
    optimal = (possible if answer.optimal is None else answer.optimal) & ~clear[mdp.state_of_pair]
    optimal[pairs] = optimal_pairs(part, own)
    policy = spliced(answer.policy, pairs[own.policy])
    return Answer(spliced(answer.values, own.values), policy, bounds, gain, gain_bounds, optimal, answer.q)
