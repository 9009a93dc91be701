"""Progress on standard error, for work that takes long enough to need it: a bar on a terminal, and lines in a log."""

import math
import sys
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress

lazy from rich.console import Console
lazy from rich.progress import BarColumn, Progress, TextColumn

from dpsolve.model.options import Options
from dpsolve.report.style import bound

BAR_INTERVAL, LOG_INTERVAL = 0.25, 5.0  # seconds between updates on a terminal, and between lines in a log
BAR_WIDTH = 24
RATE_SECONDS = 10  # the time left is estimated from the progress of the last so many seconds


class Bar:
    """How far a solve has come: in steps if their number is known, or else as the error bound falls to `tol`.

    The bound is measured in orders of magnitude, since a contraction gains the same number of digits every iteration.
    """

    unit = "iteration"

    def __init__(self, tol: float | None, steps: int | None) -> None:
        self.tol, self.steps = tol, steps
        self.k, self.first_error, self.error = 0, math.inf, math.inf
        self._samples = deque[tuple[float, float]](maxlen=RATE_SECONDS + 1)  # the time and the share done, each second
        self._latest = 0.0, 0.0  # the same, at the last update

    def update(self, k: int, error: float) -> None:
        if k < self.k:  # the command has begun another solve
            self.first_error = math.inf
            self._samples.clear()
        self.k, self.error = k, error
        if self.first_error == math.inf:
            self.first_error = error
        now = time.monotonic()
        if self.share is not None:
            self._latest = now, self.share
            if not self._samples or now - self._samples[-1][0] >= 1:
                self._samples.append(self._latest)

    @property
    def share(self) -> float | None:
        """The part of the work that is done, from 0 to 1; None if that cannot be told."""
        if self.steps:
            return min(self.k / self.steps, 1.0)
        first, error = self.first_error, self.error
        if self.tol is None or math.inf in (first, error):
            return None
        if error <= self.tol:
            return 1.0
        return math.log(first / error) / math.log(first / self.tol) if error < first else 0.0

    @property
    def seconds_left(self) -> float | None:
        samples = self._samples.copy()  # the solver's thread may change them
        if len(samples) < 2 or self._latest[1] <= samples[0][1]:
            return None
        (start, done_at_start), (end, done) = samples[0], self._latest
        return (1 - done) * (end - start) / (done - done_at_start)

    @property
    def text(self) -> str:
        facts, left = [f"{self.unit} {self.k:,}"], self.seconds_left
        if self.error < math.inf:
            facts.append(f"error bound {bound(self.error)}")
        if left:
            facts.append(f"about {_duration(left)} left")
        return ", ".join(facts)

    def __str__(self) -> str:
        share = self.share
        return self.text if share is None else f"[{'#' * round(BAR_WIDTH * share):.<{BAR_WIDTH}}] {self.text}"


@contextmanager
def progress(options: Options, horizon: int | None = None) -> Iterator[Options]:
    """Show a bar while the block runs. Gives the options with which a solver updates it."""
    tol = options.tol if options.stop_change is None and options.tol else None  # other stops have no fixed bound
    bar = Bar(tol, options.iterations or horizon)
    with status(bar):
        yield options._replace(progress=bar.update)


@contextmanager
def status(work: object) -> Iterator[None]:
    """Show a `Bar`, or any other object's text, and the time taken. A thread does so, even during one long call."""
    done = threading.Event()

    def show() -> None:
        with suppress(OSError):  # a full or closed log must not stop the work
            if sys.stderr.isatty():
                _show_on_terminal(work, done)
            else:
                _show_in_log(work, done)

    thread = threading.Thread(target=show, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def _show_in_log(work: object, done: threading.Event) -> None:
    started = time.monotonic()
    while not done.wait(LOG_INTERVAL):
        print(f"{work}, {_duration(time.monotonic() - started)} so far", file=sys.stderr, flush=True)


def _show_on_terminal(work: object, done: threading.Event) -> None:
    started = time.monotonic()
    if done.wait(BAR_INTERVAL):  # a small problem is solved by now, and never imports rich's progress bar
        return
    console = Console(stderr=True)
    if not console.is_interactive:  # a terminal that cannot redraw a line
        _show_in_log(work, done)
        return
    columns = BarColumn(BAR_WIDTH), TextColumn("{task.description}", markup=False)
    with Progress(
        *columns, console=console, auto_refresh=False, transient=True, redirect_stdout=False, redirect_stderr=False
    ) as display:
        console.show_cursor(True)  # rich hides it, and Ctrl-C ends the process with no chance to bring it back
        task = display.add_task("", total=None)  # the bar pulses until it has a total
        while not done.is_set():
            text, share = (work.text, work.share) if isinstance(work, Bar) else (str(work), None)
            if share is not None:
                display.update(task, total=1, completed=share)
            display.update(task, description=f"{text}, {_duration(time.monotonic() - started)} so far", refresh=True)
            done.wait(BAR_INTERVAL)


def _duration(seconds: float) -> str:
    if seconds < 100:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:,.1f} h"
