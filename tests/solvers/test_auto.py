"""Each heuristic of `auto` saves work on a model of its kind, and no route changes the answer."""

from functools import partial
from unittest.mock import patch

import numpy as np
import pytest

import dpsolve
from benchmarks import workloads as w
from benchmarks.heuristics import SWITCHES, switched_off
from dpsolve import jit
from dpsolve.solvers import structure, tuning
from dpsolve.solvers.linalg.policy_evaluator import PolicyEvaluator
from dpsolve.solvers.methods.asynchronous import AsynchronousSweeps
from dpsolve.solvers.methods.topological import TopologicalSolver

MODELS = {
    "components": partial(w.retries, 100, 96),
    "sampling": partial(w.garnet, 6000),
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
    "forcing": partial(w.queue, 200, gamma=0.998),
    "lookahead": partial(w.lake, 150),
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
    assert np.abs(solution.values - without.values).max() <= solution.error_bound + without.error_bound <= 2e-6
    assert more_backups > 1.1 * backups


SPARED_CALLS = {
    "handover limit": (partial(w.clusters, 150), TopologicalSolver, "_iteratively"),
    "single precision": (partial(w.maze, 60), PolicyEvaluator, "approximate"),
    "two levels": (partial(w.queue, 100, gamma=0.9999), PolicyEvaluator, "approximate"),
}


@pytest.mark.parametrize("heuristic", SPARED_CALLS)
def test_a_heuristic_spares_a_dearer_solver(heuristic):
    family, owner, name = SPARED_CALLS[heuristic]
    problem = problem_of(family())
    with patch.object(owner, name, autospec=True, side_effect=getattr(owner, name)) as solver:
        solution = dpsolve.solve(problem)
        assert not solver.called
        with switched_off(heuristic):
            without = dpsolve.solve(problem)
        assert solver.called
    assert np.abs(solution.values - without.values).max() <= solution.error_bound + without.error_bound <= 2e-6


def test_every_heuristic_is_tested():
    assert SWITCHES.keys() - MODELS.keys() - SPARED_CALLS.keys() == {"own BiCGStab"}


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


def test_sweeps_alone_solve_a_grid_with_one_goal():
    with patch("dpsolve.solvers.methods.auto.inexact_policy_iteration", side_effect=AssertionError):
        assert dpsolve.solve(problem_of(w.maze(400, gamma=0.98))).error_bound <= 1e-6


def test_sweeps_that_follow_the_policy_need_less_work(monkeypatch):
    mdp = problem_of(w.maze(200, gamma=0.95)).mdp

    def work():
        sweeps, values, total = AsynchronousSweeps(mdp, 0.95), np.full(mdp.n_states, -20.0), 0
        while (done := sweeps.round(values, 1e-8, 5)).largest_change:
            total += done.work
        return total

    directed = work()
    monkeypatch.setattr(tuning, "ONE_WAY", 2.0)
    assert work() > 1.2 * directed


@pytest.mark.skipif(np.finfo(np.longdouble).eps > 1e-18, reason="the check needs more digits than a double has")
def test_large_values_get_a_true_bound_without_a_second_solve(monkeypatch):
    monkeypatch.delattr("dpsolve.solvers.accurate.solve_accurately")
    model = w.inventory(20_000, 10, 4, 12, 0.999)
    solution = dpsolve.solve(problem_of(model))
    # In extended precision, the residual over 1 - gamma is MacQueen's bound without rounding.
    values, P = solution.values.astype(np.longdouble), model.P.astype(np.longdouble)
    q = model.reward + np.longdouble(model.gamma) * (P @ values) / (P @ np.ones(len(values)))
    residual = np.maximum.reduceat(q, np.searchsorted(model.states, range(len(values)))) - values
    assert np.abs(residual).max() / (1 - model.gamma) <= solution.error_bound <= 1e-6
