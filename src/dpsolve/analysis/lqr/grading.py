"""Marks submitted matrices P and gains K against the solution of a linear-quadratic problem."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from dpsolve.analysis.grading import AnswerKey, Findings, Grading, Submission, WrongNumbers, default_within, mark
from dpsolve.control import solve
from dpsolve.model.lqr import LQRProblem
from dpsolve.model.options import EVERY_STAGE, Options
from dpsolve.model.policy import ANY_TIME, Matrices


def grade(problem: LQRProblem, submissions: Iterable[Submission], within: float | None, options: Options) -> Grading:
    solution = solve(problem, options if options.stop_is_asked else options.to_convergence(problem.criterion))
    return mark(submissions, _GainKey(solution, options, default_within(solution.P) if within is None else within))


class _GainKey(AnswerKey):
    @cached_property
    def every_stage(self) -> Sequence[Any]:
        return solve(
            self.problem, self.options.to_convergence(self.problem.criterion)._replace(keep=EVERY_STAGE)
        ).stages

    def check_values(self, matrices: Matrices) -> Findings:
        return self._check(matrices, "value", "Pp")

    def check_policy(self, matrices: Matrices) -> Findings:
        return self._check(matrices, "law", "Kk")

    def _check(self, matrices: Matrices, part: str, names: str) -> Findings:
        """A vector that is left out stands for 0."""
        self.require_now(matrices)
        for t, parts in sorted(matrices.items()):
            truth = getattr(self.solution if t == ANY_TIME else self.stage(t), part)
            for name, expected in zip(names, truth, strict=False):
                given = parts.get(name, 0 * expected)
                off, when = self.is_off(given, expected), self.now if t == ANY_TIME else t
                shown = given[off] if name in parts else np.full(off.sum(), np.nan)
                yield WrongNumbers(name, when, np.argwhere(off), shown, expected[off], expected.size)
