"""Policy iteration (Howard) and modified policy iteration (Puterman, Markov Decision Processes, 6.4 and 6.5)."""

import numpy as np

from dpsolve.model.arrays import Floats, Ints
from dpsolve.model.options import Method
from dpsolve.model.submodels import induced_chain
from dpsolve.operators.advantage import improved_policy
from dpsolve.operators.base import BellmanOperator
from dpsolve.operators.sparse import SparseOperator
from dpsolve.solvers.iterates import Iterate, Iterates
from dpsolve.solvers.linalg.policy_evaluator import PolicyEvaluator
lazy from dpsolve.solvers.methods.gauss_seidel import swept_in_place

EVALUATION_SWEEPS = 20  # the order of modified policy iteration, as in QuantEcon's default


def policy_iteration(operator: SparseOperator, policy: Ints, by_state: bool = False, sweeps: int = 0) -> Iterates:
    """Yields each policy with its values, until none improves. With gamma = 1 the first policy must be proper.

    `by_state` asks for each value to its own last digits, however small it is beside the others. `sweeps` of
    Gauss-Seidel each way after an evaluation carry an improvement along a path, which saves evaluations.
    """
    mdp, gamma, seen, values = operator.mdp, operator.gamma, set(), None
    failures: list[float] = []
    # In exact arithmetic no policy returns; rounding must not be able to make one do so for ever.
    while (key := hash(policy.tobytes())) not in seen:
        seen.add(key)
        values = PolicyEvaluator(induced_chain(mdp, policy), gamma, failures).solve(
            mdp.reward[policy], values, by_state
        )
        yield Iterate(Method.POLICY_ITERATION, values, policy)
        least_lead = 0.0 if by_state else 8 * mdp.epsilon * float(np.abs(values).max())
        previous, policy = policy, improved_policy(mdp, gamma, values, policy, least_lead)
        if sweeps and not np.array_equal(policy, previous):
            for _ in range(sweeps):
                values = swept_in_place(operator, swept_in_place(operator, values), backward=True)
            policy = improved_policy(mdp, gamma, values, policy, 2 * sweeps * mdp.longest_row * least_lead)


def modified_policy_iteration(
    operator: BellmanOperator, values: Floats, policy: Ints | None = None, average: bool = False
) -> Iterates:
    """Evaluates each greedy policy by a few sweeps only, starting with `policy` if one is given.

    Under the average criterion the sweeps are damped, and relative to the first state.
    """
    while True:
        greedy = operator.backup(values)
        yield Iterate(Method.MODIFIED_POLICY_ITERATION, values, gain=greedy.values - values if average else None)
        of_policy = operator.for_policy(greedy.policy if policy is None else policy)
        policy = None
        for _ in range(EVALUATION_SWEEPS):
            swept = of_policy.apply(values)
            values = (values + swept - values[0] - swept[0]) / 2 if average else swept
