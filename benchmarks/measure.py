"""Timing and reporting, shared by the benchmarks."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

DPSOLVE = str(Path(sys.executable).with_name("dpsolve"))
PROBLEMS = Path(__file__).parent.parent / "problems"


class Usage(NamedTuple):
    seconds: float
    mebibytes: float
    cpu_seconds: float


def best_time(work: Callable[[], object], repeats: int = 5, budget: float = 5.0) -> float:
    """The fastest of several calls, repeating only while the time spent is within the budget."""
    times = []
    while len(times) < repeats and sum(times) < budget:
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


def process(*command: object, repeats: int = 3) -> Usage:
    """The fastest of several runs of a whole process, with its peak memory. It must exit with status 0.

    Linux starts a child's peak at its parent's size, so call this from a process that is still small.
    """
    runs = []
    for _ in range(repeats):
        started = time.perf_counter()
        child = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode:
            raise subprocess.CalledProcessError(child.returncode, child.args)
        runs.append(Usage(time.perf_counter() - started, usage.ru_maxrss / 1024, usage.ru_utime + usage.ru_stime))
    return min(runs)


def heading(title: str, *columns: str) -> None:
    """Start a Markdown table, in the form that docs/performance.md uses."""
    print(f"\n### {title}\n")
    row(columns)
    row(["---"] * len(columns))


def row(cells: Sequence[object]) -> None:
    print(
        "| " + " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells) + " |", flush=True
    )
