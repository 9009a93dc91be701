"""Subtraction-free Gaussian elimination for x = b + gamma P x (Grassmann, Taksar and Heyman, 1985).

Each pivot of I - gamma P is computed as the sum of all that leaves its state, not as 1 less what stays. Every entry of
the factors is then a sum of positive terms, and has a small relative error however ill-conditioned the chain is. The
same loops run on doubles, on numbers with more digits, and on fractions.
"""

from typing import Any, NamedTuple

import numpy as np
lazy from scipy.sparse import csr_array, eye_array, linalg

from dpsolve import arithmetic
from dpsolve.jit import Kernel, subroutine
from dpsolve.model.arrays import Floats, Ints
from dpsolve.model.mdp import MDP
from dpsolve.operators.advantage import Discount, Transitions, discount_for, transitions

TOO_MUCH_FILL, NO_ROOM, SINGULAR = -1, -2, -3


class Factors(NamedTuple):
    """Row i of L is start[i]:middle[i] of `column` and `weight`, and row i of U is the rest, up to start[i + 1]."""

    start: Ints
    middle: Ints
    column: Ints
    weight: Floats
    pivot: Floats
    exit: Floats  # the part of the pivot that leaves the eliminated states for good
    row: Floats  # the row being eliminated
    link: Ints  # its columns, as a list in rising order


def empty_factors(size: int, capacity: int, dtype: Any) -> Factors:
    start, middle, link = np.zeros((3, size + 1), np.int32)
    pivot, exit, row = np.zeros((3, size), dtype)
    return Factors(start, middle, np.empty(capacity, np.int32), np.empty(capacity, dtype), pivot, exit, row, link)


def fill_reducing_order(chain: MDP) -> Ints:
    """SuperLU's multiple minimum degree ordering. A small chain keeps its own, which spares importing scipy."""
    n = chain.n_states
    if n <= 100:
        return np.arange(n)
    starts, entries = chain.entries(np.arange(n))
    pattern = csr_array((np.ones(len(entries)), chain.next_state[entries], starts), (n, n))
    dominant = (pattern + (chain.longest_row + 1) * eye_array(n)).tocsc()
    return np.argsort(linalg.spilu(dominant, drop_tol=1, fill_factor=1, permc_spec="MMD_AT_PLUS_A").perm_c)


class Elimination:
    """One chain's factors. It has none if it takes too many operations, or if gamma is 1 and it does not stop."""

    def __init__(self, chain: MDP, gamma: float, order: Ints, most_operations: float = 1e18) -> None:
        n, self.order = chain.n_states, order.astype(np.int32)
        states, position = np.arange(n, dtype=np.int32), np.argsort(order).astype(np.int32)
        model, discount, capacity = transitions(chain), discount_for(chain, gamma), 8 * (chain.expanded_entries + n)
        self.operations = NO_ROOM
        while self.operations == NO_ROOM:
            self.factors = empty_factors(n, capacity, chain.probability.dtype)
            arguments = model, states, discount, self.order, position, self.factors, most_operations / n
            self.operations, capacity = _factor(capacity, *arguments), 4 * capacity
        self.is_singular, self.is_exact = self.operations == SINGULAR, chain.is_exact

    def solve(self, b: Floats, transposed: bool = False) -> Floats:
        x = b.take(self.order).astype(self.factors.weight.dtype)
        x = arithmetic.as_fractions(x) if self.is_exact else x  # a quotient of two whole numbers would be a float
        (_substitute_transposed if transposed else _substitute)(int(self.factors.start[-1]), self.factors, x)
        solution = np.empty_like(x)
        solution[self.order] = x
        return solution


@subroutine
def factor(
    model: Transitions, policy: Ints, discount: Discount, order: Ints, size: int, position: Ints, factors: Factors,
    budget: float,
) -> int:  # fmt: skip
    """Eliminates order[:size] row by row. `position` is each state's place there, or at least `size` if it has none.

    Returns the number of operations, or TOO_MUCH_FILL once they average over `budget` a row, or NO_ROOM or SINGULAR.
    """
    start, middle, column, weight, pivot, exit, row, link = factors
    used = operations = 0
    for i in range(size):
        source = model.rows[policy[order[i]]]
        leaving = (
            discount.rate if model.row_start[source] < model.row_start[source + 1] else discount.rate + discount.gamma
        )
        link[size], before = size, size  # the list is a ring through `size`
        for entry in range(model.row_start[source], model.row_start[source + 1]):
            j, p = 0 + position[model.next_state[entry]], discount.gamma * model.probability[entry]
            if j >= size:
                leaving += p
            elif j != i:
                before = _add(row, link, before if before < j else size, j, p)
        k = 0 + link[size]
        while k < i:
            multiplier, before = row[k] / pivot[k], k
            if used == len(column):
                return NO_ROOM
            column[used], weight[used], used = k, multiplier, used + 1
            leaving += multiplier * exit[k]
            for entry in range(middle[k], start[k + 1]):
                if column[entry] != i:  # what comes back to i is left out of the pivot, in place of being subtracted
                    before = _add(row, link, before, 0 + column[entry], multiplier * weight[entry])
            operations += 1 + start[k + 1] - middle[k]
            k = 0 + link[k]
        middle[i], exit[i] = used, leaving
        while k < size:
            if used == len(column):
                return NO_ROOM
            column[used], weight[used], used = k, row[k], used + 1
            leaving += row[k]
            k = 0 + link[k]
        start[i + 1], pivot[i] = used, leaving
        if leaving == 0:
            return SINGULAR
        if operations > budget * (i + 1 + size // 8):
            return TOO_MUCH_FILL
    return operations + used


@subroutine
def _add(row: Floats, link: Ints, before: int, j: int, value: float) -> int:
    """Adds to column j of the row, looking for its place in the list from `before` on. Returns j."""
    while link[before] < j:
        before = 0 + link[before]
    if link[before] == j:
        row[j] += value
    else:
        row[j], link[j], link[before] = value, link[before], j
    return j


@subroutine
def substitute(factors: Factors, size: int, x: Floats) -> None:
    """Turns the right-hand side into the solution, both in the order of elimination."""
    start, middle, column, weight, pivot = factors[:5]
    for i in range(size):
        for entry in range(start[i], middle[i]):
            x[i] += weight[entry] * x[column[entry]]
    for i in range(size - 1, -1, -1):
        for entry in range(middle[i], start[i + 1]):
            x[i] += weight[entry] * x[column[entry]]
        x[i] /= pivot[i]


@Kernel
def _factor(
    model: Transitions, policy: Ints, discount: Discount, order: Ints, position: Ints, factors: Factors, budget: float
) -> int:
    return factor(model, policy, discount, order, len(order), position, factors, budget)


@Kernel
def _substitute(factors: Factors, x: Floats) -> None:
    substitute(factors, len(x), x)


@Kernel
def _substitute_transposed(factors: Factors, x: Floats) -> None:
    start, middle, column, weight, pivot = factors[:5]
    for i in range(len(x)):
        x[i] /= pivot[i]
        for entry in range(middle[i], start[i + 1]):
            x[column[entry]] += weight[entry] * x[i]
    for i in range(len(x) - 1, -1, -1):
        for entry in range(start[i], middle[i]):
            x[column[entry]] += weight[entry] * x[i]
