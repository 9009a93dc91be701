"""Holds submitted values and policies against one solution."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from dpsolve.analysis.reference import limit, look_ahead, shortfall, under
from dpsolve.errors import InputError, NoAnswerError
from dpsolve.model.arrays import Bools, Floats, Ints
from dpsolve.model.display import Displayed
from dpsolve.model.lqr import LQRSolution
from dpsolve.model.mdp import NO_ACTION
from dpsolve.model.options import EVERY_STAGE, Options
from dpsolve.model.policy import ANY_TIME, Policy, Rule, Tables, acting_states
from dpsolve.model.solution import Lookahead, Solution
from dpsolve.solvers import solve

USUAL_WITHIN = 0.01  # and no more than this share of the largest value
ROUNDING = 1e-12  # of the largest value: a number that is exactly `within` away passes


class Submission(NamedTuple):
    """Each part is read when its turn comes, and may raise `InputError` then."""

    name: str
    values: Callable[[], Any] | None  # gives `Tables`, or `Matrices` for LQR
    policy: Callable[[], Any] | None  # gives a `Policy`, or `Matrices`


class WrongNumbers(NamedTuple):
    part: str  # "values", or the name of a matrix
    t: int | None  # None without a horizon
    at: Ints  # states, or rows of indices into the matrix
    given: Floats  # NaN where there is none
    expected: Floats
    checked: int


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
    findings: tuple[WrongNumbers | WrongActions, ...] = ()  # none of them empty
    errors: tuple[InputError, ...] = ()  # why a part could not be read

    @property
    def passed(self) -> bool:
        return not (self.findings or self.errors)


@dataclass(frozen=True, eq=False, repr=False)
class Grading(Displayed):
    solution: Any  # the `Solution` or `LQRSolution` that all were held against
    within: float
    iterations: int | None  # K, if the values asked for are V_K
    verdicts: tuple[Verdict, ...]

    @property
    def passed(self) -> bool:
        return all(verdict.passed for verdict in self.verdicts)

    def __repr__(self) -> str:
        return f"<grading: {sum(verdict.passed for verdict in self.verdicts):,} of {len(self.verdicts):,} passed>"


Findings = Iterator[WrongNumbers | WrongActions]


def grade(problem: Any, submissions: Iterable[Submission], within: float | None, options: Options) -> Grading:
    if options.stop_is_asked:
        solution = solve(problem, options)
    else:
        solution = limit(problem, options._replace(tol=min(options.tol, within / 100 if within else options.tol)))
    return mark(submissions, _Key(solution, options, default_within(solution.values) if within is None else within))


def default_within(values: Floats) -> float:
    return float(f"{USUAL_WITHIN * min(1.0, _size(values) or 1.0):.1g}")


def mark(submissions: Iterable[Submission], key: "AnswerKey") -> Grading:
    verdicts = tuple(_verdict(submission, key) for submission in submissions)
    return Grading(key.solution, key.within, key.solution.iterations if key.options.stop_is_asked else None, verdicts)


def _verdict(submission: Submission, key: "AnswerKey") -> Verdict:
    findings, errors = [], []
    checks: list[Callable[[Any], Findings]] = [key.check_values, key.check_policy]
    for read, check in zip((submission.values, submission.policy), checks, strict=True):
        try:
            findings += [finding for finding in (check(read()) if read else ()) if len(finding.at)]
        except InputError as error:
            errors.append(error)
    return Verdict(submission.name, tuple(findings), tuple(errors))


class AnswerKey(ABC):
    """The solution, and with a horizon its stages, all of which are worked out only if a submission has them."""

    def __init__(self, solution: Solution | LQRSolution, options: Options, within: float) -> None:
        self.solution: Any = solution
        self.problem: Any = solution.problem
        self.options, self.within, horizon = options, within, self.problem.criterion.horizon
        self.now = None if horizon is None else horizon - solution.iterations
        self._stages = {stage.t: stage for stage in solution.stages}

    @abstractmethod
    def check_values(self, values: Any) -> Findings: ...

    @abstractmethod
    def check_policy(self, policy: Any) -> Findings: ...

    def stage(self, t: int) -> Any:
        return self._stages.get(t) or self.every_stage[t]

    @cached_property
    def every_stage(self) -> Sequence[Any]:
        return limit(self.problem, self.options, EVERY_STAGE).stages

    def require_now(self, times: Iterable[int]) -> None:
        if self.now is not None and not {ANY_TIME, self.now} & set(times) and self.now < self.problem.criterion.horizon:
            raise InputError(f"there is nothing for time {self.now}")

    def is_off(self, given: Floats, expected: Floats, error: float = 0.0) -> Bools:
        gap = np.subtract(given, expected, out=np.zeros(given.shape), where=given != expected)
        return ~(abs(gap) <= self.within * (1 + ROUNDING) + error + ROUNDING * _size(expected))


class _Key(AnswerKey):
    def __init__(self, solution: Solution, options: Options, within: float) -> None:
        super().__init__(solution, options, within)
        self.error = 0.0 if options.stop_is_asked else solution.error_bound
        self._looping: dict[bytes, Ints] = {}
        self._greedy = cache(lambda: look_ahead(self.problem, solution.decisions.t, solution.values))

    def check_values(self, tables: Tables) -> Findings:
        acting, needed = acting_states(self.problem), acting_states(self.problem, "jump")
        self.require_now(tables)
        for t, given in sorted(tables.items()):
            expected = self.solution.values if t == ANY_TIME else self.stage(t).values
            checked = needed | (acting & ~np.isnan(given))
            at = np.flatnonzero(checked & self.is_off(given, expected, self.error))
            yield WrongNumbers("values", self.now if t == ANY_TIME else t, at, given[at], expected[at], checked.sum())

    def check_policy(self, policy: Policy) -> Findings:
        solution, now = self.solution, self.now
        if policy.times is not None:
            self.require_now(policy.times)
            for t in policy.times:
                yield self._actions(t, policy.rule(t), self.stage(t).decisions.lookahead)
        elif self.options.stop_is_asked:
            t = solution.decisions.t
            found = [self._actions(t, policy.rule(t), self._greedy())] * (now != 0)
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
        sound = ~np.isin(mdp.state_of_pair[rule.pairs], wrong, kind="table")
        rule = Rule(rule.pairs[sound], rule.probability[sound]).completed(mdp, decisions.action)
        if (key := rule.pairs.tobytes() + rule.probability.tobytes()) not in self._looping:
            self._looping = dict(list(self._looping.items())[-3:]) | {key: self._falling_short(rule)}
        at = self._looping[key][~np.isin(self._looping[key], wrong, kind="table")]
        taken = mdp.action[rule.likeliest(mdp)[at]]
        return WrongActions(None, at, ["never ends"] * len(at), taken, [""] * len(at), decisions.lookahead)

    def _falling_short(self, rule: Rule) -> Ints:
        """The states of the loops that earn too little, however the rule's ties are settled."""
        from dpsolve.solvers.chain import Chain

        best, whole, count = self.solution, self.problem.mdp, len(self.problem.states)
        mdp = under(self.problem, Policy(lambda t: rule)).mdp
        lasting = (Chain(mdp, mdp.first_pair[:-1]).recurrent_class >= 0) & (mdp.action != NO_ACTION)
        if not lasting.any():
            return np.empty(0, np.intp)
        pairs = {"action": whole.action, "reward": whole.reward, "row_of_pair": whole.every_row}
        listed = replace(
            whole, first_pair=rule.starts(whole), **{name: part[rule.pairs] for name, part in pairs.items()}
        )
        try:
            own = limit(replace(self.problem, stage=lambda t: listed), self.options)
        except NoAnswerError as failure:
            raise InputError(f"the policy never ends, and cannot be evaluated. {failure}") from None
        short = shortfall(self.problem, own.values, best.values, 2 * (own.error_bound + best.error_bound)) > 0
        return np.flatnonzero(short & lasting[:count] if (short & lasting[:count]).any() else short)


def _size(values: Floats) -> float:
    return float(abs(values[np.isfinite(values)]).max(initial=0))
