"""The Riccati differential equation, for V(x, t) = x'Px + 2p'x + constant in continuous time:

    -dP/dt = Q + A'P + PA - (PB + N)R⁺(B'P + N')

A last state that is always 1 carries the linear terms, so V is one matrix [[P, p], [p', constant]]. Noise adds
trace(PW) per unit of time to the constant. Constant coefficients have an exact flow; others go to an ODE solver.
"""

import math
from bisect import bisect_right
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import chebyshev, legendre
lazy from scipy.integrate import solve_ivp

from dpsolve.control.flow import Coefficients, FiniteEscapeError, Integrator
from dpsolve.control.iterates import Iterate
from dpsolve.control.recursion import never_observed
from dpsolve.control.regulator import Hessian, Regulator, best_gain, finite, symmetric
from dpsolve.errors import NoAnswerError
from dpsolve.model.arrays import Floats
from dpsolve.model.lqr import Feedback, KalmanFilter, LQRProblem, Quadratic, is_zero, largest

# Within a step, a function of P is known by its polynomial through these Chebyshev points of [0, 1].
DEGREE = 16
POINTS = (1 - np.cos(np.pi * np.arange(DEGREE + 1) / DEGREE)) / 2
TO_SERIES = np.linalg.inv(chebyshev.chebvander(2 * POINTS - 1, DEGREE))
RESOLVED = 1e-9  # the size of its last coefficients, relative to the function

SAMPLED_TIMES = 200  # coefficients that change with time are looked at no less often than this
STIFF_SOLVER_STATES = 30  # above this, the Jacobian of an implicit solver, with n⁴ entries, costs more than it saves

# From the matrices V at the points of a step: the quantities that the step must resolve, and their sizes.
Watched = Callable[[Floats], tuple[Floats, Floats]]


class _Frozen(NamedTuple):
    """The problem at one time, in the equation's coordinates, with the discount in A."""

    regulator: Regulator
    hessian: Hessian
    W: Floats

    @property
    def coefficients(self) -> Coefficients:
        A, B, Q, _, N, _ = self.regulator
        B, N = B @ self.hessian.inverse_root, N @ self.hessian.inverse_root
        return Coefficients(A - B @ N.T, B, Q - N @ N.T)

    def gains(self, V: Floats) -> Floats:
        """[K, k] for each V."""
        return self.hessian.solve(self.regulator.B.T @ V + self.regulator.N.T)


class RiccatiEquation:
    """The equation of one problem. Its state is z = (x - origin without the unobservable subspace, 1)."""

    def __init__(self, problem: LQRProblem, kalman: KalmanFilter | None = None) -> None:
        self.problem, self.horizon = problem, float(problem.criterion.horizon or 0)
        self.discount_rate = -math.log(problem.criterion.gamma)
        self.origin, self.input_origin = problem.final_target, problem.operating_point[1]
        n = len(self.origin)
        subspaces = never_observed(problem, np.linspace(0, self.horizon, SAMPLED_TIMES + 1), problem.final)
        to_z, from_z, self.projector = np.eye(n), np.eye(n), None
        if subspaces and len(subspaces[1].states):
            rows, unit = subspaces[1].observable, subspaces[1].state_unit
            to_z, from_z = rows * unit, (rows / unit).T
        if subspaces and len(subspaces[0].states) > len(subspaces[1].states):  # p sees states that P does not
            self.projector = to_z @ subspaces[0].projector @ from_z
        self.to_z, self.from_z = _with_constant(to_z), _with_constant(from_z)
        self.Sigma = None if kalman is None else self._covariance(kalman.Sigma)
        self.final = self.from_z.T @ np.pad(problem.P0, (0, 1)) @ self.from_z
        self.first = self._frozen(0.0)

    def stages(self, intervals: int) -> Iterator[Iterate]:
        """V and the feedback at the horizon, and then at equal intervals back to time 0."""
        yield Iterate(self.problem.final, None)
        times = np.linspace(self.horizon, 0, intervals + 1)[1:]
        if self.problem.time_varying:
            matrices: Iterator[Floats] = (self._along(self._path, t) for t in times)
        else:
            matrices = self._with_noise_cost(intervals)
        for t, V in zip(times, matrices, strict=True):
            regulator = (self._frozen(t) if self.problem.time_varying else self.first).regulator
            yield Iterate(self._value(V), self._feedback(best_gain(regulator, V)[0]))

    def discrepancy(self, P: Floats) -> float:
        """How far P at time 0 is from that of a second integration with other steps, relative to its size."""
        if self.problem.time_varying:
            again = self._along(self._by_ode_solver(1e-10), 0.0)
        else:
            again = [steps[-1][1][-1] for steps in self._exact_steps(3)][-1]
        # A P that has decayed to nothing is known only beside the rounding of what it was.
        return largest(self._value(again).P - P) / (largest(P) + 1e-20 * largest(self.problem.P0) or 1)

    def feedback_at(self, t: float) -> Feedback:
        """The best feedback at any time."""
        t = min(max(t, 0.0), self.horizon)
        if self.problem.time_varying:
            return self._feedback(self._frozen(t).gains(self._along(self._path, t)))
        starts, lengths, series = self._gain_series
        index = bisect_right(starts, self.horizon - t) - 1
        angle = math.acos(min(2 * (self.horizon - t - starts[index]) / lengths[index] - 1, 1))
        return self._feedback(series[index] @ np.cos(angle * np.arange(DEGREE + 1)))

    @cached_property
    def _gain_series(self) -> tuple[list[float], list[float], list[Floats]]:
        """Stretches of the time to go: where each starts, its length, and the Chebyshev series of the gain on it."""

        def watched(matrices: Floats) -> tuple[Floats, Floats]:
            gains = self.first.gains(matrices).reshape(len(matrices), -1)
            return gains, abs(gains).max(axis=0) + 1e-4 * largest(gains)

        with np.errstate(all="ignore"):
            (steps,) = self._exact_steps(1, watched)
        lengths = [length for length, _ in steps]
        series = [np.tensordot(self.first.gains(matrices), TO_SERIES, (0, 1)) for _, matrices in steps]
        return [0.0, *accumulate(lengths[:-1])], lengths, series

    @cached_property
    def _path(self) -> Callable[[float], Floats]:
        return self._by_ode_solver(1e-12)

    def _along(self, path: Callable[[float], Floats], t: float) -> Floats:
        return self._projected(symmetric(path(self.horizon - t).reshape(self.final.shape)))

    def _frozen(self, t: float) -> _Frozen:
        step = self.problem.stage(t).about(self.origin, self.input_origin)
        n, q = len(step.A), step.q - step.Q @ step.target
        A, Q = np.zeros((2, n + 1, n + 1))
        A[:n, :n], A[:n, n] = step.A, step.c
        Q[:n, :n], Q[:n, n], Q[n, :n], Q[n, n] = step.Q, q, q, step.constant_cost + step.target @ step.Q @ step.target
        A -= self.discount_rate / 2 * np.eye(n + 1)
        whole = Regulator(A, np.vstack([step.B, 0 * step.r]), Q, step.R, np.vstack([step.N, step.r]), True)
        regulator = whole.transformed(self.to_z, self.from_z, np.eye(len(step.R)))
        return _Frozen(regulator, Hessian(regulator, self.final), self._covariance(step.W))

    def _covariance(self, of_x: Floats) -> Floats:
        return self.to_z[:, :-1] @ of_x @ self.to_z[:, :-1].T

    def _value(self, V: Floats) -> Quadratic:
        V = symmetric(self.to_z.T @ V @ self.to_z)
        return Quadratic(V[:-1, :-1], V[:-1, -1], float(V[-1, -1])).centred_on(self.origin)

    def _feedback(self, gain: Floats) -> Feedback:
        gain = gain @ self.to_z
        return Feedback(gain[:, :-1], gain[:, -1] - gain[:, :-1] @ self.origin - self.input_origin)

    def _projected(self, V: Floats) -> Floats:
        if self.projector is not None:
            V = V.copy()
            V[..., :-1, :-1] = self.projector.T @ V[..., :-1, :-1] @ self.projector
        return V

    def _noise_cost(self, frozen: _Frozen, V: Floats) -> tuple[Floats, Floats]:
        """What the noise and the error of estimation cost per unit of time, and the size of its terms."""
        terms = V * frozen.W
        if self.Sigma is not None:
            K = frozen.gains(V)
            terms = terms + K.mT @ frozen.regulator.R @ K * self.Sigma
        return terms.sum(axis=(-2, -1)), abs(terms).sum(axis=(-2, -1))

    def _exact_steps(self, intervals: int, watched: Watched | None = None) -> Iterator[list[tuple[float, Floats]]]:
        """For each interval, the lengths of its steps, each with V at its points, or else at its two ends."""
        nodes = POINTS[1:] if watched else POINTS[-1:]
        integrator = Integrator(self.first.coefficients, self.final, self.horizon / intervals, nodes)
        integral, count = np.zeros(()), 0

        def is_resolved(length: float, matrices: Floats) -> bool:
            """Beside its own size, or beside its integral so far."""
            nonlocal integral, count
            if watched is None:
                return True
            values, sizes = watched(matrices)
            error = abs(TO_SERIES[-3:] @ values).max(axis=0)
            # Many steps mean a lasting oscillation, whose errors cancel, or rounding that no step would resolve.
            tolerance = RESOLVED * min(max(1, count / 100) ** 4, 1e5)
            if (error > tolerance * (sizes + 1e-3 * integral / length) + 1e-290).any():
                return False
            integral, count = integral + length * sizes, count + 1
            return True

        for _ in range(intervals):
            yield list(integrator.steps(is_resolved, self._projected))

    def _with_noise_cost(self, intervals: int) -> Iterator[Floats]:
        """V at the end of each interval. The noise changes only the constant, by an integral along the flow."""
        if is_zero(self.first.W) and self.Sigma is None:
            yield from (steps[-1][1][-1] for steps in self._exact_steps(intervals))
            return

        def watched(matrices: Floats) -> tuple[Floats, Floats]:
            cost, size = self._noise_cost(self.first, matrices)
            return cost, np.asarray(size.max())

        total, quadrature = 0.0, legendre.leggauss(48)
        for steps in self._exact_steps(intervals, watched):
            for length, matrices in steps:
                decay, series = self.discount_rate * length, TO_SERIES @ watched(matrices)[0]
                total = math.exp(-decay) * total + length * _discounted_mean(series, decay, quadrature)
            V = steps[-1][1][-1].copy()
            V[-1, -1] += total
            yield finite(V)

    def _by_ode_solver(self, tolerance: float) -> Callable[[float], Floats]:
        """The entries of V at any time to go, for coefficients that change with time."""
        shape, sizes = self.final.shape, self._typical_sizes()

        def derivative(to_go: float, entries: Floats) -> Floats:
            frozen, V = self._frozen(min(max(self.horizon - to_go, 0), self.horizon)), entries.reshape(shape)
            V = self._projected(symmetric(finite(V)))
            change = frozen.coefficients.derivative(V)
            change[-1, -1] += self._noise_cost(frozen, V)[0]
            return self._projected(change).ravel()

        def escape(to_go: float, entries: Floats) -> float:
            floor = 1e9 * (sizes + abs(self.final.diagonal()))
            return float((entries.reshape(shape).diagonal() / floor)[:-1].min(initial=0)) + 1

        escape.terminal = True  # type: ignore[attr-defined]
        settings: dict[str, Any] = {
            "rtol": tolerance,
            "atol": tolerance / 100 * np.sqrt(np.outer(sizes, sizes)).ravel(),
        }
        settings |= {"method": "LSODA" if len(sizes) <= STIFF_SOLVER_STATES else "DOP853", "events": escape}
        span, longest = (0, self.horizon), self.horizon / SAMPLED_TIMES
        found = solve_ivp(derivative, span, self.final.ravel(), dense_output=True, max_step=longest, **settings)
        if found.status == 1:
            raise FiniteEscapeError(found.t[-1])
        if not found.success:
            raise NoAnswerError(
                f"The Riccati differential equation cannot be followed back past t = {self.horizon - found.t[-1]:.6g}. "
                "Check that the matrices stay finite there, and R positive definite."
            )
        return found.sol

    def _typical_sizes(self) -> Floats:
        """Of V's diagonal, for the solver's absolute tolerance: from coefficients held constant over stretches."""
        V, diagonals = self.final, [abs(self.final.diagonal())]
        with suppress(NoAnswerError):
            for later, t in pairwise(np.linspace(self.horizon, 0, 21)):
                frozen = self._frozen((later + t) / 2)
                integrator = Integrator(frozen.coefficients, V, later - t, POINTS[-1:])
                *_, (_, (_, V)) = integrator.steps(lambda *_: True, self._projected)
                diagonals.append(abs(V.diagonal()))
                diagonals[-1][-1] += (later - t) * self._noise_cost(frozen, V)[1]
        typical = np.array([np.median(sizes[sizes > 0]) if sizes.any() else 0 for sizes in np.transpose(diagonals)])
        return np.where(typical > 0, typical + 1e-12 * typical.max(), typical.max() or 1)


def _with_constant(matrix: Floats) -> Floats:
    """The same change of coordinates for a state that ends with a 1."""
    bordered = np.pad(matrix, (0, 1))
    bordered[-1, -1] = 1
    return bordered


def _discounted_mean(series: Floats, decay: float, quadrature: tuple[Floats, Floats]) -> float:
    """The integral over [0, 1] of a Chebyshev series times exp(-decay (1 - s)), by Gauss-Legendre quadrature."""
    nodes, weights = quadrature
    reach = min(1, 40 / decay) if decay else 1  # beyond this the discount leaves nothing
    back = reach * (nodes + 1) / 2
    return float(reach / 2 * weights @ (np.exp(-decay * back) * chebyshev.chebval(1 - 2 * back, series)))
