"""Runs of a linear system under a law, with Gaussian noise."""

from collections.abc import Callable
from functools import partial

import numpy as np

from dpsolve.analysis.lqr.evaluation import law_at, law_cost
from dpsolve.analysis.simulation.plan import ENDLESS_STEPS, Plan, faded_after
from dpsolve.analysis.simulation.result import Simulation, Trajectory
from dpsolve.control import solve
from dpsolve.errors import NoAnswerError
from dpsolve.model.arrays import Floats
from dpsolve.model.lqr import Law, LQRProblem, LQRSolution, Step
from dpsolve.model.options import KEEP_ALL, Keep, Options
from dpsolve.model.policy import Matrices

BATCH = 16_384  # numbers: the states of so many steps are worked out together
DIVERGING_STEPS = 50  # by default, under a law whose cost is infinite


def simulate(problem: LQRProblem, gains: Matrices | None, start: Floats, plan: Plan, options: Options) -> Simulation:
    gamma, horizon, _ = problem.criterion
    solution, law = _cost_and_law(problem, gains, options._replace(keep=Keep() if horizon is None else KEEP_ALL))
    steps = plan.steps or _enough_steps(problem, solution)
    steps = steps if horizon is None else min(steps, horizon)
    with np.errstate(all="ignore"):
        totals, x, path = _run(problem, law, start, plan._replace(steps=steps), bool(solution and solution.stable))
        later = solution and (solution.stages[steps].value if solution.stages else solution.value)
        rest = gamma**steps * later(x) if later else np.full(plan.runs, np.inf)
        exact = float(solution.value(start)) if solution else np.inf
        if steps == horizon and later:
            totals, rest, path = totals + rest, np.zeros(plan.runs), path and path._replace(final=float(later(x[0])))
        if average := solution.average_cost if solution else None:
            totals, rest, exact = totals / steps, (rest - exact) / steps, average
    totals, rest = (np.where(np.isnan(part), np.inf, part) for part in (totals, rest))  # the state overflowed
    name, cut_short = None if gains is None else "", plan.runs * (steps != horizon)
    return Simulation(
        problem, name, start, plan.seed, steps, totals, rest, cut_short, steps, exact, bool(average), path
    )


def _cost_and_law(
    problem: LQRProblem, gains: Matrices | None, options: Options
) -> tuple[LQRSolution | None, Callable[[int], Law]]:
    """A given law whose cost is infinite can still be watched."""
    if gains is None:
        best = solve(
            problem, options.to_convergence(problem.criterion)._replace(keep=options.keep, method=options.method)
        )
        return best, best.law_at
    try:
        return law_cost(problem, gains, Options(keep=options.keep)), partial(law_at, gains)
    except NoAnswerError:
        return None, partial(law_at, gains)


def _enough_steps(problem: LQRProblem, solution: LQRSolution | None) -> int:
    if problem.criterion.horizon is not None or solution is None:
        return DIVERGING_STEPS if problem.criterion.horizon is None else problem.criterion.horizon
    if solution.average_cost:
        return ENDLESS_STEPS
    step, gamma = problem.stage(0), problem.criterion.gamma
    is_driven = gamma < 1 and any(part.any() for part in (step.W, step.c, step.target, solution.k))
    return faded_after(gamma * max(float(abs(solution.eigenvalues[0])) ** 2, is_driven)) + len(step.A)


def _run(
    problem: LQRProblem, law: Callable[[int], Law], start: Floats, plan: Plan, stable: bool
) -> tuple[Floats, Floats, Trajectory | None]:
    """The discounted cost and the last state of each run, and the trajectory if there is one run."""
    random, gamma, steps = np.random.default_rng(plan.seed), problem.criterion.gamma, plan.steps or 0
    x, totals = np.tile(start, (plan.runs, 1)), np.zeros(plan.runs)
    stride = max(1, BATCH // x.size) if stable and problem.criterion.horizon is None else 1
    record, noisy, root = [(x[:1], np.empty((0, problem.size[1])), np.empty(0))], None, None
    for t in range(0, steps, stride):
        step, count = problem.stage(t), min(stride, steps - t)
        if step is not noisy:
            noisy, root = step, _root(step.W)
        noise = (
            np.zeros((count * plan.runs, 1))
            if root is None
            else random.standard_normal((count * plan.runs, len(root))) @ root
        )
        states = _advance(step, law(t), x, noise)
        inputs = law(t)(states[: -plan.runs])
        costs = step.cost(states[: -plan.runs], inputs)
        totals += gamma ** np.arange(t, t + count) @ costs.reshape(count, -1)
        x = states[-plan.runs :]
        record += [(states[1:], inputs, costs)] * (plan.runs == 1)
        if not np.isfinite(x).any():
            break
    states, inputs, costs = map(np.concatenate, zip(*record, strict=True))
    return totals, x, Trajectory(states, inputs, costs) if plan.runs == 1 else None


def _advance(step: Step, law: Law, x: Floats, noise: Floats) -> Floats:
    """The states of all runs now and after each step, time by time.

    x_t is the sum of M^j times what was added j steps earlier, and each pass doubles the number of terms in it.
    """
    states, loop, shift = np.vstack([x, step.c - step.B @ law.k + noise]), (step.A - step.B @ law.K).T, len(x)
    while shift < len(states):
        states[shift:] += states[:-shift] @ loop
        loop, shift = loop @ loop, 2 * shift
        if abs(loop).max() < 1e-100:
            break
    return states


def _root(covariance: Floats) -> Floats | None:
    """Rows that turn independent unit normals into noise with this covariance, which may be singular."""
    if not covariance.any():
        return None
    variances, directions = np.linalg.eigh(covariance)
    return (directions * np.sqrt(variances.clip(0))).T
