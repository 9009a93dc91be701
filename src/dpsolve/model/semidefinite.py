"""Symmetric matrices that would be positive semidefinite but for rounding, as C'C is in single precision."""

import numpy as np

from dpsolve.model.arrays import Floats
from dpsolve.model.lqr import is_semidefinite, largest

SINGLE_PRECISION = 5e-7  # the relative error that a few operations in it leave in an entry
FEW_FIGURES = 5e-4  # and that of an entry copied with four significant figures


def without_rounding_error(matrix: Floats) -> Floats:
    """The nearest semidefinite matrix (Higham, 1988) if that is within single precision; else the matrix itself."""
    if is_semidefinite(matrix):
        return matrix
    scale = _scale(matrix)
    eigenvalues, vectors = np.linalg.eigh(matrix / scale)
    if eigenvalues[0] < -SINGLE_PRECISION * len(matrix) or matrix[matrix.diagonal() == 0].any():
        return matrix
    nearest = (vectors * eigenvalues.clip(0)) @ vectors.T * scale
    return (nearest + nearest.T) / 2


def rounding_hint(matrix: Floats) -> str:
    """What to do if the matrix may be indefinite only because it was copied with few digits; else nothing."""
    lowest, n = np.linalg.eigvalsh(matrix)[0], len(matrix)
    decimals = next((count for count in range(12) if (matrix.round(count) == matrix).all()), 12)
    by_decimals = decimals >= 2 and -lowest <= min(n * 10.0**-decimals / 2, largest(matrix) / 50)
    by_figures = np.linalg.eigvalsh(matrix / _scale(matrix))[0] >= -FEW_FIGURES * n and matrix.diagonal().all()
    if matrix.diagonal().min() < 0 or not (by_decimals or by_figures):
        return ""
    return (
        "The rounding of its entries can cause that. Give more digits, or write each as a formula, such as 0.37 * 1.21."
    )


def _scale(matrix: Floats) -> Floats:
    """Dividing by this makes the diagonal ±1, so that the units of each variable do not matter."""
    roots = np.sqrt(abs(matrix.diagonal()))
    roots[roots == 0] = 1
    return np.outer(roots, roots)
