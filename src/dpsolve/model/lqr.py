"""A linear system with a quadratic cost, and its answer. Functions of x and u take one vector, or one per row."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dpsolve.model.arrays import Floats
from dpsolve.model.criterion import Criterion
from dpsolve.model.display import Displayed
from dpsolve.model.options import Options

NEGLIGIBLE = 1e-12  # asymmetry, or a negative eigenvalue, this small beside a matrix is taken for rounding


def largest(values: NDArray[Any]) -> float:
    return float(abs(values).max(initial=0))


def is_semidefinite(matrix: Floats) -> bool:
    """Whether no eigenvalue is negative, relative to the matrix's size."""
    if not matrix.any():
        return True
    try:
        np.linalg.cholesky(matrix / largest(matrix) + NEGLIGIBLE * len(matrix) * np.eye(len(matrix)))
    except np.linalg.LinAlgError:
        return False
    return True


class Quadratic(NamedTuple):
    """V(x) = x'Px + 2p'x + constant."""

    P: Floats
    p: Floats
    constant: float

    def __call__(self, x: Floats) -> Floats:
        return ((x @ self.P + 2 * self.p) * x).sum(axis=-1) + self.constant

    def centred_on(self, point: Floats) -> "Quadratic":
        """The function x -> V(x - point)."""
        return Quadratic(self.P, self.p - self.P @ point, float(self(-point)))


class Law(NamedTuple):
    """u = -Kx - k."""

    K: Floats
    k: Floats

    def __call__(self, x: Floats) -> Floats:
        return -x @ self.K.T - self.k


class Step(NamedTuple):
    """x' = Ax + Bu + c + w, where w has covariance W, and what it costs. What the user left out is 0."""

    A: Floats
    B: Floats
    Q: Floats
    R: Floats
    N: Floats
    q: Floats
    r: Floats
    c: Floats
    W: Floats
    target: Floats
    fee: float = 0.0  # paid whatever x and u are

    def move(self, x: Floats, u: Floats) -> Floats:
        """The next state, before the noise."""
        return x @ self.A.T + u @ self.B.T + self.c

    def cost(self, x: Floats, u: Floats) -> Floats:
        """(x - target)'Q(x - target) + u'Ru + 2x'Nu + 2q'x + 2r'u + fee."""
        miss = x - self.target
        of_state = (miss @ self.Q * miss + 2 * self.q * x).sum(axis=-1)
        return of_state + ((u @ self.R + 2 * (x @ self.N + self.r)) * u).sum(axis=-1) + self.fee


@dataclass(frozen=True, eq=False, repr=False)
class LQRProblem(Displayed):
    criterion: Criterion
    stage: Callable[[int], Step]  # the step at time t; the same object every time unless `time_varying`
    P0: Floats  # the terminal cost is (x - final_target)'P0 (x - final_target)
    final_target: Floats
    stabilize: bool = False
    time_varying: bool = False
    reads_criterion: bool = False  # formulas use gamma or T, so another criterion needs another build
    start: Floats | None = None
    name: str = ""
    description: str = ""
    params: Mapping[str, Any] = field(default_factory=dict)  # evaluated, for expressions given later
    options: Options = field(default_factory=Options)  # the file's `solver` block
    kind: Literal["lqr"] = "lqr"
    objective: Literal["cost"] = "cost"

    @property
    def final(self) -> Quadratic:
        return Quadratic(self.P0, np.zeros(len(self.P0)), 0.0).centred_on(self.final_target)

    @property
    def drawable(self) -> bool:
        """Its iterations can always be shown, since large matrices are summarised."""
        return True

    @property
    def size(self) -> tuple[int, int]:
        """The number of states and of inputs."""
        states, inputs = self.stage(0).B.shape
        return states, inputs

    def __repr__(self) -> str:
        return f"<lqr problem: {self.size[0]} states, {self.size[1]} inputs, {self.criterion.name} cost>"


class LQRStage(NamedTuple):
    t: int
    to_go: int
    value: Quadratic
    law: Law | None  # None at the horizon


class LQRIteration(NamedTuple):
    k: int
    P: Floats
    K: Floats | None  # the gain that led to this P; None at the start of the recursion
    change: float | None  # the largest change in P since iteration k - 1


@dataclass(frozen=True, eq=False, repr=False)
class LQRSolution(Displayed):
    """V(x) = x'Px + 2p'x + constant and u = -Kx - k, at time 0."""

    problem: LQRProblem
    method: str  # as asked for; "given" for the cost of a given law
    converged: bool
    iterations: int
    P: Floats
    p: Floats
    constant: float | None  # None where the total is infinite and no number gives V a long-run mean of 0
    K: Floats
    k: Floats
    residual: float  # of the Riccati equation, relative to the size of its terms
    average_cost: float | None = None  # per step, for gamma = 1 with no horizon. Unless it is 0, V is a relative cost
    trace: tuple[LQRIteration, ...] = ()  # those that `Options.keep` asked for
    stages: tuple[LQRStage, ...] = ()  # by rising t; all of them up to KEPT_STAGE_VALUES numbers, else those asked for
    strategy: str = ""  # in words, what `auto` did

    @property
    def value(self) -> Quadratic:
        """V, with 0 for a constant that is missing."""
        return Quadratic(self.P, self.p, self.constant or 0.0)

    @property
    def law(self) -> Law:
        return Law(self.K, self.k)

    def law_at(self, t: int) -> Law:
        """The law at time t. With a horizon, every stage must have been kept."""
        return (self.stages[t].law if self.stages else None) or self.law

    @cached_property
    def eigenvalues(self) -> NDArray[np.complex128]:
        """Of A - BK, largest first."""
        step = self.problem.stage(0)
        found = np.linalg.eigvals(step.A - step.B @ self.K).astype(np.complex128)
        return found[np.lexsort((-found.imag, -abs(found)))]

    @property
    def stable(self) -> bool:
        return bool(abs(self.eigenvalues[0]) < 1 - 1e-12)

    def __repr__(self) -> str:
        status = "converged" if self.converged else "not converged"
        return f"<lqr solution of {len(self.P)} states: {status}, residual {self.residual:.1e}>"
