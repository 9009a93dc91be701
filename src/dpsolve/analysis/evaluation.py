"""The value of a given policy, which is the answer to the problem in which it is the only choice."""

from dataclasses import fields, replace
from typing import Any

import numpy as np

from dpsolve.analysis.reference import completed, limit, look_ahead, shortfall, under
from dpsolve.analysis.stages import LazyStages, solve
from dpsolve.errors import NoAnswerError
from dpsolve.model.lqr import Law, LQRProblem, LQRSolution
from dpsolve.model.options import Keep, Options
from dpsolve.model.policy import ANY_TIME, Matrices, Policy
from dpsolve.model.problem import Problem
from dpsolve.model.results.evaluation import Evaluation, LQREvaluation
from dpsolve.model.solution import KEPT_STAGE_VALUES, Decisions, Lookahead, Solution, Stage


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
        **_parts(_retold(problem, own, options.keep)), given=policy, best=best, **_losses(exact or own, best)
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


def evaluate_law(problem: LQRProblem, gains: Matrices, options: Options) -> LQREvaluation:
    own, best = law_cost(problem, gains, options), limit(problem, options)
    exact, loss = own, None
    if options.stop_is_asked and problem.criterion.horizon is None:
        exact = law_cost(problem, gains, Options())
    elif options.stop_is_asked:
        best = solve(problem, options._replace(iterations=own.iterations, stop_change=None))
    if exact.average_cost or best.average_cost:
        loss = _excess(exact.average_cost or 0.0, best.average_cost or 0.0)
    elif problem.start is not None:
        loss = _excess(float(exact.value(problem.start)), float(best.value(problem.start)))
    excess = np.where(abs(exact.P - best.P) > 1e-12 * abs(best.P).max(), exact.P - best.P, 0.0)
    return LQREvaluation(**_parts(own), best=best, excess_P=excess, loss=loss)


def law_cost(problem: LQRProblem, gains: Matrices, options: Options) -> LQRSolution:
    from dpsolve.solvers.lqr.closed import under_law

    closed = under_law(problem, law_at(gains, 0))
    if ANY_TIME not in gains:
        closed = replace(closed, stage=lambda t: under_law(problem, law_at(gains, t)).stage(t), time_varying=True)
    by_sweeps = options.stop_is_asked or options.method == "vi"
    found = solve(closed, options._replace(method="vi" if by_sweeps else None, init_policy=None))
    return replace(
        found,
        problem=problem,
        method=found.method if by_sweeps else "given",
        **law_at(gains, found.stages[0].t if found.stages and found.iterations else 0)._asdict(),
        stages=tuple(stage._replace(law=law_at(gains, stage.t)) if stage.law else stage for stage in found.stages),
        trace=tuple(step._replace(K=None) for step in found.trace),
        strategy="",
    )


def law_at(gains: Matrices, t: int) -> Law:
    parts = gains[ANY_TIME if ANY_TIME in gains else t]
    return Law(parts["K"], parts.get("k", np.zeros(len(parts["K"]))))


def _excess(cost: float, least: float) -> float:
    return cost - least if cost - least > 1e-12 * abs(least) else 0.0


def _parts(record: Any) -> dict[str, Any]:
    return {field.name: getattr(record, field.name) for field in fields(record)}
