"""The root of the algebraic Riccati equation that is the least cost, or the reason why none is.

Doubling answers most problems at once. Where it fails or cannot be trusted, the hidden states are left out, what
remains is checked for modes that cannot be controlled, and policy iteration solves it.
"""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from dpsolve.control import newton
from dpsolve.control.doubling import double
from dpsolve.control.modes import describe, is_stable, lasting, on_circle, split
from dpsolve.control.regulator import Curvature, Regulator, best_gain, finite, residual, symmetric
from dpsolve.control.unobservable import UNSEEN, Hidden, complement, hidden_from, observed, unreached
from dpsolve.errors import NoAnswerError
from dpsolve.model.arrays import Floats
from dpsolve.model.lqr import largest

CERTAIN = 1e-6  # the largest relative error of an answer
POLISHED = 2e-13  # a larger residual is worth a step of policy iteration
WELL_DAMPED = 14  # after more rounds of doubling than this, a small residual does not mean a small error


class Root(NamedTuple):
    P: Floats
    K: Floats
    curvature: Curvature
    residual: float
    iterations: int
    strategy: str
    damped: bool = True  # the discounted closed loop is known to fade
    change: float = 0.0  # the last of policy iteration

    @property
    def uncertainty(self) -> float:
        return max(self.change, 100 * self.residual)


class Reduction(NamedTuple):
    """The problem without its hidden states and free inputs: z = states x, and u = inputs v - hiding x."""

    regulator: Regulator
    states: Floats
    inputs: Floats
    hiding: Floats

    def whole_cost(self, P: Floats) -> Floats:
        return symmetric(self.states.T @ P @ self.states)

    def whole_gain(self, K: Floats) -> Floats:
        return self.inputs @ K @ self.states + self.hiding

    def reduced_gain(self, K: Floats) -> Floats:
        return np.linalg.pinv(self.inputs) @ (K - self.hiding) @ np.linalg.pinv(self.states)


def least_root(regulator: Regulator, gamma: float, stabilize: bool) -> Root:
    """`gamma` is already part of the regulator, and serves only to name its modes."""
    semidefinite = regulator.cost_is_semidefinite
    if not (semidefinite or stabilize or regulator.R.size == 0):
        raise NoAnswerError(
            "The cost is indefinite: some states and inputs cost less than 0, so letting the state grow may make it "
            "unbounded below. Add `stabilize: true` to ask for the least cost among stabilising laws."
        )
    if semidefinite and (root := _by_doubling(regulator)):
        return root
    reduction = reduce(regulator, gamma, stabilize)
    small = reduction.regulator
    P, K, steps, change = newton.refine(small, _first_gain(small))
    if stabilize and not semidefinite:
        _require_damped(small.A - small.B @ K, change)
    left_out = len(regulator.A) - len(small.A)
    strategy = "policy iteration" + (f", without {left_out} of the modes, which cost nothing" if left_out else "")
    root = _root(regulator, reduction.whole_cost(P), steps, strategy, reduction.whole_gain(K), change)
    return root._replace(damped=not left_out)


def reduce(regulator: Regulator, gamma: float, stabilize: bool) -> Reduction:
    """Leave out what costs nothing, and refuse a problem that has no answer."""
    hidden = hidden_from(regulator)
    _require_controllable(regulator, gamma, None if stabilize else hidden)
    seen, dropped = hidden.seen, hidden.states
    if stabilize:  # a hidden mode must be damped at a price, unless a free input reaches it
        steered = observed(hidden.loop.T, hidden.steering.T, UNSEEN + hidden.noise)
        _require_attained(complement(steered) @ hidden.loop @ complement(steered).T, hidden.noise, gamma)
        dropped = steered @ hidden.states
        seen = complement(dropped)
    if not len(dropped):
        seen = np.eye(len(regulator.A))
    to_z, from_z = seen * hidden.state_unit, (seen / hidden.state_unit).T
    from_v = (complement(hidden.free) / hidden.input_unit).T
    hiding = -hidden.feedback @ dropped.T @ dropped * hidden.state_unit / hidden.input_unit[:, None]
    return Reduction(regulator.restated(to_z, from_z, from_v), to_z, from_v, hiding)


def stabilising_tie(A: Floats, B: Floats, root: Root) -> Floats | None:
    """A gain as good as the root's under which A - BK is stable, or None. The smallest, if that will do."""
    loop, ties = A - B @ root.K, root.curvature.ties
    if is_stable(loop):
        return root.K
    with suppress(NoAnswerError):
        if ties.size:
            return root.K + ties @ newton.stabilising_gain(loop, B @ ties)
    return None


def _by_doubling(regulator: Regulator) -> Root | None:
    doubled = double(regulator)
    if doubled is None:
        return None
    # With no hidden states and no extended precision, the careful way would do no better.
    is_plain = doubled.trusted and doubled.rounds <= WELL_DAMPED
    if not (is_plain or (len(doubled.P) > newton.EXTENDED_STATES and regulator.cost_is_definite)):
        return None
    try:
        root = _root(regulator, doubled.P, doubled.rounds, "doubling")
        for leeway in (min(1, len(root.P) / (np.linalg.norm(regulator.A) ** 2 or 1)), 1):  # A'PA may dwarf P
            if root.residual <= POLISHED * leeway:
                break
            root = _root(regulator, newton.polish(regulator, root.P, root.K), root.iterations + 1, "doubling")
    except NoAnswerError:  # a semidefinite cost has a minimum, so it is doubling that failed
        return None
    sizes = root.P.diagonal()  # in unlike units, the residual says nothing of the small entries
    return root if root.residual <= 2 * POLISHED and sizes.min() >= 1e-5 * sizes.max() else None


def _root(
    regulator: Regulator, P: Floats, iterations: int, strategy: str, gain: Floats | None = None, change: float = 0.0
) -> Root:
    """An ill-conditioned P, once rounded, gives a worse gain than the one that was found with it."""
    K, curvature = best_gain(regulator, finite(P))
    error = residual(regulator, P, K, P)
    if gain is not None and error > POLISHED:
        gain = gain - curvature.ties @ (curvature.ties.T @ gain)
        error, K = min((error, K), (residual(regulator, P, gain, P), gain), key=lambda pair: pair[0])
    return Root(P, K, curvature, error, iterations, strategy, change=change)


def _first_gain(regulator: Regulator) -> Floats:
    """Doubling's gain if it stabilises, since it is then nearly right."""
    with suppress(NoAnswerError):
        if doubled := double(regulator):
            K = best_gain(regulator, doubled.P)[0]
            if is_stable(regulator.A - regulator.B @ K):
                return K
    return newton.stabilising_gain(regulator.A, regulator.B)


def _require_controllable(regulator: Regulator, gamma: float, excused: Hidden | None) -> None:
    """Refuse a lasting mode that no input moves, unless the cost never sees it."""
    dual = unreached(regulator.A, regulator.B)
    modes = np.linalg.eigvals(dual.loop)
    rows = split(dual.loop, modes, lasting(dual.loop, modes, dual.noise))[0].T @ dual.states
    units = excused.state_unit if excused else 1 / dual.state_unit
    rows = np.linalg.qr((rows / dual.state_unit / units).T).Q.T
    if excused:
        turn, overlaps, _ = np.linalg.svd(rows @ excused.states.T)
        rows = turn.T[(overlaps > 1e-8).sum() :] @ rows
    if not len(rows):
        return
    modes, vectors = np.linalg.eig((rows / units) @ regulator.A.T @ (rows * units).T)
    mode = describe(modes / gamma**0.5, vectors[:, abs(modes).argmax()] @ rows)
    fades = "does not die out" if gamma == 1 else "grows too fast for the discount (gamma |eigenvalue|² ≥ 1)"
    if not regulator.R.size:
        raise NoAnswerError(f"The cost of this law is infinite: under it {mode} {fades}, and the cost sees it.")
    if excused:
        raise NoAnswerError(f"The cost is infinite: {mode} cannot be controlled and {fades}, and the cost sees it.")
    raise NoAnswerError(f"No law stabilises the system: {mode} cannot be controlled and {fades}.")


def _require_attained(hidden_loop: Floats, noise: float, gamma: float) -> None:
    modes = np.linalg.eigvals(hidden_loop)
    if (marginal := on_circle(hidden_loop, modes, noise)).any():
        raise NoAnswerError(
            f"No stabilising law has the least cost: the cost does not see {describe(modes[marginal] / gamma**0.5)}, "
            "which is on the edge of stability, so damping it more slowly is always cheaper and the minimum is not "
            "attained. Give that mode a weight in Q, or drop `stabilize`."
        )


def _require_damped(loop: Floats, change: float) -> None:
    """With an indefinite cost, policy iteration leaves the stabilising laws, or nears their edge, if none is best."""
    if change > CERTAIN or largest(np.linalg.eigvals(loop)) > 1 - 1e-7:
        raise NoAnswerError(
            "The cost has no minimum among stabilising laws: it is unbounded below, or falls as the law nears "
            "instability. No stabilising root of the Riccati equation makes R + gamma B'PB positive semidefinite."
        )
