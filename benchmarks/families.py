"""Discounted models of every family, beside the fastest method of the fastest peer.

`python -m benchmarks.families maze lake` runs only those families. BENCH_QUICK=1 tries only one method of QuantEcon.
"""

import os
import statistics
import sys

import numpy as np

from benchmarks import mdpsolver_peer, peers
from benchmarks import workloads as w
from benchmarks.contest import TIME_LIMIT, Result, attempt, fastest, ours
from benchmarks.measure import heading, row

# Each model is a family, its changed arguments, and the method of QuantEcon that is tried first.
MAIN = [
    (w.garnet, {}, "mpi"),
    (w.maze, {}, "vi"),
    (w.inventory, {}, "pi"),
    (w.queue, {}, "mpi, k = 100"),
    (w.growth, {}, "pi"),
]
OTHERS = [
    (w.lake, {}, "mpi"),
    (w.orchard, {}, "mpi"),
    (w.dense, {}, "mpi"),
    (w.corridor, {}, "mpi"),
    (w.replacement, {}, "pi"),
    (w.layers, {}, "mpi"),
    (w.retries, {}, "mpi, k = 100"),
    (w.consensus, {}, "mpi, k = 100"),
    (w.garnet, {"n": 20_000, "n_actions": 5, "gamma": 0.9}, "mpi"),
    (w.garnet, {"n": 300_000, "n_actions": 4, "successors": 3, "gamma": 0.999}, "mpi"),
    (w.maze, {"side": 400, "gamma": 0.95}, "mpi"),
    (w.inventory, {"capacity": 20_000, "max_order": 10, "mean": 4, "max_demand": 12, "gamma": 0.999}, "pi"),
    (w.queue, {"n": 400, "gamma": 0.99}, "mpi, k = 100"),
    (w.growth, {"n": 3000, "gamma": 0.999}, "pi"),
    (w.lake, {"side": 500, "holes": 0.2, "slip": 0.5, "gamma": 0.9}, "mpi"),
    (w.orchard, {"side": 300, "gamma": 0.95}, "mpi"),
    (w.dense, {"n": 300, "n_actions": 50, "gamma": 0.9}, "pi"),
    (w.corridor, {"n": 500_000, "gamma": 0.99}, "mpi"),
]
QUICK = bool(os.environ.get("BENCH_QUICK"))
COLUMNS = "entries", "gamma", "dpsolve, s", "MiB", "fastest peer", "its s", "its MiB", "ratio"


def _fastest_peer(model: w.Workload, favourite: str, truth: np.ndarray) -> Result | None:
    entrants = {favourite: peers.DISCOUNTED[favourite]} | ({} if QUICK else peers.DISCOUNTED)
    return mdpsolver_peer.or_mdpsolver(fastest(entrants, model, w.garnet(200), truth), model, truth)


def table(title: str, models: list) -> None:
    models = [each for each in models if each[0].__name__ in sys.argv[1:] or not sys.argv[1:]]
    if not models:
        return
    heading(title, "model", *COLUMNS)
    ratios = []
    for family, changes, favourite in models:
        model = family(**changes)
        own = attempt("dpsolve", ours(), model, 10 * TIME_LIMIT)
        peer = _fastest_peer(model, f"QuantEcon {favourite}", own.values)
        ratios.append((peer.seconds if peer else TIME_LIMIT) / own.seconds)
        theirs = [peer.name, peer.seconds, round(peer.mebibytes)] if peer else ["none in time", f"> {TIME_LIMIT:g}", ""]
        size = f"{family.__name__}, {model.P.shape[1]:,} states", f"{model.P.nnz / 1e6:.1f}M", f"{model.gamma:g}"
        ratio = f"{'' if peer else '> '}{ratios[-1]:.1f}"
        row([*size, own.seconds, round(own.mebibytes), *theirs, ratio])
    print(f"\nGeometric mean: {statistics.geometric_mean(ratios):.1f}")


if __name__ == "__main__":
    if not mdpsolver_peer.PYTHON:
        print("mdpsolver is not among the peers, so a ratio may be too high. Set MDPSOLVER_PYTHON to include it.")
    table("The five main families", MAIN)
    table("Other families, sizes and discounts", OTHERS)
