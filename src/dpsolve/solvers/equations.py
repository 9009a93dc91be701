"""The linear equations of a chain, x = b + gamma P x, solved by whichever means suits their size."""

from collections.abc import Callable
from functools import cached_property
from math import inf, log10, sqrt
from typing import NamedTuple

import numpy as np

from dpsolve.errors import NoAnswerError
from dpsolve.model.arrays import EPS, Floats, Ints, owners
from dpsolve.model.mdp import MDP
from dpsolve.solvers.bellman import advantage
from dpsolve.solvers.krylov import Attempt, Krylov
from dpsolve.solvers.orders import flow_order

DENSE_STATES = 400  # up to here an inverse takes a few milliseconds and needs neither scipy nor numba
_STRIDE = 1e-9  # the most that one round of refinement asks of the iterative solver
_GOOD_RATE = 6  # products for each tenfold reduction, at which no other preconditioner is tried
_TRIAL = 24  # products


class Recipe(NamedTuple):
    by_flow: bool  # or else the best states first
    lumping: float


class Experience:
    """How each preconditioner has done on this model's chains. None suits all, and only trying tells."""

    def __init__(self) -> None:
        self.recipes = [Recipe(True, 0.9), Recipe(False, 1.0), Recipe(True, 1.0)]
        self.rates: dict[Recipe, float] = {}  # products for each tenfold reduction
        self._credit, self._price = 0, 2 * _TRIAL

    def choice(self) -> Recipe | None:
        best = min(self.rates, key=self.rates.__getitem__, default=None)
        untried = (recipe for recipe in self.recipes if recipe not in self.rates)
        return best if best and self.rates[best] <= _GOOD_RATE else next(untried, best)

    def record(self, recipe: Recipe, attempt: Attempt, enough: bool) -> None:
        seasoned = recipe in self.rates
        self.rates[recipe] = attempt.products / -log10(max(attempt.reduction, EPS)) if attempt.reduction < 1 else inf
        self._credit += attempt.products * seasoned
        if seasoned and not enough:
            self.recipes.remove(recipe)
            del self.rates[recipe]
        elif self._credit > self._price:  # the chains change with the policy, so the others get another turn
            self.rates, self._credit, self._price = {recipe: self.rates[recipe]}, 0, 4 * self._price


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
        if not b.any():
            return b.copy()
        while self.chain.n_states > DENSE_STATES and (recipe := self._experience.choice()):
            # Needing more than the full allowance, a chain is like a plane or a line, where a factorisation is cheap.
            rate = _TRIAL + sqrt(self.chain.n_states) if recipe in self._experience.rates else _GOOD_RATE
            with np.errstate(all="ignore"):
                attempt = self._krylov(recipe).solve(b, reduction, _TRIAL - int(rate * log10(reduction)))
                if not np.isfinite(attempt.x).all() or (recipe.lumping == 1 and self._misleads(b, attempt)):
                    attempt = attempt._replace(reduction=inf)
            self._experience.record(recipe, attempt, attempt.reduction <= reduction)
            if attempt.reduction <= reduction:
                return attempt.x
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

    def _misleads(self, b: Floats, attempt: Attempt) -> bool:
        """Full lumping can leave tiny pivots, and then a small preconditioned residual says nothing of the true one."""
        residual = np.abs(advantage(self.chain, self.gamma, b, attempt.x)[0]).max()
        return not residual <= np.clip(1000 * attempt.reduction, 1e-3, 1) * np.abs(b).max()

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
            solve = (_inverse if n <= DENSE_STATES else _sparse_lu)(n, weight, row, column)
        except (np.linalg.LinAlgError, RuntimeError):  # exactly singular
            raise _beyond_precision() from None
        if self.gamma == 1:
            moves = solve(weight[:n], "N")  # the expected number before stopping, which is the condition number
            if not 0 < moves.min() <= moves.max() < 0.1 / EPS:
                raise _beyond_precision()
        return solve

    def _matrix(self) -> tuple[Floats, Ints, Ints]:
        """The entries of I - gamma P. The diagonal is the sum of what leaves, since 1 - p would lose digits."""
        chain, states = self.chain, np.arange(self.chain.n_states)
        starts, entries = chain.entries(states)
        row, column = owners(starts), chain.next_state[entries]
        moves = np.where(row == column, 0.0, self.gamma * chain.probability[entries])
        diagonal = np.where(np.diff(starts), 1 - self.gamma, 1.0) + np.bincount(row, moves, len(states))
        return np.concatenate([diagonal, -moves]), np.concatenate([states, row]), np.concatenate([states, column])


def _inverse(n: int, weight: Floats, row: Ints, column: Ints) -> Callable[[Floats, str], Floats]:
    inverse = np.linalg.inv(np.bincount(row * n + column, weight, n * n).reshape(n, n))
    return lambda b, transposed: b @ inverse if transposed == "T" else inverse @ b


def _sparse_lu(n: int, weight: Floats, row: Ints, column: Ints) -> Callable[[Floats, str], Floats]:
    from scipy.sparse import csc_array, linalg

    # Diagonal pivots are stable for an M-matrix, and leave the ordering free to keep the fill low.
    matrix = csc_array((weight, (row, column)), (n, n))
    return linalg.splu(matrix, "COLAMD", diag_pivot_thresh=0, options={"SymmetricMode": True}).solve


def _beyond_precision() -> NoAnswerError:
    return NoAnswerError(
        "a policy's values are beyond double precision: its runs last for more than 1e14 steps, or its amounts are "
        "huge. Add a small cost for each step, or use a gamma below 1."
    )
