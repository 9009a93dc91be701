"""Marks submitted matrices P and gains K against the solution of a linear-quadratic problem."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from dpsolve import control
from dpsolve.analysis.diagnosis import WRONG_SIGN, Diagnosis
from dpsolve.analysis.grading import ROUNDING, AnswerKey, Findings, Grading, Submission, WrongNumbers, mark
from dpsolve.model.arrays import Floats
from dpsolve.model.lqr import LQRProblem, LQRSolution
from dpsolve.model.options import EVERY_STAGE, Options
from dpsolve.model.policy import ANY_TIME, Answer, Numbers


def grade(problem: LQRProblem, submissions: Iterable[Submission], within: float | None, options: Options) -> Grading:
    solution = control.solve(problem, options if options.stop_is_asked else options.to_convergence(problem.criterion))
    return mark(submissions, _LinearKey(solution, options, within, solution.P))


class _LinearKey(AnswerKey):
    def solve(self, options: Options) -> LQRSolution:
        return control.solve(self.problem, options)

    @cached_property
    def every_stage(self) -> Sequence[Any]:
        return self.solve(self.options.to_convergence(self.problem.criterion)._replace(keep=EVERY_STAGE)).stages

    def check_values(self, answer: Answer) -> Findings:
        return self._check(answer.values, "value", "Pp")

    def check_policy(self, answer: Answer) -> Findings:
        return self._check(answer.values, "feedback", "Kk")

    def check_iteration(self, table: Mapping[str, Numbers], expected: Any, k: int) -> Findings:
        return self._matrix("P", table["P"], expected.P, None, k)

    def diagnose(self, answer: Answer | None, wrong: Sequence[WrongNumbers]) -> tuple[Diagnosis, ...]:
        """The usual mistake is to write u = Kx."""
        are_negated = all(abs(each.given + each.expected).max() <= self.within for each in wrong)
        is_most = 2 * sum(len(each.at) for each in wrong) > sum(each.checked for each in wrong)
        return (WRONG_SIGN,) if are_negated and is_most else ()

    def _check(self, matrices: Mapping[int, Mapping[str, Numbers]], part: str, names: str) -> Findings:
        self.require_now(matrices)
        for t, parts in sorted(matrices.items()):
            truth = getattr(self.solution if t == ANY_TIME else self.stage(t), part)
            for name, expected in zip(names, truth, strict=False):
                yield from self._matrix(name, parts.get(name), expected, self.now if t == ANY_TIME else t, None)

    def _matrix(self, name: str, given: Numbers | None, expected: Floats, t: int | None, k: int | None) -> Findings:
        """A vector that is left out stands for 0."""
        is_off, notes = self.compare(given or Numbers(0 * expected), expected, ROUNDING * abs(expected).max(initial=0))
        shown = given.values[is_off] if given else np.full(is_off.sum(), np.nan)
        yield WrongNumbers(name, t, np.argwhere(is_off), shown, expected[is_off], expected.size, k=k)
        yield from notes
