"""The optimal solution in fractions, which is the certificate of every method under `--exact`.

It is found by policy iteration, which ends after finitely many steps (Puterman, Markov Decision Processes, 6.4 and
10.3). Starting it from the policy that double precision finds leaves, as a rule, one exact evaluation to do.
"""

from collections import deque
from collections.abc import Callable
from contextlib import suppress
from math import inf

import numpy as np

from dpsolve.errors import NoAnswerError
from dpsolve.model.arrays import Bools, Floats, Ints
from dpsolve.model.criterion import CriterionName
from dpsolve.model.mdp import MDP
from dpsolve.model.rounding import rounded
from dpsolve.operators.fractions import lookahead
from dpsolve.operators.sparse import SparseOperator, best_per_state, expect, first_per_state
from dpsolve.solvers.graph import Graph
from dpsolve.solvers.iterates import Answer
from dpsolve.solvers.methods.policy_iteration import policy_iteration
from dpsolve.solvers.undiscounted.multichain import Evaluated, multichain_policy_iteration
from dpsolve.solvers.undiscounted.ties import first_that_attain, without_dawdling
from dpsolve.solvers.undiscounted.total import total_iterate


def solve_exactly(operator: SparseOperator, criterion: CriterionName, approximately: Callable[[], Ints]) -> Answer:
    """The optimal values with a bound of 0. `approximately` gives a policy that is optimal up to rounding."""
    mdp = operator.mdp
    policy = mdp.first_pair[:-1]
    if mdp.n_pairs > mdp.n_states:
        with suppress(NoAnswerError):
            policy = approximately()
    if criterion == CriterionName.DISCOUNTED:
        [best] = deque(policy_iteration(operator, policy), maxlen=1)
        optimal = _best_pairs(mdp, lookahead(mdp, operator.gamma, mdp.reward, best.values).numbers)
        return Answer(best.values, first_per_state(mdp, optimal), 0.0, optimal=optimal)
    evaluations = multichain_policy_iteration(mdp, policy, 0.0)
    first = next(evaluations)
    [last] = deque(evaluations, maxlen=1) or [first]
    return _average(mdp, last) if criterion == CriterionName.AVERAGE else _total(mdp, first, last)


def _average(mdp: MDP, best: Evaluated) -> Answer:
    gain, bias = best.long_run.gain, best.long_run.bias
    policy = first_that_attain(mdp, bias, best.keeps_bias, best.pairs, 0)
    return Answer(bias, policy, 0.0, gain, 0.0, optimal=best.keeps_bias)


def _total(mdp: MDP, first: Evaluated, best: Evaluated) -> Answer:
    """The first policy has been chosen among ties already, so it is kept if it proves to be optimal."""
    values, run = total_iterate(best).values, best.long_run
    policy = first.pairs
    if not np.array_equal(total_iterate(first).values, values):
        policy = first_that_attain(mdp, run.bias, best.keeps_bias, best.pairs, 0)
        if (run.gain == 0).all() and not mdp.reward[Graph(mdp).end_components(best.keeps_bias)[1]].any():
            policy = without_dawdling(Graph(rounded(mdp)), best.keeps_bias, policy, None)
    next_gain = expect(mdp, run.gain)
    q = np.where(next_gain == 0, mdp.reward + expect(mdp, run.bias), np.where(next_gain > 0, inf, -inf))
    return Answer(values, policy, 0.0, optimal=_best_pairs(mdp, q), q=q)


def _best_pairs(mdp: MDP, q: Floats) -> Bools:
    return q == best_per_state(mdp, q)[mdp.state_of_pair]
