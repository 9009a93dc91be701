"""Solves a discounted or stochastic shortest path problem to a bound for each state.

The cheap way comes first, and each further one is tried only while some state's bound is still too wide.
"""

from collections.abc import Generator, Iterator
from contextlib import suppress
from math import inf

import numpy as np

from dpsolve.errors import NoAnswerError
from dpsolve.model.arrays import Floats, Ints
from dpsolve.model.tolerance import Tolerance
from dpsolve.operators.sparse import SparseOperator, first_per_state
from dpsolve.solvers.certificates.supersolution import TIE, Candidate, Certified, certify
from dpsolve.solvers.iterates import Answer, Iterate
from dpsolve.solvers.methods.topological import TopologicalSolver
from dpsolve.solvers.translation import OVERFLOW
lazy from dpsolve.solvers.certificates.interval import interval_bounds
lazy from dpsolve.solvers.extended_precision import solve_with_more_digits
lazy from dpsolve.solvers.methods.large_component import first_policy

RESIDUAL_SHARE = 1e-6  # of the tolerance, which allows for runs of 100,000 steps
WORTH_TIGHTENING = 30_000  # states up to which a bound that rounding excuses is still tightened


def solve_accurately(operator: SparseOperator, tolerance: Tolerance, policy: Ints | None = None) -> Answer:
    """For the discounted criterion. The policy takes the first of the tied actions."""
    found = result_of(certified_optimum(TopologicalSolver(operator.mdp, operator.gamma), tolerance, policy))
    optimal = found.tied if found.ties_are_sharp else None
    return Answer(found.values, first_per_state(operator.mdp, found.tied), found.bounds, optimal=optimal)


def certified_optimum(
    solver: TopologicalSolver, tolerance: Tolerance, policy: Ints | None = None, reward_error: Floats | None = None
) -> Generator[Iterate, None, Certified]:
    """Yields the solver's iterates, and returns the best certificate found. `policy`, if given, must be proper."""
    mdp, best, failure = solver.mdp, None, None
    try:
        for last in solver.iterates(
            mdp.reward, policy, tolerance.absolute * RESIDUAL_SHARE if solver.is_normwise else 0.0
        ):
            policy = last.policy
            yield last
        if not np.isfinite(last.values).all():
            raise NoAnswerError(OVERFLOW)
        assert policy is not None
        best = certify(mdp, solver.gamma, Candidate(last.values, policy, reward_error), solver)
    except NoAnswerError as error:
        if str(error) == OVERFLOW:
            raise
        failure = error
    excused = tolerance.allowing_rounding()
    # No certificate in double precision gets below a few last digits of the value.
    wanted = Tolerance(tolerance.absolute, max(tolerance.relative, 2 * TIE * mdp.epsilon))
    wanted = wanted if mdp.n_states <= WORTH_TIGHTENING else excused
    if best and best.excess(wanted) > 1:
        best = _best_of(best, _in_double_precision(solver, best, reward_error), wanted, excused)
    if best is None or best.excess(excused) > 1:
        start = best.policy if best else first_policy(mdp, solver.gamma)[1]
        best = _best_of(best, solve_with_more_digits(mdp, solver.gamma, start, reward_error), excused, excused)
    if best is None:
        assert failure is not None
        raise failure
    if not np.isfinite(best.values).all():
        raise NoAnswerError(OVERFLOW)
    return best


def result_of[Result](generator: Generator[Iterate, None, Result]) -> Result:
    """Runs a solver to its end without looking at its iterates."""
    while True:
        try:
            next(generator)
        except StopIteration as end:
            return end.value


def _in_double_precision(
    solver: TopologicalSolver, first: Certified, reward_error: Floats | None
) -> Iterator[Certified]:
    if first.bounds.max() == inf or not solver.is_normwise:
        yield from interval_bounds(solver, first, reward_error)
    if solver.is_normwise:
        by_state = TopologicalSolver(solver.mdp, solver.gamma, solver.components, by_state=True)
        with suppress(NoAnswerError):
            candidate = Candidate(*by_state.solve(solver.mdp.reward, first.policy), reward_error)
            yield (second := certify(solver.mdp, solver.gamma, candidate, by_state))
            yield from interval_bounds(by_state, second, reward_error)


def _best_of(
    best: Certified | None, attempts: Iterator[Certified], wanted: Tolerance, excused: Tolerance
) -> Certified | None:
    for attempt in attempts:
        if best is None or _rank(attempt, wanted, excused) < _rank(best, wanted, excused):
            best = attempt
        if best.excess(wanted) <= 1:
            break
    return best


def _rank(found: Certified, wanted: Tolerance, excused: Tolerance) -> tuple[float, float]:
    return max(found.excess(excused), 1), found.excess(wanted)
