"""The long-time behaviour of the least cost over a horizon T: V(x, T) - V_s T → W(x) + λ.

V_s is the optimal average cost and W the relative cost, both from the algebraic Riccati equation. In continuous time
this is the theorem of Esteve, Kouhkouh, Pighin and Zuazua, "The turnpike property and the long-time behavior of the
Hamilton-Jacobi-Bellman equation for finite-dimensional LQ control problems", 2022.
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from dpsolve.analysis.lqr.timing import round_up, time_constant
from dpsolve.analysis.turnpike.result import Remainder
from dpsolve.control import solve
from dpsolve.control.recursion import backward
from dpsolve.errors import NoAnswerError
from dpsolve.model.arrays import Floats
from dpsolve.model.display import Displayed
from dpsolve.model.lqr import LQRProblem, LQRSolution, Quadratic, largest
from dpsolve.model.options import Options
lazy from dpsolve.control.differential import RiccatiEquation

FIRST_STEPS = 64
LONGEST_PERIOD = 128
MOST_DOUBLINGS = 12  # of the horizon, in continuous time
ARRIVED, REPEATED = 1e-9, 1e-14  # distances, relative to P and p, at which the recursion has converged or cycles


@dataclass(frozen=True, eq=False, repr=False)
class LQRTurnpike(Displayed):
    steady: LQRSolution  # its value is W
    point: Floats  # the state at which the history is evaluated: the start, or else 0
    steady_state: tuple[Floats, Floats] | None  # the mean x and u of the closed loop in the long run, if it is stable
    cycle: tuple[Quadratic, ...]  # item k is approached along the horizons T with T % period == k; empty if not found
    offset: float | None  # λ
    history: tuple[Remainder, ...]

    @property
    def problem(self) -> LQRProblem:
        return self.steady.problem

    @property
    def steady_cost(self) -> float:
        return self.steady.average_cost or 0.0

    @property
    def period(self) -> int | None:
        return len(self.cycle) or None

    @property
    def limit(self) -> Quadratic | None:
        return self.cycle[0] if self.period == 1 else None

    def __repr__(self) -> str:
        return f"<lqr turnpike: steady cost {self.steady_cost:.6g}, period {self.period}, offset {self.offset}>"


def lqr_turnpike(problem: LQRProblem, options: Options) -> LQRTurnpike:
    """Lengthen the horizon until the remainder converges or cycles. Raises `NoAnswerError` if it does neither."""
    steady: LQRSolution = solve(problem, Options())
    point = np.zeros(len(steady.P)) if problem.start is None else problem.start
    if problem.continuous:
        return _in_continuous_time(steady, point, options)
    history: list[Remainder] = []
    recent = deque[Quadratic](maxlen=LONGEST_PERIOD + 1)

    def found(cycle: list[Quadratic], offset: float | None = None) -> LQRTurnpike:
        return LQRTurnpike(steady, point, _steady_state(steady), tuple(cycle), offset, tuple(history))

    for T, value in enumerate(_remainders(steady)):
        recent.append(value)
        if T <= FIRST_STEPS or T.bit_count() == 1:
            history.append(Remainder(T, np.array([value(point)])))
        if T >= FIRST_STEPS and T % FIRST_STEPS == 0:
            if _has_arrived(steady, recent[0], value, len(recent) - 1, options.tol):
                return found([steady.value._replace(constant=value.constant)], _offset(steady, value, 0.0))
            if T.bit_count() == 1 and (cycle := _cycle(list(recent), T, steady, options.tol)):
                return found(cycle)
            if options.progress:
                options.progress(T, np.inf)
        if options.max_iter <= T:
            break
    raise NoAnswerError(f"V(x, T) - V_s T has not settled or cycled by T = {T:,}. Raise --max-iter.", found([]))


def _in_continuous_time(steady: LQRSolution, point: Floats, options: Options) -> LQRTurnpike:
    """Follows the Riccati differential equation for some time constants, and then over longer and longer horizons."""
    problem, steady_cost = steady.problem, steady.average_cost or 0.0

    def remainders(horizon: float, intervals: int) -> list[Quadratic]:
        finite = replace(problem, criterion=problem.criterion.with_horizon(horizon))
        values = [stage.value for stage in RiccatiEquation(finite, steady.kalman).stages(intervals)]
        costs = steady_cost * np.linspace(0, horizon, intervals + 1)
        return [
            value._replace(constant=float(value.constant - cost)) for value, cost in zip(values, costs, strict=True)
        ]

    def found(cycle: list[Quadratic], offset: float | None = None) -> LQRTurnpike:
        return LQRTurnpike(steady, point, _steady_state(steady), tuple(cycle), offset, tuple(history))

    unit = round_up(time_constant(steady.eigenvalues) / 4)
    values, T = remainders(FIRST_STEPS * unit, FIRST_STEPS), FIRST_STEPS * unit
    history = [Remainder(float(f"{k * unit:.12g}"), np.array([value(point)])) for k, value in enumerate(values)]
    earlier = values[-1]
    for _ in range(MOST_DOUBLINGS):
        T *= 2
        *_, nearly, value = remainders(T, 7)  # a third horizon, which tells an oscillation from rest
        history.append(Remainder(T, np.array([value(point)])))
        moved, floor = value.constant - earlier.constant, 1e-6 * largest(problem.P0)
        is_still = abs(moved) <= max(options.tol / 100, 1e-11 * (abs(steady_cost) * T + abs(value.constant)))
        if is_still and _is_near(value, steady.value, ARRIVED, floor):
            offset = _offset(steady, value, abs(steady_cost) * T)
            return found([steady.value._replace(constant=steady.value.constant + offset)], offset)
        is_fixed = all(_is_near(other, value, 1e-12) for other in (earlier, nearly))
        if is_fixed and not _is_near(value, steady.value, 1e3 * ARRIVED, floor):
            if not is_still:
                raise _another_root(f"{moved / (T / 2):.6g} per unit of time")
            return found([value])
        earlier = value
    raise NoAnswerError(
        f"V(x, T) - V_s T has not settled by T = {T:.6g}: P0 weighs a mode that does not die out and that Q does not "
        "see. Give that mode a weight in Q, or none in P0.",
        found([]),
    )


def _offset(steady: LQRSolution, value: Quadratic, total_cost: float) -> float:
    """λ, or 0 if it is rounding beside the constant or the total from which that was taken."""
    offset = value.constant - steady.value.constant
    return offset if abs(offset) > 1e-12 * abs(value.constant) + 1e-14 * total_cost else 0.0


def _another_root(drift: str) -> NoAnswerError:
    return NoAnswerError(
        f"V(x, T) - V_s T has no limit: it moves by {drift}, because P, starting from P0, settles at another root of "
        "the Riccati equation. Change P0 or `stabilize`."
    )


def _remainders(steady: LQRSolution) -> Iterator[Quadratic]:
    problem, steady_cost = steady.problem, steady.average_cost or 0.0
    values = chain([problem.final], (value for value, _ in backward(problem, problem.final, steady.kalman)))
    return (value._replace(constant=value.constant - steady_cost * T) for T, value in enumerate(values))


def _is_near(one: Quadratic, other: Quadratic, share: float, floor: float = 0.0) -> bool:
    size = max(largest(other.P), floor)
    return largest(one.P - other.P) <= share * size and largest(one.p - other.p) <= share * (largest(other.p) + size)


def _has_arrived(steady: LQRSolution, earlier: Quadratic, value: Quadratic, steps: int, tol: float) -> bool:
    """Whether P and p are those of W, and the constant, which converges like the slowest mode, is within tol."""
    if not _is_near(value, steady.value, ARRIVED, 1e-6 * largest(steady.problem.P0)):
        return False
    modes = np.abs(steady.eigenvalues)
    fading = modes[modes < 1 - 1e-12].max(initial=0) ** steps
    moved = abs(value.constant - earlier.constant)
    return bool(moved * fading / (1 - fading) <= tol / 100 or _is_near(value, earlier, REPEATED))


def _cycle(recent: list[Quadratic], T: int, steady: LQRSolution, tol: float) -> list[Quadratic]:
    """The shortest cycle that the recursion repeats away from W, or an empty list. A fixed point is a cycle of one.

    There can be one if the terminal cost weighs a mode that Q does not observe.
    """
    last = recent[-1]
    if _is_near(last, steady.value, 1e3 * ARRIVED):
        return []
    for period in range(1, len(recent) // 2):
        laps = (len(recent) - 1) // period
        if _is_near(recent[-1 - period], last, REPEATED * period) and _is_near(recent[-1 - laps * period], last, 1e-12):
            drift = (last.constant - recent[-1 - period].constant) / period
            if abs(drift) > tol * max(1, abs(steady.average_cost or 0)):
                raise _another_root(f"{drift:.6g} a step")
            shortest = next(q for q in range(1, period + 1) if _is_near(recent[-1 - q], last, ARRIVED))
            return [recent[-1 - (T - phase) % shortest] for phase in range(shortest)]
    return []


def _steady_state(steady: LQRSolution) -> tuple[Floats, Floats] | None:
    if not steady.stable:
        return None
    step = steady.problem.stage(0)
    at_rest = np.zeros_like(step.A) if step.continuous else np.eye(len(step.A))  # x' is 0, or x
    x = np.linalg.solve(at_rest - steady.closed_loop, step.c - step.B @ steady.k).astype(float)
    return x, steady.feedback(x)
