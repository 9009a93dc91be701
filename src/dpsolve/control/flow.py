"""The exact flow of a Riccati differential equation with constant coefficients.

With τ the time to go, dP/dτ = Q + A'P + PA - PBB'P. Over any length of time h its flow is one step of the Riccati
recursion, for some discrete system (A_h, B_h) with the cost x'Q_h x + u'u. For a short h those matrices come from the
exponential of the Hamiltonian matrix, and doubling then gives those of 2h, 4h, ... (Kenney and Leipnik, 1985). So the
work grows only with the logarithm of the stiffness and of the horizon.

B_h is kept in place of the Gramian B_h B_h', whose small eigenvalues decide the answer when the final cost is large.
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.linalg import LinAlgError
from numpy.polynomial.legendre import leggauss

from dpsolve.control.double_double import DoubleDouble
from dpsolve.control.regulator import finite, symmetric
from dpsolve.errors import NoAnswerError
from dpsolve.model.arrays import Floats
from dpsolve.model.lqr import largest

MOST_GROWTH = 1e3  # of a mode within one flow, which magnifies rounding as much
MOST_SHRINKING = 1e-2  # of P below the centre from which it is measured
# A centre is replaced when the time to go has grown by this factor. One taken while a fast mode was still moving
# leaves a large Q, whose rounding would add up in the slow modes.
CENTRE_LIFETIME = 100
MOST_STEPS = 200_000  # in one interval
_GAUSS_LEGENDRE = leggauss(8)


class Coefficients(NamedTuple):
    A: Floats
    B: Floats
    Q: Floats

    def derivative(self, P: Floats) -> Floats:
        PA, PB = P @ self.A, P @ self.B
        return self.Q + PA + PA.T - PB @ PB.T

    def centred_on(self, P: Floats) -> Coefficients:
        """Those of the equation for the difference from P. Its Q is a small sum of large terms, and acts for long."""
        PA, PB = DoubleDouble(P) @ self.A, DoubleDouble(P) @ self.B
        return Coefficients(self.A - self.B @ PB.rounded.T, self.B, (PA + PA.T + self.Q - PB @ PB.T).rounded)

    def halvings(self, length: float) -> int:
        """How often a length of time must be halved to be short."""
        A, G, Q = (abs(matrix) for matrix in (self.A, self.B @ self.B.T, self.Q))
        # G and Q can be traded against each other by the unit of cost, so only their product counts.
        rate = max(A.sum(axis=0).max(), A.sum(axis=1).max()) + G.sum(axis=0).max() ** 0.5 * Q.sum(axis=0).max() ** 0.5
        return max(0, int(np.frexp(finite(np.array(rate * length)))[1]) + 1)


class Flow(NamedTuple):
    """For one or more lengths of time, along the first axis.

    Its methods raise `LinAlgError` if they pass a conjugate point, where the cost ceases to be convex in u.
    """

    E: Floats  # A_h - I, in which a slow mode keeps its digits beside a fast one
    B: Floats
    Q: Floats

    @staticmethod
    def of_short(coefficients: Coefficients, lengths: Floats) -> Flow:
        """By Taylor's series, for lengths at which the Hamiltonian matrix has a norm of at most 1/2."""
        (A, B, Q), n, longest = coefficients, len(coefficients.A), lengths[-1]
        hamiltonian, orders = longest * np.block([[-A, B @ B.T], [Q, A.T]]), np.arange(1, 17)
        terms = [np.eye(2 * n, n)]
        for order in orders:
            terms.append(hamiltonian @ terms[-1] / order)
        upper, lower = np.split(np.array(terms[1:]), 2, axis=1)

        def summed(series: Floats, times: Floats) -> Floats:
            return np.tensordot((times[..., None] / longest) ** orders, series, 1)

        change = summed(upper, lengths)
        A_h = np.linalg.inv(np.eye(n) + change)
        # The Gramian is the integral of (A_s B)(A_s B)', so each node of a quadrature gives some columns of B_h.
        nodes, weights = _GAUSS_LEGENDRE
        reached = np.linalg.solve(np.eye(n) + summed(upper, np.outer(lengths, nodes + 1) / 2), B)
        columns = reached * np.sqrt(np.outer(lengths, weights) / 2)[..., None, None]
        return Flow(-A_h @ change, _joined(*columns.swapaxes(0, 1)), symmetric(summed(lower, lengths) @ A_h))

    def __call__(self, P: Floats) -> Floats:
        return self._backup(P)[0]

    def before(self, later: Flow) -> Flow:
        """Each of these lengths of time, followed by `later`."""
        Q, moved, steering = self._backup(later.Q)
        reached = steering + later.E @ steering
        B = _joined(np.broadcast_to(later.B, (len(reached), *later.B.shape[1:])), reached)
        return Flow(later.E + moved + later.E @ moved, B, Q)

    def _backup(self, P: Floats) -> tuple[Floats, Floats, Floats]:
        """The cost before P, the closed loop less I, and B for inputs in which the Hessian is I."""
        E, B, Q = self
        identity, BP = np.eye(E.shape[-1]), B.mT @ P
        hessian, slope = np.eye(B.shape[-1]) + BP @ B, BP + BP @ E
        root = np.linalg.inv(np.linalg.cholesky(hessian))
        K = root.mT @ (root @ slope)
        moved = E - B @ K
        loop = identity + moved
        # A huge P magnifies the rounding of a loop that is nearly 0. Each refinement of B'P loop = K gains 30 digits.
        for _ in range(int(math.log10(np.nan_to_num(largest(hessian), nan=1) + 1) + 15) // 30):
            correction = root.mT @ (root @ (BP @ loop - K))
            K, loop = K + correction, loop - B @ correction
        return symmetric(Q + K.mT @ K + loop.mT @ P @ loop), moved, B @ root.mT


def _composed(earlier: Flow | None, later: Flow | None) -> Flow | None:
    """`earlier` followed by `later`, if there is such a flow and it keeps its digits."""
    if earlier is None or later is None:
        return earlier
    try:
        flow = earlier.before(later)
    except LinAlgError:
        return None
    if not all(np.isfinite(part).all() for part in flow):
        return None
    A = np.eye(flow.E.shape[-1]) + flow.E[-1]
    return flow if np.linalg.norm(A, 1) <= MOST_GROWTH or largest(np.linalg.eigvals(A)) <= MOST_GROWTH else None


def _joined(*factors: Floats) -> Floats:
    """A factor, with no more columns than rows, of the sum of these factors' Gramians."""
    whole = np.concatenate(factors, axis=-1)
    return np.asarray(np.linalg.qr(whole.mT, mode="r")).mT if whole.size else whole


class FiniteEscapeError(NoAnswerError):
    def __init__(self, to_go: float) -> None:
        super().__init__(
            f"The cost has no minimum: with more than {to_go:.6g} units of time to go it is unbounded below, as the "
            "solution of the Riccati differential equation escapes to -inf there. Shorten the horizon, or make the "
            "cost positive semidefinite."
        )


class Integrator:
    """Follows P over equal intervals, in steps that are an interval halved some number of times: the step's level.

    The steps' flows are composed and applied to the final cost, so P is rounded only once. But a mode that is unstable
    without control makes A_h grow. The integration then restarts from the P that it has reached, and measures P from
    there, which replaces A by that P's closed loop.
    """

    so_far: Flow | None  # since the last restart

    def __init__(self, coefficients: Coefficients, final: Floats, interval: float, nodes: Floats) -> None:
        """P is also found at the `nodes`, which are rising fractions of each step and end with 1."""
        self.coefficients, self.interval, self.nodes = coefficients, interval, nodes
        self.P, self.to_go = final, 0.0
        self._restart(centre=np.zeros_like(final))

    def steps(
        self, is_resolved: Callable[[float, Floats], bool], project: Callable[[Floats], Floats]
    ) -> Iterator[tuple[float, Floats]]:
        """The steps of the next interval: the length of each, and P at its start and its nodes.

        A step is halved unless `is_resolved` accepts those two. `project` clears P of rounding where it must be 0.
        """
        levels = [0]
        for _ in range(MOST_STEPS):
            level = levels.pop()
            length, step = math.ldexp(self.interval, -level), self._step(level)
            if step is not None and is_resolved(length, step[1]):
                flow, values = step[0], project(step[1])
                self.P, self.to_go, self.so_far = values[-1], self.to_go + length, Flow(*(part[-1:] for part in flow))
                yield length, values
                if not levels:
                    return
            elif step is None and self.so_far is not None:
                self._restart(centre=self.P)
                levels.append(level)
            elif step is None and length < 1e-9 * self.to_go:
                raise FiniteEscapeError(self.to_go)
            else:
                levels += [level + 1, level + 1]
        raise NoAnswerError(
            f"The Riccati differential equation still oscillates after {MOST_STEPS:,} steps. Shorten the horizon."
        )

    def _restart(self, centre: Floats) -> None:
        self.centre, self.centred, self.difference = centre, self.coefficients.centred_on(centre), self.P - centre
        self.so_far, self.expires = None, CENTRE_LIFETIME * self.to_go or math.inf
        self.flows: dict[int, Flow | None] = {}  # by level
        self.short_level = self.centred.halvings(self.interval)

    def _step(self, level: int) -> tuple[Flow, Floats] | None:
        """The flow since the restart, and P at the start and the nodes of a step; None if the step is too long."""
        if self.to_go + math.ldexp(self.interval, -level) > self.expires:
            return None
        flow = _composed(self._flow(level), self.so_far)
        if flow is None:
            return None
        try:
            values = finite(np.concatenate([self.P[None], self.centre + flow(self.difference)]))
        except LinAlgError:
            return None
        before, after = abs(self.centre.diagonal()[:-1]), abs(values[-1].diagonal()[:-1])
        cancels = (after < MOST_SHRINKING * before) & (before > 1e-12 * largest(before))
        return None if cancels.any() else (flow, values)

    def _flow(self, level: int) -> Flow | None:
        start = max(level, self.short_level)
        if start not in self.flows:
            self.flows[start] = Flow.of_short(self.centred, math.ldexp(self.interval, -start) * self.nodes)
        for coarser in reversed(range(level, start)):
            if coarser not in self.flows:
                half = self.flows[coarser + 1]
                self.flows[coarser] = _composed(half, half)
        return self.flows[level]
