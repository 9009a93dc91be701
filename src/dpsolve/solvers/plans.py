"""Puts together, for a criterion and a method, the iterations to run and the judge to watch them."""

from collections import deque
from collections.abc import Iterable
from itertools import islice

from dpsolve.errors import InputError, NoAnswerError, did_you_mean
from dpsolve.model.arrays import Floats, Ints
from dpsolve.model.options import METHODS, SHOWN_SWEEPS, Options
from dpsolve.model.problem import Problem
from dpsolve.solvers import auto
from dpsolve.solvers.bellman import Bellman
from dpsolve.solvers.chain import Chain
from dpsolve.solvers.gauss_seidel import gauss_seidel
from dpsolve.solvers.judges import DiscountedJudge, Judge, ReferenceJudge
from dpsolve.solvers.policy_iteration import modified_policy_iteration, policy_iteration
from dpsolve.solvers.steps import Steps
from dpsolve.solvers.value_iteration import relative_value_iteration, value_iteration

_CHEAP = 100_000  # entries
_VALID = {
    "finite": ("auto", "vi"),
    "discounted": METHODS,
    "total": METHODS,
    "average": ("auto", "vi", "pi", "mpi", "lp"),
}
_WHY_NOT = {"finite": "a horizon: backward induction is exact in one pass", "average": "the average criterion"}


def check_method(problem: Problem, method: str) -> None:
    criterion = problem.criterion.name
    if method not in METHODS:
        raise InputError(f"There is no method '{method}'.", did_you_mean(method, METHODS))
    if method not in _VALID[criterion]:
        mend = f"Use --method {' or '.join(_VALID[criterion])}."
        raise InputError(f"The method {method} is not valid with {_WHY_NOT[criterion]}.", mend)


def plan(problem: Problem, options: Options, values: Floats, pairs: Ints | None) -> tuple[Steps, Judge]:
    bellman = Bellman(problem.mdp, problem.criterion.gamma)
    planner = _discounted if problem.criterion.name == "discounted" else _undiscounted
    return planner(problem, options, bellman, values, pairs)


def _discounted(
    problem: Problem, options: Options, bellman: Bellman, values: Floats, pairs: Ints | None
) -> tuple[Steps, Judge]:
    judge = DiscountedJudge(bellman, options.tol, exact_ties=_is_small(problem, options))
    match options.chosen_method:
        case "auto" if _is_small(problem, options):
            steps = _shown_then_exact(bellman, values)
        case "auto":
            steps = auto.discounted(bellman, values, options.tol)
        case "pi":
            steps = policy_iteration(bellman, bellman(values).pairs if pairs is None else pairs)
        case "lp":
            from dpsolve.solvers.linear_program import optimal_basis

            steps = _first_as_lp(policy_iteration(bellman, optimal_basis(bellman.mdp, bellman.gamma)))
        case method:
            steps = _sweeps(method, bellman, values, pairs)
    return steps, judge


def _undiscounted(
    problem: Problem, options: Options, bellman: Bellman, values: Floats, pairs: Ints | None
) -> tuple[Steps, Judge]:
    from dpsolve.solvers import average, stopping, total
    from dpsolve.solvers.multichain import multichain_policy_iteration

    mdp, tol, method, is_average = bellman.mdp, options.tol, options.chosen_method, problem.criterion.average
    exact = (average.solve_average if is_average else total.solve_total)(mdp, tol)
    if method == "auto" and not _is_small(problem, options):
        return exact, ReferenceJudge(mdp, None, tol)
    try:
        reference = deque(exact, maxlen=1)[0]
    except NoAnswerError:
        if not options.stop_is_asked:
            raise
        reference = None
    judge = ReferenceJudge(mdp, reference and reference.answer, tol)

    def improving(first: Ints) -> Steps:
        shown = average.average_step if is_average else total.total_step
        return map(shown, multichain_policy_iteration(mdp, first, tol))

    if method == "pi":
        if pairs is None:
            # The greedy policy of a large model may take longer to get anywhere than double precision can count.
            pairs = bellman(values).pairs if problem.drawable else average.far_sighted_policy(mdp)
        return improving(pairs), judge
    if method == "lp":
        from dpsolve.solvers.linear_program import gain_optimal_basis, optimal_basis

        if is_average or not (reduction := stopping.reduce(mdp)):
            return _first_as_lp(improving(gain_optimal_basis(mdp))), judge
        reduced = Bellman(reduction.merged.mdp, 1.0)
        exactly = policy_iteration(reduced, optimal_basis(reduced.mdp, 1.0))
        return _first_as_lp(step._replace(values=reduction.lift(step.values), pairs=None) for step in exactly), judge
    if is_average and method != "mpi":
        periodic = reference and reference.pairs is not None and Chain(mdp, reference.pairs).period() > 1
        steps = relative_value_iteration(bellman, values, damping=0.5 if periodic else 1.0)
    else:
        steps = _sweeps(method, bellman, values, pairs, is_average)
    return (_shown_then(steps, [reference] if reference else []) if method == "auto" else steps), judge


def _is_small(problem: Problem, options: Options) -> bool:
    """Whether to show sweeps and settle ties exactly: always if that costs nothing, else if iterations are kept."""
    return problem.drawable and (problem.mdp.expanded_entries <= _CHEAP or bool(options.keep.ranges))


def _sweeps(method: str, bellman: Bellman, values: Floats, pairs: Ints | None, average: bool = False) -> Steps:
    if method == "mpi":
        return modified_policy_iteration(bellman, values, pairs, average)
    return (gauss_seidel if method == "gs" else value_iteration)(bellman, values)


def _shown_then(sweeps: Steps, rest: Iterable) -> Steps:
    yield from islice(sweeps, SHOWN_SWEEPS + 1)
    yield from rest


def _shown_then_exact(bellman: Bellman, values: Floats) -> Steps:
    for step in islice(value_iteration(bellman, values), SHOWN_SWEEPS + 1):
        yield step
    yield from policy_iteration(bellman, bellman(step.values).pairs)


def _first_as_lp(steps: Steps) -> Steps:
    """The program's own policy; any further steps improve on it within HiGHS's tolerance, or by bias."""
    yield next(steps)._replace(method="lp")
    yield from steps
