"""Solves x = b + gamma P x for a large chain by BiCGStab, preconditioned by a modified incomplete LU.

With the states in a given order, I - gamma P = K - L - U: its diagonal, lower and upper parts. The preconditioner
is (D - L) D^-1 (D - U), where the diagonal D gives it the same row sums. It is exact for chains that only move one
way or along a line, and it carries a smooth error down a long path in one sweep, where Gauss-Seidel needs as many
sweeps as the path has backward steps. Eisenstat's trick makes a product with the matrix free.
"""

from math import isfinite

import numpy as np

from dpsolve.jit import Kernel
from dpsolve.model.arrays import Floats, Ints
from dpsolve.model.mdp import MDP

PATIENCE = 60  # iterations without a new smallest residual, after which BiCGStab gives up
_LEAST_LEAK = 1e-9  # relative; keeps the pivots positive when gamma is 1


class Krylov:
    def __init__(self, chain: MDP, gamma: float, order: Ints) -> None:
        n, rows = chain.n_states, chain.every_row
        self.order = order
        self.place = np.empty(n, np.int32)
        self.place[order] = np.arange(n, dtype=np.int32)
        size = int((chain.row_start[rows + 1] - chain.row_start[rows]).sum()) + 1
        # L fills these from the front and U from the back, each in the order in which its solve needs it.
        self.entries = np.empty(size, np.int32), np.empty(size, np.int32), np.empty(size)
        self.pivot, self.excess = np.empty(n), np.empty(n)
        self.work = size + 4 * n
        self.ends = _factor(
            self.work, order, self.place, rows, chain.row_start, chain.next_state, chain.probability, float(gamma),
            *self.entries, self.pivot, self.excess, np.empty(n),
        )  # fmt: skip
        self.products = 0

    def solve(self, b: Floats, tolerance: float) -> Floats | None:
        """An x whose residual is about `tolerance` at most, or None if the iteration stalls."""
        size = float(np.abs(b).max()) or 1.0
        r = b[self.order] / size
        self._substitute(r, 0, self.ends[0])
        x = self._bicgstab(r, tolerance / size)
        if x is None:
            return None
        self._substitute(x, self.ends[1], len(self.entries[2]))
        return (x * size / self.pivot)[self.place]

    def occupancy(self) -> Floats:
        """Roughly the solution of the transposed system for b = 1: where the chain spends its time."""
        row, column, weight = self.entries
        x = 1 / self.pivot
        for part in slice(self.ends[1], None), slice(self.ends[0]):
            flipped = [array[part][::-1].copy() for array in (column, row, weight)]
            _accumulate(self.work, *flipped, x)
        return x[self.place]

    def _substitute(self, x: Floats, start: int, stop: int) -> None:
        _accumulate(self.work, *(array[start:stop] for array in self.entries), x)

    def _multiply(self, v: Floats, out: Floats, t: Floats, probe: Floats) -> tuple[float, float]:
        """out = (I - L)^-1 A (I - U)^-1 v. Returns its products with `probe` and with itself."""
        self.products += 1
        n = len(v)
        t[:] = v
        self._substitute(t, self.ends[1], len(self.entries[2]))
        _scale_add(n, v, self.excess, t, out)
        self._substitute(out, 0, self.ends[0])
        return _add(n, out, 1.0, t, probe)[:2]

    def _bicgstab(self, r: Floats, tolerance: float) -> Floats | None:
        n = len(r)
        x, v, t, scratch = np.zeros((4, n))
        # A positive shadow vector with no pattern: the residual itself is often zero almost everywhere.
        shadow, p = 1 + np.arange(n) * 0.6180339887498949 % 1 + r / (np.abs(r).max() or 1), r.copy()
        rho, _, largest = _add(n, r, 0.0, x, shadow)
        best, waited = largest, 0
        while largest > tolerance:
            along, _ = self._multiply(p, v, scratch, shadow)
            if not (along and rho and isfinite(along)) or waited > PATIENCE:
                return None
            alpha = rho / along
            _add(n, x, alpha, p, p)
            if _add(n, r, -alpha, v, v)[2] <= tolerance:
                break
            along, length = self._multiply(r, t, scratch, r)
            if not (along and length):
                return None
            omega = along / length
            _add(n, x, omega, r, r)
            previous, (rho, _, largest) = rho, _add(n, r, -omega, t, shadow)
            _turn(n, p, r, v, rho / previous * alpha / omega, omega)
            best, waited = (largest, 0) if largest < best else (best, waited + 1)
        return x if np.isfinite(x).all() else None


def flow_order(chain: MDP) -> Ints:
    """The states with the farthest first, where distance counts likeliest moves until one repeats."""
    n = chain.n_states
    ahead, depth, order = np.empty(n, np.int32), np.zeros(n, np.int32), np.empty(n, np.int32)
    work = n + chain.expanded_entries
    _likeliest_move.over(n, work, chain.every_row, chain.row_start, chain.next_state, chain.probability, ahead)
    _order_by_depth(5 * n, ahead, depth, order, np.zeros(n + 3, np.int32))
    return order


@Kernel
def _likeliest_move(
    start: int, stop: int, rows: Ints, row_start: Ints, next_state: Ints, probability: Floats, ahead: Ints
) -> None:
    for state in range(start, stop):
        ahead[state], most = state, 0.0
        for entry in range(row_start[rows[state]], row_start[rows[state] + 1]):
            if probability[entry] > most and next_state[entry] != state:
                ahead[state], most = next_state[entry], probability[entry]


@Kernel
def _order_by_depth(ahead: Ints, depth: Ints, order: Ints, count: Ints) -> None:
    n = len(ahead)
    for origin in range(n):
        length, state = 0, origin
        while not depth[state]:
            depth[state], order[length] = 1, state
            length, state = length + 1, np.int64(ahead[state])  # type: ignore[assignment]
        below = depth[state]
        for step in range(length):
            depth[order[step]] = below + length - step
    for state in range(n):
        count[depth[state] + 1] += 1
    for level in range(1, len(count)):
        count[level] += count[level - 1]
    for state in range(n):
        count[depth[state]] += 1
        order[n - count[depth[state]]] = state


@Kernel
def _factor(
    order: Ints, place: Ints, rows: Ints, row_start: Ints, next_state: Ints, probability: Floats, gamma: float,
    row: Ints, column: Ints, weight: Floats, pivot: Floats, excess: Floats, escape: Floats,
) -> tuple[int, int]:  # fmt: skip
    """Fills L and U, with columns divided by the pivots, which are sums of positive terms and so are accurate."""
    front, back = 0, len(weight)
    for i in range(len(order)):
        first, last = row_start[rows[order[i]]], row_start[rows[order[i]] + 1]
        leak = 1 - gamma if first < last else 1.0
        lower = upper = onward = 0.0
        for entry in range(first, last):
            j, p = place[next_state[entry]], gamma * probability[entry]
            if j < i:
                row[front], column[front], weight[front] = i, j, p / pivot[j]
                front, lower, onward = front + 1, lower + p, onward + p * escape[j]
            elif j > i:
                back, upper = back - 1, upper + p
                row[back], column[back], weight[back] = i, j, p
        diagonal = leak + lower + upper
        onward += max(leak, _LEAST_LEAK * diagonal, 1e-300)
        pivot[i] = onward + upper
        escape[i], excess[i] = onward / pivot[i], diagonal / pivot[i] - 2
    for entry in range(back, len(weight)):
        weight[entry] /= pivot[column[entry]]
    return front, back


@Kernel
def _accumulate(row: Ints, column: Ints, weight: Floats, x: Floats) -> None:
    """A triangular solve as one flat loop: short rows of varying length would defeat branch prediction."""
    for entry in range(len(weight)):
        x[row[entry]] += weight[entry] * x[column[entry]]


@Kernel
def _add(x: Floats, factor: float, y: Floats, probe: Floats) -> tuple[float, float, float]:
    """x += factor * y. Returns x . probe, x . x and the largest |x|."""
    along = length = largest = 0.0
    for i in range(len(x)):
        item = x[i] + factor * y[i]
        x[i] = item
        along, length, largest = along + item * probe[i], length + item * item, max(largest, abs(item))
    return along, length, largest


@Kernel
def _scale_add(x: Floats, scale: Floats, y: Floats, out: Floats) -> None:
    for i in range(len(x)):
        out[i] = x[i] + scale[i] * y[i]


@Kernel
def _turn(p: Floats, r: Floats, v: Floats, beta: float, omega: float) -> None:
    for i in range(len(p)):
        p[i] = r[i] + beta * (p[i] - omega * v[i])
