"""Solves x = b + gamma P x for a large chain by BiCGStab, preconditioned by a modified incomplete LU.

With the states in a given order, I - gamma P = K - L - U: its diagonal, lower and upper parts. The preconditioner
is (D - L) D^-1 (D - U). With `lumping` 1 the diagonal D gives it the matrix's own row sums. It is then exact for
chains that move one way or along a line, and carries a smooth error down a long path in one sweep. Where the flow
goes round in circles that is unstable, and `lumping` must be lower. Eisenstat's trick makes the product with the
matrix free.
"""

from math import isfinite, sqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dpsolve.jit import Kernel
from dpsolve.model.arrays import Floats, Ints
from dpsolve.model.mdp import MDP
from dpsolve.model.submodels import renumbered

_LEAST_LEAK = 1e-14  # relative; keeps the pivots positive when gamma is 1
_LONG_ROW = 6
_DIVERGED = 1e12  # times the first residual's squared length


class Krylov:
    def __init__(self, chain: MDP, gamma: float, order: Ints, lumping: float) -> None:
        n, self.order = chain.n_states, order
        rows, self.place = renumbered(chain, order)
        size = len(rows.probability)
        # L fills these from the front and U from the back, each in the order in which its solve needs it.
        entries = np.empty(size + 2, np.int32), np.empty(size + 2, np.int32), np.empty(size + 2)
        self.pivot, self.excess = np.empty(n), np.empty(n)
        self.work, self.long_rows = size + n, size >= _LONG_ROW * n
        front, back = _factor(self.work, *rows, float(gamma), lumping, *entries, self.pivot, self.excess, np.empty(n))
        self.lower, self.upper = [part[:front] for part in entries], [part[back:] for part in entries]
        self.least_pivot_share = 1 / max(float(self.excess.max()) + 2, 1)  # of its row's diagonal

    def solve(self, b: Floats, reduction: float, most_products: int) -> tuple[Floats, float]:
        """An x, and the share of the preconditioned residual that it leaves."""
        size = max(float(b.max()), -float(b.min())) or 1.0
        r = b.take(self.order)
        r /= size
        x, reached = self._bicgstab(self._substitute(self.lower, r), reduction, most_products)
        x = self._substitute(self.upper, x)
        x /= self.pivot
        x *= size
        return x.take(self.place), reached

    def occupancy(self) -> Floats:
        """Roughly the solution of the transposed system for b = 1: where the chain spends its time."""
        x = 1 / self.pivot
        for row, column, weight in self.upper, self.lower:
            self._substitute([part[::-1].copy() for part in (column, row, weight)], x)
        return x[self.place]

    def _substitute(self, triangle: list[NDArray[Any]], x: Floats) -> Floats:
        _accumulate(self.work, *triangle, self.long_rows, x)
        return x

    def _multiply(self, v: Floats, out: Floats, t: Floats, probe: Floats) -> tuple[float, float]:
        """out = (I - L)^-1 A (I - U)^-1 v. Returns its products with `probe` and with itself."""
        t[:] = v
        _scale_add(len(v), v, self.excess, self._substitute(self.upper, t), out)
        return _add(len(v), self._substitute(self.lower, out), 1.0, t, probe)

    def _bicgstab(self, r: Floats, reduction: float, most_products: int) -> tuple[Floats, float]:
        n, products = len(r), 0
        x, (v, t, scratch) = np.zeros(n), np.empty((3, n))
        shadow, p = r.copy(), r.copy()
        rho, first = _add(n, r, 0.0, x, shadow)
        length = first
        while reduction**2 * first < length < _DIVERGED * first and products < most_products:
            along, _ = self._multiply(p, v, scratch, shadow)
            products += 1
            if not (along and isfinite(along)):
                break
            alpha = rho / along
            _add(n, x, alpha, p, p)
            _, length = _add(n, r, -alpha, v, v)
            if length <= reduction**2 * first:
                break
            along, squared = self._multiply(r, t, scratch, r)
            products += 1
            if not (along and squared):
                break
            omega = along / squared
            _add(n, x, omega, r, r)
            previous, (rho, length) = rho, _add(n, r, -omega, t, shadow)
            if abs(rho) > 1e-10 * sqrt(length * first):
                _turn(n, p, r, v, rho / previous * alpha / omega, omega)
            else:  # the residual has moved away from the shadow, as it does along a path: start afresh
                shadow[:], p[:], rho = r, r, length
        return x, sqrt(length / first) if first else 0.0


@Kernel
def _factor(
    row_start: Ints, next_state: Ints, probability: Floats, gamma: float, lumping: float,
    row: Ints, column: Ints, weight: Floats, pivot: Floats, excess: Floats, escape: Floats,
) -> tuple[int, int]:  # fmt: skip
    """Fills L and U, with columns divided by the pivots, which are sums of positive terms and so are accurate."""
    front, back = 0, len(weight)
    for i in range(len(pivot)):
        leak = 1 - gamma if row_start[i] < row_start[i + 1] else 1.0
        lower = upper = onward = 0.0
        for entry in range(row_start[i], row_start[i + 1]):
            j, p = next_state[entry], gamma * probability[entry]
            if j < i:
                row[front], column[front], weight[front] = i, j, p / pivot[j]
                front, lower, onward = front + 1, lower + p, onward + p * escape[j]
            elif j > i:
                back, upper = back - 1, upper + p
                row[back], column[back], weight[back] = i, j, p
        diagonal = leak + lower + upper
        onward = lumping * onward + (1 - lumping) * lower + max(leak, _LEAST_LEAK * diagonal, 1e-300)
        pivot[i] = onward + upper
        escape[i], excess[i] = onward / pivot[i], diagonal / pivot[i] - 2
    for entry in range(back, len(weight)):
        weight[entry] /= pivot[column[entry]]
    return front, back


@Kernel
def _accumulate(row: Ints, column: Ints, weight: Floats, long_rows: bool, x: Floats) -> None:
    """A triangular solve. Short rows of varying length would defeat branch prediction, so they go entry by entry."""
    total = 0.0
    for entry in range(len(weight)):
        total += weight[entry] * x[column[entry]]
        if not long_rows or entry + 1 == len(row) or row[entry + 1] != row[entry]:
            x[row[entry]] += total
            total = 0.0


@Kernel
def _add(x: Floats, factor: float, y: Floats, probe: Floats) -> tuple[float, float]:
    """x += factor * y. Returns x . probe and x . x."""
    along = length = 0.0
    for i in range(len(x)):
        item = x[i] + factor * y[i]
        along, length, x[i] = along + item * probe[i], length + item * item, item
    return along, length


@Kernel
def _scale_add(x: Floats, scale: Floats, y: Floats, out: Floats) -> None:
    for i in range(len(x)):
        out[i] = x[i] + scale[i] * y[i]


@Kernel
def _turn(p: Floats, r: Floats, v: Floats, beta: float, omega: float) -> None:
    for i in range(len(p)):
        p[i] = r[i] + beta * (p[i] - omega * v[i])
