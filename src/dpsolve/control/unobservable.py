"""The unobservable subspace: the states from which the system can move for ever at no cost.

Where some inputs are free, it is the weakly unobservable subspace (Silverman, 1976). Rounding makes such a state look
slightly costly, and if it is unstable the Riccati recursion then pays to stabilise it and ends at the wrong root. So
the subspace is found first, by the orthogonal staircase algorithm (Van Dooren, 1981), and left out. Ranks are judged
in units in which the cost sees every state about equally, so the user's units do not matter.
"""

from typing import NamedTuple

import numpy as np

from dpsolve.control.modes import Spectrum, invariant_subspace, time_scale
from dpsolve.control.regulator import Regulator, diagonal_roots
from dpsolve.model.arrays import EPS, Floats
from dpsolve.model.lqr import ROUNDING, cleaned, fastest_rate, growth, is_semidefinite, largest

WEAKEST_COUPLING = 2e-12  # a coupling this weak is taken for rounding


class Unobservable(NamedTuple):
    """Orthonormal bases, as rows, in the units `state_unit * x` and `input_unit * u`."""

    state_unit: Floats
    input_unit: Floats
    observable: Floats  # complements `states`
    states: Floats
    feedback: Floats  # u = feedback x keeps a state in the subspace, at no cost
    free: Floats  # inputs that cost nothing and move the state only within the subspace
    loop: Floats  # the dynamics within the subspace under the feedback, divided by `rate`
    steering: Floats  # and how the free inputs enter them
    noise: float  # about how wrong `loop` may be
    rate: float  # of the whole system in continuous time, and otherwise 1

    def spectrum(self, basis: Floats, continuous: bool) -> Spectrum:
        """Of the dynamics in the part of the subspace that these orthonormal rows span."""
        return Spectrum(basis @ self.loop @ basis.T * self.rate, continuous, self.noise, self.rate)

    @property
    def projector(self) -> Floats:
        """Drops the unobservable part of a state, in the user's units."""
        return cleaned(self.observable.T @ self.observable, 1) * self.state_unit / self.state_unit[:, None]


def unobservable_subspace(regulator: Regulator, *further: Floats) -> Unobservable:
    """What the cost cannot see, nor any of the further quadratic forms in x, or in x and u."""
    forms = [np.pad(form, (0, sum(regulator.B.shape) - len(form))) for form in (regulator.weights, *further)]
    # Where a semidefinite form has no weight on the diagonal, the rest of the row and column is rounding.
    for index, form in enumerate(forms):
        if regulator.cost_is_semidefinite if index == 0 else is_semidefinite(form):
            form *= np.outer(form.diagonal() > 0, form.diagonal() > 0)
    sizes = [np.where(form.diagonal(), diagonal_roots(form), np.sqrt(abs(form).max(axis=0))) for form in forms]
    return _find(regulator.A, regulator.B, np.vstack(forms), np.max(sizes, axis=0), regulator.continuous)


def uncontrollable_subspace(A: Floats, B: Floats, continuous: bool) -> Unobservable:
    """The combinations of states that no input ever moves: by duality, what is unobservable from B' under A'."""
    lengths = abs(B).max(axis=0)
    rows = B.T[lengths > 0] / lengths[lengths > 0, None]
    return _find(A.T, B[:, :0], rows, abs(rows).max(axis=0, initial=0), continuous)


def _find(A: Floats, B: Floats, rows: Floats, sizes: Floats, continuous: bool) -> Unobservable:
    """Where some input keeps `rows` (x, u) = 0 for ever. `sizes` is about how much the rows see of x and u."""
    n, rate = len(A), time_scale(A, continuous)
    dynamics = np.hstack([A, B]) / rate
    units = _balancing_units(dynamics, sizes)
    A, B = np.hsplit(units[:n, None] * dynamics / units, [n])
    rows = rows[rows.any(axis=1)] / units
    rows = rows / abs(rows).max(axis=1, keepdims=True)
    _, strengths, rows = np.linalg.svd(rows / np.linalg.norm(rows, axis=1, keepdims=True), full_matrices=False)
    strengths = strengths[strengths > 4 * ROUNDING * largest(strengths)]
    rows = rows[: len(strengths)]
    tolerance = float(np.clip(100 * EPS * largest(strengths) / strengths.min(initial=1), WEAKEST_COUPLING, 1e-8))

    seen, feedback, charged = staircase(A, B, rows, tolerance)
    loop = A + B @ feedback
    if len(seen) > len(rows) - len(charged):
        outputs = (rows[:, :n] + rows[:, n:] @ feedback) @ seen.T
        seen = _without_missed_modes(seen @ loop @ seen.T, outputs, tolerance, continuous) @ seen
    seen = cleaned(seen, 1)
    states, free = complement(seen), complement(charged)
    leak = largest(seen @ loop @ states.T) + largest((rows[:, :n] + rows[:, n:] @ feedback) @ states.T)
    motion = states @ loop @ states.T, states @ B @ free.T
    return Unobservable(units[:n], units[n:], seen, states, feedback, free, *motion, min(1e3 * leak, 1e-8), rate)


def staircase(A: Floats, B: Floats, rows: Floats, tolerance: float = WEAKEST_COUPLING) -> tuple[Floats, Floats, Floats]:
    """The observable states, the feedback that keeps the rest unobservable, and the inputs which that fixes.

    Each row must vanish. One that involves u fixes u; one that does not must vanish after the dynamics too.
    """
    n, m = B.shape
    dynamics, size = np.hstack([A, B]), 1.0
    seen, pivots = np.zeros((0, n)), np.zeros((0, n + m))
    while len(rows):
        size = max(size, largest(rows) * max(1, largest(pivots)))
        rows = rows - rows[:, n:] @ pivots[:, n:].T @ pivots
        turn, strengths, _ = np.linalg.svd(rows[:, n:])
        rows, count = turn.T @ rows, int((strengths > tolerance * size).sum())
        pivots = np.vstack([pivots, rows[:count] / strengths[:count, None]])
        fresh = rows[count:, :n]
        for _ in range(2):  # once is not orthogonal enough
            fresh = fresh - fresh @ seen.T @ seen
        _, strengths, fresh = np.linalg.svd(fresh, full_matrices=False)
        fresh = fresh[strengths > tolerance * size][: n - len(seen)]
        fresh = fresh - fresh @ seen.T @ seen  # scaling up a weak direction scales up its rounding too
        seen, rows = np.vstack([seen, fresh]), fresh @ dynamics
    return seen, -pivots[:, n:].T @ pivots[:, :n], pivots[:, n:]


def observable_subspace(A: Floats, C: Floats, tolerance: float = WEAKEST_COUPLING) -> Floats:
    """The rows of C, CA, CA², ... made orthonormal. C is of size 1, or else rounding."""
    return staircase(A, np.zeros((len(A), 0)), C, tolerance)[0]


def complement(rows: Floats) -> Floats:
    return cleaned(np.linalg.qr(rows.T, mode="complete").Q.T[len(rows) :], 1)


def _without_missed_modes(A: Floats, C: Floats, tolerance: float, continuous: bool) -> Floats:
    """Rounding grows along a long staircase until an unobservable mode shows. Its eigenvector still tells."""
    eigenvalues, vectors = np.linalg.eig(A)
    suspect = (growth(eigenvalues, continuous) > -0.01) & (np.linalg.norm(C @ vectors, axis=0) < 1e-7)
    basis = invariant_subspace(A, eigenvalues, suspect)[0]
    missed = complement(observable_subspace(basis.T @ A @ basis, C @ basis, 10 * tolerance))
    return complement(missed @ basis.T)


def _balancing_units(dynamics: Floats, sizes: Floats) -> Floats:
    """Powers of 2: how much the cost sees of each state and input, now or later; if never, how little it moves."""
    n = len(dynamics)
    links = np.zeros((len(sizes), len(sizes)))
    links[:n] = abs(dynamics) / max(1, fastest_rate(dynamics[:, :n]))
    seen = _heaviest_paths(sizes, links)
    moved = _heaviest_paths(np.where(seen > 0, 1 / seen, np.arange(len(sizes)) >= n), links.T)
    units = np.where(seen > 0, seen, np.where(moved > 0, 1 / moved, 1))
    return 2 ** np.round(np.log2(units).clip(-200, 200))


def _heaviest_paths(sizes: Floats, links: Floats) -> Floats:
    """For each node, the largest product of a size and the links along a path from it."""
    grown = sizes > 0
    while grown.any():
        reached = (sizes[grown, None] * links[grown]).max(axis=0)
        grown = reached > 2 * sizes
        sizes = np.where(grown, reached, sizes)
    return sizes
