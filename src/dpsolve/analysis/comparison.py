"""Solves a problem under several settings, and finds where the answers differ by more than a tie."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from dpsolve.analysis.matching import row_ids
from dpsolve.errors import InputError, NoAnswerError
from dpsolve.jit import Kernel
from dpsolve.model.arrays import Bools, Ints, distance
from dpsolve.model.display import Displayed
from dpsolve.model.options import METHODS, Options
from dpsolve.model.solution import Solution
from dpsolve.model.spaces import Column
lazy from dpsolve.analysis.lqr.comparison import compare_regulators

RETIMED = 2.0  # seconds: beside a longer solve, filling caches takes no time to speak of
MOST_TIMINGS = 4

Setting = Mapping[str, Any]  # what varies: gamma, horizon, params by name, method
Prepare = Callable[[Setting, str | None], tuple[Any, Options]]  # from a setting and a method to a problem and options
Solve = Callable[[Any, Options], Any]


class Trial(NamedTuple):
    """One setting, solved by one method."""

    setting: Setting
    solution: Any = None  # a Solution or an LQRSolution; after a failure, the best that was reached, if any
    seconds: float = 0.0
    failure: InputError | NoAnswerError | None = None
    tol: float = 0.0  # as asked for
    gap: float | None = None  # the largest difference from the first method's answer in the same setting
    agrees: bool = False  # it is certified, and the gap is within what the two methods promise
    differs: Bools | None = None  # per state: no action is optimal here in every setting
    policy: int = 0  # trials with the same optimal actions everywhere share a number, counted from 1
    moved: Bools | None = None  # per state, in the first trial with a number: it differs from the number before


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Displayed):
    trials: tuple[Trial, ...]
    differing: int = 0  # states in which no action is optimal in every setting
    by_method: bool = False

    @property
    def solutions(self) -> list[Any]:
        """One per trial; None where there is none."""
        return [trial.solution for trial in self.trials]

    @property
    def problem(self) -> Any:
        """That of the first trial with a solution, or None."""
        return next((solution.problem for solution in self.solutions if solution is not None), None)

    @property
    def distinct(self) -> list[Trial]:
        """The trials with a solution, less those that only confirm another method's."""
        return [t for t in self.trials if t.solution is not None and not (t.agrees and t.gap is not None)]

    def __repr__(self) -> str:
        return f"<comparison of {len(self.trials)} settings>"


def compare(settings: Iterable[Setting], methods: Sequence[str], prepare: Prepare, solve: Solve) -> Comparison:
    """Solve every setting by every method, or by "all" that apply. A failure is recorded, and the rest go on."""
    any_method = "all" in methods
    chosen: Sequence[str | None] = METHODS if any_method else methods
    by_method, groups = len(chosen) > 1, []
    for setting in settings:
        # If kernels were compiled on the way, the first methods ran interpreted, and are timed again like the rest.
        for _ in range(1 + by_method):
            compiled = Kernel.compilations
            first, *rest = (_trial(setting, method, by_method, prepare, solve) for method in chosen or [None])
            if Kernel.compilations == compiled or sum(trial.seconds for trial in (first, *rest)) > 2 * RETIMED:
                break
        if any_method:
            rest = [trial for trial in rest if not isinstance(trial.failure, InputError)]
        groups.append([first, *rest])
    trials = [trial for group in groups for trial in group]
    mistakes = [trial.failure for trial in trials if isinstance(trial.failure, InputError)]
    if len(mistakes) == len(trials):
        raise mistakes[0]
    if not all(isinstance(trial.solution, Solution | None) for trial in trials):
        return compare_regulators(groups, by_method)
    return Comparison(*_with_policy_differences(list(with_gaps(groups, _gap))), by_method)


def _trial(setting: Setting, method: str | None, by_method: bool, prepare: Prepare, solve: Solve) -> Trial:
    label = {**setting, "method": method} if by_method else setting
    started = time.perf_counter()
    try:
        problem, options = prepare(setting, method)
        for timing in range(MOST_TIMINGS if by_method else 1):
            loaded, started = _code_loaded(), time.perf_counter()
            solution = solve(problem, options)
            seconds = time.perf_counter() - started
            if _code_loaded() == loaded and (timing or seconds > RETIMED):
                break
    except (InputError, NoAnswerError) as failure:
        return Trial(label, getattr(failure, "solution", None), time.perf_counter() - started, failure)
    return Trial(label, solution, seconds, tol=options.tol)


def _code_loaded() -> tuple[int, int]:
    """A solve during which this changes has spent time on importing or compiling, and so does not count."""
    return len(sys.modules), Kernel.compilations


def with_gaps(groups: list[list[Trial]], measure: Callable[[Trial, Trial], tuple[float, float]]) -> Iterator[Trial]:
    """The trials, each compared with the first that succeeded in its group, which holds the methods of one setting.

    `measure` gives the gap between a trial and that first one, and the largest gap at which they still agree.
    """
    for group in groups:
        first = next((trial for trial in group if trial.failure is None), None)
        for trial in group:
            if first is None or trial.failure is not None:
                yield trial
            elif trial is first:
                yield trial._replace(agrees=trial.solution.converged)
            else:
                gap, allowed = measure(trial, first)
                converged = trial.solution.converged and first.solution.converged
                yield trial._replace(gap=gap, agrees=bool(converged and gap <= allowed))


def _gap(trial: Trial, first: Trial) -> tuple[float, float]:
    one, other = trial.solution, first.solution
    if not (one.bias_is_certified and other.bias_is_certified):
        return distance(one.gain, other.gain), one.gain_bound + other.gain_bound
    gap = distance(one.values, other.values)
    if one.gain is not None:
        gap = max(gap, distance(one.gain, other.gain))
    return gap, one.error_bound + other.error_bound


class _OptimalPairs(NamedTuple):
    """A solution's optimal state-action pairs, state by state, by ids that mean the same in every setting."""

    state: Ints
    pair: Ints


def _with_policy_differences(trials: list[Trial]) -> tuple[tuple[Trial, ...], int]:
    """The trials with `differs`, `policy` and `moved` filled in, and the number of states that differ."""
    solved = {index: trial.solution for index, trial in enumerate(trials) if trial.solution is not None}
    if not solved:
        return tuple(trials), 0
    state_ids = row_ids([solution.problem.states.columns() for solution in solved.values()])
    policies = _optimal_pairs(list(solved.values()), state_ids)
    differing, numbers, previous = _without_a_common_action(policies), dict[bytes, int](), policies[0]
    for index, ids, policy in zip(solved, state_ids, policies, strict=True):
        moved, key = None, np.sort(policy.pair).tobytes()
        if key not in numbers:
            numbers[key] = len(numbers) + 1
            moved, previous = _is_among(ids, _without_a_common_action([previous, policy])), policy
        trials[index] = trials[index]._replace(differs=_is_among(ids, differing), policy=numbers[key], moved=moved)
    return tuple(trials), len(differing)


def _optimal_pairs(solutions: list[Solution], state_ids: list[Ints]) -> list[_OptimalPairs]:
    states, tables = [], []
    for solution, ids in zip(solutions, state_ids, strict=True):
        state, action = solution.decisions.optimal_pairs
        states.append(ids[state])
        if len(state):
            names = solution.problem.actions(solution.decisions.t, state, action)
            tables.append([Column("state", ids[state], np.arange(len(state))), *names])
    pair_ids = iter(row_ids(tables) if tables else [])
    return [_OptimalPairs(state, next(pair_ids) if len(state) else state) for state in states]


def _without_a_common_action(policies: list[_OptimalPairs]) -> Ints:
    """The ids, ascending, of the states in which no one action is optimal in every setting that offers them any."""
    state, pair = map(np.concatenate, zip(*policies, strict=True))
    once_per_setting = np.concatenate([p.state[np.diff(p.state, prepend=-1) != 0] for p in policies])
    states, settings_of_state = np.unique(once_per_setting, return_counts=True)
    _, first, settings_of_pair = np.unique(pair, return_index=True, return_counts=True)
    state_of_pair = states.searchsorted(state[first])
    has_common = np.zeros(len(states), bool)
    has_common[state_of_pair[settings_of_pair >= settings_of_state[state_of_pair]]] = True
    return states[~has_common]


def _is_among(ids: Ints, ascending: Ints) -> Bools:
    """As `np.isin`, which would import numpy.ma and so slow the start."""
    return np.append(ascending, -1)[ascending.searchsorted(ids)] == ids
