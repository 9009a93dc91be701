"""One step of the Riccati recursion, with its numbers at one state."""

from dataclasses import dataclass

import numpy as np

from dpsolve.analysis.explanation import explained_step, sweep_options
from dpsolve.control import solve
from dpsolve.model.arrays import Floats
from dpsolve.model.display import Displayed
from dpsolve.model.lqr import Feedback, LQRProblem, Quadratic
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
    curvature: Floats  # R + gamma B'PB
    coupling: Floats  # N' + gamma B'PA
    u: Floats
    cost: float
    next_state: Floats  # before the noise
    noise_cost: float  # trace(PW)
    backup: float
    average_cost: float  # what the backup adds to V at every state, in the undiscounted limit

    @property
    def value(self) -> float:
        return self.backup - self.average_cost

    def __repr__(self) -> str:
        return f"<explanation of one Riccati step: value {self.value:.6g}>"


def explain_riccati(problem: LQRProblem, x: Floats, options: Options) -> LQRExplanation:
    """The step that makes V_K if `options.iterations` is K, or else the one at time 0, with its numbers at x."""
    from dpsolve.control.recursion import backup

    k, t = explained_step(problem, options)
    if k is None:
        before = solve(problem, options.to_convergence(problem.criterion)._replace(method=options.method))
    else:
        before = solve(problem, sweep_options(options, k - 1))
    step, gamma, later = problem.stage(t), problem.criterion.gamma, before.value
    now, controller = backup(step, gamma, later)
    if k is None:  # among tied inputs, the solution's own gain may be the only one that attains its value
        now, controller = later, before.feedback
    u, noise = controller(x), float(np.vdot(later.P, step.W))
    cost, reached, ahead = float(step.cost(x, u)), step.move(x, u), gamma * step.B.T @ later.P
    return LQRExplanation(
        problem=problem,
        state=x,
        t=t,
        k=k,
        later=later,
        now=now,
        controller=controller,
        curvature=step.R + ahead @ step.B,
        coupling=step.N.T + ahead @ step.A,
        u=u,
        cost=cost,
        next_state=reached,
        noise_cost=noise,
        backup=cost + gamma * (float(later(reached)) + noise),
        average_cost=(before.average_cost or 0.0) if k is None else 0.0,
    )
