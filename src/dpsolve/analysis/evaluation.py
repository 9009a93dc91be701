"""Policy evaluation (Puterman, "Markov Decision Processes", sections 4.2, 6.1 and 8.2).

A policy's value is the solution of the problem in which that policy is the only choice. So every method, criterion
and error bound of the solvers applies to it unchanged.
"""

from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any

import numpy as np

from dpsolve.analysis.policies import (
    completed,
    converged_solution,
    induced_problem,
    look_ahead,
    lookahead_errors,
    shortfall,
)
from dpsolve.analysis.stages import LazyStages, solve
from dpsolve.errors import NoAnswerError
from dpsolve.model.arrays import Floats
from dpsolve.model.options import Keep, Options
from dpsolve.model.policy import Policy
from dpsolve.model.problem import Problem
from dpsolve.model.solution import KEPT_STAGE_VALUES, Decisions, Lookahead, Solution, Stage


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Evaluation(Solution):
    """The values, gain, trace and stages are the policy's, and `policy` holds its likeliest action in each state.

    `decisions.lookahead` has one step of every action on these values, and marks the greedy ones.
    """

    given: Policy  # completed, so that it has a pair in every state
    best: Solution | None  # None if the optimum could not be certified
    loss: Floats  # of the policy's exact value, or of its gain under the average criterion; NaN without `best`
    bias_loss: Floats | None = None  # under the average criterion; NaN where gain is lost, or a bias is uncertified

    def __repr__(self) -> str:
        return f"<evaluation of {len(self.values):,} states: largest loss {float(self.loss.max()):.6g}>"


def evaluate(problem: Problem, policy: Policy, options: Options) -> Evaluation:
    """The policy's values, and its loss against the optimal policy.

    The values are converged unless the options ask for an early stop. The loss is always that of the converged values.
    """
    try:
        best = converged_solution(problem, options)
    except NoAnswerError:  # the policy's own value may exist all the same
        best = None
    policy = completed(problem, policy, best.decisions.action if best else None)
    induced, horizon = induced_problem(problem, policy), problem.criterion.horizon
    asked = options._replace(init_policy=None, keep=_with_next_stages(problem, options.keep))
    by_sweeps = options.stop_is_asked or options.method in ("vi", "gs", "mpi") or options.keep != Keep()
    exact = None if horizon is not None else converged_solution(induced, options)
    failure = None
    try:
        own = solve(induced, asked) if by_sweeps or exact is None else exact
    except NoAnswerError as error:
        if error.solution is None:
            raise
        own, failure = error.solution, error
    if best and horizon is not None and own.iterations < horizon:  # compare the two with equally many steps to go
        best = solve(problem, asked._replace(iterations=own.iterations, stop_change=None, keep=Keep()))
    loss, bias_loss = _losses(exact or own, best)
    solution = _in_whole_problem(problem, own, options.keep)
    evaluation = Evaluation(**fields_of(solution), given=policy, best=best, loss=loss, bias_loss=bias_loss)
    if failure:
        raise NoAnswerError(str(failure), evaluation)
    return evaluation


def _with_next_stages(problem: Problem, keep: Keep) -> Keep:
    """A lookahead needs the values one step later, at time 0 and in each stage that is kept."""
    horizon = problem.criterion.horizon
    if not horizon:
        return keep
    ranges = [range(span.start - 1, span.stop) for span in keep.ranges]
    return keep._replace(ranges=(*ranges, range(horizon - 1, horizon)))


def _in_whole_problem(problem: Problem, own: Solution, keep: Keep) -> Solution:
    """The induced problem's solution, with a lookahead over all the problem's actions, and only the steps asked for."""
    horizon, stages = problem.criterion.horizon, _WholeStages(problem, own)
    whole = replace(own, problem=problem, decisions=stages.decisions(own.decisions))
    if horizon is None:
        return replace(whole, trace=tuple(step._replace(policy=None) for step in own.trace))
    whole = replace(whole, trace=tuple(step for step in own.trace if keep.picks(step.k, own.iterations)))
    if isinstance(own.stages, LazyStages):
        return replace(whole, stages=LazyStages(horizon + 1, stages.at))
    keeps_all = len(problem.states) * (horizon + 1) <= KEPT_STAGE_VALUES
    return replace(whole, stages=tuple(stages.at(s.t) for s in own.stages if keeps_all or keep.wants(s.to_go)))


class _WholeStages:
    """The stages of the induced problem's solution, each with a lookahead over all the actions of the whole problem."""

    def __init__(self, problem: Problem, own: Solution) -> None:
        self.problem, self.own = problem, own
        times = range(len(own.stages)) if isinstance(own.stages, LazyStages) else [stage.t for stage in own.stages]
        self.index_of_time = {t: index for index, t in enumerate(times)}

    def at(self, t: int) -> Stage:
        stage = self.own.stages[self.index_of_time[t]]
        return stage._replace(decisions=stage.decisions and self.decisions(stage.decisions))

    def decisions(self, own: Decisions) -> Decisions:
        if self.problem.criterion.horizon == 0:
            return own
        return Decisions(own.t, own.action, partial(self.lookahead, own.t), bool(self.problem.factored))

    def lookahead(self, t: int, **part: Any) -> Lookahead:
        own, index = self.own, self.index_of_time.get(t + 1)
        later = own.values if index is None else own.stages[index].values
        errors = lookahead_errors(own) if index is None else 0.0
        return look_ahead(self.problem, t, later, own.gain, errors, **part)


def _losses(own: Solution, best: Solution | None) -> tuple[Floats, Floats | None]:
    """The loss of value; or under the average criterion, the losses of gain and of bias."""
    unknown = np.full(len(own.values), np.nan)
    if best is None:
        return unknown, None if own.gain is None else unknown
    errors = own.error_bounds + best.error_bounds if own.converged and best.converged else 0.0
    lost = shortfall(best.problem, own.values, best.values, errors)
    if own.gain is None or best.gain is None:
        return lost, None
    gain_lost = shortfall(best.problem, own.gain, best.gain, (own.gain_bound or 0.0) + (best.gain_bound or 0.0))
    if not (own.bias_is_certified and best.bias_is_certified):
        return gain_lost, unknown
    return gain_lost, np.where(gain_lost > 0, np.nan, lost)


def fields_of(record: Any) -> dict[str, Any]:
    """A dataclass's fields by name. Unlike `asdict`, it copies nothing."""
    return {field.name: getattr(record, field.name) for field in fields(record)}
