"""Which modes of a matrix fade, which last, and how to name them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dpsolve.model.arrays import Bools, Floats
from dpsolve.model.lqr import NEGLIGIBLE, largest

Modes = NDArray[Any]  # eigenvalues, real or complex


def is_stable(A: Floats) -> bool:
    return largest(np.linalg.eigvals(A)) < 1 - NEGLIGIBLE


def on_circle(A: Floats, modes: Modes, noise: float = 0.0) -> Bools:
    """Which eigenvalues rounding, or an error of size `noise` in A, could have moved off the unit circle.

    It moves a repeated one by a root of itself, so the test is whether A - zI stays singular on the way there.
    """
    distance = abs(abs(modes) - 1)
    found = distance <= NEGLIGIBLE + noise
    near = np.flatnonzero(~found & (distance < 0.01))
    for index in near[np.argsort(distance[near])][:32]:
        edge = modes[index] / abs(modes[index])
        way = np.multiply.outer([edge, (edge + modes[index]) / 2], np.eye(len(A)))
        found[index] = np.linalg.svdvals(A - way)[:, -1].max() < 1e-14 * np.linalg.norm(A) + noise
    return found


def lasting(A: Floats, modes: Modes, noise: float = 0.0) -> Bools:
    """Which eigenvalues of A are on or outside the unit circle."""
    outside = abs(modes) >= 1 - NEGLIGIBLE - noise
    return outside | on_circle(A, modes, noise) if outside.any() else outside


def split(A: Floats, modes: Modes, chosen: Bools) -> tuple[Floats, Floats]:
    """Orthonormal columns that span the chosen modes of A, and those that complete the basis."""
    basis, count = np.eye(len(A)), int(chosen.sum())
    if 0 < count < len(A):
        from scipy.linalg import schur
        from scipy.linalg.lapack import dtrsen

        triangle, basis = schur(A)
        paired = triangle * triangle.T  # a complex pair is a block [[a, b], [c, a]], with eigenvalues a ± √(bc)
        own = triangle.diagonal() + np.emath.sqrt(np.triu(paired, 1).sum(axis=1) + np.tril(paired, -1).sum(axis=1))
        _, basis, _, _, count, *_ = dtrsen(chosen[abs(own[:, None] - modes).argmin(axis=1)], triangle, basis, job="N")
    return basis[:, :count], basis[:, count:]


def describe(modes: Modes, direction: Modes | None = None) -> str:
    """The largest mode in words, with the states that take part in it."""
    mode = complex(modes[abs(modes).argmax()])
    real = round(mode.real, 12) + 0.0
    text = f"{real:.6g} ± {abs(mode.imag):.6g}i" if abs(mode.imag) > 1e-5 else f"{real:.6g}"
    if direction is None:
        return f"the mode with eigenvalue {text}"
    parts = [f"x{index + 1}" for index in np.flatnonzero(abs(direction) > 1e-6 * largest(direction))]
    return f"the mode with eigenvalue {text} (in {', '.join(parts[:6])}{', ...' if len(parts) > 6 else ''})"
