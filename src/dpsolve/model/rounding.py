"""From records that hold fractions to the same records in double precision."""

from collections.abc import Callable
from dataclasses import fields, is_dataclass, replace
from functools import partial
from numbers import Integral, Real
from typing import Any

import numpy as np

from dpsolve.model.arrays import EPS
from dpsolve.model.mdp import MDP
from dpsolve.model.policy import Policy
from dpsolve.model.problem import Problem
from dpsolve.model.solution import Decisions
from dpsolve.model.spaces import Column, Stationary


def rounded[Item](item: Item) -> Item:
    """A number, an array, a model, a problem or a result, with the nearest double in place of each fraction."""
    return _rounded(item)


def _rounded(item: Any) -> Any:
    match item:
        case np.ndarray():
            return item.astype(float) if item.dtype.hasobject else item
        case Real() if not isinstance(item, Integral):
            return float(item)
        case MDP():
            return replace(item, reward=_rounded(item.reward), probability=_rounded(item.probability), epsilon=EPS)
        case Problem():
            return _rounded_problem(item) if item.is_exact else item
        case Policy():
            return item._replace(rule=partial(_rounded_result, item.rule))
        case Decisions():
            return Decisions(item.t, item.action, partial(_rounded_result, partial(getattr, item, "lookahead")))
        case Column():  # its objects are names
            return item
        case dict():
            return {key: _rounded(value) for key, value in item.items()}
        case tuple():
            return getattr(type(item), "_make", tuple)(map(_rounded, item))
        case _ if is_dataclass(item) and not isinstance(item, type):
            return replace(item, **{field.name: _rounded(getattr(item, field.name)) for field in fields(item)})
    return item


def _rounded_problem(problem: Problem) -> Problem:
    return replace(
        problem,
        criterion=_rounded(problem.criterion),
        stage=partial(_rounded_result, problem.stage) if problem.time_varying else Stationary(_rounded(problem.mdp)),
        outcomes=partial(_rounded_result, problem.outcomes),
        sample=problem.sample and partial(_rounded_result, problem.sample),
        final=_rounded(problem.final),
        start_distribution=_rounded(problem.start_distribution),
        reports={name: partial(_rounded_result, report) for name, report in problem.reports.items()},
        clock=_rounded(problem.clock),
        options=_rounded(problem.options),
        fraction_table=None,
        build_exactly=partial(_itself, problem),
    )


def _rounded_result(function: Callable[..., Any], *arguments: Any) -> Any:
    return _rounded(function(*arguments))


def _itself(problem: Problem) -> Problem:
    return problem
