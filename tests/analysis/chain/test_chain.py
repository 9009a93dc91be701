import pickle
from fractions import Fraction
from math import exp, inf

import numpy as np
import pytest
from random_systems import random_system

import dpsolve
from dpsolve.kinds.system.elimination import assembly, planning
from dpsolve.solvers import tuning

CAMERA = """
kind: mdp
states: 0..3
matrix: [[.080, .184, .368, .368], [.632, .368, 0, 0], [.264, .368, .368, 0], [.080, .184, .368, .368]]
start: 3
"""
SPLIT = "{kind: mdp, states: [a, b, c, d], matrix: [[0, 0.5, 0, 0.5], [0, 0, 1, 0], [0, 1, 0, 0], [0, 0, 0, 1]]}"
SHOP = """
kind: system
gamma: 0.9
states: {x: 0..4}
actions: {u: 0..4 - x}
noise: {d: {binomial: [3, 1/3]}}
next: {x: "max(x + u - d, 0)"}
reward: 5 * min(x + u, d) - 2 * (u > 0) - x / 4
report: {stock: x, ordered: u, sold: "min(x + u, d)"}
"""
GAME = "kind: mdp\ngamma: 1\nstart: a\nsource: {file: m.csv}\nreport: {won: state == won}\nreward: 0"
ROWS = "state,action,next,p,terminated\na,go,won,1/4,true\na,go,,1/4,true\na,go,a,1/2,false\nwon,go,a,1,false\n"


def test_the_camera_shop_of_hillier_and_lieberman(cli):
    found = cli("chain p.yaml --steps 2 --to 0 --format json", {"p.yaml": CAMERA}).json
    assert found["long_run"] == pytest.approx([0.286, 0.285, 0.263, 0.166], abs=5e-4)
    assert found["after"] == pytest.approx([0.249, 0.286, 0.300, 0.165], abs=5e-4)
    assert found["reach"]["steps"] == pytest.approx([0, 1.58, 2.51, 3.50], abs=0.01)
    assert found["classes"] == [{"states": [0, 1, 2, 3], "recurrent": True, "period": 1}]
    assert "dpsolve chain" in cli("run p.yaml").err


def test_without_a_start_several_classes_start_uniformly(cli):
    assert "There is no start" in cli("chain p.yaml", {"p.yaml": SPLIT}).out
    found = cli("chain p.yaml --format json").json
    assert found["uniform_start"] and found["long_run"] == pytest.approx([0, 5 / 16, 5 / 16, 3 / 8])
    assert [tuple(each.values()) for each in found["classes"]] == [
        ([0], False, None),
        ([1, 2], True, 2),
        ([3], True, 1),
    ]
    assert cli("chain p.yaml --start c --format json").json["long_run"] == [0, 0.5, 0.5, 0]


def test_a_run_that_ends_arrives_where_its_step_says(build):
    problem = build(GAME, {"m.csv": ROWS})
    chain = dpsolve.chain(problem, to="won", steps=1)
    assert (chain.long_run.tolist(), chain.ended, chain.means["won"]) == ([0, 0.5], 0.5, 0.5)
    assert (chain.after.tolist(), chain.after_ended) == ([0.5, 0.25], 0.25)
    assert chain.reach.probability.tolist() == [0.5, 1]
    assert dpsolve.simulate(problem, runs=900).means["won"] == pytest.approx(0.5, abs=0.06)


def test_the_goal_of_gymnasium_is_reached(build):
    problem = build("kind: mdp\ngamma: 1\nsource: {gymnasium: FrozenLake-v1}")
    chain = dpsolve.chain(problem, to=15)
    assert (chain.reach.probability[0], chain.long_run[15], chain.ended) == pytest.approx((14 / 17, 14 / 17, 0))
    assert chain.classes[-1].recurrent


@pytest.mark.parametrize(("end", "shares", "ended"), [("next.x == 2", [0, 0, 1], 0), ("x == 1 and w", [0, 0, 0], 1)])
def test_an_end_names_a_state_if_it_speaks_of_the_next(build, end, shares, ended):
    text = f"kind: system\nstates: {{x: 0..2}}\nnoise: {{w: {{bernoulli: 0.5}}}}\nend: {end}\nstart: 0\n"
    chain = dpsolve.chain(build(text + "next: {x: 'min(x + w, 2)'}"))
    assert (chain.long_run.tolist(), chain.ended) == (shares, ended)


def test_a_horizon_follows_each_stage(build):
    """It is best to climb until the last step, and then to cash in."""
    text = "kind: system\nhorizon: 3\nstates: {x: 0..3}\nactions: {up: 0..(x < 3)}\nnext: {x: (x + 1) * up}\nstart: 0\n"
    chain = dpsolve.chain(build(text + "reward: x^2 * (1 - up)\nreport: {up: up}"), steps=2, to=2)
    assert chain.after.tolist() == [0, 0, 1, 0]
    assert chain.long_run == pytest.approx([1 / 3, 1 / 3, 1 / 3, 0])
    assert (chain.means["up"], chain.reach.steps[0]) == pytest.approx((2 / 3, 2))


@pytest.mark.parametrize("policy", [None, "uniform"])
@pytest.mark.parametrize(("runs", "steps"), [(1, 30_000), (40, 500), (1000, 60)])
def test_simulation_estimates_the_same_means(build, policy, runs, steps):
    problem = build(SHOP)
    chain, simulation = dpsolve.chain(problem, policy), dpsolve.simulate(problem, policy, runs=runs, steps=steps)
    assert chain.means["ordered"] == pytest.approx(chain.means["sold"])
    for name, (estimate, error, exact) in simulation.reported.items():
        assert exact == pytest.approx(chain.means[name])
        assert abs(estimate - exact) <= 4 * error < 0.1


def test_fractions(cli, build):
    found = cli("chain weather --exact --steps 2 --to snow --format json").json["fractions"]
    assert (found["long_run"], found["after"]) == (["2/5", "1/5", "2/5"], ["3/8", "1/4", "3/8"])
    assert (found["reach"]["steps"], found["means"]) == (["10/3", "8/3", "0"], {"wet": "4/5"})
    assert "10/3" in cli("chain weather --exact --to snow").out
    assert dpsolve.chain(dpsolve.load("gambler"), to=100, exact=True).fractions.long_run[100] == Fraction(2, 5)
    for problem in (build(SHOP), build(SHOP, horizon=3), build(SPLIT), build(GAME, {"m.csv": ROWS})):
        for policy in (None, "uniform"):
            exact, rounded = (dpsolve.chain(problem, policy, steps=2, exact=each) for each in (True, False))
            assert exact.fractions.long_run.sum() + exact.fractions.ended == 1
            assert (exact.means, exact.after) == (pytest.approx(rounded.means), pytest.approx(rounded.after))


def test_naors_queue_in_units_of_time(cli):
    shares = 0.9 ** np.arange(7) / (0.9 ** np.arange(7)).sum()
    gain = 18 * (1 - shares[6]) - shares @ np.arange(7)
    solution = dpsolve.solve(problem := dpsolve.load("naor"))
    assert solution.gain[0] == pytest.approx(gain)
    assert solution.values[1] - solution.values[0] == pytest.approx(gain / 0.9 - 20)  # the Bellman equation at 0
    chain = dpsolve.chain(problem, to="n >= 1")
    assert (chain.long_run[:7], chain.reach.steps[0]) == (pytest.approx(shares), pytest.approx(1 / 0.9))
    assert dpsolve.chain(problem, to="n >= 1", exact=True).fractions.reach.steps[0] == Fraction(10, 9)
    runs = dpsolve.simulate(problem, runs=20, steps=1000)
    assert abs(runs.mean - gain) < 4 * runs.standard_error < 1
    assert "per unit of time, from every state" in cli("run naor").out


def test_the_distribution_at_a_time(build):
    text = "{kind: system, states: {up: 0..1}, start: 1, events: {fail: {rate: 2 * up, next: {up: 0}}}}"
    assert dpsolve.chain(build(text), steps=0.75).after[1] == pytest.approx(exp(-1.5))


@pytest.mark.parametrize("seed", range(12))
def test_the_factored_operator_has_the_same_long_run(seed, build, monkeypatch):
    if seed % 2:  # cuts even a tiny model into slices
        monkeypatch.setattr(planning, "TILE", 2)
        monkeypatch.setattr(assembly, "TILE", 2 + seed % 5 * 4)
    try:
        problem = build(text := random_system(seed, actions=(1, 3)), gamma=0.9, horizon=inf)
        policy = dpsolve.solve(problem) if seed % 3 else "uniform"
    except dpsolve.InputError:
        pytest.skip("this random system is refused")
    stored = dpsolve.chain(problem, policy, steps=3)
    for most_entries in (inf, 0):
        monkeypatch.setattr(tuning, "CHAIN_STORED_ENTRIES", most_entries)
        factored = dpsolve.chain(problem, policy, steps=3, operator="factored")
        assert factored.long_run == pytest.approx(stored.long_run, abs=1e-8)
        assert abs(factored.long_run - stored.long_run).sum() <= factored.error_bound + stored.error_bound
        assert factored.after == pytest.approx(stored.after)
    assert factored.classes is None or "next." in text


def test_the_factored_operator_gives_a_bound(build, monkeypatch):
    monkeypatch.setattr(tuning, "CHAIN_STORED_ENTRIES", 0)
    stored, factored = (dpsolve.chain(build(SHOP), operator=each) for each in ("sparse", "factored"))
    assert factored.classes is None and not factored.start_is_assumed
    for name, error in factored.mean_errors.items():
        assert abs(factored.means[name] - stored.means[name]) <= error < 1e-9


@pytest.mark.parametrize("form", ["text", "csv", "markdown", "latex", "html"])
def test_every_format(cli, form):
    assert "0.375" in cli(f"chain weather --steps 2 --to snow --format {form}").out


def test_a_large_chain_shows_marginals_and_is_drawn(cli, tmp_path):
    lines = cli("chain aiyagari --to a>=5 --plot a.svg").out.splitlines()
    assert any(line.split()[-2:] == ["0", "0.3750"] for line in lines)  # the middle of Rouwenhorst's binomial
    assert "Distribution of z" in (tmp_path / "a.svg").read_text()


@pytest.mark.parametrize("to", ["low", "x <= 1", "low or x == 0", {0, 1}, np.arange(5) < 2])
def test_ways_of_naming_a_target(build, to):
    for exact in (False, True):
        chain = dpsolve.chain(build(SHOP + "let: {low: x < 2}"), to=to, exact=exact)
        assert chain.reach.target.states.tolist() == [True, True, False, False, False]


def test_a_result_can_be_pickled(build):
    chain = dpsolve.chain(build(SHOP), to="x == 0")
    assert pickle.loads(pickle.dumps(chain)).means == chain.means


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("weather --to snw", "Did you mean 'snow'"),
        ("naor --to n>99", "no state meets"),
        ("gambler --to goal", "goal"),
        ("weather --steps 1.5", "whole number"),
        ("secretary --steps 11", "past the horizon"),
        ("double-integrator", "no finite Markov chain"),
    ],
)
def test_mistakes(cli, arguments, cause):
    finished = cli(f"chain {arguments}")
    assert finished.status == 2 and cause in finished.err
