"""How a problem is to be solved, and how much of the way there is kept."""

from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import Any, NamedTuple

from dpsolve.model.arrays import Floats, Ints
from dpsolve.model.criterion import Criterion
from dpsolve.model.tolerance import DEFAULT_TOL, UNDERFLOW, Tolerance


class Method(StrEnum):
    AUTO = "auto"
    VALUE_ITERATION = "vi"
    GAUSS_SEIDEL = "gs"
    POLICY_ITERATION = "pi"
    MODIFIED_POLICY_ITERATION = "mpi"
    LINEAR_PROGRAM = "lp"


METHODS = tuple(method.value for method in Method)
OPERATORS = ("auto", "sparse", "factored")
SHOWN_SWEEPS = 20  # on a problem small enough to draw, `auto` starts with this many sweeps of `vi`

# Called after each iteration with its number and its error bound (inf where none is known).
Progress = Callable[[int, float], None]


class Keep(NamedTuple):
    """Which iterations, or stages counted by steps to go, a solution keeps."""

    ranges: tuple[range, ...] = ()
    last: bool = False
    replayed: bool = False  # every stage is wanted, but one at a time, so it may be worked out again when read

    def wants(self, k: int) -> bool:
        return any(k in span for span in self.ranges)

    def picks(self, k: int, last: int) -> bool:
        return self.wants(k) or (self.last and k == last)


KEEP_ALL = Keep((range(2**62),), last=True)
EVERY_STAGE = KEEP_ALL._replace(replayed=True)


class Options(NamedTuple):
    method: str | None = None  # None: `vi` if a stop is asked for, else `auto`
    tol: float = DEFAULT_TOL  # 0 where `rtol` replaces it
    iterations: int | None = None
    stop_change: float | None = None
    max_iter: int = 1_000_000
    init: Floats | None = None  # V_0 per state, in the user's sign; for LQR, the matrix P_0
    init_policy: Ints | None = None  # an action code per state; for LQR, the gain K
    threads: int | None = None
    keep: Keep = Keep()
    progress: Progress | None = None
    rtol: float = 0.0
    checkpoint: Path | None = None
    operator: str = "auto"
    distributed: bool = False  # among the ranks of an MPI job

    @property
    def stop_is_asked(self) -> bool:
        return self.iterations is not None or self.stop_change is not None

    @property
    def chosen_method(self) -> Method:
        return Method(self.method or (Method.VALUE_ITERATION if self.stop_is_asked else Method.AUTO))

    @property
    def tolerance(self) -> Tolerance:
        return Tolerance(max(self.tol, UNDERFLOW), self.rtol)

    def overridden(self, **given: Any) -> Options:
        """With these fields replaced. Any rule for stopping replaces the earlier ones, and `rtol` the default `tol`."""
        if given.keys() & {"tol", "rtol", "iterations", "stop_change"}:
            given = {"iterations": None, "stop_change": None} | given
        if given.keys() & {"tol", "rtol"}:
            given = {"tol": 0.0, "rtol": 0.0} | given
        return self._replace(**given)

    def to_convergence(self, criterion: Criterion) -> Options:
        """The default method, run to the end. With a horizon `init` is the final payoff, and so it stays."""
        init = None if criterion.horizon is None else self.init
        return self._replace(method=None, iterations=None, stop_change=None, init=init, init_policy=None, keep=Keep())
