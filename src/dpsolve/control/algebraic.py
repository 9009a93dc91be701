"""The algebraic Riccati equation, discrete (DARE) or continuous (CARE): the root that is the least cost.

    DARE:   P = Q + A'PA - (A'PB + N)(R + B'PB)⁺(B'PA + N')
    CARE:   0 = Q + A'P + PA - (PB + N)R⁺(B'P + N')

Doubling answers most problems at once. Where it fails or cannot be trusted, the unobservable subspace is left out,
what remains is checked for uncontrollable modes, and Newton's method solves it.
"""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from dpsolve.control import newton
from dpsolve.control.doubling import Doubled, double
from dpsolve.control.modes import Mode
from dpsolve.control.regulator import Hessian, Regulator, best_gain, finite, norm, residual, symmetric
from dpsolve.control.unobservable import (
    WEAKEST_COUPLING,
    Unobservable,
    complement,
    observable_subspace,
    uncontrollable_subspace,
    unobservable_subspace,
)
from dpsolve.errors import InputError, NoAnswerError
from dpsolve.model.arrays import Floats
from dpsolve.model.lqr import growth, is_semidefinite, is_stable, is_zero, largest
from dpsolve.model.semidefinite import rounding_hint, without_rounding_error

ACCEPTED_ERROR = 1e-6  # the largest relative error of an answer
SMALL_RESIDUAL = 2e-13  # a larger one is worth a step of Newton's method
# Doubling loses about 2^k times the rounding in k doublings. Up to these many, that is under 1e-10 and 1e-6 of P.
FEW_DOUBLINGS, MOST_TRUSTED_DOUBLINGS = 20, 32
LARGE = 40  # states, above which Newton's method takes many times as long as doubling


class UncontrollableModeError(NoAnswerError):
    """A mode that does not decay and that no input moves. The regulator and the filter each word it their way."""

    def __init__(self, mode: Mode) -> None:
        super().__init__("A mode that does not die out cannot be controlled.")
        self.mode = mode


class MarginalModeError(NoAnswerError):
    """An unobservable mode on the stability boundary, which leaves the equation without a stabilising root."""

    def __init__(self, mode: Mode) -> None:
        super().__init__("The cost does not see a mode that is on the edge of stability.")
        self.mode = mode


class Root(NamedTuple):
    P: Floats
    K: Floats
    hessian: Hessian
    residual: float
    iterations: int
    strategy: str
    stabilises: bool = True  # A - BK is known to be stable
    error: float = 0.0  # an estimate, relative to P

    def failure(self, name: str = "P") -> str:
        """Why the root cannot be reported, if it cannot."""
        if self.error <= ACCEPTED_ERROR:
            return ""
        return (
            f"The Riccati equation is too ill-conditioned to solve in floating point: {name} is uncertain by about "
            f"{self.error:.0e} of its size."
        )


class Reduction(NamedTuple):
    """The problem without its unobservable states and free inputs: z = states x, and u = inputs v - nulling x."""

    regulator: Regulator
    states: Floats
    inputs: Floats
    nulling: Floats

    def whole_cost(self, P: Floats) -> Floats:
        return symmetric(self.states.T @ P @ self.states)

    def whole_gain(self, K: Floats) -> Floats:
        return self.inputs @ K @ self.states + self.nulling

    def reduced_gain(self, K: Floats) -> Floats:
        return np.linalg.pinv(self.inputs) @ (K - self.nulling) @ np.linalg.pinv(self.states)


def least_root(regulator: Regulator, stabilize: bool) -> Root:
    """The least cost over all gains, or with `stabilize` over those that make A - BK stable."""
    semidefinite = regulator.cost_is_semidefinite
    if not (semidefinite or stabilize or regulator.R.size == 0):
        return least_root(_without_rounding_error(regulator), stabilize)
    doubled = double(regulator) if semidefinite else None
    if doubled and doubled.doublings <= (MOST_TRUSTED_DOUBLINGS if len(doubled.P) > LARGE else FEW_DOUBLINGS):
        with suppress(NoAnswerError):  # a semidefinite cost has a minimum, so it is doubling that failed
            if root := _from_doubling(regulator, doubled):
                return root
    reduction = reduce(regulator, stabilize)
    small = reduction.regulator
    refined = newton.refine(small, _first_gain(small))
    if stabilize and not semidefinite:
        _require_stable(small, refined.K, refined.error)
    whole = refined._replace(P=reduction.whole_cost(refined.P), K=reduction.whole_gain(refined.K))
    return _from_newton(regulator, whole, left_out=len(regulator.A) - len(small.A))


def reduce(regulator: Regulator, stabilize: bool) -> Reduction:
    """Leave out what costs nothing, and refuse a problem that has no answer."""
    unobservable = unobservable_subspace(regulator)
    _require_stabilisable(regulator, None if stabilize else unobservable)
    kept, dropped = unobservable.observable, unobservable.states
    if stabilize:  # an unobservable mode must be stabilised at a price, unless a free input reaches it
        steered = observable_subspace(
            unobservable.loop.T, unobservable.steering.T, WEAKEST_COUPLING + unobservable.noise
        )
        spectrum = unobservable.spectrum(complement(steered), regulator.continuous)
        if (marginal := spectrum.marginal()).any():
            raise MarginalModeError(Mode.least_stable(spectrum.eigenvalues[marginal], regulator.continuous))
        dropped = steered @ unobservable.states
        kept = complement(dropped)
    if not len(dropped):
        kept = np.eye(len(regulator.A))
    state_unit, input_unit = unobservable.state_unit, unobservable.input_unit
    to_z, from_z = kept * state_unit, (kept / state_unit).T
    from_v = (complement(unobservable.free) / input_unit).T
    nulling = -unobservable.feedback @ dropped.T @ dropped * state_unit / input_unit[:, None]
    return Reduction(regulator.transformed(to_z, from_z, from_v), to_z, from_v, nulling)


def _without_rounding_error(regulator: Regulator) -> Regulator:
    """For an indefinite cost: the semidefinite one that it is within single precision of, or else a refusal."""
    weights, n = without_rounding_error(regulator.weights), len(regulator.A)
    nearest = regulator._replace(Q=weights[:n, :n], R=weights[n:, n:], N=weights[:n, n:])
    if nearest.cost_is_semidefinite:
        return nearest
    name, matrix = ("Q", nearest.Q) if is_zero(nearest.N) and is_semidefinite(nearest.R) else ("the cost", weights)
    if hint := rounding_hint(matrix):
        raise InputError(
            f"{name} is slightly indefinite: it has the eigenvalue {np.linalg.eigvalsh(matrix)[0]:.2g}", hint
        )
    raise NoAnswerError(
        "The cost is indefinite: some states and inputs cost less than 0, so letting the state grow may make it "
        "unbounded below. Add `stabilize: true` to ask for the least cost among stabilising gains."
    )


def _from_doubling(regulator: Regulator, doubled: Doubled) -> Root | None:
    """Doubling's root, corrected as far as its residual asks; None if it may be the wrong root."""
    P, doublings, trusted = doubled
    if not (trusted or regulator.cost_is_definite):
        return None
    root = _root(regulator, P, doublings, "doubling")
    leeway = 1 if regulator.continuous else min(1, len(P) / (norm(regulator.A) ** 2 or 1))  # A'PA may dwarf P
    for wanted in (leeway * SMALL_RESIDUAL, 2 * SMALL_RESIDUAL):
        if root.residual <= wanted:
            break
        root = _root(regulator, newton.polish(regulator, root.P, root.K), root.iterations + 1, "doubling")
    if root.residual <= 2 * SMALL_RESIDUAL and _small_entries_are_accurate(regulator, root):
        return root
    if trusted and (refined := newton.refine(regulator, root.K)).error < 1e-11:
        return _from_newton(regulator, refined, left_out=0)
    return None


def _from_newton(regulator: Regulator, refined: newton.Refined, left_out: int) -> Root:
    strategy = "policy iteration" + (f", without {left_out} of the modes, which cost nothing" if left_out else "")
    root = _root(regulator, refined.P, refined.steps, strategy)
    if root.residual > SMALL_RESIDUAL:  # an ill-conditioned P, once rounded, gives a worse gain than Newton's own
        K = refined.K - root.hessian.ties @ (root.hessian.ties.T @ refined.K)
        error = residual(regulator, root.P, K, root.P)
        if error < root.residual or regulator.continuous:
            root = root._replace(K=K, residual=error)
    return root._replace(stabilises=not left_out, error=max(refined.error, 100 * _excess_residual(regulator, root)))


def _small_entries_are_accurate(regulator: Regulator, root: Root) -> bool:
    """In unlike units the residual says nothing of them, so it is taken again in units that make P's diagonal 1."""
    sizes = root.P.diagonal()
    if sizes.min() >= 1e-5 * sizes.max():
        return True
    if sizes.min() <= 0:
        return False
    unit = np.sqrt(sizes)
    balanced = regulator.transformed(np.diag(unit), np.diag(1 / unit), np.eye(len(root.K)))
    P = root.P / unit / unit[:, None]
    return residual(balanced, P, root.K / unit, P) <= SMALL_RESIDUAL


def _root(regulator: Regulator, P: Floats, iterations: int, strategy: str) -> Root:
    K, hessian = best_gain(regulator, finite(P))
    return Root(P, K, hessian, residual(regulator, P, K, P), iterations, strategy)


def _excess_residual(regulator: Regulator, root: Root) -> float:
    """In a stiff CARE, PA and PB cancel, so merely rounding P leaves a residual that says nothing of its error."""
    if not regulator.continuous:
        return root.residual
    A, B, Q, _, N, _ = regulator
    P, K = root.P, root.K
    terms = max(largest(Q), largest(P @ A), largest((P @ B + N) @ K))
    products = largest(abs(P) @ (abs(A) + abs(B) @ abs(K)))
    return root.residual * terms / products if products > terms else root.residual


def _first_gain(regulator: Regulator) -> Floats:
    """Doubling's gain if it stabilises, since it is then nearly right."""
    with suppress(NoAnswerError):
        if len(regulator.A) and (doubled := double(regulator)):
            K = best_gain(regulator, doubled.P)[0]
            if is_stable(regulator.A - regulator.B @ K, regulator.continuous):
                return K
    return newton.stabilising_gain(regulator.A, regulator.B, regulator.continuous)


def _require_stabilisable(regulator: Regulator, excused: Unobservable | None) -> None:
    """Refuse an uncontrollable mode that does not decay, unless it lies in the subspace that is excused."""
    dual = uncontrollable_subspace(regulator.A, regulator.B, regulator.continuous)
    rows = dual.spectrum(np.eye(len(dual.loop)), regulator.continuous).persistent_subspace()[0].T @ dual.states
    units = excused.state_unit if excused else 1 / dual.state_unit
    rows = np.linalg.qr((rows / dual.state_unit / units).T).Q.T
    if excused:
        turn, overlaps, _ = np.linalg.svd(rows @ excused.states.T)
        rows = turn.T[(overlaps > 1e-8).sum() :] @ rows
    if len(rows):
        eigenvalues, vectors = np.linalg.eig((rows / units) @ regulator.A.T @ (rows * units).T)
        raise UncontrollableModeError(Mode.least_stable(eigenvalues, regulator.continuous, vectors.T @ rows))


def _require_stable(regulator: Regulator, K: Floats, change: float) -> None:
    """With an indefinite cost and no best gain, policy iteration leaves the stabilising gains or nears their edge."""
    eigenvalues = np.linalg.eigvals(regulator.A - regulator.B @ K)
    margin = 1e-7 * (abs(eigenvalues) if regulator.continuous else 1)
    if change > ACCEPTED_ERROR or (growth(eigenvalues, regulator.continuous) > -margin).any():
        raise NoAnswerError(
            "The cost has no minimum among stabilising gains: it is unbounded below, or falls as the closed loop "
            "nears instability. No stabilising root of the Riccati equation is a minimum."
        )
