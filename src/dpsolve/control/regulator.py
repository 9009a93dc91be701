"""The quadratic part of a problem, and one step of the Riccati recursion on it.

    H = R + B'PB,   K = H⁺(B'PA + N'),   P <- Q - NK - K'N' + K'RK + (A - BK)'P(A - BK)

This form of the step adds costs and subtracts none, so an error in K changes P only to second order.
"""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from dpsolve.errors import NoAnswerError
from dpsolve.model.arrays import EPS, Floats
from dpsolve.model.lqr import Step, is_semidefinite, largest

ROUNDING = 32 * EPS  # of a sum, relative to the size of its terms
LEVEL = 1e-6  # a curvature lost in rounding allows a slope of up to about its square root


class Regulator(NamedTuple):
    """x' = Ax + Bu at the cost x'Qx + u'Ru + 2x'Nu, undiscounted."""

    A: Floats
    B: Floats
    Q: Floats
    R: Floats
    N: Floats

    @staticmethod
    def of(step: Step, gamma: float = 1.0) -> "Regulator":
        """A discount is the same as shrinking the state by its square root at each step."""
        A, B = (step.A, step.B) if gamma == 1 else (gamma**0.5 * step.A, gamma**0.5 * step.B)
        return Regulator(A, B, step.Q, step.R, step.N)

    @property
    def weights(self) -> Floats:
        """The cost as one matrix, over (x, u)."""
        return np.vstack([np.hstack([self.Q, self.N]), np.hstack([self.N.T, self.R])])

    @property
    def cost_is_semidefinite(self) -> bool:
        if not self.N.any():
            return is_semidefinite(self.Q) and is_semidefinite(self.R)
        sizes = np.sqrt([largest(self.Q), largest(self.R)])  # x and u need not be in like units
        scale = np.repeat(sizes, self.B.shape)
        return bool(sizes.all()) and is_semidefinite(self.weights / np.outer(scale, scale))

    @property
    def cost_is_definite(self) -> bool:
        """Clearly so, whatever the units: then no state is hidden."""
        size = diagonal_roots(weights := self.weights)
        return bool(size.all()) and is_semidefinite(weights / size / size[:, None] - 1e-8 * np.eye(len(size)))

    def restated(self, to_z: Floats, from_z: Floats, from_v: Floats) -> "Regulator":
        """In the state z = to_z x, where x = from_z z, and the input v, where u = from_v v."""
        A, B, Q, R, N = self
        costs = symmetric(from_z.T @ Q @ from_z), symmetric(from_v.T @ R @ from_v), from_z.T @ N @ from_v
        return Regulator(to_z @ A @ from_z, to_z @ B @ from_v, *costs)

    def under(self, K: Floats) -> tuple[Floats, Floats]:
        """The dynamics and the step cost when u = -Kx."""
        return self.A - self.B @ K, symmetric(self.Q + K.T @ (self.R @ K - 2 * self.N.T))

    def sizes_under(self, K: Floats) -> tuple[Floats, Floats]:
        """The size of the terms that `under` adds up: entry by entry, and for the cost state by state."""
        return abs(self.A) + abs(self.B) @ abs(K), diagonal_roots(self.Q) + diagonal_roots(self.R) @ abs(K)


class Curvature:
    """H = R + B'PB: how the cost to go bends in u. Directions in which it is flat are ties."""

    def __init__(self, regulator: Regulator, P: Floats) -> None:
        B, R = regulator.B, regulator.R
        self.BP = B.T @ P
        size = np.sqrt(abs(R.diagonal()) + (abs(B.T) @ abs(P) * abs(B.T)).sum(axis=1)).astype(float)
        scale = np.where(size > 0, size, 1)[:, None]
        self.H = R + self.BP @ B
        bends, directions = np.linalg.eigh(finite(self.H / scale / scale.T).astype(float))
        if (bends < -1e-10).any():
            lowest = min(np.linalg.eigvalsh(self.H.astype(float))[0], 0)
            raise NoAnswerError(
                f"The cost has no minimum: R + gamma B'PB has a negative eigenvalue ({lowest:.4g}), "
                "so a larger input always costs less and the cost is unbounded below."
            )
        bent = bends > ROUNDING * len(bends)
        self.root = directions[:, bent] / scale / np.sqrt(bends[bent])
        self.flat = self.ties = directions[:, ~bent]
        if self.flat.size:
            self.flat = np.where(abs(self.flat) > 1e-13, self.flat, 0) / scale
            self.reach = (self.flat != 0) / scale
            self.ties = np.linalg.qr(self.flat).Q
            self.root -= self.ties @ (self.ties.T @ self.root)

    def solve(self, slope: Floats) -> Floats:
        """H⁺ slope: the smallest solution."""
        return self.root @ (self.root.T @ slope)

    def require_level(self, slope: Floats, size: Floats) -> None:
        """Refuse a slope along a tie. `size` is that of the terms which were added to make the slope."""
        if self.flat.size and (abs(self.flat.T @ slope) > LEVEL * self.reach.T @ size).any():
            raise NoAnswerError(
                "The cost has no minimum: R + gamma B'PB is singular, and along an input that it does not charge "
                "for, a cross or linear term lowers the cost without end: it is unbounded below."
            )


def best_gain(regulator: Regulator, P: Floats) -> tuple[Floats, Curvature]:
    """The smallest gain that is best when P is the cost of the next state."""
    A, B, _, _, N = regulator
    curvature = Curvature(regulator, P)
    slope = curvature.BP @ A + N.T
    if curvature.flat.size:
        curvature.require_level(slope, abs(B.T) @ abs(P) @ abs(A) + abs(N.T))
    K = curvature.solve(slope)
    return K + curvature.solve(slope - curvature.H @ K), curvature


def cost_under(regulator: Regulator, K: Floats, P: Floats, projector: Floats | None = None) -> Floats:
    """The cost of one step under u = -Kx, and then P. The projector drops the states that it cannot see."""
    loop, cost = regulator.under(K)
    loop_size, cost_size = regulator.sizes_under(K)
    size = cost_size + diagonal_roots(P) @ (abs(loop) + ROUNDING**0.5 * loop_size)
    P = cost + loop.T @ P @ loop
    if projector is not None:
        P, size = projector.T @ P @ projector, size @ abs(projector)
    return _without_rounding(finite(symmetric(P)), size)


def _without_rounding(P: Floats, size: Floats) -> Floats:
    """What cancels to rounding is made 0, or a later step would read it as a cost and break a tie by it."""
    size = np.where(size > 1e-150, size, largest(P) ** 0.5 or 1)
    scaled = P / size / size[:, None]
    with suppress(np.linalg.LinAlgError):
        np.linalg.cholesky(scaled - ROUNDING * np.eye(len(P)))
        return P
    strengths, axes = np.linalg.eigh(scaled)
    P = P - symmetric((axes * np.where(abs(strengths) < 8 * EPS, strengths, 0)) @ axes.T * size * size[:, None])
    scaled = abs(P / size / size[:, None])
    kept = (scaled.diagonal() > 8 * EPS) | (scaled.max(axis=0) > 1e-7)
    return P * kept * kept[:, None]


def residual(regulator: Regulator, P: Floats, K: Floats, later: Floats) -> float:
    """Of P = Q + A'(later)A - (A'(later)B + N)K, relative to the largest of its terms."""
    A, B, Q, _, N = regulator
    ahead = A.T @ later
    terms = [Q, ahead @ A, (ahead @ B + N) @ K, P]
    unit = largest(P) or largest(terms[1]) or largest(Q) or 1  # so that squares do not overflow
    error, *sizes = (np.linalg.norm(term / unit) for term in (Q + terms[1] - terms[2] - P, *terms))
    return float(error / (max(sizes) or 1))


def cleaned(values: Floats, size: Floats | float) -> Floats:
    """With 0 for each entry that is mere rounding beside the size of the terms that made it."""
    return np.where(abs(values) < np.minimum(ROUNDING * size, 1e300), 0.0, values)


def finite(values: Floats) -> Floats:
    if not np.isfinite(values).all():
        raise NoAnswerError("The cost grows past 1e308, the largest number that floating point can hold.")
    return values


def symmetric(matrix: Floats) -> Floats:
    return (matrix + matrix.T) / 2


def diagonal_roots(matrix: Floats) -> Floats:
    return np.sqrt(abs(matrix.diagonal()))
