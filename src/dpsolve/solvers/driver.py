"""Runs a method's iterations, and owns what they share: stopping, progress and the trace."""

from enum import Enum, auto
from math import inf

import numpy as np

from dpsolve import jit
from dpsolve.errors import InputError, NoAnswerError
from dpsolve.model.arrays import EPS, Floats, distance
from dpsolve.model.options import Options
from dpsolve.model.problem import Problem
from dpsolve.model.solution import Iteration, Solution
from dpsolve.operators.sparse import backup
from dpsolve.solvers import dispatch, translation
from dpsolve.solvers.certificates.discounted import Judge, Verdict, greedy_look_ahead
from dpsolve.solvers.steps import Answer, Step, Steps

_TYPICAL_SWEEPS = 30
_FIRST_LANDMARK = 64  # iterations before a standstill is believed
_NAMES = {"vi": "value iteration", "mpi": "modified policy iteration", "pi": "policy iteration"}


class _Ending(Enum):
    ASKED = auto()  # --iterations or --stop-change
    CAPPED = auto()  # --max-iter
    CERTIFIED = auto()  # within tol, or as near as rounding lets it come
    STUCK = auto()  # further iterations would change nothing


def solve(problem: Problem, options: Options) -> Solution:
    dispatch.check_method(problem, options.chosen_method)
    # Overflow is found by looking at the results, and reported in words.
    with np.errstate(over="ignore", invalid="ignore"):
        if problem.criterion.horizon is not None:
            from dpsolve.solvers.methods.backward_induction import backward_induction

            return backward_induction(problem, options)
        mdp = problem.mdp
        jit.foresee((mdp.n_pairs + mdp.n_entries) * (options.iterations or _TYPICAL_SWEEPS))
        values = translation.to_solver(problem, mdp, options.init)
        if not np.isfinite(values).all():
            raise InputError("the first values, V_0, must be finite", "Check --init.")
        pairs = None if options.init_policy is None else translation.pairs_of(problem, options.init_policy)
        steps, judge = dispatch.plan(problem, options, values, pairs)
        return _Run(problem, options, judge).follow(steps)


class _Run:
    def __init__(self, problem: Problem, options: Options, judge: Judge) -> None:
        self.problem, self.options, self.judge = problem, options, judge
        self.trace: list[Iteration] = []
        self.methods: dict[str, None] = {}
        self._landmark: Floats | None = None

    def follow(self, steps: Steps) -> Solution:
        options, previous = self.options, None
        for k, step in enumerate(steps):
            verdict = self.judge.assess(step)
            last = k, step, previous, verdict
            self.methods[step.method] = None
            if options.keep.wants(k):
                self.trace.append(self._iteration(*last))
            if options.progress:
                options.progress(k, verdict.reach)
            if ending := self._ending(*last):
                break
            previous = step
        else:
            ending = _Ending.ASKED if options.stop_is_asked else _Ending.STUCK
        if options.keep.last and not options.keep.wants(k):
            self.trace.append(self._iteration(*last))
        return self._conclude(k, step, verdict, ending)

    def _ending(self, k: int, step: Step, previous: Step | None, verdict: Verdict) -> _Ending | None:
        options, least_change = self.options, self.options.stop_change
        if k == options.iterations or (
            least_change and previous and distance(step.values, previous.values) < least_change
        ):
            return _Ending.ASKED
        if options.iterations is not None:
            return None
        beyond_reach = verdict.at_floor and verdict.reach > 2 * options.tol
        if not options.stop_is_asked and (verdict.reach <= options.tol or beyond_reach):
            return _Ending.CERTIFIED
        if k >= options.max_iter:
            return _Ending.CAPPED
        return _Ending.STUCK if k >= _FIRST_LANDMARK and step.pairs is None and self._repeats(k, step) else None

    def _repeats(self, k: int, step: Step) -> bool:
        """Whether the values are back where they were at the last power of two (Brent's test for cycles)."""
        values, landmark = self.judge.resting_part(step), self._landmark
        if k.bit_count() == 1:
            self._landmark = values
        return landmark is not None and distance(values, landmark) <= 2 * EPS * np.abs(values).max() < inf

    def _iteration(self, k: int, step: Step, previous: Step | None, verdict: Verdict) -> Iteration:
        problem = self.problem
        change = distance(step.values, previous.values) if previous else None
        policy = None if step.pairs is None else translation.actions_of(problem, problem.mdp, step.pairs)
        return Iteration(k, translation.to_user(problem, step.values), change, verdict.bound, step.method, policy)

    def _conclude(self, k: int, step: Step, verdict: Verdict, ending: _Ending) -> Solution:
        problem, options = self.problem, self.options
        # Only a discount, or a certificate, shows that an iteration which has stopped moving is at the optimum.
        at_floor = verdict.at_floor or (ending is _Ending.STUCK and problem.criterion.gamma < 1)
        finished = bool(step.answer) or (not options.stop_is_asked and (ending is _Ending.CERTIFIED or at_floor))
        answer = self.judge.answer(step) if finished else self._as_it_stands(step, verdict)
        excused = finished and translation.within_rounding(answer.bound, answer.values, answer.gain)
        action = translation.actions_of(problem, problem.mdp, answer.pairs)
        solution = Solution(
            problem,
            options.chosen_method,
            answer.bound <= options.tol or excused,
            k,
            answer.bound,
            translation.to_user(problem, answer.values),
            translation.decisions(problem, 0, action, lambda: answer.look_ahead(answer.bound if finished else 0.0)),
            gain=None if answer.gain is None else translation.to_user(problem, answer.gain),
            trace=tuple(self.trace),
            strategy=", then ".join(_NAMES[name] for name in self.methods) if options.chosen_method == "auto" else "",
        )
        if ending is _Ending.ASKED or solution.converged:
            return solution
        raise NoAnswerError(self._failure(ending, finished, answer.bound), solution)

    def _as_it_stands(self, step: Step, verdict: Verdict) -> Answer:
        """The step's own values with the greedy policy; but where they are within tol, a policy that earns them."""
        if verdict.bound <= self.options.tol and self.problem.criterion.gamma == 1:
            return self.judge.answer(step)._replace(values=step.values, bound=verdict.bound)
        mdp, gamma = self.problem.mdp, self.problem.criterion.gamma
        values = np.nan_to_num(step.values, posinf=1e300, neginf=-1e300)
        pairs = backup(mdp, gamma, values).pairs
        return Answer(step.values, pairs, verdict.bound, greedy_look_ahead(mdp, gamma, values), step.gain)

    def _failure(self, ending: _Ending, finished: bool, bound: float) -> str:
        method = self.options.chosen_method
        if finished or (ending is _Ending.STUCK and (bound == inf or method == "auto")):
            return translation.rounding_failure(bound, self.options.tol)
        if ending is _Ending.CAPPED:
            other = "" if method == "auto" else ", or use --method auto"
            return f"nothing was certified within --max-iter {self.options.max_iter}. Raise it{other}."
        if self.options.stop_is_asked:
            return "the values cycle, so their change never falls below --stop-change. Leave that option out."
        return (
            f"the method {method} settles or cycles about {bound:.3g} away from the optimal values, "
            "as it can without a discount. Use --method auto or pi."
        )
