"""The answer for an infinite horizon: the Riccati root, then the linear and constant terms that go with it.

With F = A - BK and the state measured from the target,

    p = q - K'r + gamma F'(Pc + p),   k = H⁺(r + gamma B'(Pc + p))

and each step adds the same payoff to the constant: discounted it sums, and undiscounted it is the average cost.
"""

import numpy as np

from dpsolve.control.dare import CERTAIN, Root, least_root, stabilising_tie
from dpsolve.control.doubling import accumulate
from dpsolve.control.modes import describe, lasting, split
from dpsolve.control.regulator import Regulator, cleaned, finite
from dpsolve.errors import NoAnswerError
from dpsolve.model.arrays import Floats
from dpsolve.model.lqr import LQRProblem, LQRSolution, Quadratic, Step, largest


def solve(problem: LQRProblem, method: str) -> LQRSolution:
    step, gamma = problem.stage(0), problem.criterion.gamma
    regulator = Regulator.of(step, gamma)
    root = least_root(regulator, gamma, problem.stabilize)
    fault = ""
    if root.uncertainty > CERTAIN:
        fault = (
            "The Riccati equation is too ill-conditioned to solve in floating point: P is uncertain by about "
            f"{root.uncertainty:.0e} of its size."
        )
    elif problem.stabilize and not (root.damped and gamma == 1):
        root, fault = _stabilised(step, regulator, root)
    value, k, average = _affine_terms(_centred(step), gamma, root)
    P, p, constant = value.centred_on(step.target)
    k = k - root.K @ step.target
    finite(np.hstack([p, k, constant]))
    answer = P, p, constant, root.K, k, root.residual, average
    solution = LQRSolution(problem, method, not fault, root.iterations, *answer, strategy=root.strategy)
    if fault:
        raise NoAnswerError(fault, solution)
    return solution


def _stabilised(step: Step, discounted: Regulator, root: Root) -> tuple[Root, str]:
    """The root with a gain that stabilises A - BK itself, or else why there is none."""
    if (K := stabilising_tie(step.A, step.B, root)) is not None:
        return root._replace(K=K, damped=True), ""
    K = stabilising_tie(discounted.A, discounted.B, root)
    if K is not None and not discounted.cost_is_semidefinite:  # all that such a cost needs to have a minimum
        return root._replace(K=K, damped=True), ""
    mode = describe(np.linalg.eigvals(step.A - step.B @ root.K))
    return root, (
        f"No stabilising law has the least cost: with the discount, the best law leaves {mode} undamped. "
        "Raise gamma, or drop `stabilize` to accept a law that does not stabilise."
    )


def _centred(step: Step) -> Step:
    """The same step with the state measured from the target, which spares a large target's cancellation."""
    A, target = step.A, step.target
    c = cleaned(step.c + A @ target - target, abs(step.c) + abs(A) @ abs(target) + abs(target))
    return step._replace(c=c, r=step.r + target @ step.N, fee=step.fee + 2 * float(step.q @ target), target=0 * target)


def _affine_terms(step: Step, gamma: float, root: Root) -> tuple[Quadratic, Floats, float | None]:
    """V, k and the average cost."""
    A, B, _, _, _, q, r, c, W, _, fee = step
    P, K = root.P, root.K
    if not (q.any() or r.any() or c.any() or W.any() or fee):
        return Quadratic(P, 0 * q, 0.0), 0 * r, 0.0 if gamma == 1 else None
    loop = A - B @ K
    fading = np.eye(len(A)) if root.damped else _fading(gamma * loop, q - K.T @ r, abs(q) + abs(K.T) @ abs(r))
    damped = fading.T @ loop @ fading
    forcing = fading.T @ (q - K.T @ r + gamma * loop.T @ P @ c)
    p = fading @ np.linalg.solve(np.eye(len(damped)) - gamma * damped.T, forcing)

    slope = cleaned(r + gamma * B.T @ (P @ c + p), abs(r) + gamma * abs(B.T) @ (abs(P) @ abs(c) + abs(p)))
    root.curvature.require_level(slope, abs(r) + abs(B.T) @ (abs(P) @ abs(c) + largest(p)))
    k = root.curvature.solve(slope)
    terms = np.array([fee, gamma * c @ P @ c, 2 * gamma * p @ c, gamma * np.vdot(P, W), -slope @ k])
    size = abs(terms).sum() + gamma * (abs(c) @ abs(P) @ abs(c) + np.vdot(abs(P), abs(W)))
    per_step = float(cleaned(terms.sum(), size))
    if gamma < 1:
        return Quadratic(P, p, per_step / (1 - gamma)), k, None

    drift = cleaned(c - B @ k, abs(c) + abs(B) @ abs(k))
    mean = fading @ np.linalg.solve(np.eye(len(damped)) - damped, fading.T @ drift)
    covariance = accumulate(damped.T, fading.T @ W @ fading)
    if covariance is None:
        raise NoAnswerError("The closed loop is within rounding of instability, so its long-run mean is not known.")
    long_run = Quadratic(P, p, 0.0)(mean) + np.vdot(fading.T @ P @ fading, covariance)
    return Quadratic(P, p, -float(long_run)), k, per_step


def _fading(loop: Floats, linear_cost: Floats, size: Floats) -> Floats:
    """Coordinates that leave out the lasting modes. P is blind to those, and the linear cost must be too."""
    modes = np.linalg.eigvals(loop)
    lasts, fades = split(loop, modes, lasting(loop, modes))
    if largest(linear_cost @ lasts) > 1e-9 * largest(size):
        raise NoAnswerError(
            "The cost has no finite value: a linear term (q or r) sees a mode that does not die out and that the "
            "quadratic cost does not hold back, so the total is unbounded or has no limit. Give it a weight in Q."
        )
    return fades
