import io
import math
import threading

import pytest

from dpsolve.cli import progress
from dpsolve.model.options import Options


@pytest.fixture
def clock(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(progress.time, "monotonic", lambda: now[0])
    return now


def test_the_time_left_is_that_of_a_bound_that_falls_geometrically(clock):
    bar = progress.Bar(tol=1e-6, steps=None)
    for k in range(21):  # a tenth of a digit a second, with 4 digits to go
        clock[0] = k
        bar.update(k, 10 ** (-k / 10))
    assert bar.seconds_left == pytest.approx(40)
    assert bar.text == "iteration 20, error bound 0.01, about 40 s left"


def test_the_time_left_follows_the_recent_rate_and_starts_again_with_each_solve(clock):
    bar = progress.Bar(tol=1e-6, steps=1000)
    for k in [0, 400, *range(401, 421)]:
        clock[0] += 1
        bar.update(k, math.inf)
    assert bar.text == "iteration 420, about 10 min left"
    bar.update(1, math.inf)
    assert bar.seconds_left is None


def test_no_share_is_shown_for_a_stop_that_does_not_depend_on_the_bound():
    with progress.progress(Options(stop_change=0.1)) as options:
        options.progress(3, 0.5)
    assert str(options.progress.__self__) == "iteration 3, error bound 0.5"


def test_a_terminal_gets_a_bar_that_is_erased_and_keeps_its_cursor(monkeypatch):
    drawn = threading.Event()

    class Terminal(io.StringIO):
        encoding = "utf-8"

        def isatty(self):
            return True

        def write(self, text):
            if "error bound 0.001" in text:
                drawn.set()
            return super().write(text)

    monkeypatch.setattr("sys.stderr", screen := Terminal())
    monkeypatch.setattr(progress, "BAR_INTERVAL", 0.01)
    monkeypatch.setenv("TERM", "xterm")
    with progress.progress(Options()) as options:
        options.progress(1, 1.0)
        options.progress(2, 1e-3)
        assert drawn.wait(10)
        shown = screen.getvalue()
    assert "━" in shown and shown.rindex("\x1b[?25h") > shown.rindex("\x1b[?25l")
    assert screen.getvalue().endswith("\x1b[2K")
