"""Which modes of a matrix decay, which persist, and how to name them."""

import math
from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
lazy from scipy.linalg import schur
lazy from scipy.linalg.lapack import dtrsen

from dpsolve.control.regulator import norm
from dpsolve.model.arrays import Bools, Floats
from dpsolve.model.lqr import NEGLIGIBLE, Eigenvalues, LQRProblem, fastest_rate, growth, largest

SLOWEST_RATE = 1e-13  # in continuous time, a decay this slow beside the fastest rate is taken for none


class Spectrum:
    """The eigenvalues of A, placed against the stability boundary: the unit circle, or the imaginary axis.

    `noise` is about how wrong A may be. In continuous time it, and every distance, is relative to `rate`, which for a
    part of a system is the fastest rate of the whole.
    """

    def __init__(self, A: Floats, continuous: bool, noise: float = 0.0, rate: float | None = None) -> None:
        self.A, self.continuous, self.noise = A, continuous, noise
        self.rate = rate or time_scale(A, continuous)
        self.eigenvalues = np.linalg.eigvals(A)
        self.growth = growth(self.eigenvalues, continuous) / self.rate
        self.margin = (SLOWEST_RATE if continuous else NEGLIGIBLE) + noise

    def marginal(self) -> Bools:
        """Which eigenvalues rounding, or the noise, could have moved off the boundary.

        It moves a repeated one by a root of itself, so the test is whether A - zI stays singular on the way there.
        """
        distance = abs(self.growth)
        found = distance <= self.margin
        near = np.flatnonzero(~found & (distance < 0.01))
        for index in near[np.argsort(distance[near])][:32]:
            mode = self.eigenvalues[index]
            edge = 1j * mode.imag if self.continuous else mode / abs(mode)
            way = np.multiply.outer([edge, (edge + mode) / 2], np.eye(len(self.A)))
            singular = 1e-14 * max(norm(self.A), self.rate) + self.noise * self.rate
            found[index] = np.linalg.svdvals(self.A - way)[:, -1].max() < singular
        return found

    def persistent(self) -> Bools:
        """Which eigenvalues are on the boundary or beyond it."""
        beyond = self.growth >= -self.margin
        return beyond | self.marginal() if beyond.any() else beyond

    def persistent_subspace(self) -> tuple[Floats, Floats]:
        return invariant_subspace(self.A, self.eigenvalues, self.persistent())

    def growing(self) -> Bools:
        """Which eigenvalues are clearly beyond the boundary."""
        return (self.growth > 0) & ~self.marginal()


def invariant_subspace(A: Floats, eigenvalues: Eigenvalues, chosen: Bools) -> tuple[Floats, Floats]:
    """Orthonormal columns that span the chosen modes of A, and those that complete the basis: an ordered Schur form."""
    basis, count = np.eye(len(A)), int(chosen.sum())
    if 0 < count < len(A):
        triangle, basis = schur(A)
        paired = triangle * triangle.T  # a complex pair is a block [[a, b], [c, a]], with eigenvalues a ± √(bc)
        own = triangle.diagonal() + np.emath.sqrt(np.triu(paired, 1).sum(axis=1) + np.tril(paired, -1).sum(axis=1))
        selected = chosen[abs(own[:, None] - eigenvalues).argmin(axis=1)]
        _, basis, _, _, count, *_ = dtrsen(selected, triangle, basis, job="N")
    return basis[:, :count], basis[:, count:]


def time_scale(A: Floats, continuous: bool) -> float:
    """What A is divided by so that no decision depends on the unit of time."""
    return (fastest_rate(A) or 1.0) if continuous else 1.0


class Mode(NamedTuple):
    eigenvalue: complex
    direction: Eigenvalues | None = None

    @staticmethod
    def least_stable(eigenvalues: Eigenvalues, continuous: bool, directions: Eigenvalues | None = None) -> Mode:
        index = growth(eigenvalues, continuous).argmax()
        return Mode(complex(eigenvalues[index]), None if directions is None else directions[index])

    def describe(self, problem: LQRProblem, gamma: float = 1.0) -> str:
        """In words, with the states that take part. `gamma` is the discount that the eigenvalue includes."""
        value = self.eigenvalue - math.log(gamma) / 2 if problem.continuous else self.eigenvalue / gamma**0.5
        rate = time_scale(problem.stage(0).A, problem.continuous)
        real = round(value.real / rate, 12) * rate + 0.0
        text = f"{real:.6g} ± {abs(value.imag):.6g}i" if abs(value.imag) > 1e-7 * rate else f"{real:.6g}"
        if self.direction is None:
            return f"the mode with eigenvalue {text}"
        weights = abs(self.direction[: problem.size[0]])
        names: Sequence[str] = problem.plant.states if problem.plant else [f"x{i + 1}" for i in range(len(weights))]
        parts = list(compress(names, weights > 1e-6 * largest(weights)))
        return f"the mode with eigenvalue {text} (in {', '.join(parts[:6])}{', ...' if len(parts) > 6 else ''})"
