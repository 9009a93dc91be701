"""Solves a small model again with more digits, where double precision cannot.

If runs last 1e30 steps, the values of neighbouring states agree to 30 digits, and comparing two actions takes more.
The methods and the certificate are the usual ones, run on MPFR numbers. The bounds still cover the rounding of the
model's own rewards and probabilities, which stay doubles.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from math import inf

import numpy as np
lazy from gmpy2 import context, mpfr

from dpsolve.errors import NoAnswerError
from dpsolve.model.arrays import EPS, Floats, Ints
from dpsolve.model.mdp import MDP
from dpsolve.model.submodels import induced_chain
from dpsolve.operators.advantage import discount
from dpsolve.operators.sparse import SparseOperator
from dpsolve.solvers.certificates.supersolution import Candidate, Certified, certify
from dpsolve.solvers.linalg.elimination import Elimination, fill_reducing_order
from dpsolve.solvers.methods.policy_iteration import policy_iteration

PRECISIONS = (256, 1000)  # bits; runs can be about as many bits long, less 100
MOST_ENTRIES = 300_000
MOST_OPERATIONS = 100_000_000  # about half a minute
FEWEST_EVALUATIONS = 10


class ExtendedSolver:
    """Policy iteration on a model with more digits, for as long as a budget of evaluations lasts."""

    is_normwise = False

    def __init__(self, mdp: MDP, rate: float, evaluations: int) -> None:
        """`rate` is 1 - gamma."""
        self.mdp, self.gamma, self.evaluations = mdp, 1 - mpfr(rate), evaluations

    def solve(self, reward: Floats, policy: Ints, goal: float = 0.0) -> tuple[Floats, Ints]:
        for iterate in policy_iteration(SparseOperator(self.mdp.with_rewards(reward), self.gamma), policy, True):  # noqa: B007
            self.evaluations -= 1
            if self.evaluations < 0:
                raise NoAnswerError("the model is too large to solve with more digits")
        assert iterate.policy is not None
        return iterate.values, iterate.policy


def affordable_evaluations(mdp: MDP, policy: Ints) -> int:
    """How many policies there is time to evaluate; 0 if that would be too few."""
    if mdp.expanded_entries > MOST_ENTRIES:
        return 0
    chain = induced_chain(mdp, policy)
    operations = Elimination(chain, 0.5, fill_reducing_order(chain), MOST_OPERATIONS / FEWEST_EVALUATIONS).operations
    return 0 if operations < 0 else MOST_OPERATIONS // (operations + 5 * mdp.expanded_entries + 100)


@contextmanager
def with_more_digits(mdp: MDP, bits: int) -> Iterator[MDP]:
    with context(precision=bits):
        extended = np.frompyfunc(mpfr, 1, 1)
        yield replace(
            mdp, reward=extended(mdp.reward), probability=extended(mdp.probability), epsilon=2.0 ** (1 - bits)
        )


def solve_with_more_digits(mdp: MDP, gamma: float, policy: Ints, reward_error: Floats | None) -> Iterator[Certified]:
    """A certified solution for each precision in turn, from a proper policy; none if the model is too large."""
    evaluations = affordable_evaluations(mdp, policy)
    for bits in PRECISIONS if evaluations else ():
        with with_more_digits(mdp, bits) as extended:
            _, rate, rate_error = discount(gamma)
            solver = ExtendedSolver(extended, rate, evaluations)
            try:
                values, policy = solver.solve(extended.reward, policy)
            except NoAnswerError:
                return
            errors = (rate_error * abs(values))[mdp.state_of_pair] + (0 if reward_error is None else reward_error)
            found = certify(extended, solver.gamma, Candidate(values, policy, errors), solver)
        values, evaluations = found.values.astype(float), solver.evaluations
        bounds = np.where(np.isfinite(values), found.bounds.astype(float) * (1 + EPS) + EPS * abs(values), inf)
        yield Certified(values, policy, bounds + 1e-300 * (found.values != 0), found.tied, ties_are_sharp=True)
