"""Policy evaluation: solves a Markov chain's linear system x = b + gamma P x by whichever means suits its size.

A small chain is inverted. A large one goes to a preconditioned Krylov method, and if that stalls to a sparse LU. One
with more digits, or in fractions, is eliminated. Iterative refinement then brings the residual down to rounding.
"""

from collections.abc import Callable
from functools import cached_property
from math import inf, log10, sqrt

import numpy as np
lazy from scipy.sparse import csc_array, linalg

from dpsolve.errors import NoAnswerError
from dpsolve.model.arrays import EPS, Floats, Ints, owners
from dpsolve.model.mdp import MDP
from dpsolve.model.tolerance import UNDERFLOW
from dpsolve.operators.advantage import advantage, discount
from dpsolve.solvers import tuning
from dpsolve.solvers.linalg.elimination import Elimination, fill_reducing_order
lazy from dpsolve.solvers.linalg.fraction_growth import spend_on_elimination
lazy from dpsolve.solvers.linalg.krylov import Krylov
lazy from dpsolve.solvers.linalg.ordering import bandwidth, flow_order

DENSE_STATES = 400  # up to here an inverse takes a few milliseconds and needs neither scipy nor numba
_STRIDE = 1e-9  # the most that one round of refinement asks of the iterative solver
_LEAST_PRODUCTS = 6  # allowed for each tenfold reduction, and once more to get going

# How much of the dropped fill the preconditioner lumps into its diagonal: all where that is stable, else most.
_LUMPINGS = (1.0, 0.9)


class PolicyEvaluator:
    """With gamma = 1 the chain must stop from every state.

    Pass the same `failures` for the chains of one model: a preconditioner that has failed twice is not tried again.
    """

    def __init__(self, chain: MDP, gamma: float, failures: list[float] | None = None) -> None:
        self.chain, self.gamma = chain, gamma
        self._failures = [] if failures is None else failures
        self._may_be_planar = chain.n_states <= tuning.MOST_FACTORED_STATES
        large = chain.n_states > DENSE_STATES and not chain.probability.dtype.hasobject
        self._lumpings = [lumping for lumping in _LUMPINGS if large and self._failures.count(lumping) < 2]

    def solve(self, b: Floats, guess: Floats | None = None, by_state: bool = False) -> Floats:
        """The solution, refined until only rounding is left of its residual: of the largest, or of each state's own."""
        if self.chain.probability.dtype.hasobject:
            return self._direct(b, "N")
        x, least, failures = np.zeros(len(b)) if guess is None else guess, inf, 0
        while True:
            residual, noise = advantage(self.chain, self.gamma, b, x)
            size, floor = np.abs(residual).max(), max(noise.max(), EPS * np.abs(x).max()) / 4
            failures += not size < least / 4
            if size <= noise.max() / 4 or failures > (2 if size > 16 * floor else 0):
                return self._refined_by_state(b, x) if by_state else x
            x, least = x + self.approximate(residual, np.clip(floor / size, _STRIDE, 0.05)), min(size, least)

    def _refined_by_state(self, b: Floats, x: Floats) -> Floats:
        """Each round leaves out the residuals that are only rounding, so it works on ever smaller values."""
        least = inf
        while True:
            residual, noise = advantage(self.chain, self.gamma, b, x)
            residual[np.abs(residual) <= noise + 2 * EPS * np.abs(x) + UNDERFLOW * 1e-22] = 0
            size = np.abs(residual).max()
            if not 0 < size < least / 4:
                return x
            x, least = x + self.approximate(residual, _STRIDE), size

    def approximate(self, b: Floats, reduction: float, transposed: bool = False) -> Floats:
        """A solution that leaves about this share of the residual; if `transposed`, of x = b + gamma x P."""
        if not b.any():
            return b.copy()
        side, reduction = sqrt(self.chain.n_states), max(reduction, EPS)
        if transposed and len(self._lumpings) > 1:  # full lumping keeps the row sums, which only helps the other system
            del self._lumpings[:-1]
            vars(self).pop("_krylov", None)
        while self._lumpings:
            last = self._lumpings[0] == _LUMPINGS[-1]
            # A chain that needs more than this of the last one diffuses in few dimensions, where fill is low.
            rate = _LEAST_PRODUCTS + last * (50 + side)
            products = min(rate * (1 - log10(reduction)), 300 + 4 * side)
            trial = tuning.TRIAL_PRODUCTS if reduction <= tuning.EXACT_REDUCTION else tuning.ROUGH_TRIAL_PRODUCTS
            on_trial = last and self._may_be_planar and trial < products
            with np.errstate(all="ignore"):
                solve = self._krylov.solve_transposed if transposed else self._krylov.solve
                x, reached = solve(b, reduction, int(trial if on_trial else products))
                if on_trial and not reached <= reduction and bandwidth(self.chain) > tuning.PLANAR_BANDWIDTH * side:
                    self._may_be_planar = False
                    x, reached = solve(b, reduction, int(products))
                is_solved = reached <= reduction and np.isfinite(x).all()
                if is_solved and (last or self._confirms(b, x, reduction)):
                    return x
            self._failures.append(self._lumpings.pop(0))
            del self._krylov
        with np.errstate(all="ignore"):
            x = self._direct(b, "T" if transposed else "N")
        if not (x.dtype.hasobject or np.isfinite(x).all()):
            raise _beyond_precision()
        return x

    def occupancy(self) -> Floats:
        """Roughly, the expected visits to each state when one run starts from every state."""
        return self._krylov.occupancy() if self._lumpings else self._direct(np.ones(self.chain.n_states), "T")

    def _confirms(self, b: Floats, x: Floats, reduction: float) -> bool:
        """Full lumping can leave tiny pivots, and then a small preconditioned residual says nothing of the true one."""
        if self._krylov.least_pivot_share > 1e-4:
            return True
        residual = np.abs(advantage(self.chain, self.gamma, b, x)[0]).max()
        return bool(residual <= np.clip(1000 * reduction, 1e-3, 1) * np.abs(b).max())

    @cached_property
    def _krylov(self) -> Krylov:
        return Krylov(self.chain, self.gamma, flow_order(self.chain), self._lumpings[0])

    @cached_property
    def _direct(self) -> Callable[[Floats, str], Floats]:
        if self.chain.probability.dtype.hasobject:
            order = fill_reducing_order(self.chain)
            if self.chain.is_exact:
                spend_on_elimination(self.chain, self.gamma, order)
            elimination = Elimination(self.chain, self.gamma, order)
            if elimination.is_singular:
                raise _beyond_precision()
            return lambda b, transposed: elimination.solve(b, transposed == "T")
        n, (weight, row, column) = self.chain.n_states, self._matrix()
        try:
            solve = (_inverse if n <= DENSE_STATES else _sparse_lu)(n, weight, row, column)
        except np.linalg.LinAlgError, RuntimeError:  # exactly singular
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
        diagonal = np.where(np.diff(starts), discount(self.gamma).rate, 1.0) + np.bincount(row, moves, len(states))
        return np.concatenate([diagonal, -moves]), np.concatenate([states, row]), np.concatenate([states, column])


def _inverse(n: int, weight: Floats, row: Ints, column: Ints) -> Callable[[Floats, str], Floats]:
    inverse = np.linalg.inv(np.bincount(row * n + column, weight, n * n).reshape(n, n))
    return lambda b, transposed: b @ inverse if transposed == "T" else inverse @ b


def _sparse_lu(n: int, weight: Floats, row: Ints, column: Ints) -> Callable[[Floats, str], Floats]:
    # Diagonal pivots are stable for an M-matrix, and leave the ordering free to keep the fill low.
    matrix = csc_array((weight, (row, column)), (n, n))
    options = {"SymmetricMode": True}
    return linalg.splu(
        matrix, "MMD_AT_PLUS_A", diag_pivot_thresh=0, relax=1, panel_size=tuning.LU_PANEL, options=options
    ).solve


def _beyond_precision() -> NoAnswerError:
    return NoAnswerError(
        "a policy's values are beyond double precision: its runs last for more than 1e14 steps, or its payoffs are "
        "huge. Add a small cost for each step, or use a gamma below 1."
    )
