"""Solves x = b + gamma P x for a large Markov chain by BiCGStab with a modified incomplete LU preconditioner.

With the states in a given order, A = I - gamma P = K - L - U: its diagonal, lower and upper parts. The preconditioner
is (D - L) D^-1 (D - U), where only the diagonal D is computed (Saad, Iterative Methods for Sparse Linear Systems,
10.3.5). `lumping` is the share of the dropped fill that is added to D. At 1 the preconditioner has A's own row sums:
it is exact for chains that move one way or along a line, and carries a smooth error down a long path in one sweep.
Where the flow goes round in circles that is unstable, and `lumping` must be lower. Eisenstat's trick (Saad, 9.2.2)
makes a preconditioned product cost no more than the two triangular solves.
"""

from copy import copy
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from dpsolve.jit import Kernel, subroutine
from dpsolve.model.arrays import Floats, Ints
from dpsolve.model.mdp import MDP
from dpsolve.model.submodels import renumbered
from dpsolve.solvers.linalg.bicgstab import Vector, bicgstab

_LEAST_LEAK = 1e-14  # relative; keeps the pivots positive when gamma is 1
_LONG_ROW = 6


class Triangle(NamedTuple):
    """The entries of L D^-1 or U D^-1, in the order in which substitution needs them."""

    row: Ints
    column: Ints
    weight: Vector


class Krylov:
    """The preconditioned system of one chain. Single precision will do if neither 1 - gamma nor a reduction is tiny."""

    def __init__(self, chain: MDP, gamma: float, order: Ints, lumping: float, precision: Any = np.float64) -> None:
        n, self.order = chain.n_states, order
        rows, self.place = renumbered(chain, order)
        size = len(rows.probability)
        self.work, self.long_rows = size + n, size >= _LONG_ROW * n
        self.pivot, self.excess = np.empty(n, precision), np.empty(n, precision)  # D, and K / D - 2
        # L fills this from the front, and U from the back.
        both = Triangle(np.empty(size + 1, np.int32), np.empty(size + 1, np.int32), np.empty(size + 1, precision))
        front, back = _factor(self.work, *rows, float(gamma), lumping, *both, self.pivot, self.excess, np.empty(n))
        self.lower = Triangle._make(part[:front] for part in both)
        self.upper = Triangle._make(part[back:] for part in both)

    @property
    def least_pivot_share(self) -> float:
        """The least ratio of a pivot to its row's diagonal."""
        return 1 / max(float(self.excess.max()) + 2, 1)

    def solve(self, b: Floats, reduction: float, most_products: int) -> tuple[Floats, float]:
        """An approximate solution, and the share of the preconditioned residual that it leaves."""
        ordered, scale = self.to_order(b)
        multiply = partial(
            _multiply, self.work, *self.lower, *self.upper, self.long_rows, self.excess, np.empty_like(ordered)
        )
        y, reached = bicgstab(multiply, self.substitute(self.lower, ordered), reduction, most_products)
        return self.from_order(self.substitute(self.upper, y) / self.pivot, scale), reached

    def solve_transposed(self, b: Floats, reduction: float, most_products: int) -> tuple[Floats, float]:
        """As `solve`, for x = b + gamma x P."""
        return self._transposed.solve(b / self.pivot[self.place], reduction, most_products)

    def occupancy(self) -> Floats:
        """Roughly the solution of the transposed system for b = 1: where the chain spends its time."""
        other = self._transposed
        return self.from_order(other.substitute(other.upper, other.substitute(other.lower, 1 / self.pivot)), 1.0)

    @cached_property
    def _transposed(self) -> Krylov:
        """The triangles change places. The pivots then divide the right-hand side, in place of the solution."""
        other = copy(self)
        other.upper, other.lower = (
            Triangle._make(part[::-1].copy() for part in (column, row, weight))
            for row, column, weight in (self.lower, self.upper)
        )
        other.pivot, other.long_rows = np.ones_like(self.pivot), False
        return other

    def to_order(self, b: Floats) -> tuple[Vector, float]:
        """b in the system's order and precision, divided by a scale that keeps its squares in range; and that scale."""
        scale, ordered = max(float(b.max()), -float(b.min())) or 1.0, np.empty_like(self.pivot)
        _gather.over(len(b), len(b), b, self.order, scale, ordered)
        return ordered, scale

    def from_order(self, x: Vector, scale: float) -> Floats:
        return np.multiply(x.take(self.place), scale, dtype=np.float64)

    def substitute(self, triangle: Triangle, x: Vector) -> Vector:
        """Overwrites x with (I - triangle)^-1 x."""
        _substitute_kernel(self.work, *triangle, self.long_rows, x)
        return x


@Kernel
def _factor(
    row_start: Ints, next_state: Ints, probability: Floats, gamma: float, lumping: float,
    row: Ints, column: Ints, weight: Vector, pivot: Vector, excess: Vector, escape: Floats,
) -> tuple[int, int]:  # fmt: skip
    """Returns where L ends and U begins. Pivots are sums of positive terms, and so are accurate.

    `escape` is the share of a state's pivot that is not its row of U.
    """
    front, back = 0, len(weight)
    for i in range(len(pivot)):
        leak = 1 - gamma if row_start[i] < row_start[i + 1] else 1.0
        lower = upper = onward = 0.0
        escape[i] = 0.0
        for entry in range(row_start[i], row_start[i + 1]):
            # Each entry is written to the next free place of both, since a branch here could not be predicted.
            j, p = 0 + next_state[entry], gamma * probability[entry]
            row[front], column[front], weight[front] = i, j, p
            row[back - 1], column[back - 1], weight[back - 1] = i, j, p
            front += j < i
            back -= j > i
            lower += p * (j < i)
            upper += p * (j > i)
            onward += p * escape[min(i, j)]
        diagonal = leak + lower + upper
        onward = lumping * onward + (1 - lumping) * lower + max(leak, _LEAST_LEAK * diagonal, 1e-300)
        pivot[i] = onward + upper
        escape[i], excess[i] = onward / (onward + upper), diagonal / (onward + upper) - 2
    for entry in range(front):
        weight[entry] /= pivot[column[entry]]
    for entry in range(back, len(weight)):
        weight[entry] /= pivot[column[entry]]
    return front, back


@subroutine
def _substitute(row: Ints, column: Ints, weight: Vector, long_rows: bool, x: Vector) -> None:
    """Short rows of varying length would defeat branch prediction, so they go entry by entry."""
    if not long_rows:
        for entry in range(len(weight)):
            x[row[entry]] += weight[entry] * x[column[entry]]
        return
    total = 0.0
    for entry in range(len(weight)):
        total += weight[entry] * x[column[entry]]
        if entry + 1 == len(row) or row[entry + 1] != row[entry]:
            x[row[entry]] += total
            total = 0.0


_substitute_kernel = Kernel(_substitute)


@Kernel
def _multiply(
    lower_row: Ints, lower_column: Ints, lower_weight: Vector, upper_row: Ints, upper_column: Ints,
    upper_weight: Vector, long_rows: bool, excess: Vector, t: Vector, v: Vector, out: Vector, probe: Vector,
) -> tuple[float, float]:  # fmt: skip
    """The preconditioned product, out = (I - L D^-1)^-1 A D^-1 (I - U D^-1)^-1 v. `t` is scratch space."""
    for i in range(len(v)):
        t[i] = v[i]
    _substitute(upper_row, upper_column, upper_weight, long_rows, t)
    for i in range(len(v)):
        out[i] = v[i] + excess[i] * t[i]
    _substitute(lower_row, lower_column, lower_weight, long_rows, out)
    along = squared = 0.0
    for i in range(len(v)):
        out[i] += t[i]
        along += out[i] * probe[i]
        squared += out[i] * out[i]
    return along, squared


@Kernel
def _gather(start: int, stop: int, b: Floats, order: Ints, scale: float, ordered: Vector) -> None:
    for i in range(start, stop):
        ordered[i] = b[order[i]] / scale
