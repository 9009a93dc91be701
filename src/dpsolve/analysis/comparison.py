"""Solves a problem under several settings, and finds where the answers really differ."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from dpsolve.analysis.matching import identities
from dpsolve.errors import InputError, NoAnswerError
from dpsolve.model.arrays import Bools, Floats, Ints, distance
from dpsolve.model.display import Displayed
from dpsolve.model.options import METHODS, Options
from dpsolve.model.solution import Solution
from dpsolve.model.spaces import Column

RETIMED = 2.0  # seconds: a shorter solve is timed twice, since the first time includes loading its code

# From a setting, with its method if that varies, to the problem and how to solve it.
Prepare = Callable[[Mapping[str, Any], str | None], tuple[Any, Options]]
Solve = Callable[[Any, Options], Any]


class Trial(NamedTuple):
    setting: Mapping[str, Any]  # what varies: gamma, horizon, params by name, method
    solution: Any = None  # a Solution or an LQRSolution; after a failure, the best that was reached, if any
    seconds: float = 0.0
    failure: InputError | NoAnswerError | None = None
    gap: float | None = None  # the largest difference from the first method's values (or P) in the same setting
    agrees: bool = False  # it is certified, and the gap is within what the two methods promise
    differs: Bools | None = None  # per state: no action is optimal here in every setting
    policy: int = 0  # trials with the same optimal actions everywhere share a number, counted from 1
    moved: Bools | None = None  # for the first trial with a number: where it differs from the number before


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Displayed):
    trials: tuple[Trial, ...]
    differing: int = 0  # states in which no action is optimal in every setting
    by_method: bool = False

    @property
    def solutions(self) -> list[Any]:
        """One per setting; None where there is none."""
        return [trial.solution for trial in self.trials]

    @property
    def distinct(self) -> list[Trial]:
        """The trials with an answer, less those that only confirm another method's."""
        return [t for t in self.trials if t.solution is not None and not (t.agrees and t.gap is not None)]

    def __repr__(self) -> str:
        return f"<comparison of {len(self.trials)} settings>"


class _Policy(NamedTuple):
    """Its optimal choices, state by state, numbered alike in every setting."""

    choosers: Ints
    choices: Ints


def compare(
    settings: Iterable[Mapping[str, Any]], methods: Sequence[str], prepare: Prepare, solve: Solve
) -> Comparison:
    """Every setting by every method, or by "all" that apply. A failure is recorded, and the rest go on."""
    any_method = "all" in methods
    methods = METHODS if any_method else methods
    by_method, trials = len(methods) > 1, list[Trial]()
    for setting in settings:
        first = None
        for method in list[str | None](methods) or [None]:
            label = {**setting, "method": method} if by_method else setting
            trial, tol = _attempt(label, prepare, solve, setting, method, by_method)
            if trial.solution is not None and trial.failure is None:
                trial = _beside(trial, first, tol)
                first = first or trial
            if not (any_method and method != methods[0] and isinstance(trial.failure, InputError)):
                trials.append(trial)
    mistakes = [trial.failure for trial in trials if isinstance(trial.failure, InputError)]
    if len(mistakes) == len(trials):
        raise mistakes[0]
    return Comparison(*_marked(trials), by_method)


def _attempt(
    label: Mapping[str, Any],
    prepare: Prepare,
    solve: Solve,
    setting: Mapping[str, Any],
    method: str | None,
    timed: bool,
) -> tuple[Trial, float]:
    started = time.perf_counter()
    try:
        problem, options = prepare(setting, method)
        seconds = np.inf
        for _ in range(1 + timed):
            started = time.perf_counter()
            solution = solve(problem, options)
            if (seconds := min(seconds, time.perf_counter() - started)) > RETIMED:
                break
    except (InputError, NoAnswerError) as failure:
        return Trial(label, getattr(failure, "solution", None), time.perf_counter() - started, failure), 0.0
    return Trial(label, solution, seconds), options.tol


def _beside(trial: Trial, first: Trial | None, tol: float) -> Trial:
    """How far this method's answer is from the first method's."""
    if first is None:
        return trial._replace(agrees=trial.solution.converged)
    one, other = trial.solution, first.solution
    gap = distance(_numbers(one), _numbers(other))
    promised = (
        one.error_bound + other.error_bound if isinstance(one, Solution) else max(2 * tol, 1e-11 * abs(one.P).max())
    )
    return trial._replace(gap=gap, agrees=bool(one.converged and other.converged and gap <= promised))


def _numbers(solution: Any) -> Floats:
    if not isinstance(solution, Solution):
        return solution.P.ravel()
    return solution.values if solution.gain is None else np.concatenate([solution.values, solution.gain])


def _marked(trials: list[Trial]) -> tuple[tuple[Trial, ...], int]:
    """A state differs if no one action is optimal in every setting in which it has a choice to make."""
    solved = {place: trial.solution for place, trial in enumerate(trials) if isinstance(trial.solution, Solution)}
    if not solved:
        return tuple(trials), 0
    states = identities([solution.problem.states.columns() for solution in solved.values()])
    owners, actions = zip(*map(_optimal, solved.values()), strict=True)
    choosers = [state[owner] for state, owner in zip(states, owners, strict=True)]
    tables = [[Column("", c, np.arange(len(c))), *names] for c, names in zip(choosers, actions, strict=True) if len(c)]
    numbered = iter(identities(tables) if tables else [])
    policies = [_Policy(chooser, next(numbered) if len(chooser) else chooser) for chooser in choosers]
    split, numbers, latest = _without_a_common_choice(policies), dict[bytes, int](), policies[0]
    for place, state, policy in zip(solved, states, policies, strict=True):
        moved, key = None, np.sort(policy.choices).tobytes()
        if key not in numbers:
            numbers[key] = len(numbers) + 1
            moved, latest = _among(state, _without_a_common_choice([latest, policy])), policy
        trials[place] = trials[place]._replace(differs=_among(state, split), policy=numbers[key], moved=moved)
    return tuple(trials), len(split)


def _among(states: Ints, ascending: Ints) -> Bools:
    return np.append(ascending, -1)[ascending.searchsorted(states)] == states


def _optimal(solution: Solution) -> tuple[Ints, list[Column]]:
    """Every optimal action, and its state."""
    state, action, _, optimal = solution.decisions.lookahead
    state, action = state[optimal], action[optimal]
    return state, solution.problem.actions(solution.decisions.t, state, action) if len(state) else []


def _without_a_common_choice(policies: list[_Policy]) -> Ints:
    choosers, choices = map(np.concatenate, zip(*policies, strict=True))
    once_each = np.concatenate([p.choosers[np.diff(p.choosers, prepend=-1) != 0] for p in policies])
    states, settings = np.unique(once_each, return_counts=True)
    _, first, votes = np.unique(choices, return_index=True, return_counts=True)
    state = states.searchsorted(choosers[first])
    agreed = np.zeros(len(states), bool)
    agreed[state[votes >= settings[state]]] = True
    return states[~agreed]
