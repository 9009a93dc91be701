"""One step of the Riccati recursion, or the Hamilton-Jacobi-Bellman equation, with its numbers at one state."""

from dataclasses import dataclass

import numpy as np

from dpsolve.analysis.explanation import explained_step, sweep_options
from dpsolve.control import solve
from dpsolve.control.recursion import backup
from dpsolve.errors import InputError
from dpsolve.model.arrays import Floats
from dpsolve.model.display import Displayed
from dpsolve.model.lqr import Feedback, LQRProblem, Quadratic, cleaned
from dpsolve.model.options import Options


@dataclass(frozen=True, eq=False, repr=False)
class LQRExplanation(Displayed):
    """One Riccati step, and what it says at one state."""

    problem: LQRProblem
    state: Floats
    t: int
    k: int | None  # the step makes V_k from V_(k-1); None for the algebraic Riccati equation
    later: Quadratic  # the value function that the step reads
    now: Quadratic  # and the one that it makes
    controller: Feedback
    hessian: Floats  # R + gamma B'PB
    coupling: Floats  # N' + gamma B'PA
    u: Floats
    cost: float
    next_state: Floats  # before the noise
    noise_cost: float  # trace(PW)
    estimation_cost: float  # with a Kalman filter, trace(K'HK Sigma)
    backup: float
    average_cost: float  # what the backup adds to V at every state, in the undiscounted limit

    @property
    def value(self) -> float:
        return self.backup - self.average_cost

    def __repr__(self) -> str:
        return f"<explanation of one Riccati step: value {self.value:.6g}>"


@dataclass(frozen=True, eq=False, repr=False)
class HJBExplanation(Displayed):
    """The terms of  ρV + average cost - ∂V/∂t = min over u of [cost + ∇V·dx/dt + noise],  at one state and time 0."""

    problem: LQRProblem
    state: Floats
    now: Quadratic
    controller: Feedback
    u: Floats
    cost: float  # per unit of time
    derivative: Floats  # dx/dt, without the noise
    gradient: Floats  # of V
    noise_cost: float  # trace(PW)
    estimation_cost: float  # with a Kalman filter, trace(K'RK Sigma)
    average_cost: float

    @property
    def value(self) -> float:
        return float(self.now(self.state))

    @property
    def value_change(self) -> float:
        """How fast V changes along the motion."""
        return float(self.gradient @ self.derivative)

    @property
    def hamiltonian(self) -> float:
        """The right-hand side."""
        terms = np.array([self.cost, self.value_change, self.noise_cost, self.estimation_cost])
        return float(cleaned(terms.sum(), 1e3 * abs(terms).sum()))

    def __repr__(self) -> str:
        return f"<explanation of the Hamilton-Jacobi-Bellman equation: value {self.value:.6g}>"


def explain_hjb(problem: LQRProblem, x: Floats, options: Options) -> HJBExplanation:
    if options.stop_is_asked:
        raise InputError("continuous time has no steps to count", "Leave out --iterations.")
    solution = solve(problem, options.to_convergence(problem.criterion)._replace(method=options.method))
    step, u = problem.stage(0), solution.feedback(x)
    return HJBExplanation(
        problem=problem,
        state=x,
        now=solution.value,
        controller=solution.feedback,
        u=u,
        cost=float(step.cost(x, u)),
        derivative=step.move(x, u),
        gradient=2 * (solution.P @ x + solution.p),
        noise_cost=float(np.vdot(solution.P, step.W)),
        estimation_cost=_estimation_cost(step.R, solution.K, solution.Sigma),
        average_cost=solution.average_cost or 0.0,
    )


def _estimation_cost(hessian: Floats, K: Floats, Sigma: Floats | None) -> float:
    return 0.0 if Sigma is None else float(np.vdot(hessian @ K, K @ Sigma))


def explain_riccati(problem: LQRProblem, x: Floats, options: Options) -> LQRExplanation:
    """The step that makes V_K if `options.iterations` is K, or else the one at time 0, with its numbers at x."""
    k, t = explained_step(problem, options)
    if k is None:
        before = solve(problem, options.to_convergence(problem.criterion)._replace(method=options.method))
    else:
        before = solve(problem, sweep_options(options, k - 1))
    step, gamma, later = problem.stage(t), problem.criterion.gamma, before.value
    now, controller = backup(step, gamma, later, before.kalman)
    if k is None:  # among tied inputs, the solution's own gain may be the only one that attains its value
        now, controller = later, before.feedback
    u, noise = controller(x), float(np.vdot(later.P, step.W))
    cost, reached, ahead = float(step.cost(x, u)), step.move(x, u), gamma * step.B.T @ later.P
    estimation_cost = _estimation_cost(step.R + ahead @ step.B, controller.K, before.Sigma)
    return LQRExplanation(
        problem=problem,
        state=x,
        t=t,
        k=k,
        later=later,
        now=now,
        controller=controller,
        hessian=step.R + ahead @ step.B,
        coupling=step.N.T + ahead @ step.A,
        u=u,
        cost=cost,
        next_state=reached,
        noise_cost=noise,
        estimation_cost=estimation_cost,
        backup=cost + gamma * (float(later(reached)) + noise) + estimation_cost,
        average_cost=(before.average_cost or 0.0) if k is None else 0.0,
    )
