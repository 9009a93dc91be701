"""A progress bar on standard error, for a solve that takes long enough to need one."""

import math
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from dpsolve.cli.streams import style_for
from dpsolve.model.options import Options
from dpsolve.views.style import bound

DELAY = 0.3  # seconds before the bar appears
BAR_INTERVAL, LOG_INTERVAL = 0.1, 5.0  # seconds between updates on a terminal, and between lines in a log
BAR_WIDTH = 24


@contextmanager
def progress(options: Options, horizon: int | None = None) -> Iterator[Options]:
    """The options with a bar attached. It fills with the steps, if their number is known, or as the bound falls."""
    live, steps = sys.stderr.isatty(), options.iterations or horizon
    started = time.monotonic()
    due, first_bound, shown = started + (DELAY if live else LOG_INTERVAL), math.inf, ""

    def update(k: int, error: float) -> None:
        nonlocal due, first_bound, shown
        first_bound = error if first_bound == math.inf else first_bound
        if (now := time.monotonic()) < due:
            return
        due = now + (BAR_INTERVAL if live else LOG_INTERVAL)
        filled = round(BAR_WIDTH * (min(k / steps, 1) if steps else _share(first_bound, error, options.tol)))
        line = f"[{'#' * filled:.<{BAR_WIDTH}}] {now - started:.0f} s, iteration {k:,}"
        line += f", error bound {bound(error)}" if error < math.inf else ""
        shown = line[: style_for(sys.stderr).width - 1].ljust(len(shown))
        print(shown, end="\r" if live else "\n", file=sys.stderr, flush=True)

    try:
        yield options._replace(progress=update)
    finally:
        if live and shown:
            print(" " * (len(shown) + 2), end="\r", file=sys.stderr, flush=True)


def _share(first: float, now: float, goal: float) -> float:
    """How much of the way from the first bound to the goal has been covered, in orders of magnitude."""
    if now <= goal:
        return 1.0
    return math.log(first / now) / math.log(first / goal) if now < first else 0.0
