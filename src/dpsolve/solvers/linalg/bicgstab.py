"""BiCGStab (van der Vorst, 1992; Saad, Iterative Methods for Sparse Linear Systems, 7.4.2).

SciPy's is not used because it stops at a breakdown, where this one restarts, and cannot fuse its vector operations
with the product. With it, undiscounted grids take 1.3 to 1.5 times as long (`benchmarks/heuristics.py`).
"""

from collections.abc import Callable
from math import isfinite, sqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dpsolve.jit import Kernel

Vector = NDArray[np.floating[Any]]  # in single or double precision

# multiply(v, out, probe) sets out = A v, and returns out . probe and out . out.
Multiply = Callable[[Vector, Vector, Vector], tuple[float, float]]

_DIVERGED = 1e12  # times the first residual's squared length


def bicgstab(multiply: Multiply, b: Vector, reduction: float, most_products: int) -> tuple[Vector, float]:
    """Solves A x = b from x = 0, until the residual's length is `reduction` times that of b. It overwrites b.

    Returns x and the reduction that was reached, which is larger if the method broke down or ran out of products.
    """
    n, r, products = len(b), b, 0
    x, v, t = np.zeros_like(r), np.empty_like(r), np.empty_like(r)
    shadow, p = r.copy(), r.copy()
    rho, first = add_multiple(n, r, 0.0, x, shadow)
    squared, enough = first, reduction**2 * first
    while enough < squared < _DIVERGED * first and products < most_products:
        v_shadow, _ = multiply(p, v, shadow)
        if not (v_shadow and isfinite(v_shadow)):
            break
        alpha = rho / v_shadow
        _, squared = _step(n, x, r, alpha, p, v, shadow)
        if squared <= enough:
            break
        t_r, t_t = multiply(r, t, r)
        products += 2
        if not (t_r and t_t):
            break
        omega, previous_rho = t_r / t_t, rho
        rho, squared = _step(n, x, r, omega, r, t, shadow)
        if abs(rho) > 1e-10 * sqrt(squared * first):
            _new_direction(n, p, r, v, rho / previous_rho * alpha / omega, omega)
        else:  # the residual has moved away from the shadow, as it does along a path: restart
            shadow[:], p[:], rho = r, r, squared
    return x, sqrt(squared / first) if first else 0.0


@Kernel
def add_multiple(x: Vector, factor: float, y: Vector, probe: Vector) -> tuple[float, float]:
    """x += factor * y. Returns x . probe and x . x."""
    along = squared = 0.0
    for i in range(len(x)):
        item = x[i] + factor * y[i]
        along += item * probe[i]
        squared += item * item
        x[i] = item
    return along, squared


@Kernel
def _step(x: Vector, r: Vector, size: float, direction: Vector, image: Vector, shadow: Vector) -> tuple[float, float]:
    """Moves x along a direction, whose product with A is `image`. Returns r . shadow and r . r for the new residual."""
    for i in range(len(x)):
        x[i] += size * direction[i]
    along = squared = 0.0
    for i in range(len(x)):
        item = r[i] - size * image[i]
        along += item * shadow[i]
        squared += item * item
        r[i] = item
    return along, squared


@Kernel
def _new_direction(p: Vector, r: Vector, v: Vector, beta: float, omega: float) -> None:
    for i in range(len(p)):
        p[i] = r[i] + beta * (p[i] - omega * v[i])
