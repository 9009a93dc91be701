"""A two-level preconditioner for chains that diffuse, such as queueing networks.

An incomplete LU removes local errors, and leaves smooth ones to creep away over hundreds of products. Here neighbouring
states are aggregated, and the small aggregated system is solved exactly before each incomplete LU step: aggregation
multigrid with two levels (Bertsekas and Castañon, 1989, for dynamic programming; Notay, 2010).
"""

import numpy as np
lazy from scipy import sparse
lazy from scipy.sparse.linalg import splu

from dpsolve.jit import Kernel
from dpsolve.model.arrays import Floats, Ints
from dpsolve.model.mdp import MDP
from dpsolve.solvers.linalg.bicgstab import Vector, add_multiple, bicgstab
from dpsolve.solvers.linalg.krylov import Krylov, Triangle


def aggregates(chain: MDP, size: int) -> Ints:
    """The aggregate of each state: sets of about `size` states, grown by breadth-first search along the moves."""
    aggregate = np.zeros(chain.n_states, np.int32)
    rows = chain.every_row, chain.row_start, chain.next_state
    _grow(chain.n_states + chain.expanded_entries, *rows, aggregate, np.empty(size, np.int32))
    return aggregate - 1


class TwoLevel:
    """Adds the coarse correction to a chain's incomplete LU. It works on A D^-1, whose solution is D x."""

    def __init__(self, fine: Krylov, aggregate: Ints) -> None:
        self.fine, self.aggregate = fine, aggregate.take(fine.order)
        self.count = count = int(aggregate.max()) + 1
        diagonal = np.bincount(self.aggregate, (fine.excess + 2.0) * fine.pivot)
        parts: list[tuple[Ints | Vector, ...]] = [(np.arange(count), np.arange(count), diagonal)]
        for triangle in fine.lower, fine.upper:
            crossing = Triangle._make(np.empty_like(part) for part in triangle)
            found = _coarsen(fine.work, *triangle, fine.pivot, self.aggregate, diagonal, *crossing)
            parts.append(tuple(part[:found] for part in crossing))
        row, column, weight = map(np.concatenate, zip(*parts, strict=True))
        matrix = sparse.csc_array((weight, (row, column)), (count, count))
        self.coarse = splu(
            matrix, "MMD_AT_PLUS_A", diag_pivot_thresh=0, relax=1, panel_size=1, options={"SymmetricMode": True}
        )

    def solve(self, b: Floats, reduction: float, most_products: int) -> tuple[Floats, float]:
        """An approximate solution, and the share of the residual that it leaves."""
        ordered, scale = self.fine.to_order(b)
        scratch = np.empty((2, len(b)), ordered.dtype)

        def multiply(v: Vector, out: Vector, probe: Vector) -> tuple[float, float]:
            self._apply(self._precondition(v, *scratch), out)
            return add_multiple(len(v), out, 0.0, v, probe)

        y, reached = bicgstab(multiply, ordered, reduction, most_products)
        return self.fine.from_order(self._precondition(y, *scratch) / self.fine.pivot, scale), reached

    def _precondition(self, r: Vector, x: Vector, rest: Vector) -> Vector:
        fine, totals = self.fine, np.zeros(self.count)
        _restrict(len(r), r, self.aggregate, totals)
        _prolong(len(r), self.coarse.solve(totals), self.aggregate, fine.pivot, x)
        self._apply(x, rest)
        np.subtract(r, rest, out=rest)
        x += fine.substitute(fine.upper, fine.substitute(fine.lower, rest))
        return x

    def _apply(self, x: Vector, out: Vector) -> None:
        """out = A D^-1 x."""
        np.multiply(self.fine.excess + 2, x, out=out)
        for triangle in self.fine.lower, self.fine.upper:
            _subtract_product(self.fine.work, *triangle, x, out)


@Kernel
def _grow(rows: Ints, row_start: Ints, next_state: Ints, aggregate: Ints, queue: Ints) -> None:
    """Aggregates count from 1, so that 0 means none yet. One that stays small joins a neighbour."""
    count = 0
    for seed in range(len(aggregate)):
        if aggregate[seed]:
            continue
        count += 1
        aggregate[seed], queue[0] = count, seed
        head, tail, neighbour = 0, 1, 0
        while head < tail < len(queue):
            row = rows[queue[head]]
            for entry in range(row_start[row], row_start[row + 1]):
                state = next_state[entry]
                if not aggregate[state] and tail < len(queue):
                    aggregate[state], queue[tail] = count, state
                    tail += 1
                elif 0 < aggregate[state] < count:
                    neighbour = 0 + aggregate[state]
            head += 1
        if 4 * tail < len(queue) and count > 1:
            count -= 1
            for member in range(tail):
                aggregate[queue[member]] = neighbour or count


@Kernel
def _coarsen(
    row: Ints, column: Ints, weight: Vector, pivot: Vector, aggregate: Ints, diagonal: Floats,
    coarse_row: Ints, coarse_column: Ints, coarse_weight: Vector,
) -> int:  # fmt: skip
    """Moves within an aggregate come off its diagonal. The others are listed, and their number is returned."""
    found = 0
    for entry in range(len(weight)):
        i, j, p = aggregate[row[entry]], aggregate[column[entry]], weight[entry] * pivot[column[entry]]
        coarse_row[found], coarse_column[found], coarse_weight[found] = i, j, -p
        found += i != j
        diagonal[i] -= p * (i == j)
    return found


@Kernel
def _restrict(r: Vector, aggregate: Ints, totals: Floats) -> None:
    for i in range(len(r)):
        totals[aggregate[i]] += r[i]


@Kernel
def _prolong(coarse: Floats, aggregate: Ints, pivot: Vector, x: Vector) -> None:
    for i in range(len(x)):
        x[i] = pivot[i] * coarse[aggregate[i]]


@Kernel
def _subtract_product(row: Ints, column: Ints, weight: Vector, x: Vector, out: Vector) -> None:
    for entry in range(len(weight)):
        out[row[entry]] -= weight[entry] * x[column[entry]]
