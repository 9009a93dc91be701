"""A linear system with a quadratic cost, and its answer. Functions of x and u take one vector, or one per row."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dpsolve.errors import InputError
from dpsolve.model.arrays import EPS, Floats
from dpsolve.model.criterion import Criterion
from dpsolve.model.display import Displayed
from dpsolve.model.options import Options

NEGLIGIBLE = 1e-12  # asymmetry, or a negative eigenvalue, this small beside a matrix is taken for rounding
ROUNDING = 32 * EPS  # of a sum, relative to the size of its terms

Eigenvalues = NDArray[Any]  # real or complex


def largest(values: NDArray[Any]) -> float:
    return float(abs(values).max(initial=0))


def cleaned(values: Floats, size: Floats | float) -> Floats:
    """With 0 for each entry that is mere rounding beside the size of the terms that made it."""
    return np.where(abs(values) < np.minimum(ROUNDING * size, 1e300), 0.0, values)


def is_zero(values: NDArray[Any]) -> bool:
    return not np.count_nonzero(values)  # a fifth of the time that `any` takes on a small array


def is_diagonal(matrix: Floats) -> bool:
    return np.count_nonzero(matrix) == np.count_nonzero(matrix.diagonal())


def is_semidefinite(matrix: Floats) -> bool:
    """Whether no eigenvalue is negative, relative to the matrix's size."""
    if is_diagonal(matrix) and is_zero(matrix.diagonal() < 0):
        return True
    try:
        np.linalg.cholesky(matrix / largest(matrix) + NEGLIGIBLE * len(matrix) * np.eye(len(matrix)))
    except np.linalg.LinAlgError:
        return False
    return True


def fastest_rate(A: Floats) -> float:
    """The spectral radius of |A|: the least norm that A has in any units of the state."""
    return largest(np.linalg.eigvals(abs(A)))


def growth(eigenvalues: Eigenvalues, continuous: bool) -> Floats:
    """How far each eigenvalue lies outside the unit circle, or in continuous time right of the imaginary axis."""
    return eigenvalues.real if continuous else abs(eigenvalues) - 1


def is_stable(A: Floats, continuous: bool, error: Floats | float = 0.0) -> bool:
    """Whether every mode decays by more than rounding, and than this error in the entries of A, could explain."""
    margin = fastest_rate(ROUNDING * abs(A) + error) if continuous else NEGLIGIBLE
    return bool((growth(np.linalg.eigvals(A), continuous) < -margin).all())


class Quadratic(NamedTuple):
    """V(x) = x'Px + 2p'x + constant."""

    P: Floats
    p: Floats
    constant: float

    def __call__(self, x: Floats) -> Floats:
        return ((x @ self.P + 2 * self.p) * x).sum(axis=-1) + self.constant

    def centred_on(self, point: Floats) -> Quadratic:
        """The function x -> V(x - point)."""
        return Quadratic(self.P, self.p - self.P @ point, float(self(-point)))


class Feedback(NamedTuple):
    """u = -Kx - k."""

    K: Floats
    k: Floats

    def __call__(self, x: Floats) -> Floats:
        return -x @ self.K.T - self.k


# The feedback for all times, or a function that gives it for each.
Controller = Feedback | Callable[[float], Feedback]


def feedback_of(controller: Controller, t: float) -> Feedback:
    return controller if isinstance(controller, Feedback) else controller(t)


class Step(NamedTuple):
    """x' = Ax + Bu + c + w, where w has covariance W, and what it costs. What the user left out is 0.

    In continuous time x' is dx/dt, W is an intensity, and the cost is per unit of time.
    """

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
    constant_cost: float = 0.0  # paid whatever x and u are
    continuous: bool = False

    def move(self, x: Floats, u: Floats) -> Floats:
        """The next state, or in continuous time the derivative, before the noise."""
        return x @ self.A.T + u @ self.B.T + self.c

    def cost(self, x: Floats, u: Floats) -> Floats:
        """(x - target)'Q(x - target) + u'Ru + 2x'Nu + 2q'x + 2r'u + constant_cost."""
        miss = x - self.target
        of_state = (miss @ self.Q * miss + 2 * self.q * x).sum(axis=-1)
        return of_state + ((u @ self.R + 2 * (x @ self.N + self.r)) * u).sum(axis=-1) + self.constant_cost

    def about(self, x: Floats, u: Floats) -> Step:
        """The same step with the state measured from x and the input from u. What cancels to rounding becomes 0."""
        if is_zero(x) and is_zero(u):
            return self

        def shifted(step: Step, x: Floats, u: Floats, origin: Floats) -> list[Any]:
            q, r = step.q + step.N @ u, step.r + step.R @ u + x @ step.N
            return [step.move(x, u) + origin, q, r, step.constant_cost + 2 * step.q @ x + (step.r + r + x @ step.N) @ u]

        origin = 0 * x if self.continuous else x
        magnitudes = Step._make(map(abs, list[Any](self)))
        terms = shifted(self, x, u, -origin), shifted(magnitudes, abs(x), abs(u), abs(origin))
        c, q, r, constant_cost = map(cleaned, *terms, strict=True)
        return self._replace(c=c, q=q, r=r, constant_cost=float(constant_cost), target=self.target - x)


class Sensor(NamedTuple):
    """The controller sees only y = Cx + v, where v has covariance V, or in continuous time that intensity."""

    C: Floats
    V: Floats


class KalmanFilter(NamedTuple):
    """The steady-state predictor x̂' = Ax̂ + Bu + c + L(y - Cx̂). Its error x - x̂ has covariance Sigma."""

    L: Floats
    Sigma: Floats


class NonlinearPlant(NamedTuple):
    """x' = f(x, u), with its equilibrium (x0, u0) and its Jacobians there. If it is sampled, f is dx/dt."""

    states: tuple[str, ...]
    inputs: tuple[str, ...]
    f: Callable[..., Floats]  # of x and u, or of the two side by side
    x0: Floats
    u0: Floats
    A: Floats
    B: Floats


@dataclass(frozen=True, eq=False, repr=False)
class LQRProblem(Displayed):
    criterion: Criterion  # in continuous time, gamma is per unit of time and the horizon need not be whole
    stage: Callable[[Any], Step]  # the step at time t; the same object every time unless `time_varying`
    P0: Floats  # the terminal cost is (x - final_target)'P0 (x - final_target)
    final_target: Floats
    stabilize: bool = False
    time_varying: bool = False
    reads_criterion: bool = False  # formulas use gamma or T, so another criterion needs another build
    start: Floats | None = None
    sample_time: float | None = None  # the steps come from dx/dt, with the input held for this long
    sensor: Sensor | None = None
    plant: NonlinearPlant | None = None  # of which `stage` is the linearisation, in absolute x and u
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
    def continuous(self) -> bool:
        return self.stage(0).continuous

    @property
    def operating_point(self) -> tuple[Floats, Floats]:
        """The state and the input about which the plant is linear."""
        states, inputs = self.size
        return (self.plant.x0, self.plant.u0) if self.plant else (np.zeros(states), np.zeros(inputs))

    @property
    def state_names(self) -> list[str]:
        return list(self.plant.states) if self.plant else [f"x{i}" for i in range(self.size[0])]

    @property
    def input_names(self) -> list[str]:
        return list(self.plant.inputs) if self.plant else [f"u{i}" for i in range(self.size[1])]

    def with_gain(self, K: Floats) -> Feedback:
        """u = u0 - K(x - x0), about the operating point."""
        x0, u0 = self.operating_point
        return Feedback(K, 0 - K @ x0 - u0)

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
    t: Any  # a whole number, or in continuous time any number
    to_go: Any
    value: Quadratic
    feedback: Feedback | None  # None at the horizon


class LQRIteration(NamedTuple):
    k: int
    P: Floats
    K: Floats | None  # the gain that led to this P; None at the start of the recursion
    change: float | None  # the largest change in P since iteration k - 1


@dataclass(frozen=True, eq=False, repr=False)
class LQRSolution(Displayed):
    """V(x) = x'Px + 2p'x + constant and u = -Kx - k, at time 0."""

    problem: LQRProblem
    method: str  # as asked for; "given" for the cost of a given gain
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
    kalman: KalmanFilter | None = None  # with a sensor. V and the average cost are then those of u = -Kx̂ - k
    schedule: Callable[[float], Feedback] | None = None  # with a horizon in continuous time, the feedback at any time
    gain_error: float = ROUNDING  # about how wrong K may be, relative to its entries

    @property
    def L(self) -> Floats | None:
        return None if self.kalman is None else self.kalman.L

    @property
    def Sigma(self) -> Floats | None:
        return None if self.kalman is None else self.kalman.Sigma

    @property
    def value(self) -> Quadratic:
        """V, with 0 for a constant that is missing."""
        return Quadratic(self.P, self.p, self.constant or 0.0)

    @property
    def feedback(self) -> Feedback:
        return Feedback(self.K, self.k)

    def feedback_at(self, t: float) -> Feedback:
        """The feedback at time t. With a horizon in discrete time, every stage must have been kept."""
        if self.schedule:
            return self.schedule(t)
        return (self.stages[int(t)].feedback if self.stages else None) or self.feedback

    def act(self, state: ArrayLike, t: float = 0) -> Floats:
        """The best input at time t in this state, or with a Kalman filter for this estimate."""
        x, horizon = np.atleast_1d(np.asarray(state, float)), self.problem.criterion.horizon
        if x.shape[-1] != len(self.P):
            raise InputError(f"a state is a list of {len(self.P)} numbers, not of {x.shape[-1]}")
        if horizon is None or self.schedule:
            if not 0 <= t <= (horizon or t):
                raise InputError(f"t must be from 0 to the horizon, not {t}")
            return self.feedback_at(t)(x)
        feedback = self.feedback if t == 0 else next((stage.feedback for stage in self.stages if stage.t == t), None)
        if feedback is None:
            raise InputError(f"the solution has no gain for time {t}", "Solve with trace=True to keep every stage.")
        return feedback(x)

    @property
    def controller(self) -> Controller:
        return self.feedback_at if self.stages else self.feedback

    @property
    def closed_loop(self) -> Floats:
        """A - BK."""
        step = self.problem.stage(0)
        return step.A - step.B @ self.K

    @cached_property
    def eigenvalues(self) -> NDArray[np.complex128]:
        """Of A - BK, the least stable first."""
        return self._sorted_eigenvalues(self.closed_loop)

    @property
    def estimator_eigenvalues(self) -> NDArray[np.complex128] | None:
        """Of A - LC, the least stable first."""
        if self.kalman is None or self.problem.sensor is None:
            return None
        return self._sorted_eigenvalues(self.problem.stage(0).A - self.kalman.L @ self.problem.sensor.C)

    @cached_property
    def stable(self) -> bool:
        step = self.problem.stage(0)
        return is_stable(self.closed_loop, step.continuous, self.gain_error * abs(step.B) @ abs(self.K))

    def _sorted_eigenvalues(self, matrix: Floats) -> NDArray[np.complex128]:
        found = np.linalg.eigvals(matrix).astype(np.complex128)
        return found[np.lexsort((-found.imag, -(found.real if self.problem.continuous else abs(found))))]

    def __repr__(self) -> str:
        status = "converged" if self.converged else "not converged"
        return f"<lqr solution of {len(self.P)} states: {status}, residual {self.residual:.1e}>"
