"""The value of a given policy, which is the answer to the problem in which it is the only choice."""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from dpsolve.analysis.reference import completed, limit, look_ahead, shortfall, under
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

    given: Policy  # with a pair in every state
    best: Solution
    loss: Floats  # of the policy's exact value, or of its gain under the average criterion; never negative
    bias_loss: Floats | None = None  # under the average criterion; NaN where some gain is lost

    def __repr__(self) -> str:
        return f"<evaluation of {len(self.values):,} states: largest loss {self.loss.max():.6g}>"


def evaluate(problem: Problem, policy: Policy, options: Options) -> Evaluation:
    """Exactly, unless the options ask for a method, a stop or the iterations. The loss is always the exact one."""
    best = limit(problem, options)
    policy = completed(problem, policy, best.decisions.action)
    chain, horizon, failure = under(problem, policy), problem.criterion.horizon, None
    asked = options._replace(init_policy=None, keep=_with_next_stages(problem, options.keep))
    by_sweeps = options.stop_is_asked or options.method in ("vi", "gs", "mpi") or options.keep != Keep()
    exact = None if horizon is not None else limit(chain, options)
    try:
        own = solve(chain, asked) if by_sweeps or exact is None else exact
    except NoAnswerError as error:
        if error.solution is None:
            raise
        own, failure = error.solution, error
    if horizon is not None and own.iterations < horizon:
        best = solve(problem, asked._replace(iterations=own.iterations, stop_change=None, keep=Keep()))
    evaluation = Evaluation(
        **fields_of(_retold(problem, own, options.keep)), given=policy, best=best, **_losses(exact or own, best)
    )
    if failure:
        raise NoAnswerError(str(failure), evaluation)
    return evaluation


def _with_next_stages(problem: Problem, keep: Keep) -> Keep:
    """A lookahead needs the values one step later, at time 0 and in each stage that is kept."""
    if not (horizon := problem.criterion.horizon):
        return keep
    return keep._replace(
        ranges=(*(range(span.start - 1, span.stop) for span in keep.ranges), range(horizon - 1, horizon))
    )


def _retold(problem: Problem, own: Solution, keep: Keep) -> Solution:
    """The policy's solution as one of the whole problem, with all its actions, and with only the steps asked for."""
    horizon, error = problem.criterion.horizon, own.error_bound if own.converged else 0.0
    is_lazy = isinstance(own.stages, LazyStages)
    times = range(len(own.stages)) if is_lazy else [stage.t for stage in own.stages]
    places = {t: place for place, t in enumerate(times)}

    def widened(decisions: Decisions) -> Decisions:
        def ahead() -> Lookahead:
            later = own.stages[places[t + 1]].values if t + 1 in places else own.values
            return look_ahead(problem, t, later, own.gain, error)

        t = decisions.t
        return Decisions(t, decisions.action, ahead) if horizon != 0 else decisions

    def stage(place: int) -> Stage:
        found = own.stages[place]
        return found._replace(decisions=found.decisions and widened(found.decisions))

    whole = replace(own, problem=problem, decisions=widened(own.decisions))
    if horizon is None:
        return replace(whole, trace=tuple(step._replace(policy=None) for step in own.trace))
    trace = tuple(step for step in own.trace if keep.picks(step.k, own.iterations))
    every_stage = len(problem.states) * (horizon + 1) <= KEPT_STAGE_VALUES
    shown = (stage(places[t]) for t in times if every_stage or keep.wants(horizon - t))
    return replace(whole, trace=trace, stages=LazyStages(len(times), stage) if is_lazy else tuple(shown))


def _losses(own: Solution, best: Solution) -> dict[str, Any]:
    problem = best.problem
    error = own.error_bound + best.error_bound if own.converged and best.converged else 0.0
    lost = shortfall(problem, own.values, best.values, error)
    if own.gain is None or best.gain is None:
        return {"loss": lost}
    gain_lost = shortfall(problem, own.gain, best.gain, error)
    return {"loss": gain_lost, "bias_loss": np.where(gain_lost > 0, np.nan, lost)}


def fields_of(record: Any) -> dict[str, Any]:
    return {field.name: getattr(record, field.name) for field in fields(record)}
