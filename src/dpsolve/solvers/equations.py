"""The linear equations of a chain, x = b + gamma P x, solved by whichever means suits their size."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from dpsolve.errors import NoAnswerError
from dpsolve.model.arrays import EPS, Floats, Ints, owners
from dpsolve.model.mdp import MDP
from dpsolve.solvers.bellman import advantage
from dpsolve.solvers.krylov import Krylov, flow_order

DENSE_STATES = 400  # up to here an inverse takes a few milliseconds and needs neither scipy nor numba
_STRIDE = 1e-9  # the most that one round of refinement asks of the iterative solver


class Equations:
    """With gamma = 1 the chain must stop from every state."""

    def __init__(self, chain: MDP, gamma: float) -> None:
        self.chain, self.gamma = chain, gamma
        self._krylov = Krylov(chain, gamma, flow_order(chain)) if chain.n_states > DENSE_STATES else None

    def solve(self, b: Floats, guess: Floats | None = None) -> Floats:
        """The solution, refined until rounding is all that is left of its residual."""
        x, previous = np.zeros(len(b)) if guess is None else guess, np.inf
        while True:
            residual, noise = advantage(self.chain, self.gamma, b, x)
            size = np.abs(residual).max()
            if size <= noise.max() / 4 or not size < previous / 4:
                return x
            floor = EPS * np.abs(x).max() if previous < np.inf else 0.0
            x, previous = x + self.approximate(residual, max(size * _STRIDE, min(floor, size) / 8)), size

    def approximate(self, b: Floats, tolerance: float) -> Floats:
        """A solution whose residual is about `tolerance` at most."""
        if self._krylov and (x := self._krylov.solve(b, tolerance)) is not None:
            return x
        self._krylov = None
        with np.errstate(all="ignore"):
            x = self._direct(b, "N")
        if not np.isfinite(x).all():
            raise _beyond_precision()
        return x

    def occupancy(self) -> Floats:
        """Roughly, the expected visits to each state when one run starts from every state."""
        return self._krylov.occupancy() if self._krylov else self._direct(np.ones(self.chain.n_states), "T")

    @cached_property
    def _direct(self) -> Callable[[Floats, str], Floats]:
        n, (weight, row, column) = self.chain.n_states, self._matrix()
        try:
            if n <= DENSE_STATES:
                inverse = np.linalg.inv(np.bincount(row * n + column, weight, n * n).reshape(n, n))
                return lambda b, transposed: b @ inverse if transposed == "T" else inverse @ b
            from scipy.sparse import csc_array, linalg

            # Diagonal pivots are stable for an M-matrix, and let the ordering keep the fill low.
            settings: dict[str, Any] = {"diag_pivot_thresh": 0, "options": {"SymmetricMode": True}}
            return linalg.splu(csc_array((weight, (row, column)), (n, n)), "COLAMD", **settings).solve
        except (np.linalg.LinAlgError, RuntimeError):
            raise _beyond_precision() from None

    def _matrix(self) -> tuple[Floats, Ints, Ints]:
        """The entries of I - gamma P. The diagonal is the sum of what leaves, since 1 - p would lose digits."""
        chain, states = self.chain, np.arange(self.chain.n_states)
        starts, entries = chain.entries(states)
        row, column = owners(starts), chain.next_state[entries]
        moves = np.where(row == column, 0.0, self.gamma * chain.probability[entries])
        diagonal = np.where(np.diff(starts), 1 - self.gamma, 1.0) + np.bincount(row, moves, len(states))
        return np.concatenate([diagonal, -moves]), np.concatenate([states, row]), np.concatenate([states, column])


def _beyond_precision() -> NoAnswerError:
    return NoAnswerError(
        "A policy's values are beyond double precision: its runs last too long, or its amounts are too large."
    )
