"""The long-run distribution: of a million states beside solving the model, and of fewer beside QuantEcon's.

Times are CPU seconds on one thread.
"""

import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from quantecon import MarkovChain
from scipy import sparse

import dpsolve
from benchmarks import workloads as w
from benchmarks.measure import heading, row
from dpsolve.analysis.chain.analysis import follow
from dpsolve.analysis.chain.decisions import Behaviour
from dpsolve.analysis.chain.result import Question

HOUSEHOLD = """
kind: system
gamma: 0.96
states: {{a: {{from: 0, to: 40, points: {points}}}, z: {{ar1: [0.9, 0.15], points: 5}}}}
actions: {{share: {{from: 0.02, to: 1, points: 20}}}}
let: {{cash: 1.03 * a + exp(z)}}
outside: clip
next: {{a: (1 - share) * cash}}
reward: log(share * cash)
"""


def household(points: int) -> dpsolve.Problem:
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "household.yaml")).write_text(HOUSEHOLD.format(points=points))
        return dpsolve.load(path)


def stored(model: w.Workload) -> dpsolve.Problem:
    return dpsolve.from_pairs(*model[:3], reward=model.reward, gamma=model.gamma)


MILLION = {
    "random": lambda: stored(w.garnet(1_000_000, n_actions=4, successors=5)),
    "tandem queue": lambda: stored(w.queue(1000, gamma=0.99)),
    "orchard": lambda: stored(w.orchard(1000)),
    "lake": lambda: stored(w.lake(1000)),
    "corridor": lambda: stored(w.corridor(1_000_000)),
    "replacement": lambda: stored(w.replacement(1_000_000)),
    "household": lambda: household(200_000),
}
SMALLER = {
    "dense, 30": lambda: stored(w.dense(30, n_actions=1)),
    "dense, 300": lambda: stored(w.dense(300, n_actions=1)),
    "dense, 2,000": lambda: stored(w.dense(2000, n_actions=1)),
    "random, 3,000": lambda: stored(w.garnet(3000, n_actions=1, successors=5)),
    "tandem queue, 400": lambda: stored(w.queue(20, gamma=0.99)),
    "tandem queue, 2,500": lambda: stored(w.queue(50, gamma=0.99)),
    "household, 1,000": lambda: household(200),
    "household, 5,000": lambda: household(1000),
}


def timed(work, budget: float = 1.0):
    """The last result, and the least CPU time of some calls: two, since the first may compile, unless it is long."""
    times = []
    while (len(times) < 2 and sum(times) < 15) or (sum(times) < budget and len(times) < 20):
        started = time.process_time()
        result = work()
        times.append(time.process_time() - started)
    return result, min(times)


def beside_solving(names: list[str]) -> None:
    heading("A million states", "model", "solving, s", "chain, s", "ratio", "error bound")
    for name in names:
        problem = MILLION[name]()
        options = problem.options._replace(threads=1)
        solution, solving = timed(partial(dpsolve.solve, problem, threads=1))
        analyse = partial(follow, solution.problem, Behaviour.optimal(solution), None, Question(), options)
        try:
            chain, own = timed(analyse)
        except dpsolve.NoAnswerError:
            row([name, solving, "no answer", "", ""])
        else:
            row([name, solving, own, own / solving, chain.error_bound])


def beside_quantecon(names: list[str]) -> None:
    """Both are given the optimal policy's matrix: QuantEcon dense or sparse, whichever it does faster."""
    heading("Beside QuantEcon", "chain", "QuantEcon, ms", "dpsolve, ms", "times as fast", "difference")
    for name in names:
        problem = SMALLER[name]()
        mdp = problem.mdp
        starts, entries = mdp.entries(mdp.find_pairs(dpsolve.solve(problem).decisions.action))
        P = sparse.csr_matrix((mdp.probability[entries], mdp.next_state[entries], starts), (mdp.n_states,) * 2)
        P.sum_duplicates()
        states = np.arange(mdp.n_states)

        def ours(P=P, states=states):
            return dpsolve.chain(dpsolve.from_pairs(states, 0 * states, P, reward=0.0 * states, gamma=0), threads=1)

        chain, own = timed(ours)
        theirs = [timed(lambda form=form: MarkovChain(form).stationary_distributions) for form in (P, P.toarray())]
        expected, peer = min(theirs, key=lambda each: each[1])
        row([name, 1000 * peer, 1000 * own, peer / own, float(abs(expected[0] - chain.long_run).sum())])


if __name__ == "__main__":
    chosen = sys.argv[1:] or [*SMALLER, *MILLION]
    beside_quantecon([name for name in chosen if name in SMALLER])
    beside_solving([name for name in chosen if name in MILLION])
