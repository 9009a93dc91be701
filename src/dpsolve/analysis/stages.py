"""Every stage of a long horizon, in memory that grows only as the square root of its length.

Backward induction ends at time 0, which is where a table or a run begins. So one stage in every so many is kept, and
those between are worked out again from it when their turn comes.
"""

import math
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from functools import lru_cache
from typing import Any

from dpsolve import solvers
from dpsolve.errors import NoAnswerError
from dpsolve.model.options import KEEP_ALL, Keep, Options
from dpsolve.model.problem import Problem
from dpsolve.model.solution import KEPT_STAGE_VALUES, Solution, Stage

WORTH_REPLAYING = 4 * KEPT_STAGE_VALUES  # states x stages


def solve(problem: Problem, options: Options) -> Solution:
    """As `solvers.solve`, except that it heeds `Keep.replayed`."""
    horizon = problem.criterion.horizon or 0
    may_replay = options.keep.replayed and horizon and not options.stop_is_asked
    if not may_replay or len(problem.states) * horizon <= WORTH_REPLAYING:
        return solvers.solve(problem, options)
    stride = math.isqrt(horizon)
    keep = Keep((range(0, horizon, stride), range(horizon, horizon + 1)))
    try:
        return _replayed(solvers.solve(problem, options._replace(keep=keep)), stride, options.threads)
    except NoAnswerError as failure:
        failure.solution = failure.solution and _replayed(failure.solution, stride, options.threads)
        raise


class LazyStages(Sequence[Stage]):
    """Each is made when it is read."""

    def __init__(self, length: int, stage: Callable[[int], Stage]) -> None:
        self._places, self._stage = range(length), stage

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, place: int) -> Stage:  # type: ignore[override]
        return self._stage(self._places[place])


def _replayed(solution: Solution, stride: int, threads: int | None) -> Solution:
    horizon, kept = solution.iterations, {stage.t: stage for stage in solution.stages}
    before = lru_cache(maxsize=1)(lambda t: _before(solution.problem, kept[t], min(stride - 1, t), threads))

    def stage(t: int) -> Stage:
        found = kept.get(t) or before(t + (horizon - t) % stride)[t]
        return found._replace(decisions=copy(found.decisions))  # or each would hold on to its lookahead

    return replace(solution, trace=(), stages=LazyStages(horizon + 1, stage))


def _before(problem: Problem, later: Stage, steps: int, threads: int | None) -> dict[int, Stage]:
    """By time, the stages of the shorter problem that ends with these values."""
    start, criterion = later.t - steps, problem.criterion._replace(horizon=steps)
    part = replace(problem, criterion=criterion, final=later.values, stage=lambda t: problem.stage(start + t))
    found: Any = solvers.solve(part, Options(iterations=steps, keep=KEEP_ALL, threads=threads))
    for stage in found.stages[:-1]:
        stage.decisions.t += start
    return {start + s.t: s._replace(t=start + s.t, to_go=later.to_go + s.to_go) for s in found.stages}
