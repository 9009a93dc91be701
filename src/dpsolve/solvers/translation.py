"""Translates between the solvers' terms (rewards, pairs, a hidden sink) and the user's."""

from dataclasses import replace
from math import inf

import numpy as np

from dpsolve import arithmetic
from dpsolve.errors import InputError
from dpsolve.model.arrays import Floats, Ints
from dpsolve.model.factored import Implicit
from dpsolve.model.mdp import MDP, NO_ACTION
from dpsolve.model.options import Method, Options
from dpsolve.model.problem import Problem
from dpsolve.model.tolerance import ROUNDING_ALLOWANCE
from dpsolve.operators.base import BellmanOperator
from dpsolve.operators.sparse import SparseOperator
lazy from dpsolve.operators.choice import operator_for
lazy from dpsolve.operators.exact import ExactOperator

OVERFLOW = "the values are too large for double precision. State the payoffs in larger units."


def with_operator(problem: Problem, options: Options) -> Problem:
    """The problem as it is to be solved. Left to choose, a method that needs the matrix gets it."""
    if options.operator == "factored" or options.distributed:
        option = "--distributed" if options.distributed else "--operator factored"
        if options.operator == "sparse":
            raise InputError("--distributed needs the factored operator", "Leave out --operator sparse.")
        if problem.is_exact:
            raise InputError("--exact needs the stored model", f"Leave out {option}.")
        if problem.kind == "system" and not isinstance(problem.stage, Implicit):
            return problem  # the chain of a given policy
        if problem.is_exact:
            raise InputError(f"{option} works in double precision", "Leave out --exact.")
        if not isinstance(problem.stage, Implicit):
            cause = f"{option} needs the formulas of a system, and this is a stored model of kind {problem.kind}"
            raise InputError(cause, f"Leave out {option}, or state the problem as 'kind: system'.")
        return problem if problem.prefers_factored else replace(problem, prefers_factored=True)
    needs_matrix = options.chosen_method in (Method.GAUSS_SEIDEL, Method.POLICY_ITERATION, Method.LINEAR_PROGRAM)
    if problem.prefers_factored and (options.operator == "sparse" or needs_matrix):
        return problem.stored()
    return problem


def work_of(problem: Problem, t: int) -> int:
    """About how many entries one backup visits."""
    if problem.factored:
        return int(problem.factored.size.pairs + problem.factored.size.entries)
    return problem.stage(t).n_pairs + problem.stage(t).n_entries


def operator_of(problem: Problem, t: int, distributed: bool = False) -> BellmanOperator:
    if problem.factored:
        return operator_for(problem.factored, t, problem.criterion.gamma or 1e-300, distributed)
    if problem.is_exact:
        return ExactOperator(problem.stage(t), problem.criterion.gamma)
    # An infinite value stays a hard constraint at gamma = 0, where it would otherwise become NaN.
    return SparseOperator(problem.stage(t), problem.criterion.gamma or 1e-300 * _has_infinities(problem, t))


def _has_infinities(problem: Problem, t: int) -> bool:
    in_final = problem.final is not None and np.isinf(problem.final).any()
    return bool(in_final or problem.time_varying or problem.stage(t).reward.min() == -inf)


def to_solver(problem: Problem, mdp: MDP | None, values: Floats | None) -> Floats:
    """The user's values as rewards, with 0 in the sink and in terminal states. A factored problem has no `mdp`."""
    idle = problem.idle() if mdp is None else mdp.action[mdp.first_pair[:-1]] == NO_ACTION
    padded = np.zeros(len(idle), object if problem.is_exact else float)
    if values is not None:
        padded[: len(problem.states)] = problem.sign * values
        padded[idle] = 0
    return arithmetic.as_fractions(padded) if problem.is_exact else padded


def to_user(problem: Problem, values: Floats) -> Floats:
    return in_users_sign(problem, values[: len(problem.states)])


def in_users_sign(problem: Problem, rewards: Floats) -> Floats:
    payoffs = problem.sign * rewards + 0  # adding 0 turns -0.0 into 0.0
    return arithmetic.as_fractions(payoffs) if problem.is_exact else payoffs


def bounds_to_user(problem: Problem, bounds: Floats | float) -> Floats:
    count = len(problem.states)
    return bounds[:count] if isinstance(bounds, np.ndarray) else np.broadcast_to(float(bounds), count)


def pairs_of(problem: Problem, actions: Ints) -> Ints:
    if problem.factored:
        return np.append(actions, [NO_ACTION] * problem.factored.has_sink).astype(np.int32)
    mdp = problem.mdp
    pairs = mdp.first_pair[:-1].copy()
    pairs[: len(actions)] = mdp.find_pairs(actions)
    if (pairs < 0).any():
        raise InputError("the first policy takes an action that its state does not offer", "Check --init-policy.")
    return pairs


def actions_of(problem: Problem, mdp: MDP, pairs: Ints) -> Ints:
    return mdp.action[pairs[: len(problem.states)]]


def within_rounding(bound: float, *values: Floats | None) -> bool:
    """Whether a bound that rounding keeps above `tol` is still small beside the values."""
    size = max(np.abs(part[np.isfinite(part)]).max(initial=0) for part in values if part is not None)
    return bool(bound < inf and bound <= ROUNDING_ALLOWANCE * size)


def rounding_failure(bound: float, options: Options) -> str:
    if bound == inf:
        return (
            "these values could not be certified: runs can last too long, or turn on too rare an event, for double "
            "precision. Add a small cost for each step, or use a gamma below 1."
        )
    option, asked = ("--rtol", options.rtol) if options.rtol else ("--tol", options.tol)
    return (
        f"rounding keeps the error bound above {option} {asked:g}. "
        f"Raise {option}, or make the problem less extreme: a gamma further from 1, or shorter runs."
    )
