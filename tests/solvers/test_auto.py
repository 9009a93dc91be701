"""Each heuristic of `auto` saves work on a model of its kind, and no route changes the answer."""

from functools import partial

import numpy as np
import pytest

import dpsolve
from benchmarks import workloads as w
from benchmarks.heuristics import SWITCHES, switched_off
from dpsolve import jit
from dpsolve.solvers import structure
from dpsolve.solvers.linalg import policy_evaluator
from dpsolve.solvers.methods.asynchronous import AsynchronousSweeps

MODELS = {
    "components": partial(w.retries, 100, 96),
    "sampling": partial(w.garnet, 6000),
    "handover limit": partial(w.clusters, 300),
    "modified policy iteration": partial(w.garnet, 6000),
    "action elimination": partial(w.garnet, 6000),
    "short paths": partial(w.garnet, 10_000, 4, 3, 0.999),
    "creeping": partial(w.lake, 150),
    "many actions": partial(w.inventory, 600, 100, 20, 50),
    "asynchronous sweeps": partial(w.corridor, 30_000, 0.99),
    "Dijkstra": partial(w.corridor, 20_000),
    "Dijkstra at once": partial(w.maze, 120),
    "long horizon": partial(w.corridor, 20_000),
    "evaluation before Dijkstra": partial(w.lake, 150, 0.1, 0.2, 0.9999),
    "forcing": partial(w.queue, 100),
    "lookahead": partial(w.lake, 150),
    "two levels": partial(w.queue, 150, gamma=0.9999),
}


def problem_of(model):
    return dpsolve.from_pairs(*model[:3], reward=model.reward, gamma=model.gamma)


@pytest.fixture
def counted(monkeypatch):
    """Solves a problem, and counts its work in backups, from the entries that each kernel says it visits."""
    prepare, visited = jit.Kernel._prepare, []

    def counting(kernel, work, arguments):
        visited.append(work)
        return prepare(kernel, work, arguments)

    def solve(problem):
        visited.clear()
        return dpsolve.solve(problem), sum(visited) / (problem.mdp.n_pairs + problem.mdp.n_entries)

    for name in "WORTH_IMPORTING", "WORTH_LOADING":
        monkeypatch.setattr(jit, name, 0)
    monkeypatch.setattr(jit.Kernel, "_prepare", counting)
    return solve


@pytest.mark.parametrize("heuristic", MODELS)
def test_a_heuristic_saves_backups_and_keeps_the_answer(heuristic, counted):
    problem = problem_of(MODELS[heuristic]())
    solution, backups = counted(problem)
    with switched_off(heuristic):
        without, more_backups = counted(problem)
    print("WORK", heuristic, backups, more_backups)
    assert np.abs(solution.values - without.values).max() <= solution.error_bound + without.error_bound <= 2e-6
    assert more_backups > 1.1 * backups


def test_every_heuristic_is_tested():
    assert SWITCHES.keys() - MODELS.keys() == {"single precision", "own BiCGStab"}  # these save no backups


def test_single_precision_serves_unless_gamma_is_too_near_1(monkeypatch):
    calls, approximate = [], policy_evaluator.PolicyEvaluator.approximate
    monkeypatch.setattr(policy_evaluator.PolicyEvaluator, "approximate", lambda *a: calls.append(1) or approximate(*a))
    dpsolve.solve(problem_of(w.maze(60)))
    assert not calls
    dpsolve.solve(problem_of(w.maze(60, gamma=1 - 1e-6)))
    assert calls


@pytest.mark.parametrize(
    ("family", "decomposable", "long_paths"),
    [
        (partial(w.layers, 100, 100), True, True),
        (partial(w.retries, 100, 96), True, True),
        (partial(w.lake, 150), False, True),
        (partial(w.replacement, 20_000), False, True),
        (partial(w.garnet, 6000), False, False),
    ],
)
def test_what_a_sample_shows(family, decomposable, long_paths):
    mdp = problem_of(family()).mdp
    assert (structure.seems_decomposable(mdp), structure.has_long_paths(mdp)) == (decomposable, long_paths)


@pytest.mark.parametrize(
    "model", [partial(w.layers, 100, 100), partial(w.retries, 100, 96), partial(w.seasons, 60, 80, 5)]
)
def test_a_model_of_many_components_takes_one_iteration(model):
    model = model()
    solution = dpsolve.solve(problem_of(model))
    q = model.reward + model.gamma * (model.P @ solution.values)
    backed_up = np.maximum.reduceat(q, np.searchsorted(model.states, range(len(solution.values))))
    assert np.abs(backed_up - solution.values).max() <= 1e-6 * (1 - model.gamma)
    assert solution.iterations == 1


def test_asynchronous_sweeps_rest_only_near_the_optimum_on_any_number_of_threads(counted):
    problem, found = problem_of(w.orchard(150, gamma=0.8)), []
    for threads in 1, 2:
        sweeps, values = AsynchronousSweeps(problem.mdp, 0.8), np.zeros(problem.mdp.n_states)
        with jit.threads(threads):
            while sweeps.round(values, 1e-5, 3).largest_change:
                pass
        found.append(values)
    assert np.array_equal(*found)
    assert np.abs(found[0] - dpsolve.solve(problem).values).max() <= 1e-5 / (1 - 0.8)


def test_large_values_get_a_true_bound_without_a_second_solve(monkeypatch):
    monkeypatch.delattr("dpsolve.solvers.accurate.solve_accurately")
    model = w.inventory(20_000, 10, 4, 12, 0.999)
    solution = dpsolve.solve(problem_of(model))
    # In extended precision, the residual over 1 - gamma is MacQueen's bound without rounding.
    values, P = solution.values.astype(np.longdouble), model.P.astype(np.longdouble)
    q = model.reward + np.longdouble(model.gamma) * (P @ values) / (P @ np.ones(len(values)))
    residual = np.maximum.reduceat(q, np.searchsorted(model.states, range(len(values)))) - values
    assert np.abs(residual).max() / (1 - model.gamma) <= solution.error_bound <= 1e-6
