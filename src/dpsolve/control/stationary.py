"""The answer for an infinite horizon: the Riccati root, then the linear and constant terms that go with it.

With F = A - BK, the state measured from the target, and in continuous time the discount rate ρ = -log(gamma),

    discrete time:     p = q - K'r + gamma F'(Pc + p),    k = H⁺(r + gamma B'(Pc + p))
    continuous time:   ρp = q - K'r + Pc + F'p,           k = H⁺(r + B'p)

Each step, or unit of time, adds the same cost to the constant: discounted it sums, and undiscounted it is the average
cost. By the separation principle a Kalman filter changes only that cost.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import numpy as np

from dpsolve.control import newton
from dpsolve.control.algebraic import MarginalModeError, Root, UncontrollableModeError, least_root
from dpsolve.control.lyapunov import solve_lyapunov
from dpsolve.control.modes import Mode, Spectrum, time_scale
from dpsolve.control.regulator import Regulator, finite
from dpsolve.errors import NoAnswerError
from dpsolve.model.arrays import Floats
from dpsolve.model.lqr import (
    ROUNDING,
    Feedback,
    KalmanFilter,
    LQRProblem,
    LQRSolution,
    Quadratic,
    Step,
    cleaned,
    is_stable,
    is_zero,
    largest,
)


def solve(problem: LQRProblem, method: str, kalman: KalmanFilter | None) -> LQRSolution:
    step, gamma = problem.stage(0), problem.criterion.gamma
    regulator = Regulator.of(step, gamma)
    with modes_named(problem):
        root = least_root(regulator, problem.stabilize)
    failure = root.failure()
    if problem.stabilize and not failure and not (root.stabilises and gamma == 1):
        root, failure = _stabilised(problem, regulator, root)
    value, feedback, average = _value_and_feedback(problem, root, kalman)
    solution = LQRSolution(
        *(problem, method, not failure, root.iterations, *value, *feedback, root.residual, average),
        strategy=root.strategy,
        kalman=kalman,
        gain_error=ROUNDING if root.stabilises else 1e-10,  # that of the unobservable subspace
    )
    if failure:
        raise NoAnswerError(failure, solution)
    return solution


@contextmanager
def modes_named(problem: LQRProblem) -> Iterator[None]:
    """Words the modes that leave the problem without an answer."""
    gamma = problem.criterion.gamma
    try:
        yield
    except UncontrollableModeError as failure:
        mode = failure.mode.describe(problem, gamma)
        test = "2 Re(eigenvalue) ≥ -log(gamma)" if problem.continuous else "gamma |eigenvalue|² ≥ 1"
        persists = "does not die out" if gamma == 1 else f"grows too fast for the discount ({test})"
        if not problem.size[1]:
            reason = f"The cost of this gain is infinite: under it {mode} {persists}, and the cost sees it."
        elif problem.stabilize:
            reason = f"No gain stabilises the system: {mode} cannot be controlled and {persists}."
        else:
            reason = f"The cost is infinite: {mode} cannot be controlled and {persists}, and the cost sees it."
        raise NoAnswerError(reason) from None
    except MarginalModeError as failure:
        raise NoAnswerError(
            f"No stabilising gain has the least cost: the cost does not see {failure.mode.describe(problem, gamma)}, "
            "which is on the edge of stability, so damping it more slowly is always cheaper and the minimum is not "
            "attained. Give that mode a weight in Q, or drop `stabilize`."
        ) from None


def stabilising_tie(regulator: Regulator, root: Root) -> Floats | None:
    """A gain as good as the root's that stabilises this system, or None. The smallest, if that will do."""
    loop, ties = regulator.A - regulator.B @ root.K, root.hessian.ties
    if is_stable(loop, regulator.continuous):
        return root.K
    with suppress(NoAnswerError):
        if ties.size:
            return root.K + ties @ newton.stabilising_gain(loop, regulator.B @ ties, regulator.continuous)
    return None


def _stabilised(problem: LQRProblem, discounted: Regulator, root: Root) -> tuple[Root, str]:
    """The root with a gain that stabilises A - BK itself, or else why there is none.

    With a discount, modes may stay on the stability boundary, as a constant state does; with an indefinite cost it is
    enough that the discounted system is stable, which is all that such a cost needs to have a minimum.
    """
    step, gamma = problem.stage(0), problem.criterion.gamma
    if (K := stabilising_tie(Regulator.of(step), root)) is not None:
        return root._replace(K=K, stabilises=True), ""
    # A slight discount lets ties stabilise all but the modes on the boundary.
    slight = max(gamma, math.exp(-1e-4 * min(1, time_scale(step.A, step.continuous))))
    for system in (Regulator.of(step, slight), discounted):
        K = stabilising_tie(system, root)
        if K is not None and not (discounted.cost_is_semidefinite and _grows(step, K)):
            return root._replace(K=K, stabilises=True), ""
    mode = Mode.least_stable(np.linalg.eigvals(step.A - step.B @ root.K), step.continuous).describe(problem)
    return root, (
        f"No stabilising gain has the least cost: with the discount, the best gain leaves {mode} undamped. "
        "Raise gamma, or drop `stabilize` to accept a gain that does not stabilise."
    )


def _grows(step: Step, K: Floats) -> bool:
    rate = time_scale(abs(step.A) + abs(step.B) @ abs(K), step.continuous)
    return bool(Spectrum(step.A - step.B @ K, step.continuous, rate=rate).growing().any())


def _value_and_feedback(
    problem: LQRProblem, root: Root, kalman: KalmanFilter | None
) -> tuple[Quadratic, Feedback, float | None]:
    """V, u = -Kx - k, and the average cost."""
    step, gamma, (states, inputs) = problem.stage(0), problem.criterion.gamma, problem.size
    if not (kalman or problem.plant or step.constant_cost) and all(
        map(is_zero, (step.q, step.r, step.c, step.W, step.target))
    ):
        return Quadratic(root.P, np.zeros(states), 0.0), Feedback(root.K, np.zeros(inputs)), 0.0 if gamma == 1 else None
    # Measuring from the target, and from the operating input, spares the cancellation of large ones.
    x, u = step.target, problem.operating_point[1]
    value, k, average = _affine_terms(problem, step.about(x, u), root, kalman)
    value, k = value.centred_on(x), k - root.K @ x - u
    finite(np.hstack([value.p, k, value.constant]))
    return value, Feedback(root.K, k), average


def _affine_terms(
    problem: LQRProblem, step: Step, root: Root, kalman: KalmanFilter | None
) -> tuple[Quadratic, Floats, float | None]:
    """V, k and the average cost, for a step whose target is 0."""
    gamma, P, K = problem.criterion.gamma, root.P, root.K
    A, B, _, _, _, q, r, c, W, _, constant_cost, continuous = step
    loop, identity = A - B @ K, np.eye(len(A))
    # `ahead` weighs the cost to go, `jump` is how far the offset moves the state first, and p = (decay)⁻ᵀ forcing.
    if continuous:
        ahead, jump, discounting = 1.0, 0 * c, -math.log(gamma)
        decay, forcing = discounting * identity - loop, q - K.T @ r + P @ c
    else:
        ahead, jump, discounting = gamma, c, 1 - gamma
        decay, forcing = identity - gamma * loop, q - K.T @ r + gamma * loop.T @ P @ c
    basis = identity if root.stabilises else _decaying_subspace(step, gamma, K)
    decay = basis.T @ decay @ basis
    p = basis @ np.linalg.solve(decay.T, basis.T @ forcing)

    slope = cleaned(r + ahead * B.T @ (P @ jump + p), abs(r) + ahead * abs(B.T) @ (abs(P) @ abs(jump) + abs(p)))
    root.hessian.require_in_range(slope, abs(r) + abs(B.T) @ (abs(P) @ abs(jump) + largest(p)))
    k = root.hessian.solve(slope)
    terms = np.array([constant_cost, ahead * jump @ P @ jump, 2 * ahead * p @ c, ahead * np.vdot(P, W), -slope @ k])
    size = abs(terms).sum() + ahead * (abs(jump) @ abs(P) @ abs(jump) + np.vdot(abs(P), abs(W)))
    running_cost = float(cleaned(terms.sum(), size)) + (root.hessian.estimation_cost(K, kalman.Sigma) if kalman else 0)
    if gamma < 1:
        return Quadratic(P, p, running_cost / discounting), k, None

    mean = basis @ np.linalg.solve(decay, basis.T @ cleaned(c - B @ k, abs(c) + abs(B) @ abs(k)))
    long_run = Quadratic(P, p, 0.0)(mean) + _variance_cost(problem, loop, basis, P, kalman)
    return Quadratic(P, p, -float(long_run)), k, running_cost


def _variance_cost(problem: LQRProblem, loop: Floats, basis: Floats, P: Floats, kalman: KalmanFilter | None) -> float:
    """trace(PX), where X is the stationary covariance of the state.

    The estimate is independent of its error, and is driven by the innovations y - Cx̂.
    """
    noise, of_error = problem.stage(0).W, 0.0
    if kalman and problem.sensor:
        (L, Sigma), (C, V) = kalman, problem.sensor
        noise, of_error = L @ (V if problem.continuous else V + C @ Sigma @ C.T) @ L.T, float(np.vdot(P, Sigma))
    if is_zero(noise):
        return of_error
    covariance = solve_lyapunov(basis.T @ loop.T @ basis, basis.T @ noise @ basis, problem.continuous)
    if covariance is None:
        raise NoAnswerError("The closed loop is within rounding of instability, so its long-run mean is not known.")
    return of_error + float(np.vdot(basis.T @ P @ basis, covariance))


def _decaying_subspace(step: Step, gamma: float, K: Floats) -> Floats:
    """Coordinates that leave out the modes that outlast the discount. P is blind to those, and p must be too."""
    loop = step.A - step.B @ K
    loop = loop + math.log(gamma) * np.eye(len(loop)) if step.continuous else gamma * loop
    rate = time_scale(abs(loop) + abs(step.B) @ abs(K), step.continuous)
    persistent, decaying = Spectrum(loop, step.continuous, rate=rate).persistent_subspace()
    if largest((step.q - K.T @ step.r) @ persistent) > 1e-9 * largest(abs(step.q) + abs(K.T) @ abs(step.r)):
        raise NoAnswerError(
            "The cost has no finite value: a linear term (q or r) sees a mode that does not die out and that the "
            "quadratic cost does not hold back, so the total is unbounded or has no limit. Give it a weight in Q."
        )
    return decaying
