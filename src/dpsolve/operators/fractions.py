"""One-step lookahead in fractions, and the limit on the time that work in fractions may take.

Reducing a fraction takes a greatest common divisor, which costs far more than a sum or a product with a short number.
So the values are first put over their common denominator, and only the results that are wanted are reduced.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from gmpy2 import lcm, mpq

from dpsolve.errors import InputError
from dpsolve.model.arrays import Floats, is_finite, owners, sums_by
from dpsolve.model.mdp import MDP


class Scaled(NamedTuple):
    """Numbers that have been multiplied by `scale`, which leaves their order as it is."""

    numbers: Floats
    scale: Any

    def reduced(self, numbers: Floats) -> Floats:
        """Takes the scale off these, which are some of the numbers or differences of them."""
        spend(0, len(numbers), self.scale.numerator.bit_length())
        return numbers / self.scale


def lookahead(mdp: MDP, gamma: Any, reward: Floats | int, values: Floats) -> Scaled:
    """r + gamma E[V(s')] for each pair. An infinite value is not discounted, so it stays a constraint at gamma = 0."""
    finite = is_finite(values)
    scale = _common_denominator(values[finite])
    spend(2 * (mdp.n_entries + 2 * mdp.n_pairs), 0, scale.numerator.bit_length(), is_sweep=True)
    later = np.multiply(values * scale, mpq(gamma), out=values.copy(), where=finite)
    with np.errstate(invalid="ignore"):
        expected = sums_by(owners(mdp.row_start), mdp.probability * later[mdp.next_state], mdp.n_rows)
        return Scaled(reward * scale + expected[mdp.every_row], scale)


def longest_denominator(values: Floats) -> int:
    """In bits."""
    return max((value.denominator.bit_length() for value in values[is_finite(values)]), default=0)


def _common_denominator(values: Floats) -> Any:
    """The least one; or if that is far longer than any of theirs, one that serves as many as it can."""
    denominators = sorted({value.denominator for value in values}, reverse=True) or [1]
    common, most_bits = denominators[0], 8 * denominators[0].bit_length() + 1000
    for denominator in denominators:
        if common % denominator and common.bit_length() < most_bits:
            common = lcm(common, denominator)
    return mpq(common)


@dataclass
class _Budget:
    """Fractions grow as they are worked on, so the size of a model alone does not tell whether it can be finished."""

    left: float
    sweeps_to_come: int


_budget: ContextVar[_Budget | None] = ContextVar("budget", default=None)


@contextmanager
def budget(operations: float, sweeps: int = 0) -> Iterator[None]:
    """Within the block, refuse work beyond so many operations on short fractions. `sweeps` are known to be coming."""
    token = _budget.set(_Budget(operations, sweeps))
    try:
        yield
    finally:
        _budget.reset(token)


def spend(operations: float, reductions: float, bits: float, is_sweep: bool = False) -> None:
    """Accounts, before they are done, for operations of linear cost and for reductions, on numbers of so many bits."""
    if (account := _budget.get()) is None:
        return
    cost = 300 + operations * (1 + bits / 2000) + reductions * (1 + (bits / 500) ** 1.5)
    if cost * (max(account.sweeps_to_come, 1) if is_sweep else 1) > account.left:
        cause = f"the model is too large for --exact: it takes too long in fractions of {0.3 * bits + 1:,.0f} digits"
        raise InputError(cause, "Leave out --exact, or ask for fewer states, iterations or stages.")
    account.left -= cost
    account.sweeps_to_come -= is_sweep
