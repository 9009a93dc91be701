"""Finds the known mistakes that reproduce a wrong table of values.

Each mistake is made on purpose, and is reported only if every submitted number agrees with what comes out.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from itertools import repeat
from typing import Literal, NamedTuple

import numpy as np

from dpsolve.analysis.policies import converged_solution
from dpsolve.errors import InputError, NoAnswerError
from dpsolve.model.arrays import Floats, distance
from dpsolve.model.criterion import Criterion
from dpsolve.model.mdp import MDP, NO_ACTION
from dpsolve.model.options import Method, Options
from dpsolve.model.policy import Numbers, acting_states
from dpsolve.model.problem import ENDED, Problem
from dpsolve.model.solution import Solution
from dpsolve.model.spaces import Stationary
from dpsolve.operators.sparse import SparseOperator
from dpsolve.solvers.methods.gauss_seidel import swept_in_place
from dpsolve.solvers.translation import to_solver, to_user

DISCOUNTS = (*(hundredths / 100 for hundredths in range(101)), 1 / 3, 2 / 3, 0.975, 0.995, 0.999)
MOST_SWEEPS = 2000
MOST_WORK = 50_000_000  # sweeps x transitions that are spent on making one mistake


class Diagnosis(NamedTuple):
    kind: Literal["sign", "flipped", "slip", "gamma", "iterations", "in-place"]
    cause: str  # in words
    gamma: float | None = None  # the discount that was used
    iterations: int | None = None  # the sweeps that were made


WRONG_SIGN = Diagnosis("sign", "the sign is wrong")
TRANSPOSED = Diagnosis("flipped", "the table is transposed")


class Diagnoser:
    """What a mistake gives is worked out when a submission first needs it, and is kept for the others."""

    def __init__(self, solution: Solution, options: Options, within: float) -> None:
        self.problem = problem = solution.problem
        self.expected, self.options, self.within = solution.values, options, within
        self.needed = acting_states(problem, "jump")
        self.is_limit = problem.criterion.horizon is None and not options.stop_is_asked
        self.steps = None if self.is_limit else solution.iterations  # the sweeps that make the answer
        self.in_place = options.stop_is_asked and options.chosen_method == Method.GAUSS_SEIDEL
        self.most_sweeps = min(MOST_SWEEPS, MOST_WORK // (problem.mdp.n_pairs + problem.mdp.expanded_entries))
        self._answers: dict[tuple[float | None, bool], Floats | None] = {}
        self._sweeps: dict[bool, list[Floats]] = {}

    def diagnose(self, given: Numbers, iterations: Mapping[int, Numbers | None]) -> tuple[Diagnosis, ...]:
        """Every mistake that fits, the simplest first."""
        if self._fits(given, self.expected):  # but for rounding, so the fault is in the working
            return tuple(self._working_in_place(iterations))
        if np.isnan(given.values[self.needed]).mean() > 0.5:
            return ()
        checks = self._sign, self._flips, self._slip, self._discount, self._stopped_early
        with np.errstate(invalid="ignore", over="ignore"):
            return tuple(diagnosis for check in checks for diagnosis in check(given))

    def transposed(self, turned: Numbers) -> tuple[Diagnosis, ...]:
        """For a table that has the shape of the states only once it is turned."""
        return (TRANSPOSED,) if self._fits(turned, self.expected) else ()

    def _allowance(self, given: Numbers) -> Floats | float:
        """Wrong numbers too are rounded as they are written. A whole number may be exact, and is taken to be."""
        return np.maximum(self.within, np.where(np.less(given.units, 1), given.units, 0) / 2) * (1 + 1e-9)

    def _fits(self, given: Numbers, candidate: Floats | None) -> bool:
        """A candidate has NaN where it says nothing."""
        if candidate is None or 2 * (compared := self.needed & ~np.isnan(candidate)).sum() < self.needed.sum():
            return False
        return bool(np.isclose(given.values, candidate, 1e-9, self._allowance(given))[compared].all())

    def _sign(self, given: Numbers) -> Iterator[Diagnosis]:
        if self._fits(given, -self.expected):
            yield WRONG_SIGN

    def _flips(self, given: Numbers) -> Iterator[Diagnosis]:
        states = self.problem.states
        box = states.boxed(np.where(self.needed, self.expected, np.nan), np.nan)
        flips = {"the order of the states is reversed": np.flip(box)}
        if box.ndim == 2 and min(box.shape) > 1:
            flips = {
                "the table is upside down": box[::-1],
                "the table is flipped from left to right": box[:, ::-1],
                TRANSPOSED.cause: box.T,
                "the table is turned by half a turn": np.flip(box),
                "the table is turned by a quarter turn to the left": np.rot90(box),
                "the table is turned by a quarter turn to the right": np.rot90(box, -1),
            }
        cells = slice(None) if states.cells is None else states.cells
        if cause := next((cause for cause, flip in flips.items() if self._fits(given, flip.ravel()[cells])), None):
            yield Diagnosis("flipped", cause)

    def _slip(self, given: Numbers) -> Iterator[Diagnosis]:
        if self._without_slip is not None and self._fits(given, self._answer(given, None, slips=False)):
            yield Diagnosis("slip", "slipping was left out")

    def _discount(self, given: Numbers) -> Iterator[Diagnosis]:
        """Searches the tenths, and then near the best of them."""

        def misfit(gamma: float) -> float:
            if self.is_limit:
                return self._residual(given, self._variant(gamma, slips=True))
            values = self._answer(given, gamma)
            return np.inf if values is None else distance(values[self.needed], given.values[self.needed])

        if np.isnan(given.values[self.needed]).any() or 30 * (self.steps or 1) > max(self.most_sweeps, 30):
            return
        tenth = min((tenths / 10 for tenths in range(11)), key=misfit)
        nearest = min((gamma for gamma in DISCOUNTS if abs(gamma - tenth) < 0.1), key=misfit)
        for gamma in dict.fromkeys((tenth, nearest)):
            if self._fits(given, self._answer(given, gamma)):
                yield Diagnosis("gamma", f"the discount is {gamma:.4g}", gamma)
                return

    def _stopped_early(self, given: Numbers) -> Iterator[Diagnosis]:
        """The sweep that is nearest to the numbers, by the method that was asked for and then in place."""
        for in_place in dict.fromkeys((self.in_place, True)):
            sweeps = self._swept(in_place)
            fitting = [k for k, values in enumerate(sweeps) if k and self._fits(given, values)]
            if not fitting:
                continue
            k = min(
                fitting, key=lambda k: (k != self.steps, distance(*(v[self.needed] for v in (sweeps[k], given[0]))))
            )
            made = f"{k:,} {'iteration was' if k == 1 else 'iterations were'} made"
            if in_place == self.in_place:
                ending = "without converging" if self.is_limit else f"not {self.steps:,}"
                yield Diagnosis("iterations", f"{made}, {ending}", iterations=k)
            else:
                yield Diagnosis("in-place", f"{made} in place (Gauss-Seidel)", iterations=k)

    def _working_in_place(self, iterations: Mapping[int, Numbers | None]) -> Iterator[Diagnosis]:
        def are_made(in_place: bool) -> bool:
            sweeps = self._swept(in_place)
            return all(self._fits(table, sweeps[k]) for k, table in iterations.items() if table and k < len(sweeps))

        if iterations and self.options.method != Method.GAUSS_SEIDEL and are_made(True) and not are_made(False):
            yield Diagnosis("in-place", "the iterations were made in place (Gauss-Seidel)")

    def _answer(self, given: Numbers, gamma: float | None, slips: bool = True) -> Floats | None:
        """What was asked for, but of a variant. That is solved only if the given numbers nearly solve its equation."""
        if (gamma, slips) not in self._answers:
            problem, values = self._variant(gamma, slips), None
            if self.steps is not None:
                values = _sweeps(problem, self.options, self.steps, self.in_place, lambda *_: False)[-1]
            elif self._residual(given, problem) > 2 * np.max(self._allowance(given)):
                return None
            else:
                with suppress(NoAnswerError, InputError):
                    values = converged_solution(problem, self.options).values
            self._answers[gamma, slips] = values
        return self._answers[gamma, slips]

    def _variant(self, gamma: float | None, slips: bool) -> Problem:
        problem = self.problem
        if gamma is not None:
            problem = replace(problem, criterion=Criterion(gamma, problem.criterion.horizon))
        return (
            problem if slips or self._without_slip is None else replace(problem, stage=Stationary(self._without_slip))
        )

    def _residual(self, given: Numbers, problem: Problem) -> float:
        """The Bellman residual of the given numbers; under the average criterion, which has the gain in it, 0."""
        values = to_solver(problem, problem.mdp, np.where(self.needed, given.values, 0.0))
        change = to_user(problem, _operator(problem, 0).apply(values) - values)[self.needed]
        return 0.0 if problem.criterion.average else float(abs(change[np.isfinite(change)]).max(initial=0))

    def _swept(self, in_place: bool) -> list[Floats]:
        def has_settled(values: Floats, previous: Floats) -> bool:
            return distance(values, previous if self.steps else self.expected) <= self.within / 100

        if in_place not in self._sweeps:
            horizon = self.problem.criterion.horizon
            count = self.most_sweeps if horizon is None else min(horizon + 1, self.most_sweeps)
            with np.errstate(invalid="ignore", over="ignore"):
                self._sweeps[in_place] = _sweeps(self.problem, self.options, count, in_place, has_settled)
        return self._sweeps[in_place]

    @cached_property
    def _without_slip(self) -> MDP | None:
        """The grid in which every move goes where it is aimed; None if there is no other."""
        problem, mdp = self.problem, self.problem.mdp
        if problem.kind != "grid" or (self.steps or 0) > self.most_sweeps:
            return None
        pairs = np.flatnonzero(mdp.action != NO_ACTION)
        states, codes = mdp.state_of_pair[pairs], mdp.action[pairs]
        outcomes = problem.outcomes(0, states, codes)
        if not outcomes.noise:
            return None
        is_aimed = outcomes.noise[0].values == problem.actions(0, states, codes)[0].values[outcomes.origin]
        kept = np.flatnonzero(is_aimed | (outcomes.probability == 1))
        if len(kept) != len(pairs):
            return None
        reward, next_state = np.zeros(mdp.n_pairs), mdp.state_of_pair.astype(np.int32)
        reward[pairs] = problem.sign * outcomes.payoff[kept]
        next_state[pairs] = np.where(outcomes.next_state[kept] == ENDED, mdp.n_states - 1, outcomes.next_state[kept])
        rows = np.arange(mdp.n_pairs + 1, dtype=np.int32)
        return MDP(mdp.first_pair, mdp.action, reward, None, rows, next_state, np.ones(mdp.n_pairs))


def _operator(problem: Problem, t: int) -> SparseOperator:
    return SparseOperator(problem.stage(t), problem.criterion.gamma or 1e-300)  # above 0, or 0 x inf would be NaN


def _sweeps(
    problem: Problem, options: Options, count: int, in_place: bool, is_last: Callable[[Floats, Floats], bool]
) -> list[Floats]:
    """V_0 to V_count of value iteration, or up to the first that `is_last`, given it and the one before."""
    horizon = problem.criterion.horizon
    times = repeat(0, count) if horizon is None else (max(horizon - k, 0) for k in range(1, count + 1))
    first = problem.final if horizon is not None and options.init is None else options.init
    values = to_solver(problem, problem.mdp, first)
    sweeps = [to_user(problem, values)]
    for operator in map(partial(_operator, problem), times):
        values = swept_in_place(operator, values) if in_place else operator.apply(values)
        sweeps.append(to_user(problem, values))
        if is_last(sweeps[-1], sweeps[-2]):
            break
    return sweeps
