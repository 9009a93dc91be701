"""Models large enough for the compiled kernels, threads and iterative solves, checked with scipy alone."""

from itertools import product

import numpy as np
import pytest
from scipy import ndimage, sparse
from scipy.sparse.linalg import spsolve

import dpsolve
from benchmarks import workloads
from dpsolve import jit

FAMILIES = {
    "garnet": lambda: workloads.garnet(700, 8, 20),
    "maze": lambda: workloads.maze(70),
    "inventory": lambda: workloads.inventory(450, 30, 12, 30),
    "queue": lambda: workloads.queue(45),
    "growth": lambda: workloads.growth(450),
    "lake": lambda: workloads.lake(100, holes=0.2),
    "orchard": lambda: workloads.orchard(50),
    "corridor": lambda: workloads.corridor(6000),
    "replacement": lambda: workloads.replacement(3000),
}


@pytest.fixture(scope="module", params=FAMILIES)
def model(request):
    return FAMILIES[request.param]()


def solve(model, method="auto", **criterion):
    return dpsolve.solve(dpsolve.from_pairs(*model[:3], reward=model.reward, **criterion), method)


def chosen(model, solution):
    return np.flatnonzero(model.actions == solution.policy[model.states])


def best_lookahead(model, gamma, values):
    return np.maximum.reduceat(
        model.reward + gamma * (model.P @ values), np.searchsorted(model.states, range(len(values)))
    )


@pytest.mark.parametrize("method", ["auto", "pi"])
def test_discounted(model, method):
    solution = solve(model, method, gamma=model.gamma)
    pairs = chosen(model, solution)
    own = spsolve((sparse.identity(len(pairs)) - model.gamma * model.P[pairs]).tocsc(), model.reward[pairs])
    assert np.abs(own - solution.values).max() <= solution.error_bound <= 1e-6
    assert (best_lookahead(model, model.gamma, own) - own).max() <= 1e-6


def test_average(model):
    solution = solve(model, average=True)
    pairs, scale = chosen(model, solution), 1e-9 * max(1, np.abs(solution.values).max())
    assert np.abs(model.P[pairs] @ solution.gain - solution.gain).max() <= scale
    assert (
        np.abs(model.reward[pairs] + model.P[pairs] @ solution.values - solution.values - solution.gain).max() <= scale
    )
    gain_lead = model.P @ solution.gain - solution.gain[model.states]
    bias_lead = model.reward + model.P @ solution.values - (solution.values + solution.gain)[model.states]
    assert gain_lead.max() <= 1e-9
    assert bias_lead[gain_lead >= -1e-12].max() <= 1e-6


def test_finite(model):
    values = np.zeros(model.P.shape[1])
    for _ in range(12):
        values = best_lookahead(model, 1, values)
    solution = solve(model, horizon=12)
    assert np.abs(solution.values - values).max() <= 2 * solution.error_bound


@pytest.mark.parametrize(("name", "method"), [*product(["maze", "lake"], ["auto", "pi"]), ("maze", "gs")])
def test_total(name, method):
    model = FAMILIES[name]()
    solution = solve(model, method, gamma=1)
    pairs = chosen(model, solution)
    going = np.flatnonzero(model.P[pairs].diagonal() < 1 - 1e-12)
    own = np.zeros(len(pairs))
    own[going] = spsolve(
        (sparse.identity(len(going)) - model.P[pairs[going]][:, going]).tocsc(), model.reward[pairs[going]]
    )
    assert np.abs(own - solution.values).max() <= solution.error_bound <= 1e-6
    assert (best_lookahead(model, 1, own) - own).max() <= 1e-6


def test_the_queue_with_one_server_speed_has_its_textbook_mean():
    n, arrival, service = 5000, 0.3, 0.4
    state = np.arange(n)
    targets = np.clip(state[:, None] + [1, -1, 0], 0, n - 1)
    model = workloads._pack(state, 0 * state, targets, [arrival, service, 1 - arrival - service], -state, 1)
    solution = solve(model, average=True)
    assert abs(solution.gain[0] + arrival / (service - arrival)) <= 1e-9


@pytest.mark.parametrize("criterion", [{"gamma": 0.999}, {"gamma": 1}, {"average": True}, {"horizon": 5}], ids=str)
def test_interpreted_and_compiled_kernels_agree(monkeypatch, criterion):
    model = workloads.queue(21) if "average" in criterion else workloads.maze(24)
    prepare = jit.Kernel._prepare

    def interpreted(kernel, work, arguments):
        return prepare(jit.Kernel(kernel.function), 0, arguments)

    for name in "WORTH_IMPORTING", "WORTH_LOADING":
        monkeypatch.setattr(jit, name, 0)
    monkeypatch.setattr(jit, "WORTH_A_THREAD", 100)
    compiled = solve(model, **criterion)
    monkeypatch.setattr(jit, "WORTH_LOADING", 1)
    monkeypatch.setattr(jit.Kernel, "_prepare", interpreted)
    plain = solve(model, **criterion)
    assert np.abs(compiled.values - plain.values).max() <= compiled.error_bound + plain.error_bound


def slippery_grid(side, pits, step, goal, pit, seed):
    """Pits and the last cell pay once and lead to a sink, the last state."""
    n, (targets, p) = side * side, workloads._slippery(side, 0.2)
    ends = np.append(np.flatnonzero(np.random.default_rng(seed).random(n) < pits), n - 1)
    targets, reward = np.concatenate([targets, targets[:1]]), np.full(n + 1, float(step))
    targets[ends], targets[n], reward[ends], reward[n - 1 :] = n, n, pit, (goal, 0)
    return workloads._pack(*workloads._every_pair(n + 1, 4), targets.reshape(-1, 3), p, np.repeat(reward, 4), 1)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("goal", "pit"), [(1, 0), (0, -1)])
def test_a_lake_on_which_careful_runs_outlast_double_precision(goal, pit, seed):
    model = slippery_grid(20, 0.1, 0, goal, pit, seed)
    solution, from_below = solve(model, gamma=1), np.append(np.full(400, float(pit)), 0)
    for _ in range(2000):
        from_below = best_lookahead(model, 1, from_below)
    assert solution.error_bound <= 1e-6
    assert (from_below - solution.values).max() <= solution.error_bound + 1e-12
    assert np.abs(best_lookahead(model, 1, solution.values) - solution.values).max() <= 2 * solution.error_bound


@pytest.mark.parametrize(("side", "pits"), [(30, 0), (60, 0.02)])
def test_a_reward_for_living_keeps_runs_going_for_ever(side, pits):
    model = slippery_grid(side, pits, 0.01, 1, -1, seed=1)
    total, average = solve(model, gamma=1), solve(model, average=True)
    assert total.values[0] == np.inf
    assert abs(average.gain[0] - 0.01) <= average.error_bound <= 1e-6


def fair_walk(n, reward, absorbing):
    state = np.arange(n)
    targets = np.clip(state[:, None] + [1, -1], 0, n - 1)
    if absorbing:
        targets[0], targets[-1] = 0, n - 1
    return workloads._pack(state, 0 * state, targets, [0.5, 0.5], reward, 1)


def test_a_long_game_of_gamblers_ruin():
    n = 50_000
    solution = solve(fair_walk(n + 1, 0.5 * (np.arange(n + 1) == n - 1), absorbing=True), gamma=1)
    assert np.abs(solution.values[:-1] - np.arange(n) / n).max() <= solution.error_bound <= 1e-6


def test_the_bias_of_a_long_random_walk():
    n = 20_000
    state = np.arange(n)
    solution = solve(fair_walk(n, state, absorbing=False), average=True)
    bias = np.append(0, np.cumsum(state[1:] * (n - state[1:])))
    assert np.abs(solution.gain - (n - 1) / 2).max() <= solution.error_bound
    assert np.abs(solution.values - (bias - bias[-1] / 2)).max() <= solution.error_bound


def test_a_higher_gain_does_not_creep_round_a_ring():
    n, state = 3600, np.arange(3600)
    reward = np.random.default_rng(0).standard_normal((n, 2))
    targets = (state[:, None] + [1, -1]).reshape(-1, 1) % n
    solution = solve(workloads._pack(*workloads._every_pair(n, 2), targets, [1], reward.ravel(), 1), average=True)
    there_and_back = (reward[:, 0] + np.roll(reward[:, 1], -1)) / 2
    assert np.abs(solution.gain - there_and_back.max()).max() <= solution.error_bound
    assert solution.iterations < 50


def test_the_gain_of_a_lake_whose_goal_pays_for_ever():
    model = slippery_grid(25, 0.1, 0, 1, 0, seed=1)
    P = model.P.tolil()
    P[-8:-4, -2], P[-8:-4, -1] = 1, 0
    chance, average = solve(model, gamma=1), solve(model._replace(P=P.tocsr()), average=True)
    assert np.abs(average.gain - chance.values).max() <= average.error_bound + chance.error_bound <= 2e-6


def test_policy_iteration_recovers_from_a_first_policy_that_dawdles():
    n, state = 200, np.arange(200)
    targets = np.clip(state[:, None, None] + np.array([[-1, -1, -1], [-1, 0, 1]]), 0, n - 1).reshape(-1, 3)
    reward = np.concatenate([[0.005], np.zeros(2 * n - 2), [1]])
    river = workloads._pack(*workloads._every_pair(n, 2), targets, [0.05, 0.6, 0.35], reward, 1)
    assert np.abs(solve(river, "pi", average=True).gain - 6 / 7).max() <= 1e-6


@pytest.mark.parametrize("seed", range(6))
def test_a_living_reward_among_pits_is_infinite_wherever_a_safe_haunt_can_be_reached(seed):
    side = 20
    targets, p = workloads._slippery(side, 0.2)
    pits = np.random.default_rng(seed).random((side, side)) < 0.12
    pits[:3] = False  # pushing up in the top row is safe for ever
    pits = pits.ravel()
    targets[pits] = np.flatnonzero(pits)[:, None, None]
    model = workloads._pack(*workloads._every_pair(side**2, 4), targets.reshape(-1, 3), p, np.repeat(~pits, 4), 1)
    regions, _ = ndimage.label(~pits.reshape(side, side))
    solution = solve(model, gamma=1)
    assert np.array_equal(solution.values == np.inf, (regions == regions[0, 0]).ravel())
