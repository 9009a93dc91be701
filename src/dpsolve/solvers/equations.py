"""The linear equations of a chain, x = b + gamma P x, solved by whichever means suits their size."""

from collections.abc import Callable
from functools import cached_property
from math import inf, log10, sqrt
from typing import Any, NamedTuple

import numpy as np

from dpsolve.errors import NoAnswerError
from dpsolve.model.arrays import EPS, Floats, Ints, owners
from dpsolve.model.mdp import MDP
from dpsolve.solvers.bellman import advantage
from dpsolve.solvers.krylov import Krylov
from dpsolve.solvers.orders import flow_order

DENSE_STATES = 400  # up to here an inverse takes a few milliseconds and needs neither scipy nor numba
_STRIDE = 1e-9  # the most that one round of refinement asks of the iterative solver
_GOOD_RATE = 6  # products for each tenfold reduction, at which no other preconditioner is tried
_TRIAL = 40  # products


class Recipe(NamedTuple):
    by_flow: bool  # or else the best states first
    lumping: float


class Experience:
    """How each preconditioner has done on this model's chains. None suits all, and only trying tells."""

    def __init__(self) -> None:
        self.rates: dict[Recipe, float | None] = dict.fromkeys(
            [Recipe(True, 0.9), Recipe(False, 1.0), Recipe(True, 1.0)]
        )

    def choice(self) -> Recipe | None:
        tried = {recipe: rate for recipe, rate in self.rates.items() if rate is not None}
        best = min(tried, key=tried.__getitem__, default=None)
        untried = (recipe for recipe in self.rates if recipe not in tried)
        return best if best and tried[best] <= _GOOD_RATE else next(untried, best)


class Equations:
    """With gamma = 1 the chain must stop from every state. `values` need only rank the states roughly."""

    def __init__(
        self, chain: MDP, gamma: float, values: Floats | None = None, experience: Experience | None = None
    ) -> None:
        self.chain, self.gamma, self._values = chain, gamma, values
        self._experience = experience or Experience()
        self._built: tuple[Recipe, Krylov] | None = None

    def solve(self, b: Floats, guess: Floats | None = None) -> Floats:
        """The solution, refined until rounding is all that is left of its residual."""
        x, least, failures = np.zeros(len(b)) if guess is None else guess, inf, 0
        while True:
            residual, noise = advantage(self.chain, self.gamma, b, x)
            size, floor = np.abs(residual).max(), max(noise.max(), EPS * np.abs(x).max()) / 4
            failures += not size < least / 4
            if size <= noise.max() / 4 or failures > (2 if size > 16 * floor else 0):
                return x
            x, least = x + self.approximate(residual, np.clip(floor / size, _STRIDE, 0.05)), min(size, least)

    def approximate(self, b: Floats, reduction: float) -> Floats:
        """A solution that leaves about this share of the residual."""
        rates, decades = self._experience.rates, -log10(reduction)
        while self.chain.n_states > DENSE_STATES and (recipe := self._experience.choice()):
            on_trial = rates[recipe] is None
            # Beyond this many products the chain is like a plane or a line, where a factorisation is cheap.
            most = _TRIAL + int(decades * (_GOOD_RATE if on_trial else _TRIAL + sqrt(self.chain.n_states)))
            with np.errstate(all="ignore"):
                x, reached, products = self._krylov(recipe).solve(b, reduction, most)
            if products:
                rates[recipe] = products / -log10(max(reached, EPS)) if reached < 1 else inf
            if reached <= reduction and np.isfinite(x).all():
                return x
            if not on_trial:
                del rates[recipe]
        with np.errstate(all="ignore"):
            x = self._direct(b, "N")
        if not np.isfinite(x).all():
            raise _beyond_precision()
        return x

    def occupancy(self) -> Floats:
        """Roughly, the expected visits to each state when one run starts from every state."""
        if self.chain.n_states > DENSE_STATES:
            return self._krylov(Recipe(True, 1.0)).occupancy()
        return self._direct(np.ones(self.chain.n_states), "T")

    def _krylov(self, recipe: Recipe) -> Krylov:
        if not self._built or self._built[0] != recipe:
            self._built = None  # free the old one first
            ranks = np.arange(self.chain.n_states) if self._values is None else self._values
            order = flow_order(self.chain) if recipe.by_flow else np.argsort(-ranks).astype(np.int32)
            self._built = recipe, Krylov(self.chain, self.gamma, order, recipe.lumping)
        return self._built[1]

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
