"""Discounted models of every family, beside the fastest method of the fastest peer.

`python -m benchmarks.families maze lake` runs only those families.
"""

import statistics
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import dpsolve
from benchmarks import mdpsolver_peer, peers
from benchmarks import workloads as w
from benchmarks.contest import TIME_LIMIT, attempt, fastest, ours
from benchmarks.measure import best_time, heading, row
from dpsolve import jit
from dpsolve.operators.sparse import backup

MAIN = [(w.garnet, {}), (w.maze, {}), (w.inventory, {}), (w.queue, {}), (w.growth, {})]
OTHERS = [
    (w.lake, {}),
    (w.orchard, {}),
    (w.dense, {}),
    (w.corridor, {}),
    (w.replacement, {}),
    (w.layers, {}),
    (w.retries, {}),
    (w.consensus, {}),
    (w.garnet, {"n": 20_000, "n_actions": 5, "gamma": 0.9}),
    (w.garnet, {"n": 300_000, "n_actions": 4, "successors": 3, "gamma": 0.999}),
    (w.maze, {"side": 400, "gamma": 0.95}),
    (w.inventory, {"capacity": 20_000, "max_order": 10, "mean": 4, "max_demand": 12, "gamma": 0.999}),
    (w.queue, {"n": 400, "gamma": 0.99}),
    (w.growth, {"n": 3000, "gamma": 0.999}),
    (w.lake, {"side": 500, "holes": 0.2, "slip": 0.5, "gamma": 0.9}),
    (w.orchard, {"side": 300, "gamma": 0.95}),
    (w.dense, {"n": 300, "n_actions": 50, "gamma": 0.9}),
    (w.corridor, {"n": 500_000, "gamma": 0.99}),
]
COLUMNS = "entries", "gamma", "dpsolve, s", "MiB", "fastest peer", "its s", "its MiB", "ratio", "bandwidth"


def memory_bandwidth() -> float:
    """Bytes a second at which all cores together can read."""
    parts = np.split(np.ones(jit.thread_count() * 2**24), jit.thread_count())
    with ThreadPoolExecutor(len(parts)) as pool:
        return sum(part.nbytes for part in parts) / best_time(lambda: list(pool.map(np.max, parts)))


def backup_speed(model: w.Workload) -> float:
    """Bytes a second at which one backup reads the model."""
    mdp = dpsolve.from_pairs(*model[:3], reward=model.reward, gamma=model.gamma).mdp
    values = np.random.default_rng(0).random(mdp.n_states)
    arrays = mdp.first_pair, mdp.reward, mdp.row_start, mdp.next_state, mdp.probability, mdp.row_of_pair, values
    size = sum(array.nbytes for array in arrays if array is not None)
    return size / best_time(lambda: backup(mdp, model.gamma, values), 20)


def table(title: str, models: list, bandwidth: float) -> None:
    models = [each for each in models if each[0].__name__ in sys.argv[1:] or not sys.argv[1:]]
    if not models:
        return
    heading(title, "model", *COLUMNS)
    ratios, warm_up = [], w.garnet(200)
    for family, changes in models:
        model = family(**changes)
        own = attempt("dpsolve", ours(), model, 10 * TIME_LIMIT)
        peer = mdpsolver_peer.or_mdpsolver(fastest(peers.DISCOUNTED, model, warm_up, own.values), model, own.values)
        ratios.append((peer.seconds if peer else TIME_LIMIT) / own.seconds)
        theirs = [peer.name, peer.seconds, round(peer.mebibytes)] if peer else ["none in time", f"> {TIME_LIMIT:g}", ""]
        size = f"{family.__name__}, {model.P.shape[1]:,} states", f"{model.P.nnz / 1e6:.1f}M", f"{model.gamma:g}"
        ratio, share = f"{'' if peer else '> '}{ratios[-1]:.1f}", f"{backup_speed(model) / bandwidth:.0%}"
        row([*size, own.seconds, round(own.mebibytes), *theirs, ratio, share])
    print(f"\nGeometric mean: {statistics.geometric_mean(ratios):.1f}")


if __name__ == "__main__":
    bandwidth = memory_bandwidth()
    print(f"\nMemory reads at {bandwidth / 1e9:.0f} GB/s on {jit.thread_count()} cores.")
    if not mdpsolver_peer.PYTHON:
        print("mdpsolver is not among the peers, so a ratio may be too high. Set MDPSOLVER_PYTHON to include it.")
    table("The five main families", MAIN, bandwidth)
    table("Other families, sizes and discounts", OTHERS, bandwidth)
