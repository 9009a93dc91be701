"""Puts together, for a criterion and a method, the iterations to run and the judge to watch them."""

from collections import deque
from contextlib import suppress
from itertools import chain, islice

from dpsolve.errors import InputError, NoAnswerError, did_you_mean
from dpsolve.model.arrays import Floats, Ints
from dpsolve.model.options import METHODS, SHOWN_SWEEPS, Options
from dpsolve.model.problem import Problem
from dpsolve.operators.sparse import SparseOperator
from dpsolve.solvers.certificates.discounted import DiscountedJudge, Judge, ReferenceJudge
from dpsolve.solvers.methods.gauss_seidel import gauss_seidel
from dpsolve.solvers.methods.policy_iteration import modified_policy_iteration, policy_iteration
from dpsolve.solvers.methods.value_iteration import relative_value_iteration, value_iteration
from dpsolve.solvers.steps import Step, Steps

_CHEAP = 100_000  # entries
_LIMITED = {
    "finite": (("auto", "vi"), "a horizon, where backward induction is exact in one pass"),
    "average": (("auto", "vi", "pi", "mpi", "lp"), "the average criterion, where sweeps in place need not converge"),
}


def check_method(problem: Problem, method: str) -> None:
    if method not in METHODS:
        raise InputError(f"there is no method '{method}'", did_you_mean(method, METHODS))
    valid, why = _LIMITED.get(problem.criterion.name, (METHODS, ""))
    if method not in valid:
        raise InputError(f"the method {method} is not valid with {why}", f"Use --method {' or '.join(valid)}.")


def plan(problem: Problem, options: Options, values: Floats, pairs: Ints | None) -> tuple[Steps, Judge]:
    # Showing sweeps and settling ties exactly: always if that costs nothing, and else if iterations are kept.
    small = problem.drawable and (problem.mdp.expanded_entries <= _CHEAP or bool(options.keep.ranges))
    bellman = SparseOperator(problem.mdp, problem.criterion.gamma)
    if problem.criterion.name == "discounted":
        return _discounted(bellman, options, small, values, pairs), DiscountedJudge(bellman, options.tol, small)
    return _undiscounted(bellman, problem.criterion.average, options, small, values, pairs)


def _discounted(bellman: SparseOperator, options: Options, small: bool, values: Floats, pairs: Ints | None) -> Steps:
    match options.chosen_method:
        case "auto" if small:
            for step in islice(value_iteration(bellman, values), SHOWN_SWEEPS + 1):
                yield step
            yield from policy_iteration(bellman, bellman(step.values).pairs)
        case "auto":
            from dpsolve.solvers.methods import auto

            yield from auto.discounted(bellman, values, options.tol)
        case "pi":
            yield from policy_iteration(bellman, bellman(values).pairs if pairs is None else pairs)
        case "lp":
            from dpsolve.solvers.methods.linear_program import optimal_basis

            yield from _first_as_lp(policy_iteration(bellman, optimal_basis(bellman.mdp, bellman.gamma)))
        case method:
            yield from _sweeps(method, bellman, values, pairs)


def _undiscounted(
    bellman: SparseOperator, is_average: bool, options: Options, small: bool, values: Floats, pairs: Ints | None
) -> tuple[Steps, Judge]:
    from dpsolve.solvers.undiscounted import average, total

    mdp, tol, method = bellman.mdp, options.tol, options.chosen_method
    exact = (average.solve_average if is_average else total.solve_total)(mdp, tol)
    if method == "auto" and not small:
        return exact, ReferenceJudge(mdp, None, tol)
    try:
        solved = list(deque(exact, maxlen=1))
    except NoAnswerError:
        if not options.stop_is_asked:
            raise
        solved = []  # sweeps that were asked for can still be shown, without a bound
    judge = ReferenceJudge(mdp, solved[0].answer if solved else None, tol)
    if method == "auto" and not options.stop_is_asked and not judge.is_certain():
        return iter(solved), judge  # sweeps would seem as good as a solution with so wide a bound
    if method in ("pi", "lp"):
        if method == "pi" and pairs is None:
            steps = _from_a_usable_start(bellman, is_average, tol, bellman(values).pairs if small else None)
        else:
            steps = _improvements(bellman, is_average, tol, pairs if method == "pi" else None)
        # The last policy's values may lack digits that tol asks for, and that the certified evaluation has.
        return steps if options.stop_is_asked else chain(steps, solved), judge
    if is_average and method != "mpi":
        steps = relative_value_iteration(bellman, values, damping=0.5 if judge.is_periodic() else 1.0)
    else:
        steps = _sweeps(method, bellman, values, pairs, is_average)
    return chain(islice(steps, SHOWN_SWEEPS + 1), solved) if method == "auto" else steps, judge


def _from_a_usable_start(bellman: SparseOperator, is_average: bool, tol: float, greedy: Ints | None) -> Steps:
    """A greedy policy, or one on the way from it, may take longer to get anywhere than double precision can count."""
    from dpsolve.solvers.undiscounted.warm_start import discounted_warm_start

    if greedy is not None:
        with suppress(NoAnswerError):
            yield from _improvements(bellman, is_average, tol, greedy)
            return
    yield from _improvements(bellman, is_average, tol, discounted_warm_start(bellman.mdp))


def _improvements(bellman: SparseOperator, is_average: bool, tol: float, pairs: Ints | None) -> Steps:
    """Undiscounted policy iteration from the given policy or, without one, from the linear program's."""
    from dpsolve.solvers.undiscounted import average, ssp, total
    from dpsolve.solvers.undiscounted.multichain import multichain_policy_iteration

    mdp, shown = bellman.mdp, average.average_step if is_average else total.total_step
    if pairs is not None:
        return map(shown, multichain_policy_iteration(mdp, pairs, tol))
    from dpsolve.solvers.methods.linear_program import gain_optimal_basis, optimal_basis

    if is_average or not (reduction := ssp.reduce(mdp)):
        return _first_as_lp(_improvements(bellman, is_average, tol, gain_optimal_basis(mdp)))
    reduced = reduction.merged.mdp
    steps = policy_iteration(SparseOperator(reduced, 1.0), optimal_basis(reduced, 1.0))
    return _first_as_lp(Step("pi", reduction.lift(step.values)) for step in steps)


def _sweeps(method: str, bellman: SparseOperator, values: Floats, pairs: Ints | None, average: bool = False) -> Steps:
    if method == "mpi":
        return modified_policy_iteration(bellman, values, pairs, average)
    return (gauss_seidel if method == "gs" else value_iteration)(bellman, values)


def _first_as_lp(steps: Steps) -> Steps:
    """The program's own policy. Any further steps improve on it within HiGHS's tolerance, or by bias."""
    yield next(steps)._replace(method="lp")
    yield from steps
