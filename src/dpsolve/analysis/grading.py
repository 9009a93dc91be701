"""Marks submitted values and policies against one solution."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import islice
from math import inf
from typing import Any, Literal, NamedTuple

import numpy as np

from dpsolve.analysis.diagnosis import Diagnoser, Diagnosis
from dpsolve.analysis.policies import converged_solution, induced_problem, look_ahead, shortfall
from dpsolve.errors import InputError, NoAnswerError
from dpsolve.model.arrays import Bools, Floats, Ints
from dpsolve.model.display import Displayed
from dpsolve.model.lqr import LQRSolution
from dpsolve.model.mdp import NO_ACTION
from dpsolve.model.options import EVERY_STAGE, SHOWN_SWEEPS, Keep, Options
from dpsolve.model.policy import ANY_TIME, Answer, Numbers, Policy, Rule, acting_states
from dpsolve.model.solution import Iteration, Lookahead, Solution
from dpsolve.model.spaces import Stationary
from dpsolve.model.tolerance import ROUNDING_ALLOWANCE
from dpsolve.solvers import solve
lazy from dpsolve.solvers.chain import Chain

USUAL_WITHIN = 0.01  # and no more than this share of the largest value
ROUNDING = 1e-12  # of each value: a number that is exactly `within` away passes
FIGURES, FIGURES_OF_ITERATIONS = 4, 3  # unless `within` is given, a table may be rounded to these, as the screen's are
MOST_ITERATION_VALUES = 20_000_000  # iterations x states that are worked out to mark a submission's


class Submission(NamedTuple):
    """Each part is read when its turn comes, and may raise `InputError` then."""

    name: str
    values: Callable[[], Any] | None  # gives an `Answer`
    policy: Callable[[], Any] | None  # gives a `Policy`, or for LQR an `Answer`


class WrongNumbers(NamedTuple):
    part: str  # "values", "q", or the name of a matrix
    t: int | None  # None without a horizon
    at: Ints  # states, or rows of indices into the matrix
    given: Floats  # NaN where there is none
    expected: Floats
    checked: int
    written: Sequence[str] = ()  # what stands there, where that is no number
    action: Ints | None = None  # the code of each Q-value's action
    k: int | None = None  # the iteration, unless these are the answer itself


class WrongActions(NamedTuple):
    t: int | None
    at: Ints  # states
    faults: Sequence[Literal["missing", "not offered", "not optimal", "never ends"]]
    action: Ints  # the code of a wrong action taken, or NO_ACTION
    written: Sequence[str]  # what stands there, where that is no offered action
    right: Lookahead
    part: str = "policy"


class Verdict(NamedTuple):
    name: str
    problem: Any  # against which it was marked
    within: float
    findings: tuple[WrongNumbers | WrongActions, ...] = ()  # none of them empty
    errors: tuple[InputError, ...] = ()  # why a part could not be read
    notes: tuple[str, ...] = ()  # what was not marked, or not in full
    diagnoses: tuple[Diagnosis, ...] = ()  # the known mistakes that reproduce its numbers
    variant: Mapping[str, Any] | None = None  # what a roster sets for this student

    @property
    def passed(self) -> bool:
        return not (self.findings or self.errors)


@dataclass(frozen=True, eq=False, repr=False)
class Grading(Displayed):
    solution: Any  # the `Solution` or `LQRSolution` with which all were compared; with a roster, the first's
    within: float  # with a roster, the largest
    iterations: int | None  # K, if the values asked for are V_K
    verdicts: tuple[Verdict, ...]

    @property
    def passed(self) -> bool:
        return all(verdict.passed for verdict in self.verdicts)

    def __repr__(self) -> str:
        return f"<grading: {sum(verdict.passed for verdict in self.verdicts):,} of {len(self.verdicts):,} passed>"


Findings = Iterator[WrongNumbers | WrongActions | str]  # a text is a note


def grade(problem: Any, submissions: Iterable[Submission], within: float | None, options: Options) -> Grading:
    """Raises `NoAnswerError` unless the values that are asked for can be certified."""
    solution = solve(problem, options) if options.stop_is_asked else _certified_solution(problem, within, options)
    return mark(submissions, _FiniteKey(solution, options, within))


def _certified_solution(problem: Any, within: float | None, options: Options) -> Solution:
    """With bounds that add little to `within`, since each is added to what its state's value may be off by."""

    def solved(tol: float) -> Solution:
        solution = converged_solution(problem, options._replace(tol=tol, rtol=min(options.rtol, ROUNDING_ALLOWANCE)))
        if not solution.bias_is_certified:
            hint = "Mark a discounted version instead, with --gamma."
            raise NoAnswerError(f"the gain is certified but the bias is not, so nothing can be marked. {hint}")
        return solution

    tol = min(options.tol, (USUAL_WITHIN if within is None else within or inf) / 100)
    solution = solved(tol)
    if within is None and (finer := _default_within(solution.values) / 100) < min(tol, solution.error_bound):
        return solved(finer)
    return solution


def _default_within(values: Floats) -> float:
    return float(f"{USUAL_WITHIN * min(1.0, _size(values) or 1.0):.1g}")


def mark(submissions: Iterable[Submission], key: AnswerKey) -> Grading:
    verdicts = tuple(_verdict(submission, key) for submission in submissions)
    return Grading(key.solution, key.within, key.solution.iterations if key.options.stop_is_asked else None, verdicts)


def _verdict(submission: Submission, key: AnswerKey) -> Verdict:
    found: list[WrongNumbers | WrongActions | str] = []
    errors, answer = [], None
    checks: list[Callable[[Any], Findings]] = [key.check_answer, key.check_policy]
    for read, check in zip((submission.values, submission.policy), checks, strict=True):
        try:
            if read is not None:
                part = read()
                answer = part if read is submission.values else answer
                found += list(check(part))
        except InputError as error:
            errors.append(InputError(error.cause, error.hint, error.place, error.others))  # without its frames' memory
    findings = tuple(each for each in found if not isinstance(each, str) and len(each.at))
    notes = tuple(dict.fromkeys(each for each in found if isinstance(each, str)))
    diagnoses = key.diagnose(answer, [each for each in findings if isinstance(each, WrongNumbers)])
    return Verdict(submission.name, key.problem, key.within, findings, tuple(errors), notes, diagnoses)


class AnswerKey(ABC):
    """The solution. Its stages and iterations are worked out only if a submission has them."""

    def __init__(self, solution: Solution | LQRSolution, options: Options, within: float | None, main: Floats) -> None:
        """`main` are the numbers whose size sets the default `within`."""
        self.solution: Any = solution
        self.problem: Any = solution.problem
        self.options, self.size, self.allows_rounding = options, main.size, within is None
        self.within = _default_within(main) if within is None else within
        horizon = self.problem.criterion.horizon
        self.now = None if horizon is None else horizon - solution.iterations
        self._stages = {stage.t: stage for stage in solution.stages}

    @abstractmethod
    def solve(self, options: Options) -> Any: ...

    @abstractmethod
    def check_values(self, answer: Answer) -> Findings: ...

    @abstractmethod
    def check_policy(self, policy: Any) -> Findings: ...

    @abstractmethod
    def check_iteration(self, table: Any, expected: Any, k: int) -> Findings:
        """Compare a submitted table with an item of a solution's trace."""

    @abstractmethod
    def diagnose(self, answer: Answer | None, wrong: Sequence[WrongNumbers]) -> tuple[Diagnosis, ...]: ...

    def sweeps_of_auto(self, iterations: int) -> float:
        """How many of `auto`'s iterations are surely those of value iteration. The rest follow no fixed method."""
        return -1 if self.problem.criterion.horizon is None else inf

    def check_answer(self, answer: Answer) -> Findings:
        if answer.misshapen:
            raise answer.misshapen
        yield from self.check_values(answer)
        if answer.iterations:
            yield from self._check_iterations(answer)

    def _check_iterations(self, answer: Answer) -> Findings:
        options = self.options
        method = options.method or answer.method or (options.chosen_method if options.stop_is_asked else None)
        if method is None:
            yield "The iterations are unmarked, since no method is named. Give --method to mark them."
            return
        last = min(self.problem.criterion.horizon or inf, options.max_iter, MOST_ITERATION_VALUES // self.size)
        if method == "auto":
            method, last = "vi", min(last, self.sweeps_of_auto(max(answer.iterations)))
        marked = sorted(k for k, table in answer.iterations.items() if table is not None and k <= last)
        trace = self._trace(method, marked)
        for k in filter(trace.__contains__, marked):
            yield from self.check_iteration(answer.iterations[k], trace[k], k)
        if unmarked := sorted(answer.iterations.keys() - (trace.keys() & marked)):
            span = (
                f"k = {unmarked[0]}"
                if len(unmarked) == 1
                else f"{len(unmarked):,} from {unmarked[0]} to {unmarked[-1]}"
            )
            yield f"Some iterations are unmarked ({span}): they cannot be read, or follow no fixed method."

    def _trace(self, method: str, wanted: list[int]) -> dict[int, Any]:
        """By number, those of these iterations that the method makes."""
        if not wanted or method == "lp":
            return {}
        keep = Keep((range(wanted[0], wanted[-1] + 1),))
        options = self.options._replace(method=method, iterations=wanted[-1], stop_change=None, keep=keep)
        try:
            solution = self.solve(options)
        except NoAnswerError, InputError:  # the method does not suit the problem
            return {}
        return {step.k: step for step in solution.trace}

    def stage(self, t: int) -> Any:
        return self._stages.get(t) or self.every_stage[t]

    @cached_property
    def every_stage(self) -> Sequence[Any]:
        return converged_solution(self.problem, self.options, EVERY_STAGE).stages

    def require_now(self, times: Iterable[int]) -> None:
        if self.now is not None and not {ANY_TIME, self.now} & set(times) and self.now < self.problem.criterion.horizon:
            raise InputError(f"there is nothing for time {self.now}")

    def compare(
        self, given: Numbers, expected: Floats, error: Floats | float, figures: int = FIGURES
    ) -> tuple[Bools, list[str]]:
        """Which numbers are off, and a note if some pass only because their table is rounded to `figures`."""
        gap = abs(np.subtract(given.values, expected, out=np.zeros(expected.shape), where=given.values != expected))
        gap -= error + ROUNDING * _finite_size(expected)
        is_off = ~(gap <= self.within * (1 + ROUNDING))
        units = np.broadcast_to(given.units, expected.shape)
        if not (self.allows_rounding and is_off.any() and units.any()):
            return is_off, []
        # Only the finest figures of a table show how it was rounded: 400 beside 394.13 stands for 400.00.
        least = 10.0 ** (figures - 1)
        units = np.where(abs(given.values) >= least * units, units, units[units > 0].min())
        # A whole number must have those figures itself, or one huge value would excuse all the others.
        size = np.where(units < 1, _size(given.values), abs(given.values))
        is_rounded = is_off & (gap <= units / 2) & (least * units <= size)
        notes = ["Some numbers are right only to the figures that were written."] if is_rounded.any() else []
        return is_off & ~is_rounded, notes


class _FiniteKey(AnswerKey):
    def __init__(self, solution: Solution, options: Options, within: float | None) -> None:
        super().__init__(solution, options, within, solution.values)
        self._looping: dict[bytes, Ints] = {}
        self._greedy = cache(lambda: look_ahead(self.problem, solution.decisions.t, solution.values))

    def solve(self, options: Options) -> Solution:
        return solve(self.problem, options)

    def sweeps_of_auto(self, iterations: int) -> float:
        shown = min(SHOWN_SWEEPS, iterations - 1) if self.problem.drawable else -1
        return max(shown, super().sweeps_of_auto(iterations))

    def diagnose(self, answer: Answer | None, wrong: Sequence[WrongNumbers]) -> tuple[Diagnosis, ...]:
        given = answer and (answer.values.get(ANY_TIME) or answer.values.get(self.now or 0))
        if answer is None or not given:
            return ()
        if answer.misshapen:
            return self._diagnoser.transposed(given)
        is_wrong = any(finding.part == "values" for finding in wrong)
        return self._diagnoser.diagnose(given, answer.iterations) if is_wrong else ()

    @cached_property
    def _diagnoser(self) -> Diagnoser:
        return Diagnoser(self.solution, self.options, self.within)

    def _error(self, expected: Floats, k: int | None = None) -> Floats | float:
        """How far each of the key's own numbers may be off. An iteration is exact but for rounding."""
        if k is not None or self.options.stop_is_asked:
            return ROUNDING * min(1.0, _size(expected))
        bounds = self.solution.error_bounds
        if expected is self.solution.values:
            return bounds
        # Stages and Q-values have no bounds of their own, and get what convergence allows a value of their size.
        allowed = np.maximum(min(self.options.tol, self.within / 100), ROUNDING_ALLOWANCE * _finite_size(expected))
        return np.minimum(self.solution.error_bound, allowed)

    def check_values(self, answer: Answer) -> Findings:
        self.require_now(answer.values or answer.q or ())
        for t, given in sorted(answer.values.items()):
            expected = self.solution.values if t == ANY_TIME else self.stage(t).values
            yield from self._values(given, expected, self.now if t == ANY_TIME else t, None)
        if answer.q is None:
            yield "If there are Q-values, they are unmarked: they cannot be read."
        for t, given in sorted((answer.q or {}).items()):
            yield from self._q_values(given, t, needs_all=not answer.values)

    def check_iteration(self, table: Numbers, expected: Iteration, k: int) -> Findings:
        return islice(self._values(table, expected.values, None, k), 1)  # their rounding needs no note

    def _values(self, given: Numbers, expected: Floats, t: int | None, k: int | None) -> Findings:
        acting, needed = acting_states(self.problem), acting_states(self.problem, "jump")
        checked = needed | (acting & ~np.isnan(given.values))
        given = given._replace(values=np.where(checked, given.values, expected))
        is_off, notes = self.compare(
            given, expected, self._error(expected, k), FIGURES if k is None else FIGURES_OF_ITERATIONS
        )
        at = np.flatnonzero(is_off)
        written = [given.unreadable.get(state, "") for state in at.tolist()] if given.unreadable else ()
        yield WrongNumbers("values", t, at, given.values[at], expected[at], int(checked.sum()), written, k=k)
        yield from notes

    def _q_values(self, given: Numbers, t: int, needs_all: bool) -> Findings:
        """Beside V_K, they may be those that made it, or those of one more step."""
        decisions = self.solution.decisions if t == ANY_TIME else self.stage(t).decisions
        lookaheads = [decisions.lookahead]
        if self.options.stop_is_asked and t == ANY_TIME and self.now is None and self.solution.iterations:
            lookaheads += [self._greedy(), self._before]
        pairs = np.flatnonzero(self.problem.stage(decisions.t).action != NO_ACTION)
        if len(given.values) != self.problem.stage(decisions.t).n_pairs:
            yield "The Q-values are unmarked: their time is not known."
            return
        state, action = decisions.lookahead[:2]
        checked = ~np.isnan(given.values[pairs]) | np.isin(pairs, list(given.unreadable))
        checked |= needs_all & acting_states(self.problem, "exit", "jump")[state]
        pairs, units = pairs[checked], np.broadcast_to(given.units, len(given.values))
        numbers = Numbers(given.values[pairs], units=units[pairs])
        compared = [(*self.compare(numbers, q, self._error(q)), q) for q in (each.q[checked] for each in lookaheads)]
        is_off, notes, expected = min(compared, key=lambda each: each[0].sum())
        written = [given.unreadable.get(pair, "") for pair in pairs[is_off].tolist()]
        when, at, action = None if self.now is None else decisions.t, state[checked][is_off], action[checked][is_off]
        yield WrongNumbers("q", when, at, numbers.values[is_off], expected[is_off], len(pairs), written, action)
        yield from notes

    @cached_property
    def _before(self) -> Lookahead:
        """One step on V_(K-1)."""
        earlier = self.solve(self.options._replace(iterations=self.solution.iterations - 1, stop_change=None))
        return look_ahead(self.problem, 0, earlier.values)

    def check_policy(self, policy: Policy) -> Findings:
        solution, now = self.solution, self.now
        if policy.times is not None:
            self.require_now(policy.times)
            for t in policy.times:
                yield self._actions(t, policy.rule(t), self.stage(t).decisions.lookahead)
        elif self.options.stop_is_asked:
            t = solution.decisions.t
            found = [] if now == 0 else [self._actions(t, policy.rule(t), self._greedy())]
            if now is not None and solution.iterations:  # the policy with K steps to go is as fair an answer
                found.append(self._actions(now, policy.rule(now), self.stage(now).decisions.lookahead))
            yield from sorted(found, key=lambda finding: len(finding.at))[:1]
        elif self.problem.criterion.horizon != 0:
            yield (wrong := self._actions(0, policy.rule(0), solution.decisions.lookahead))
            if self.problem.criterion.name == "total":
                yield self._loops(policy.rule(0), wrong.at)

    def _actions(self, t: int, rule: Rule, right: Lookahead) -> WrongActions:
        mdp = self.problem.stage(t)
        optimal = np.ones(mdp.n_pairs, bool)
        optimal[mdp.action != NO_ACTION] = right.optimal
        pairs = rule.pairs[~optimal[rule.pairs]]
        taken = np.full(mdp.n_states, NO_ACTION)
        taken[mdp.state_of_pair[pairs]] = mdp.action[pairs]
        wrong = taken != NO_ACTION
        wrong[list(rule.rejected)] = True
        at = np.flatnonzero(wrong)
        written = list(map(rule.rejected.get, at.tolist()))
        faults: Any = ["not optimal" if text is None else "not offered" if text else "missing" for text in written]
        return WrongActions(None if self.now is None else t, at, faults, taken[at], [x or "" for x in written], right)

    def _loops(self, rule: Rule, wrong: Ints) -> WrongActions:
        """Without a discount, actions that are each optimal may together go round for ever and never collect."""
        mdp, decisions = self.problem.mdp, self.solution.decisions
        is_right = ~np.isin(mdp.state_of_pair[rule.pairs], wrong, kind="table")
        rule = Rule(rule.pairs[is_right], rule.probability[is_right]).completed(mdp, decisions.action)
        if (key := rule.pairs.tobytes() + rule.probability.tobytes()) not in self._looping:
            self._looping = dict(list(self._looping.items())[-3:]) | {key: self._poor_loops(rule)}
        at = self._looping[key][~np.isin(self._looping[key], wrong, kind="table")]
        taken = mdp.action[rule.likeliest(mdp)[at]]
        return WrongActions(None, at, ["never ends"] * len(at), taken, [""] * len(at), decisions.lookahead)

    def _poor_loops(self, rule: Rule) -> Ints:
        """The states of the loops that earn too little, however the rule's ties are settled."""
        best, whole, count = self.solution, self.problem.mdp, len(self.problem.states)
        mdp = induced_problem(self.problem, Policy(Stationary(rule))).mdp
        recurrent = (Chain(mdp, mdp.first_pair[:-1]).recurrent_class >= 0) & (mdp.action != NO_ACTION)
        if not recurrent.any():
            return np.empty(0, np.intp)
        pairs = {"action": whole.action, "reward": whole.reward, "row_of_pair": whole.every_row}
        listed = replace(
            whole, first_pair=rule.starts(whole), **{name: part[rule.pairs] for name, part in pairs.items()}
        )
        try:
            own = converged_solution(replace(self.problem, stage=Stationary(listed)), self.options)
        except NoAnswerError as failure:
            raise InputError(f"the policy never ends, and cannot be evaluated. {failure}") from None
        short = shortfall(self.problem, own.values, best.values, 2 * (own.error_bounds + best.error_bounds)) > 0
        return np.flatnonzero(short & recurrent[:count] if (short & recurrent[:count]).any() else short)


def _finite_size(values: Floats) -> Floats:
    return np.where(np.isfinite(values), abs(values), 0.0)


def _size(values: Floats) -> float:
    return float(_finite_size(values).max(initial=0))
