"""The quadratic part of a problem, and the best gain for a given cost to go x'Px.

    discrete time:     H = R + B'PB,   K = H⁺(B'PA + N')
    continuous time:   H = R,          K = H⁺(B'P + N')

H is the Hessian, in the input, of the cost to go (Anderson and Moore, Optimal Control, chapters 2 and 3).
"""

import math
from typing import NamedTuple

import numpy as np

from dpsolve.errors import NoAnswerError
from dpsolve.model.arrays import Floats
from dpsolve.model.lqr import ROUNDING, Step, is_semidefinite, is_zero, largest

ZERO_SLOPE = 1e-6  # an eigenvalue of H that is lost in rounding allows a slope of up to about its square root


class Regulator(NamedTuple):
    """x' = Ax + Bu at the cost x'Qx + u'Ru + 2x'Nu, undiscounted."""

    A: Floats
    B: Floats
    Q: Floats
    R: Floats
    N: Floats
    continuous: bool = False

    @staticmethod
    def of(step: Step, gamma: float = 1.0) -> Regulator:
        """A discount is the same as shrinking the state by its square root in each step, or unit of time."""
        A, B = step.A, step.B
        if gamma != 1:
            A, B = (
                (A + math.log(gamma) / 2 * np.eye(len(A)), B) if step.continuous else (gamma**0.5 * A, gamma**0.5 * B)
            )
        return Regulator(A, B, step.Q, step.R, step.N, step.continuous)

    @property
    def weights(self) -> Floats:
        """The cost as one matrix, over (x, u)."""
        return np.vstack([np.hstack([self.Q, self.N]), np.hstack([self.N.T, self.R])])

    @property
    def cost_is_semidefinite(self) -> bool:
        if is_zero(self.N):
            return is_semidefinite(self.Q) and is_semidefinite(self.R)
        sizes = np.sqrt([largest(self.Q), largest(self.R)])  # x and u need not be in like units
        scale = np.repeat(sizes, self.B.shape)
        return bool(sizes.all()) and is_semidefinite(self.weights / np.outer(scale, scale))

    @property
    def cost_is_definite(self) -> bool:
        """Clearly so, whatever the units: then the cost observes every state."""
        size = diagonal_roots(weights := self.weights)
        return bool(size.all()) and is_semidefinite(weights / size / size[:, None] - 1e-8 * np.eye(len(size)))

    def transformed(self, to_z: Floats, from_z: Floats, from_v: Floats) -> Regulator:
        """In the state z = to_z x, where x = from_z z, and the input v, where u = from_v v."""
        A, B, Q, R, N, continuous = self
        costs = symmetric(from_z.T @ Q @ from_z), symmetric(from_v.T @ R @ from_v), from_z.T @ N @ from_v
        return Regulator(to_z @ A @ from_z, to_z @ B @ from_v, *costs, continuous)

    def closed_loop(self, K: Floats) -> tuple[Floats, Floats]:
        """The dynamics and the running cost when u = -Kx."""
        return self.A - self.B @ K, symmetric(self.Q + K.T @ (self.R @ K - 2 * self.N.T))

    def closed_loop_sizes(self, K: Floats) -> tuple[Floats, Floats]:
        """The size of the terms that `closed_loop` adds up: entry by entry, and for the cost state by state."""
        return abs(self.A) + abs(self.B) @ abs(K), diagonal_roots(self.Q) + diagonal_roots(self.R) @ abs(K)


class Hessian:
    """H and its pseudoinverse. Inputs that differ by a vector of its null space tie."""

    def __init__(self, regulator: Regulator, P: Floats) -> None:
        B, R, self.continuous = regulator.B, regulator.R, regulator.continuous
        self.BP = B.T @ P
        self.H, size = R, abs(R.diagonal())
        if not self.continuous:
            reach = abs(B.T)
            self.H, size = R + self.BP @ B, size + (reach @ abs(P) * reach).sum(axis=1)
        size[size == 0] = 1
        scale = np.sqrt(size)[:, None]
        eigenvalues, vectors = np.linalg.eigh(finite(self.H / scale / scale.T))
        nullity = np.count_nonzero(eigenvalues <= ROUNDING * len(R))
        self.inverse_root = vectors[:, nullity:] / scale / np.sqrt(eigenvalues[nullity:])
        self.null = self.ties = vectors[:, :nullity]  # `ties` is an orthonormal basis of the span of `null`
        if not nullity:
            return
        if eigenvalues[0] < -1e-10:
            name, lowest = "R" if self.continuous else "R + gamma B'PB", min(np.linalg.eigvalsh(self.H)[0], 0)
            raise NoAnswerError(
                f"The cost has no minimum: {name} has a negative eigenvalue "
                f"({lowest:.4g}), so a larger input always costs less and the cost is unbounded below."
            )
        self.null = np.where(abs(self.null) > 1e-13, self.null, 0) / scale
        self.support = (self.null != 0) / scale
        self.ties = np.linalg.qr(self.null).Q
        self.inverse_root -= self.ties @ (self.ties.T @ self.inverse_root)

    def solve(self, slope: Floats) -> Floats:
        """H⁺ slope: the smallest solution."""
        return self.inverse_root @ (self.inverse_root.T @ slope)

    def require_in_range(self, slope: Floats, size: Floats) -> None:
        """Refuse a slope along a tie. `size` is that of the terms which were added to make the slope."""
        if not (self.null.size and (abs(self.null.T @ slope) > ZERO_SLOPE * self.support.T @ size).any()):
            return
        raise SingularHessianError(
            "The cost has no minimum: R is singular, and in continuous time an input that it does not charge for "
            "lowers the cost more the larger it is, so no finite gain is best. Make R positive definite."
            if self.continuous
            else "The cost has no minimum: R + gamma B'PB is singular, and along an input that it does not charge "
            "for, a cross or linear term lowers the cost without end: it is unbounded below."
        )

    def estimation_cost(self, K: Floats, Sigma: Floats) -> float:
        """What the best gain loses in a step, or unit of time, by acting on an estimate with this error covariance."""
        return float(np.vdot(self.H @ K, K @ Sigma))


class SingularHessianError(NoAnswerError):
    """An input that is free lowers the cost without end."""


def best_gain(regulator: Regulator, P: Floats) -> tuple[Floats, Hessian]:
    """The smallest gain that is best when x'Px is the cost to go."""
    A, B, _, _, N, continuous = regulator
    hessian = Hessian(regulator, P)
    slope = (hessian.BP if continuous else hessian.BP @ A) + N.T
    if hessian.null.size:
        size = abs(B.T) @ abs(P)
        hessian.require_in_range(slope, (size if continuous else size @ abs(A)) + abs(N.T))
    K = hessian.solve(slope)
    return K + hessian.solve(slope - hessian.H @ K), hessian


def residual(regulator: Regulator, P: Floats, K: Floats, later: Floats) -> float:
    """Of the Riccati equation, relative to the largest of its terms, in the Frobenius norm.

    discrete time:     Q + A'(later)A - (A'(later)B + N)K - P
    continuous time:   Q + A'P + PA - (PB + N)K
    """
    A, B, Q, _, N, continuous = regulator
    ahead = A.T @ later
    terms = np.array([Q, ahead, ahead.T, -(P @ B + N) @ K] if continuous else [Q, ahead @ A, -(ahead @ B + N) @ K, -P])
    terms /= largest(terms) or 1  # so that squares do not overflow
    return norm(terms.sum(axis=0)) / (max(map(norm, terms)) or 1)


def finite(values: Floats) -> Floats:
    if np.count_nonzero(np.isfinite(values)) < values.size:
        raise NoAnswerError("The cost grows past 1e308, the largest number that floating point can hold.")
    return values


def norm(matrix: Floats) -> float:
    """The Frobenius norm, without the overhead that `numpy.linalg.norm` has on small matrices."""
    return math.sqrt(np.vdot(matrix, matrix))


def symmetric(matrix: Floats) -> Floats:
    return (matrix + matrix.mT) / 2


def diagonal_roots(matrix: Floats) -> Floats:
    return np.sqrt(abs(matrix.diagonal()))
