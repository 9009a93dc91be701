"""Times dpsolve and its peers on one model: from arrays in memory to the answer, with compiled code warm.

Each attempt runs in a forked process, so that it can be stopped at a time limit and its memory measured (Linux).
With BENCH_ONE_CORE=1 it runs on one core and counts processor time, which other work on the machine disturbs less.
"""

import ctypes
import multiprocessing
import os
import re
import signal
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.workloads import Workload

TOL = 1e-6
TIME_LIMIT = 15.0
ONE_CORE = bool(os.environ.get("BENCH_ONE_CORE"))
_clock, _TIMER = (time.process_time, signal.ITIMER_PROF) if ONE_CORE else (time.perf_counter, signal.ITIMER_REAL)

# Does what is not timed, and returns the function that is, which returns the values.
Entrant = Callable[[Workload], Callable[[], np.ndarray]]


class Result(NamedTuple):
    name: str
    seconds: float
    mebibytes: float  # at the peak, beyond the model's arrays
    values: np.ndarray


def ours(answer: str = "values", **criterion: object) -> Entrant:
    import dpsolve.jit  # not at the top, since `mdpsolver_peer` runs this module in a Python that cannot import it

    def prepare(model: Workload) -> Callable[[], np.ndarray]:
        dpsolve.jit.WORTH_LOADING = 0  # so that the warm-up loads every kernel, and none counts as working memory
        given = criterion or {"gamma": model.gamma}
        problem = partial(dpsolve.from_pairs, *model[:3], reward=model.reward, **given)
        return lambda: getattr(dpsolve.solve(problem(), tol=TOL, threads=1 if ONE_CORE else None), answer)

    return prepare


def attempt(
    name: str, entrant: Entrant, model: Workload, limit: float, warm_up: Workload | None = None
) -> Result | None:
    """None if one solve takes longer than the limit. It warms up on the smaller model, if one is given."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)

    def child() -> None:
        if ONE_CORE:
            os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-1:])
        solve = entrant(model)
        (entrant(warm_up) if warm_up else solve)()
        ctypes.CDLL(None).malloc_trim(0)  # or the solve would reuse, uncounted, what the warm-up freed
        Path("/proc/self/clear_refs").write_text("5")
        before = _memory("VmRSS")
        signal.setitimer(_TIMER, limit)  # its signal ends the process
        started = _clock()
        values = solve()
        times = [_clock() - started]
        signal.setitimer(_TIMER, 0)
        peak = _memory("VmHWM") - before
        while len(times) < 8 and sum(times) < 1.5:
            started = _clock()
            solve()
            times.append(_clock() - started)
        sender.send(Result(name, min(times), peak, np.asarray(values)))

    process = context.Process(target=child)
    process.start()
    sender.close()
    try:
        return receiver.recv()
    except EOFError:
        process.join()
        if process.exitcode in (-signal.SIGALRM, -signal.SIGPROF):
            return None
        raise
    finally:
        process.kill()
        process.join()


def fastest(
    peers: dict[str, Entrant], model: Workload, warm_up: Workload, truth: np.ndarray, best: Result | None = None
) -> Result | None:
    """The fastest peer whose answer agrees. Once one has finished, the others get only the time to beat it."""
    for name, entrant in peers.items():
        result = attempt(name, entrant, model, 1.5 * best.seconds + 0.2 if best else TIME_LIMIT, warm_up)
        if result and (gap := np.abs(result.values - truth).max()) > 10 * TOL + 1e-10 * np.abs(truth).max():
            print(f"<!-- {name} is left out: it differs by {gap:.1e} -->")
        elif result and (not best or result.seconds < best.seconds):
            best = result
    return best


def _memory(field: str) -> float:
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024
