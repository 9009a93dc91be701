"""States a problem in fractions, by running its usual builder with a fraction table in force."""

import pickle
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from numbers import Integral, Real
from typing import Any

from dpsolve import arithmetic, limits
from dpsolve.arithmetic import FractionTable, Using, as_fractions
from dpsolve.errors import InputError
from dpsolve.model.criterion import Criterion
from dpsolve.model.mdp import MDP
from dpsolve.model.problem import Outcomes, Problem
from dpsolve.model.spaces import Stationary


def exact_form(problem: Any) -> Problem:
    """The same problem in fractions."""
    if not isinstance(problem, Problem):
        raise not_finite()
    if problem.is_exact:
        return problem
    if problem.build_exactly is None:
        limits.check_exact_size(problem.mdp.expanded_entries)
        raise InputError("the model is too large for --exact, or could not be copied", "Give P as a sparse matrix.")
    return problem.build_exactly()


def not_finite() -> InputError:
    return InputError("--exact is for finite problems: the solution of a Riccati equation is not rational")


def in_fractions(problem: Problem) -> Problem:
    """Finishes a problem that has been built with the fraction table now in force.

    A builder leaves its model and its outcomes decoded, and its gamma and its final payoffs encoded.
    """
    table = arithmetic.table_in_force()
    limits.check_exact_size(problem.mdp.n_entries)
    return replace(
        problem,
        criterion=problem.criterion._replace(gamma=arithmetic.decoded(problem.criterion.gamma)),
        actions=Using(table, problem.actions),
        stage=Using(table, _Stages(problem.stage)) if problem.time_varying else Stationary(_model(problem.mdp)),
        outcomes=Using(table, partial(_outcomes, problem.outcomes)),
        sample=problem.sample and Using(table, problem.sample),
        final=None if problem.final is None else arithmetic.decoded(problem.final),
        fraction_table=table,
    )


def with_snapshot(problem: Problem, build: Callable[..., Problem], *arguments: Any) -> Problem:
    """Lets `build(*arguments, criterion)` state the problem exactly later, even if the caller changes its arrays."""
    if problem.mdp.expanded_entries > limits.EXACT_ENTRIES or sum(map(_size, arguments)) > arithmetic.MOST_NUMBERS:
        return problem
    try:
        snapshot = pickle.dumps(arguments)
    except Exception:  # an object that acts as an array may refuse in any way
        return problem
    return replace(problem, build_exactly=partial(_from_snapshot, build, snapshot, problem.criterion))


def _size(given: Any) -> int:
    """About how many numbers there are in an array, or in lists of them."""
    if getattr(given, "dtype", None) == object:  # noqa: E721
        given = given.ravel().tolist()
    if not isinstance(given, list | tuple):
        return int(size) if isinstance(size := getattr(given, "size", 1), Integral) else 1
    return len(given) if not given or isinstance(given[0], Real) else sum(map(_size, given))


def _from_snapshot(build: Callable[..., Problem], arguments: bytes, criterion: Criterion) -> Problem:
    with arithmetic.using(FractionTable()):
        criterion = criterion._replace(gamma=arithmetic.from_python(criterion.gamma))
        return in_fractions(build(*pickle.loads(arguments), criterion))


def _model(mdp: MDP) -> MDP:
    reward, probability = as_fractions(mdp.reward), as_fractions(mdp.probability)
    return replace(mdp, reward=reward, probability=probability, reward_error=0.0, epsilon=0.0)


def _outcomes(outcomes: Callable[..., Outcomes], *arguments: Any) -> Outcomes:
    listed = outcomes(*arguments)
    return listed._replace(probability=as_fractions(listed.probability), payoff=as_fractions(listed.payoff))


class _Stages:
    """The models of a problem that changes with time. They are all kept, so they count towards one limit."""

    def __init__(self, stage: Callable[[int], MDP]) -> None:
        self.stage, self.models, self.entries = stage, dict[int, MDP](), 0

    def __call__(self, t: int) -> MDP:
        if t not in self.models:
            self.models[t] = mdp = _model(self.stage(t))
            self.entries += mdp.n_entries + mdp.n_pairs
            limits.check_exact_size(self.entries, most=20 * limits.EXACT_ENTRIES)
        return self.models[t]
