"""Gives the answer to an exact problem its usual floats, with the fractions beside them."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from dpsolve.arithmetic import as_fractions
from dpsolve.errors import NoAnswerError
from dpsolve.model.problem import Problem
from dpsolve.solvers.translation import OVERFLOW
lazy from dpsolve.model.rounding import rounded


def in_doubles[Result](ask: Callable[..., Result], problem: Problem, *arguments: Any) -> Result:
    """The result of `ask(problem, *arguments)`. If that holds fractions it is rounded, and kept as `fractions`."""
    if not problem.is_exact:
        return ask(problem, *arguments)
    try:
        return _with_fractions(ask(problem, *arguments))
    except OverflowError:
        raise NoAnswerError(OVERFLOW) from None
    except NoAnswerError as failure:
        failure.solution = failure.solution and _with_fractions(failure.solution)
        raise


def amended[Result](result: Result, change: Callable[[Result], Result]) -> Result:
    """The changed result. One that has fractions is changed in those, and rounded again."""
    fractions = getattr(result, "fractions", None)
    return change(result) if fractions is None else _with_fractions(change(fractions))


def _with_fractions(result: Any) -> Any:
    for name in ("values", "gain"):  # one float on the way would have rounded them, which must not pass as exact
        if (numbers := getattr(result, name, None)) is not None:
            as_fractions(np.asarray(numbers, object))
    return replace(rounded(result), fractions=result)
