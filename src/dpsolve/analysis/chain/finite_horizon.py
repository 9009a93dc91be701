"""The chain of a policy over a finite horizon, followed stage by stage."""

from collections.abc import Callable
from dataclasses import replace
from math import inf

import numpy as np

from dpsolve.analysis.chain.decisions import Behaviour
from dpsolve.analysis.chain.induced import Induced, induced
from dpsolve.analysis.chain.means import Mean, Occupied, means
from dpsolve.analysis.chain.result import Chain, Question, Reach, Target
from dpsolve.analysis.stages import ByTime
from dpsolve.errors import InputError
from dpsolve.model.arrays import Floats
from dpsolve.operators.sparse import expect
from dpsolve.solvers.markov.flow import pushed, step_error


def analyse(blank: Chain, behaviour: Behaviour, question: Question, tolerance: float) -> Chain:
    """Fills in a result that has only its problem and its start. `after` is at the horizon, unless asked for sooner."""
    problem, horizon = blank.problem, blank.problem.criterion.horizon or 0
    steps = horizon if question.steps is None else int(question.steps)
    if not horizon:
        raise InputError("with a horizon of 0 there are no steps to follow", "Give a longer --horizon.")
    if steps > horizon:
        raise InputError(
            f"{steps:,} steps go past the horizon, {horizon:,}", "Give fewer --steps, or a longer --horizon."
        )
    stage = ByTime(lambda t: induced(problem, t, behaviour.at(t)), behaviour.varies or problem.time_varying)
    now = after = stage(0).extended(blank.start)
    visits, error, totals = 0 * now, stage(0).chain.epsilon, dict.fromkeys(problem.reports, Mean(0, 0.0))
    for t in range(horizon):
        own, visits = stage(t), visits + now
        acting, over = now[: own.n_own], own.ended_in(now)
        occupied = Occupied(acting, (acting > 0) & ~own.is_over), Occupied(over, over > 0)
        for name, mean in means(problem, t, behaviour.at(t), *occupied).items():
            totals[name] = Mean(totals[name].value + mean.value, max(totals[name].size, mean.size))
        now, error = pushed(own.chain, now), error + step_error(own.chain) + own.chain.epsilon
        after = now if t + 1 == steps else after
    (shares, ended), (after, after_ended) = own.folded(visits / horizon), own.folded(after)
    return replace(
        blank,
        long_run=shares,
        ended=ended,
        error_bound=error,
        means={name: total.value / horizon for name, total in totals.items()},
        mean_errors={name: total.error(error) for name, total in totals.items()},
        steps=steps,
        after=after,
        after_ended=after_ended,
        after_error=error,
        reach=question.to and _reach(stage, horizon, question.to),
    )


def _reach(stage: Callable[[int], Induced], horizon: int, target: Target) -> Reach:
    """By backward recursion, from time 0 until the horizon."""
    last = stage(horizon - 1)
    inside, one = last.marking(target.states), last.chain.probability[0] ** 0
    probability: Floats = inside * one
    steps, may_miss, error = 0 * probability, ~inside, 0.0
    for t in reversed(range(horizon)):
        chain = stage(t).chain
        probability = np.where(inside, one, expect(chain, probability))
        steps = np.where(inside, 0 * one, 1 + expect(chain, steps))
        may_miss = ~inside & np.logical_or.reduceat(may_miss[chain.next_state], chain.row_start[:-1])
        error += (chain.longest_row + 4) * chain.epsilon
    probability, steps = np.where(may_miss, probability, one), np.where(may_miss, inf, steps)
    return Reach(target, probability[: last.n_own], steps[: last.n_own], error, error * horizon)
