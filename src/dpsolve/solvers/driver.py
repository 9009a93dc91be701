"""The loop that runs every iterative method, for finite and linear-quadratic problems alike.

A method is a generator of iterates that never stops itself for accuracy, and a monitor measures them. The driver owns
the stopping rules, the progress reports and the trace.
"""

from collections.abc import Iterable
from enum import Enum, auto
from math import inf
from typing import NamedTuple, Protocol

from dpsolve.model.options import Options


class Ending(Enum):
    REQUESTED = auto()  # by --iterations or --stop-change
    CONVERGED = auto()  # within the tolerance, or as near as rounding lets the method come
    MAX_ITER = auto()
    STALLED = auto()  # further iterations would bring it no nearer
    EXHAUSTED = auto()  # the method has no further iterate


class Assessment(NamedTuple):
    bound: float = inf  # on the error of the iterate as it stands
    converged: bool = False
    stalled: bool = False
    attainable: float | None = None  # the bound on an answer made from the iterate, if that is smaller


class Monitor[Iterate](Protocol):
    def assess(self, k: int, iterate: Iterate) -> Assessment: ...

    def change(self, iterate: Iterate, previous: Iterate) -> float:
        """The largest difference between two successive iterates."""


class Record[Iterate](NamedTuple):
    k: int
    iterate: Iterate
    change: float | None  # None for the first iterate
    bound: float


class Run[Iterate](NamedTuple):
    ending: Ending
    last: Record[Iterate]
    trace: list[Record[Iterate]]  # those that `Options.keep` asks for


def drive[Iterate](
    iterates: Iterable[Iterate], monitor: Monitor[Iterate], options: Options, first: int = 0
) -> Run[Iterate]:
    """Runs a method until a stopping rule holds. Its iterates, of which there is at least one, count from `first`."""
    trace: list[Record[Iterate]] = []
    previous = iterate = None

    def record() -> Record[Iterate]:
        assert iterate is not None
        return Record(k, iterate, None if previous is None else monitor.change(iterate, previous), assessment.bound)

    for k, following in enumerate(iterates, first):
        previous, iterate = iterate, following
        assessment = monitor.assess(k, iterate)
        if options.keep.wants(k):
            trace.append(record())
        if options.progress:
            options.progress(k, assessment.attainable or assessment.bound)
        change = record().change if options.stop_change else None
        if ending := _ending(options, k, k - first, change, assessment):
            break
    else:
        ending = Ending.EXHAUSTED
    last = record()
    if options.keep.last and not options.keep.wants(k):
        trace.append(last)
    return Run(ending, last, trace)


def _ending(options: Options, k: int, done: int, change: float | None, assessment: Assessment) -> Ending | None:
    if k == options.iterations or (change is not None and change < (options.stop_change or 0)):
        return Ending.REQUESTED
    if options.iterations is not None:
        return None
    if assessment.converged and not options.stop_is_asked:
        return Ending.CONVERGED
    if done >= options.max_iter:
        return Ending.MAX_ITER
    return Ending.STALLED if assessment.stalled else None
