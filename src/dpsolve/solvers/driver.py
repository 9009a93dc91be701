"""Runs a method's iterations, and owns what they share: stopping, progress and the trace."""

from math import inf, isfinite

import numpy as np

from dpsolve import jit
from dpsolve.errors import InputError, NoAnswerError
from dpsolve.model.arrays import EPS, Floats
from dpsolve.model.options import Options
from dpsolve.model.problem import Problem
from dpsolve.model.solution import Iteration, Solution
from dpsolve.solvers import plans, reporting
from dpsolve.solvers.bellman import backup
from dpsolve.solvers.judges import Judge, ReferenceJudge, Verdict, distance, greedy_look_ahead
from dpsolve.solvers.steps import Answer, Step

_TYPICAL_SWEEPS = 30
_NAMES = {"vi": "value iteration", "mpi": "modified policy iteration", "pi": "policy iteration"}


def solve(problem: Problem, options: Options) -> Solution:
    plans.check_method(problem, options.chosen_method)
    if problem.criterion.horizon is not None:
        from dpsolve.solvers.backward_induction import backward_induction

        return backward_induction(problem, options)
    mdp = problem.mdp
    jit.foresee((mdp.n_pairs + mdp.n_entries) * (options.iterations or _TYPICAL_SWEEPS))
    values = reporting.inward(problem, mdp, options.init)
    if not np.isfinite(values).all():
        raise InputError("The first values, V_0, must be finite.", "Check --init.")
    pairs = None if options.init_policy is None else reporting.pairs_of(problem, options.init_policy)
    with np.errstate(over="ignore", invalid="ignore"):
        return _Run(problem, options, *plans.plan(problem, options, values, pairs)).finish()


class _Run:
    def __init__(self, problem: Problem, options: Options, steps, judge: Judge) -> None:
        self.problem, self.options, self.steps, self.judge = problem, options, steps, judge
        self.trace: list[Iteration] = []
        self.methods: dict[str, None] = {}
        self._landmark: Floats | None = None

    def finish(self) -> Solution:
        options, previous, ending = self.options, None, "exhausted"
        for k, step in enumerate(self.steps):
            verdict = self.judge.assess(step)
            if verdict.bound != verdict.bound or (step.pairs is None and step.method != "pi" and verdict.bound == inf
                                                  and not np.isfinite(step.values).all()):  # fmt: skip
                raise NoAnswerError(reporting.OVERFLOW)
            self.methods[step.method] = None
            if options.keep.wants(k):
                self.trace.append(self._iteration(k, step, previous, verdict))
            if options.progress:
                options.progress(k, verdict.reach)
            last = k, step, previous, verdict
            if reason := self._reason_to_stop(*last):
                ending = reason
                break
            previous = step
        if options.keep.last and not options.keep.wants(k):
            self.trace.append(self._iteration(*last))
        return self._conclude(k, step, verdict, ending)

    def _reason_to_stop(self, k: int, step: Step, previous: Step | None, verdict: Verdict) -> str:
        options = self.options
        if k == options.iterations:
            return "asked"
        if (
            options.stop_change is not None
            and previous
            and distance(step.values, previous.values) < options.stop_change
        ):
            return "asked"
        if options.iterations is not None:
            return ""
        if not options.stop_is_asked and verdict.reach <= options.tol * 0.999:
            return "converged"
        if not options.stop_is_asked and verdict.at_floor and verdict.reach > 2 * options.tol:
            return "exhausted"
        if k >= options.max_iter:
            return "capped"
        return "settled" if options.chosen_method in ("vi", "gs", "mpi") and self._repeats(k, step) else ""

    def _repeats(self, k: int, step: Step) -> bool:
        """Whether the values have come back to where they were at the last power of two (Brent)."""
        values = step.values
        if isinstance(self.judge, ReferenceJudge):
            values = self.judge.drift_free(step)
        landmark, self._landmark = self._landmark, values if k & (k - 1) == 0 else self._landmark
        if landmark is None or (k > 64 and k % 8 and k & (k - 1)):
            return False
        return distance(values, landmark) <= (4 * EPS * np.abs(values).max() if k > 64 else 0)

    def _iteration(self, k: int, step: Step, previous: Step | None, verdict: Verdict) -> Iteration:
        problem = self.problem
        change = distance(step.values, previous.values) if previous else None
        policy = None if step.pairs is None else reporting.actions_of(problem, problem.mdp, step.pairs)
        return Iteration(k, reporting.outward(problem, step.values), change, verdict.bound, step.method, policy)

    def _conclude(self, k: int, step: Step, verdict: Verdict, ending: str) -> Solution:
        problem, options = self.problem, self.options
        as_it_stands = ending in ("asked", "capped") or not isfinite(verdict.reach) or options.stop_is_asked
        answer = self._as_it_stands(step, verdict) if as_it_stands and not step.answer else self.judge.answer(step)
        at_floor = verdict.at_floor or (ending == "exhausted" and not isinstance(self.judge, ReferenceJudge))
        converged = answer.bound <= options.tol or (
            (at_floor or ending == "converged") and reporting.within_rounding(answer.bound, answer.values, answer.gain)
        )
        ties = 0.0 if as_it_stands and not step.answer else answer.bound
        action = reporting.actions_of(problem, problem.mdp, answer.pairs)
        solution = Solution(
            problem,
            options.chosen_method,
            converged,
            k,
            answer.bound,
            reporting.outward(problem, answer.values),
            reporting.decisions(problem, 0, action, lambda: answer.look_ahead(ties)),
            gain=None if answer.gain is None else reporting.outward(problem, answer.gain),
            trace=tuple(self.trace),
            strategy=", then ".join(map(_NAMES.__getitem__, self.methods)) if options.chosen_method == "auto" else "",
        )
        if converged or ending == "asked" or (ending == "exhausted" and options.stop_is_asked):
            return solution
        raise NoAnswerError(self._failure(ending, at_floor, answer.bound), solution)

    def _as_it_stands(self, step: Step, verdict: Verdict) -> Answer:
        mdp, gamma = self.problem.mdp, self.problem.criterion.gamma
        values = np.nan_to_num(step.values, posinf=1e300, neginf=-1e300)
        pairs = backup(mdp, gamma, values).pairs
        return Answer(step.values, pairs, verdict.bound, greedy_look_ahead(mdp, gamma, values), step.gain)

    def _failure(self, ending: str, at_floor: bool, bound: float) -> str:
        options = self.options
        if ending == "capped":
            other = "" if options.chosen_method == "auto" else ", or use --method auto"
            return f"nothing was certified within --max-iter {options.max_iter}. Raise it{other}."
        if at_floor or self.problem.criterion.gamma < 1 or options.chosen_method == "auto":
            return reporting.rounding_failure(bound, options.tol)
        return (
            f"the method {options.chosen_method} settles or cycles about {bound:.3g} away from the optimal values, "
            "as it can without a discount. Use --method auto or pi."
        )
