"""Each shortcut of the undiscounted solvers saves work that can be counted, and changes no answer."""

import numpy as np
import pytest
from scipy import sparse

import dpsolve
from benchmarks import workloads
from dpsolve.model.submodels import stopped
from dpsolve.solvers import tuning
from dpsolve.solvers.linalg import policy_evaluator
from dpsolve.solvers.linalg.ordering import bandwidth


def solved(model, **criterion):
    return dpsolve.solve(dpsolve.from_pairs(*model[:3], reward=model.reward, **criterion))


def test_sweeps_after_each_evaluation_save_evaluations(monkeypatch):
    lake = workloads.lake(130, holes=0.2)
    swept = solved(lake, gamma=1)
    monkeypatch.setattr(tuning, "SWEEPS_AFTER_EVALUATION", 0)
    plain = solved(lake, gamma=1)
    assert swept.iterations < 0.8 * plain.iterations
    assert (abs(swept.values - plain.values) <= swept.error_bounds + plain.error_bounds).all()


def walk(*sides):
    """A random walk on a torus that stops only in its first state."""
    index = np.arange(np.prod(sides)).reshape(sides)
    targets = np.stack([np.roll(index, step, axis).ravel() for axis in range(len(sides)) for step in (1, -1)], 1)
    targets[0] = 0
    n, width = targets.shape
    P = sparse.csr_array((np.full(targets.size, 1 / width), targets.ravel(), np.arange(n + 1) * width))
    return stopped(dpsolve.from_pairs(np.arange(n), np.zeros(n, int), P, cost=np.ones(n), gamma=1).mdp, np.array([0]))


@pytest.mark.parametrize(("sides", "is_planar"), [((70, 70), True), ((24, 24, 24), False)])
def test_only_a_planar_chain_is_factored(monkeypatch, sides, is_planar):
    chain, factored, lu = walk(*sides), [], policy_evaluator._sparse_lu
    assert (bandwidth(chain) <= tuning.PLANAR_BANDWIDTH * np.sqrt(chain.n_states)) == is_planar
    monkeypatch.setattr(tuning, "TRIAL_PRODUCTS", 4)
    monkeypatch.setattr(policy_evaluator, "_LUMPINGS", (0.9,))  # the modified preconditioner would do at once
    monkeypatch.setattr(policy_evaluator, "_sparse_lu", lambda *matrix: factored.append(1) or lu(*matrix))
    steps = policy_evaluator.PolicyEvaluator(chain, 1.0).solve(1.0 * (np.arange(chain.n_states) > 0))
    assert steps[1] == pytest.approx(chain.n_states - 1)  # the mean return time is the number of states (Kac)
    assert bool(factored) == is_planar
