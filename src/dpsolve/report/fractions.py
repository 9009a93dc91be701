"""What `--exact` adds to the output: a page is written from the fractions, and JSON has them as texts."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from dpsolve import arithmetic
from dpsolve.model.arrays import Floats
from dpsolve.report.style import Style
lazy from dpsolve.model.problem import Problem
lazy from dpsolve.model.solution import Decisions, Solution
lazy from dpsolve.report.names import action_column


def as_shown(result: Any, style: Style) -> Any:
    """The result in fractions, if it has them and the reader has not asked for decimals."""
    if style.precision_is_chosen:
        return result
    if hasattr(result, "trials"):
        trials = (trial._replace(solution=as_shown(trial.solution, style)) for trial in result.trials)
        return replace(result, trials=tuple(trials))
    return getattr(result, "fractions", None) or result


def shown_params(problem: Any, params: Mapping[str, Any] | None) -> Mapping[str, Any] | None:
    """In an exact problem, those that no decimal can give are written as fractions."""
    if not (params and getattr(problem, "is_exact", False)):
        return params
    with arithmetic.using(problem.fraction_table):
        written = {name: arithmetic.to_text(value) for name, value in params.items() if isinstance(value, float)}
    return {**params, **{name: text for name, text in written.items() if "/" in text}}


def texts(numbers: Floats) -> list[str | None]:
    """Such as `-3/4`, `2` or `inf`; None for NaN."""
    return [str(number) if number == number else None for number in numbers.tolist()]


def solution_fields(exact: Solution, style: Style) -> dict[str, Any]:
    """Each has the shape of the JSON field with the same name."""
    problem, fields = exact.problem, dict[str, Any](values=texts(exact.values))
    if problem.has_start:
        fields["start"] = {"index": problem.start, "value": str(problem.at_start(exact.values))}
    if exact.gain is not None:
        fields["gain"] = texts(exact.gain)
    if style.q:
        fields["q"] = _q_values(problem, exact.decisions)
    if exact.occupancy is not None:
        fields["occupancy"] = _q_values(problem, exact.decisions.showing(exact.occupancy))
    if style.trace:
        fields["trace"] = ({"k": step.k, "values": texts(step.values)} for step in exact.trace)
    if exact.stages:
        fields["stages"] = ({"t": s.t, "to_go": s.to_go, "values": texts(s.values)} for s in exact.stages)
    return fields


def _q_values(problem: Problem, decisions: Decisions) -> list[dict[str, str | None]]:
    state, action, q, _ = decisions.lookahead
    by_state: list[dict[str, str | None]] = [{} for _ in range(len(problem.states))]
    names = np.asarray(action_column(problem, decisions.t, state, action).values, str) if len(q) else state
    for index, name, text in zip(state.tolist(), names.tolist(), texts(q), strict=True):
        by_state[index][name] = text
    return by_state
