"""What each heuristic of `auto` saves: the time with it switched off, over the time with it on.

These are the figures in `solvers/tuning.py`. Times are CPU times on one thread. `python -m benchmarks.heuristics NAME`
runs only that one.
"""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from math import inf
from unittest.mock import patch

import numpy as np
from scipy.sparse.linalg import LinearOperator, bicgstab

import dpsolve
from benchmarks import workloads as w
from benchmarks.measure import heading, row
from dpsolve.solvers import tuning


def _unchanged(mdp, gamma, values, policy):
    return values, policy


def _scipy_bicgstab(multiply, b, reduction, most_products):
    def product(v):
        out = np.empty_like(b)
        multiply(v, out, v)
        return out

    x, failed = bicgstab(
        LinearOperator((len(b), len(b)), product, dtype=b.dtype), b, rtol=reduction, maxiter=most_products // 2
    )
    return x, inf if failed else reduction


# Names under dpsolve.solvers, and what switches each heuristic off.
SWITCHES = {
    "components": {"tuning.LEAST_SAMPLE_STATES": inf},
    "sampling": {"methods.auto.seems_decomposable": lambda mdp: True},
    "handover limit": {"tuning.STATES_PER_HANDOVER": 1},
    "modified policy iteration": {"tuning.SWEEP_BUDGET": 0},
    "action elimination": {"tuning.MOST_REMAINING_ACTIONS": 0},
    "short paths": {"tuning.LONG_PATH": 0},
    "creeping": {"tuning.CREEPING": inf},
    "many actions": {"tuning.MANY_ACTIONS": inf},
    "asynchronous sweeps": {"tuning.ASYNCHRONOUS_BUDGET": 0},
    "Dijkstra": {f"methods.{user}.dijkstra_policy": _unchanged for user in ("auto", "inexact_policy_iteration")},
    "Dijkstra at once": {"methods.auto._best_state_is_absorbing": lambda *_: False},
    "long horizon": {"tuning.LONG_HORIZON": inf},
    "evaluation before Dijkstra": {"tuning.FORCING_BEFORE_DIJKSTRA": 1},
    "forcing": {"tuning.LARGEST_FORCING": tuning.LEAST_FORCING},
    "lookahead": {"tuning.SLOW_PROGRESS": inf},
    "single precision": {"tuning.SINGLE_PRECISION_RATE": inf},
    "two levels": {"tuning.PRECONDITIONERS": tuning.PRECONDITIONERS[:2]},
    "own BiCGStab": {f"linalg.{user}.bicgstab": _scipy_bicgstab for user in ("krylov", "two_level")},
}

MODELS = {
    "components": [(w.layers, {}), (w.retries, {}), (w.seasons, {"periods": 100})],
    "sampling": [(w.garnet, {})],
    "handover limit": [(w.clusters, {"count": 1000})],
    "modified policy iteration": [(w.garnet, {})],
    "action elimination": [(w.garnet, {}), (w.garnet, {"n": 20_000, "n_actions": 5, "gamma": 0.9})],
    "short paths": [(w.garnet, {"n": 100_000, "n_actions": 4, "successors": 3, "gamma": 0.999})],
    "creeping": [(w.lake, {})],
    "many actions": [(w.growth, {}), (w.inventory, {}), (w.dense, {})],
    "asynchronous sweeps": [(w.corridor, {"gamma": 0.99}), (w.lake, {"holes": 0.2, "slip": 0.5, "gamma": 0.9})],
    "Dijkstra": [(w.maze, {}), (w.corridor, {"n": 50_000})],
    "Dijkstra at once": [(w.maze, {})],
    "long horizon": [(w.corridor, {}), (w.queue, {})],
    "evaluation before Dijkstra": [(w.lake, {"side": 300, "holes": 0.1, "slip": 0.2, "gamma": 0.9999})],
    "forcing": [(w.maze, {}), (w.queue, {})],
    "lookahead": [(w.lake, {}), (w.orchard, {})],
    "single precision": [(w.maze, {}), (w.lake, {})],
    "two levels": [(w.queue, {}), (w.queue, {"n": 500, "gamma": 0.9999})],
    "own BiCGStab": [
        (w.maze, {}),
        (w.queue, {}),
        (w.maze, {"side": 300, "gamma": 1}),
        (w.lake, {"side": 100, "holes": 0.2, "gamma": 1}),
    ],
}


@contextmanager
def switched_off(heuristic: str) -> Iterator[None]:
    with ExitStack() as stack:
        for name, value in SWITCHES[heuristic].items():
            stack.enter_context(patch(f"dpsolve.solvers.{name}", value))
        yield


def _seconds(model: w.Workload) -> float:
    problem, started = dpsolve.from_pairs(*model[:3], reward=model.reward, gamma=model.gamma), time.process_time()
    dpsolve.solve(problem, threads=1)
    return time.process_time() - started


if __name__ == "__main__":
    heading("Heuristics", "heuristic", "model", "with, s", "without, s", "ratio")
    for heuristic in sys.argv[1:] or MODELS:
        for family, changes in MODELS[heuristic]:
            model, on, off = family(**changes), [], []
            while len(on) < 2 or (len(on) < 7 and sum(on + off) < 2):
                on.append(_seconds(model))
                with switched_off(heuristic):
                    off.append(_seconds(model))
            row([heuristic, f"{family.__name__} {changes or ''}", min(on), min(off), min(off) / min(on)])
