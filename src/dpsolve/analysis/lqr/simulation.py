"""Monte Carlo simulation of a plant with Gaussian noise, under the optimal or a given feedback gain."""

from dataclasses import dataclass, replace

import numpy as np

from dpsolve.analysis.lqr.paths import ClosedLoop, square_root
from dpsolve.analysis.lqr.timing import Schedule, schedule_for
from dpsolve.analysis.simulation.plan import Plan
from dpsolve.analysis.simulation.result import Simulation, Trajectory
from dpsolve.control import solve
from dpsolve.control.closed_loop import averaged_over_error, closed_loop
from dpsolve.control.kalman import steady_state_filter
from dpsolve.errors import NoAnswerError
from dpsolve.model.arrays import Floats
from dpsolve.model.lqr import Controller, KalmanFilter, LQRProblem, LQRSolution, Quadratic
from dpsolve.model.options import KEEP_ALL, Keep, Options


@dataclass(frozen=True, eq=False, repr=False)
class LQRSimulation(Simulation):
    """The states and actions of its trajectory are rows of numbers: x and u."""

    problem: LQRProblem
    start: Floats
    estimates: Floats | None = None  # with a Kalman filter, x̂ at each time of a single run

    @property
    def times(self) -> Floats | None:
        """Those of the trajectory's states, in continuous time."""
        if self.trajectory is None or self.dt is None:
            return None
        return np.array([float(f"{step * self.dt:.12g}") for step in range(len(self.trajectory.states))])


def simulate(
    problem: LQRProblem, given: Controller | None, start: Floats, plan: Plan, options: Options
) -> LQRSimulation:
    """Sample the plan's runs from the state `start`. Unless a controller is given, they follow the optimal one.

    A Kalman filter starts with an error drawn from its stationary distribution, as the exact cost assumes.
    """
    (gamma, horizon, _), n, kalman = problem.criterion, len(start), steady_state_filter(problem)
    controller, solution = _controller_and_cost(problem, given, kalman, options)
    schedule = schedule_for(problem, controller, kalman, solution, plan)
    times = np.linspace(0, horizon or 0, 201) if problem.continuous else range(schedule.steps)
    is_noisy = kalman or any(problem.stage(t).W.any() for t in (times if problem.time_varying else [0]))
    random, z = np.random.default_rng(plan.seed), np.tile(start, (plan.runs if is_noisy else 1, 1))
    if kalman:
        z = np.hstack([z, random.standard_normal(z.shape) @ square_root(kalman.Sigma)])
    with np.errstate(all="ignore"):  # an unstable loop overflows
        loop = ClosedLoop(problem, controller, schedule.dt, kalman, random if is_noisy else None)
        totals, z, path = _run(loop, z, schedule, is_recorded=plan.runs == 1)
        remainders, exact, average = np.full(len(z), np.inf), np.inf, None
        if solution:
            later = _value_at(solution, schedule.duration)(z[:, : len(solution.P)])
            exact = float(averaged_over_error(solution.value, given and kalman)(start))
            remainders, average = gamma**schedule.duration * later, solution.average_cost
            if schedule.duration == horizon:  # what remains is the terminal cost, which is part of the run
                totals, remainders = totals + remainders, np.zeros(len(z))
                path = path and path._replace(final=float(later[0]))
        if average:
            totals, remainders, exact = totals / schedule.duration, (remainders - exact) / schedule.duration, average
        estimates = path.states[:, :n] - path.states[:, n:] if path and kalman else None
    return LQRSimulation(
        problem=problem,
        policy_name=None if given is None else "",
        start=start,
        seed=plan.seed,
        steps=schedule.steps,
        totals=np.resize(np.where(np.isnan(totals), np.inf, totals), plan.runs),
        remainders=np.resize(np.where(np.isnan(remainders), np.inf, remainders), plan.runs),
        cut_short=0 if schedule.duration == horizon else plan.runs,
        mean_steps=schedule.steps,
        exact=exact,
        per_step=bool(average),
        trajectory=path and path._replace(states=path.states[:, :n]),
        dt=schedule.dt if problem.continuous else None,
        model="linearisation" if problem.plant else None,
        estimates=estimates,
    )


def _controller_and_cost(
    problem: LQRProblem, given: Controller | None, kalman: KalmanFilter | None, options: Options
) -> tuple[Controller, LQRSolution | None]:
    """The cost of a given controller is that of its closed loop. One whose cost is infinite has None."""
    keep = Keep() if problem.criterion.horizon is None else KEEP_ALL
    if given is None:
        best = solve(problem, options.to_convergence(problem.criterion)._replace(keep=keep, method=options.method))
        return best.controller, best
    try:
        return given, solve(closed_loop(problem, given, kalman), Options(keep=keep))
    except NoAnswerError:
        return given, None


def _value_at(solution: LQRSolution, t: float) -> Quadratic:
    problem = solution.problem
    if problem.criterion.horizon is None:
        return solution.value
    if t == problem.criterion.horizon:
        return problem.final
    if not problem.continuous:
        return solution.stages[int(t)].value
    criterion = problem.criterion.with_horizon(problem.criterion.horizon - t)
    return solve(replace(problem, criterion=criterion, stage=lambda s: problem.stage(t + s)), Options()).value


def _run(
    loop: ClosedLoop, z: Floats, schedule: Schedule, is_recorded: bool
) -> tuple[Floats, Floats, Trajectory | None]:
    """The discounted cost and the last state of each run, and the trajectory of the first if it is recorded."""
    totals, done, problem = np.zeros(len(z)), 0, loop.problem
    record = [(z[:1], np.empty((0, problem.size[1])), np.empty(0))]
    for states, inputs, costs in loop.run(z, schedule.steps):
        totals += problem.criterion.gamma ** (schedule.dt * np.arange(done, done + len(costs))) @ costs
        z, done = states[-1], done + len(costs)
        if is_recorded:
            record.append((states[:, 0], inputs[:, 0], costs[:, 0]))
    states, inputs, costs = map(np.concatenate, zip(*record, strict=True))
    kept = int(np.isfinite(states).any(axis=1).sum())  # a run ends with the first state that has no value
    return totals, z, Trajectory(states[: kept + 1], inputs[:kept], costs[:kept]) if is_recorded else None
