"""How long a run of a closed loop lasts, and in continuous time how often it is recorded."""

import math
from typing import NamedTuple

import numpy as np

from dpsolve.analysis.simulation.plan import ENDLESS_STEPS, MOST_STEPS, NEGLIGIBLE_WEIGHT, Plan, effective_horizon
from dpsolve.errors import InputError
from dpsolve.model.lqr import (
    Controller,
    Eigenvalues,
    KalmanFilter,
    LQRProblem,
    LQRSolution,
    feedback_of,
    growth,
    largest,
)

DIVERGING_STEPS = 50  # by default, under a gain whose cost is infinite
RECORDED_TIMES = 200  # by default, in continuous time
AVERAGED_TIME_CONSTANTS = 100  # and for an average cost, the length of a run


class Schedule(NamedTuple):
    steps: int
    dt: float  # 1 in discrete time
    duration: float


def schedule_for(
    problem: LQRProblem, controller: Controller, kalman: KalmanFilter | None, cost: LQRSolution | None, plan: Plan
) -> Schedule:
    """What the plan leaves open is chosen so that a negligible cost is left. `cost` is None if it is infinite."""
    step, feedback, horizon = problem.stage(0), feedback_of(controller, 0), problem.criterion.horizon
    modes = np.linalg.eigvals(step.A - step.B @ feedback.K)
    # Noise or an offset keeps the cost up, so that only the discount makes it fade.
    x0, u0 = problem.operating_point
    centred = step.about(x0, u0)
    persists = bool(kalman) or any(part.any() for part in (step.W, centred.c, centred.target, centred.q, centred.r))
    persists = persists or not np.allclose(feedback(x0), u0, rtol=1e-9, atol=0)
    if problem.continuous:
        return _in_continuous_time(plan, horizon, _default_duration(problem, modes, cost, persists), cost)
    steps = _steps_asked(problem, plan) or horizon
    if steps is None:
        steps = _default_steps(problem, modes, cost, persists)
    steps = steps if horizon is None else min(steps, horizon)
    return Schedule(steps, 1, steps)


def time_constant(modes: Eigenvalues) -> float:
    """In continuous time: that of the slowest mode that decays, or else of the fastest that moves."""
    rates = -modes.real[modes.real < -1e-7 * largest(modes)]
    return 1 / float(rates.min() if len(rates) else largest(modes) or 1)


def round_up(value: float) -> float:
    """To 1, 2 or 5 times a power of 10."""
    power = math.floor(math.log10(value))
    return next(found for digit in (1, 2, 5, 10) if (found := float(f"{digit}e{power}")) >= value * (1 - 1e-9))


def _steps_asked(problem: LQRProblem, plan: Plan) -> int | None:
    if problem.sample_time is None and (plan.duration or plan.dt):
        hint = "Use --steps, or add 'continuous: true' if x' is a derivative."
        raise InputError("--duration and --dt are for continuous time, and this problem moves in steps", hint)
    if plan.dt:
        raise InputError(f"the problem is sampled every {problem.sample_time:g}", "Leave out --dt.")
    if plan.duration and plan.steps:
        raise InputError("--duration and --steps both say how long a run is", "Give one of the two.")
    return _count(plan.duration, problem.sample_time) if plan.duration and problem.sample_time else plan.steps


def _default_steps(problem: LQRProblem, modes: Eigenvalues, cost: LQRSolution | None, persists: bool) -> int:
    if cost is None:
        return DIVERGING_STEPS
    if cost.average_cost:
        return ENDLESS_STEPS
    gamma, decay = problem.criterion.gamma, largest(modes) ** 2
    return effective_horizon(gamma * (max(decay, 1.0) if gamma < 1 and persists else decay)) + len(modes)


def _default_duration(problem: LQRProblem, modes: Eigenvalues, cost: LQRSolution | None, persists: bool) -> float:
    if cost is None:
        return round_up(5 / (float(growth(modes, True).max(initial=0)) or 1 / time_constant(modes)))
    if cost.average_cost:
        return round_up(AVERAGED_TIME_CONSTANTS * time_constant(modes))
    discount_rate, decay = -math.log(problem.criterion.gamma), -2 * float(modes.real.max())
    rate = discount_rate + (min(decay, 0) if discount_rate and persists else decay)
    if rate <= 1e-7 * largest(modes):  # the cost does not see the slowest mode
        rate = discount_rate or 2 / time_constant(modes)
    return round_up(-math.log(NEGLIGIBLE_WEIGHT) / rate)


def _in_continuous_time(plan: Plan, horizon: float | None, default: float, cost: LQRSolution | None) -> Schedule:
    if plan.steps and plan.dt and plan.duration:
        raise InputError("any two of --duration, --dt and --steps fix the third", "Leave one out.")
    duration = plan.duration or (plan.steps and plan.dt and plan.steps * plan.dt) or horizon or default
    if horizon and duration >= horizon * (1 - 1e-12):
        duration = horizon
    steps = _count(duration, plan.dt) if plan.dt else plan.steps
    steps = steps or (ENDLESS_STEPS if cost and cost.average_cost else RECORDED_TIMES)
    return Schedule(steps, duration / steps, duration)


def _count(duration: float, dt: float) -> int:
    if duration / dt > MOST_STEPS:
        cause = f"a duration of {duration:g} in steps of {dt:g} is too many steps: the limit is {MOST_STEPS:,}"
        raise InputError(cause, "Shorten --duration, or make the steps longer.")
    return math.ceil(duration / dt * (1 - 1e-12))
