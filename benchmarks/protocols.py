"""Undiscounted models with the shapes that probabilistic model checking brings, beside Storm's sound mode.

Storm works to a relative 1e-6, its default, and dpsolve to an absolute 1e-6.
"""

import statistics
from functools import partial

import numpy as np

from benchmarks import peers
from benchmarks import workloads as w
from benchmarks.contest import TOL, attempt, ours
from benchmarks.measure import heading, row

PATIENCE = 30
FAMILIES = {"acyclic": w.layers, "small components": w.retries, "one large component": w.consensus}


def with_costly_ends(model: w.Workload) -> w.Workload:
    """Steps are free, and the upper half of the absorbing states cost 1 a step: the gain is a probability."""
    ends = np.flatnonzero(model.reward == 0)
    reward = np.zeros(len(model.reward))
    reward[ends[len(ends) // 2 :]] = -1
    return model._replace(reward=reward)


CRITERIA = [
    ("total", lambda model: model, ours(gamma=1), 'Rmin=? [F "goal"]'),
    ("average", with_costly_ends, ours("gain", average=True), "Rmin=? [LRA]"),
]

if __name__ == "__main__":
    heading("Protocols", "model", "shape", "criterion", "dpsolve, s", "Storm, s", "ratio")
    ratios = []
    for shape, family in FAMILIES.items():
        for criterion, paid, entrant, question in CRITERIA:
            model = paid(family())
            own = attempt("dpsolve", entrant, model, PATIENCE)
            storm = partial(peers.storm_sound, question=question, relative=True)
            peer = attempt("Storm", storm, model, PATIENCE, paid(w.layers(5, 20)))
            if peer:
                np.testing.assert_allclose(own.values, peer.values, rtol=10 * TOL, atol=10 * TOL)
            ratios.append((peer.seconds if peer else PATIENCE) / own.seconds)
            theirs = [peer.seconds, ratios[-1]] if peer else [f"> {PATIENCE}", f"> {ratios[-1]:.0f}"]
            row([f"{family.__name__}, {model.P.shape[1]:,} states", shape, criterion, own.seconds, *theirs])
    print(f"\nGeometric mean: {statistics.geometric_mean(ratios):.1f}")
