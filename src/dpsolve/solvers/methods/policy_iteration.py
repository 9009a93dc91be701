"""Howard's policy iteration for discounted and stopping problems, and modified policy iteration."""

import numpy as np

from dpsolve.model.arrays import Floats, Ints
from dpsolve.model.submodels import induced_chain, packed
from dpsolve.operators.sparse import SparseOperator, sweep
from dpsolve.solvers.linalg.policy_evaluator import PolicyEvaluator
from dpsolve.solvers.steps import Step, Steps

EVALUATION_SWEEPS = 20


def policy_iteration(bellman: SparseOperator, pairs: Ints) -> Steps:
    mdp, seen, values = bellman.mdp, set(), None
    failures: list[float] = []
    # In exact arithmetic no policy returns; rounding must not be able to make one do so for ever.
    while (key := hash(pairs.tobytes())) not in seen:
        seen.add(key)
        values = PolicyEvaluator(induced_chain(mdp, pairs), bellman.gamma, failures).solve(mdp.reward[pairs], values)
        yield Step("pi", values, pairs)
        greedy = bellman(values)
        pairs = np.where(greedy.values > values + greedy.rounding, greedy.pairs, pairs)


def modified_policy_iteration(
    bellman: SparseOperator, values: Floats, pairs: Ints | None, average: bool = False
) -> Steps:
    """Each greedy policy is evaluated by a few sweeps only. For the average criterion they are damped and relative."""
    while True:
        greedy = bellman(values)
        yield Step("mpi", values, gain=greedy.values - values if average else None)
        chain, pairs = packed(bellman.mdp, greedy.pairs if pairs is None else pairs), None
        for _ in range(EVALUATION_SWEEPS):
            swept = sweep(chain, bellman.gamma, values)
            values = (values + swept - values[0] - swept[0]) / 2 if average else swept
