"""Relative values: the bias less its value in one reference state.

The optimality equations fix the bias only up to a constant. The solvers choose the one that gives it a long-run mean
of 0, and textbooks often set one state's value to 0 (Puterman, "Markov Decision Processes", section 8.2.3).
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from math import inf

from dpsolve.analysis.fractions import amended
from dpsolve.errors import NoAnswerError
from dpsolve.model.arrays import EPS, Floats
from dpsolve.model.options import Options
from dpsolve.model.problem import Problem
from dpsolve.model.solution import Decisions, Iteration, Lookahead, Solution


def relative[Result: Solution](
    ask: Callable[[Problem, Options], Result], state: int, problem: Problem, options: Options
) -> Result:
    """The result of `ask`, with a bias that is 0 in this state. A difference has two errors, which share tol."""
    shift = partial(_shifted, state=state)
    try:
        return amended(ask(problem, options._replace(tol=options.tol / 2)), shift)
    except NoAnswerError as failure:
        failure.solution = failure.solution and amended(failure.solution, shift)
        raise


def _shifted[Result: Solution](solution: Result, state: int) -> Result:
    shift, decisions = solution.values[state], solution.decisions
    if not abs(shift) < inf:
        raise NoAnswerError("the bias of the reference state is infinite. Choose another with --reference.")
    values = solution.values - shift
    return replace(
        solution,
        values=values,
        error_bounds=solution.error_bounds + solution.error_bounds[state] + _rounding(values),
        decisions=Decisions(decisions.t, decisions.action, partial(_shifted_lookahead, decisions, shift)),
        trace=tuple(_shifted_iteration(step, state) for step in solution.trace),
        reference=state,
    )


def _shifted_iteration(step: Iteration, state: int) -> Iteration:
    if not abs(step.values[state]) < inf:
        return step._replace(bound=inf)
    values = step.values - step.values[state]
    return step._replace(values=values, bound=2 * step.bound + _rounding(values))


def _shifted_lookahead(decisions: Decisions, shift: float) -> Lookahead:
    return decisions.lookahead._replace(q=decisions.lookahead.q - shift)


def _rounding(values: Floats) -> float:
    """Of the subtraction that made them; none for fractions."""
    sizes = abs(values)
    return 0.0 if values.dtype.hasobject else EPS * float(sizes[sizes < inf].max())
