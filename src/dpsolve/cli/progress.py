"""A progress bar on standard error, for a solve that takes long enough to need one."""

import math
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from dpsolve.cli.streams import style_for
from dpsolve.model.options import Options
from dpsolve.report.style import bound

BAR_INTERVAL, LOG_INTERVAL = 0.25, 5.0  # seconds between updates on a terminal, and between lines in a log
BAR_WIDTH = 24


class Bar:
    """Fills with the steps, if their number is known, or else as the bound falls to the tolerance."""

    def __init__(self, tol: float, steps: int | None) -> None:
        self.tol, self.steps = tol, steps
        self.k, self.first, self.error = 0, math.inf, math.inf

    def update(self, k: int, error: float) -> None:
        self.k, self.error = k, error
        if self.first == math.inf:
            self.first = error

    def __str__(self) -> str:
        line = f"iteration {self.k:,}"
        if self.steps or self.error < math.inf:
            share = min(self.k / self.steps, 1) if self.steps else _share(self.first, self.error, self.tol)
            line = f"[{'#' * round(BAR_WIDTH * share):.<{BAR_WIDTH}}] {line}"
        return f"{line}, error bound {bound(self.error)}" if self.error < math.inf else line


@contextmanager
def progress(options: Options, horizon: int | None = None) -> Iterator[Options]:
    """The options with a bar attached."""
    bar = Bar(options.tol, options.iterations or horizon)
    with status(bar):
        yield options._replace(progress=bar.update)


@contextmanager
def status(state: object) -> Iterator[None]:
    """Shows the state as text, with the time taken. A thread does it, so that it ticks during one long call."""
    done = threading.Event()
    ticker = threading.Thread(target=_tick, args=(state, done.wait), daemon=True)
    ticker.start()
    try:
        yield
    finally:
        done.set()
        ticker.join()


def _tick(state: object, ends_within: Callable[[float], bool]) -> None:
    live, started, shown = sys.stderr.isatty(), time.monotonic(), ""
    with suppress(OSError):
        while not ends_within(BAR_INTERVAL if live else LOG_INTERVAL):
            line = f"{state}, {time.monotonic() - started:.0f} s"
            shown = line[: style_for(sys.stderr).width - 1].ljust(len(shown)) if live else line
            print(shown, end="\r" if live else "\n", file=sys.stderr, flush=True)
        if live and shown:
            print(" " * len(shown), end="\r", file=sys.stderr, flush=True)


def _share(first: float, now: float, goal: float) -> float:
    """How much of the way from the first bound to the goal has been covered, in orders of magnitude."""
    if now <= goal:
        return 1.0
    return math.log(first / now) / math.log(first / goal) if now < first else 0.0
