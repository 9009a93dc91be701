"""How a problem is to be solved, and how much of the way there is kept."""

from collections.abc import Callable
from typing import NamedTuple

from dpsolve.model.arrays import Floats, Ints

METHODS = ("auto", "vi", "gs", "pi", "mpi", "lp")
SHOWN_SWEEPS = 20  # on a problem small enough to draw, `auto` starts with this many sweeps of `vi`

# Called after each iteration with its number and its error bound (inf where none is known).
Progress = Callable[[int, float], None]


class Keep(NamedTuple):
    """Which iterations, or stages counted by steps to go, a solution keeps."""

    ranges: tuple[range, ...] = ()
    last: bool = False

    def wants(self, k: int) -> bool:
        return any(k in span for span in self.ranges)


KEEP_ALL = Keep((range(2**62),), last=True)


class Options(NamedTuple):
    method: str | None = None  # None: `vi` if a stop is asked for, else `auto`
    tol: float = 1e-6
    iterations: int | None = None
    stop_change: float | None = None
    max_iter: int = 1_000_000
    init: Floats | None = None  # V_0 per state, in the user's sign; for LQR, the matrix P_0
    init_policy: Ints | None = None  # an action code per state; for LQR, the gain K
    threads: int | None = None
    keep: Keep = Keep()
    progress: Progress | None = None

    @property
    def stop_is_asked(self) -> bool:
        return self.iterations is not None or self.stop_change is not None

    @property
    def chosen_method(self) -> str:
        return self.method or ("vi" if self.stop_is_asked else "auto")
