"""Checkpointing: every stage of a long horizon T, in memory that grows only as the square root of T.

Backward induction ends at time 0, but a table or a simulated run begins there. So the first pass keeps one stage in
every sqrt(T), and the stages between two such checkpoints are computed again when they are read. Reading all of them
in order costs one more pass (Griewank and Walther, "Evaluating Derivatives", chapter 12).
"""

import math
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

from dpsolve import solvers
from dpsolve.errors import NoAnswerError
from dpsolve.model.factored import Derived
from dpsolve.model.mdp import MDP
from dpsolve.model.options import KEEP_ALL, Keep, Options
from dpsolve.model.problem import Problem
from dpsolve.model.solution import KEPT_STAGE_VALUES, Solution, Stage

WORTH_REPLAYING = 4 * KEPT_STAGE_VALUES  # states x stages


def solve(problem: Problem, options: Options) -> Solution:
    """As `solvers.solve`, except that with `Keep.replayed` a long horizon keeps only checkpoints."""
    horizon = problem.criterion.horizon or 0
    may_replay = options.keep.replayed and horizon and not (options.stop_is_asked or problem.is_exact)
    if not may_replay or len(problem.states) * horizon <= WORTH_REPLAYING:
        return solvers.solve(problem, options)
    stride = math.isqrt(horizon)
    keep = Keep((range(0, horizon, stride), range(horizon, horizon + 1)))
    try:
        return _with_every_stage(solvers.solve(problem, options._replace(keep=keep)), stride, options.threads)
    except NoAnswerError as failure:
        failure.solution = failure.solution and _with_every_stage(failure.solution, stride, options.threads)
        raise


class ByTime[Item]:
    """A function of the time that remembers its last results. It is pickled without them.

    Unless it `varies`, its result at time 0 serves every time.
    """

    def __init__(self, function: Callable[[int], Item], varies: bool = True, remembered: int = 2) -> None:
        self._arguments = function, varies, remembered
        self._cached, self._varies = lru_cache(remembered)(function), varies

    def __call__(self, t: int) -> Item:
        return self._cached(t if self._varies else 0)

    def __reduce__(self) -> tuple[Any, ...]:
        return ByTime, self._arguments


class LazyStages(Sequence[Stage]):
    """A sequence of stages, each of which is made when it is read."""

    def __init__(self, length: int, stage: Callable[[int], Stage]) -> None:
        self._times, self._stage = range(length), stage

    def __len__(self) -> int:
        return len(self._times)

    def __getitem__(self, t: int) -> Stage:  # type: ignore[override]
        return self._stage(self._times[t])


def _with_every_stage(solution: Solution, stride: int, threads: int | None) -> Solution:
    checkpoints = {stage.t: stage for stage in solution.stages}
    replay = ByTime(partial(_replay, solution.problem, checkpoints, stride, threads), remembered=1)
    stages = LazyStages(solution.iterations + 1, partial(_stage, checkpoints, replay, solution.iterations, stride))
    return replace(solution, trace=(), stages=stages)


def _stage(checkpoints: dict[int, Stage], replay: ByTime[dict[int, Stage]], horizon: int, stride: int, t: int) -> Stage:
    stage = checkpoints.get(t) or replay(t + (horizon - t) % stride)[t]
    return stage._replace(decisions=copy(stage.decisions))  # a copy, or each stage would keep its lookahead in memory


def _replay(
    problem: Problem, checkpoints: dict[int, Stage], stride: int, threads: int | None, end: int
) -> dict[int, Stage]:
    """By time, the stages up to the checkpoint at `end`: those of a shorter problem with its values as final payoff."""
    later, steps = checkpoints[end], min(stride - 1, end)
    start, criterion = end - steps, problem.criterion._replace(horizon=steps)
    shifted = Derived(problem.factored, start) if problem.factored else partial(_shifted, problem, start)
    part = replace(problem, criterion=criterion, final=later.values, stage=shifted)
    stages = solvers.solve(part, Options(iterations=steps, keep=KEEP_ALL, threads=threads)).stages
    for stage in stages:
        if stage.decisions:
            stage.decisions.t += start
    return {start + s.t: s._replace(t=start + s.t, to_go=later.to_go + s.to_go) for s in stages}


def _shifted(problem: Problem, start: int, t: int) -> MDP:
    return problem.stage(start + t)
