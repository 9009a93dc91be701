"""Monte Carlo simulation of a linear system with Gaussian noise, under the optimal or a given feedback gain."""

from collections.abc import Callable
from functools import partial

import numpy as np

from dpsolve.analysis.lqr.evaluation import closed_loop_cost, controller_at
from dpsolve.analysis.simulation.plan import ENDLESS_STEPS, Plan, effective_horizon
from dpsolve.analysis.simulation.result import Simulation, Trajectory
from dpsolve.control import solve
from dpsolve.errors import NoAnswerError
from dpsolve.model.arrays import Floats
from dpsolve.model.lqr import Feedback, LQRProblem, LQRSolution, Step
from dpsolve.model.options import KEEP_ALL, Keep, Options
from dpsolve.model.policy import Matrices

BATCH = 16_384  # the states of so many steps are computed together that they hold about this many numbers
DIVERGING_STEPS = 50  # by default, under a gain whose cost is infinite


class LQRSimulation(Simulation):
    """The states and actions of its trajectory are rows of numbers: x and u."""

    problem: LQRProblem
    start: Floats


def simulate(problem: LQRProblem, gains: Matrices | None, start: Floats, plan: Plan, options: Options) -> LQRSimulation:
    """Sample the plan's runs from the state `start`. With no gains, they follow the optimal controller."""
    gamma, horizon, _ = problem.criterion
    keep = Keep() if horizon is None else KEEP_ALL
    solution, controller = _cost_and_controller(problem, gains, options._replace(keep=keep))
    steps = (
        (plan.steps or _default_length(problem, solution)) if horizon is None else min(plan.steps or horizon, horizon)
    )
    with np.errstate(all="ignore"):  # an unstable loop overflows
        totals, x, path = _run(problem, controller, start, plan, steps, stable=bool(solution and solution.stable))
        remainders, exact, average = np.full(plan.runs, np.inf), np.inf, None
        if solution:
            later = solution.stages[steps].value if solution.stages else solution.value
            remainders, exact, average = gamma**steps * later(x), float(solution.value(start)), solution.average_cost
            if steps == horizon:  # what remains is the terminal cost, which is part of the run
                totals, remainders = totals + remainders, np.zeros(plan.runs)
                path = path and path._replace(final=float(later(x[0])))
        if average:
            totals, remainders, exact = totals / steps, (remainders - exact) / steps, average
    return LQRSimulation(
        problem=problem,
        policy_name=None if gains is None else "",
        start=start,
        seed=plan.seed,
        steps=steps,
        totals=np.where(np.isnan(totals), np.inf, totals),
        remainders=np.where(np.isnan(remainders), np.inf, remainders),
        cut_short=0 if steps == horizon else plan.runs,
        mean_steps=steps,
        exact=exact,
        per_step=bool(average),
        trajectory=path,
    )


def _cost_and_controller(
    problem: LQRProblem, gains: Matrices | None, options: Options
) -> tuple[LQRSolution | None, Callable[[int], Feedback]]:
    """The exact cost, and the controller at each time. A gain whose cost is infinite has None, but is simulated."""
    if gains is None:
        asked = options.to_convergence(problem.criterion)._replace(keep=options.keep, method=options.method)
        best = solve(problem, asked)
        return best, best.feedback_at
    try:
        return closed_loop_cost(problem, gains, Options(keep=options.keep)), partial(controller_at, gains)
    except NoAnswerError:
        return None, partial(controller_at, gains)


def _default_length(problem: LQRProblem, solution: LQRSolution | None) -> int:
    """Without a horizon: a number of steps after which a negligible cost is left."""
    if solution is None:
        return DIVERGING_STEPS
    if solution.average_cost:
        return ENDLESS_STEPS
    step, gamma = problem.stage(0), problem.criterion.gamma
    decay = float(abs(solution.eigenvalues[0])) ** 2
    if gamma < 1 and any(part.any() for part in (step.W, step.c, step.target, solution.k)):
        decay = max(decay, 1.0)  # noise or an offset keeps the cost up, so only the discount makes it fade
    return effective_horizon(gamma * decay) + len(step.A)


def _run(
    problem: LQRProblem, controller: Callable[[int], Feedback], start: Floats, plan: Plan, steps: int, stable: bool
) -> tuple[Floats, Floats, Trajectory | None]:
    """The discounted cost and the last state of each run, and the trajectory if there is one run."""
    random, gamma, runs = np.random.default_rng(plan.seed), problem.criterion.gamma, plan.runs
    x, totals = np.tile(start, (runs, 1)), np.zeros(runs)
    stride = max(1, BATCH // x.size) if stable and problem.criterion.horizon is None else 1
    record = [(x[:1], np.empty((0, problem.size[1])), np.empty(0))]
    factored_step, root = None, None
    for t in range(0, steps, stride):
        step, count = problem.stage(t), min(stride, steps - t)
        if step is not factored_step:
            factored_step, root = step, _square_root(step.W)
        noise = np.zeros((count * runs, 1))
        if root is not None:
            noise = random.standard_normal((count * runs, len(root))) @ root
        states = _advance(step, controller(t), x, noise)
        inputs = controller(t)(states[:-runs])
        costs = step.cost(states[:-runs], inputs)
        totals += gamma ** np.arange(t, t + count) @ costs.reshape(count, -1)
        x = states[-runs:]
        if runs == 1:
            record.append((states[1:], inputs, costs))
        if not np.isfinite(x).any():
            break
    states, inputs, costs = map(np.concatenate, zip(*record, strict=True))
    return totals, x, Trajectory(states, inputs, costs) if runs == 1 else None


def _advance(step: Step, controller: Feedback, x: Floats, noise: Floats) -> Floats:
    """The states of all runs, now and after each step: one row for each time and run.

    With M = A - BK, x_t is the sum of M^j times what was added j steps earlier. This is a prefix scan, in which each
    pass doubles the number of terms (Hillis and Steele, "Data parallel algorithms", 1986).
    """
    states = np.vstack([x, step.c - step.B @ controller.k + noise])
    power, shift = (step.A - step.B @ controller.K).T, len(x)
    while shift < len(states):
        states[shift:] += states[:-shift] @ power
        power, shift = power @ power, 2 * shift
        if abs(power).max() < 1e-100:
            break
    return states


def _square_root(covariance: Floats) -> Floats | None:
    """A matrix that maps rows of standard normals to noise with this covariance, which may be singular; None for 0."""
    if not covariance.any():
        return None
    variances, directions = np.linalg.eigh(covariance)
    return (directions * np.sqrt(variances.clip(0))).T
