import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dpsolve


def agrees(simulation):
    error = simulation.completed_standard_error
    return abs(simulation.completed_mean - simulation.exact) <= 4.5 * error + 1e-9


@settings(max_examples=30)
@given(
    st.integers(0, 10**6),
    st.sampled_from([{"gamma": 0.8}, {"horizon": 5}, {"average": True}]),
    st.sampled_from([None, "uniform"]),
    st.sampled_from([500, 2000]),  # one run after another, and all in step
)
def test_the_mean_agrees_with_the_exact_value_however_early_runs_are_cut(seed, criterion, policy, runs):
    random = np.random.default_rng(seed)
    P, reward = random.dirichlet(np.ones(4), (2, 4)), random.normal(size=(4, 2))
    problem = dpsolve.from_arrays(P, reward=reward, layout="ASS", **criterion)
    assert agrees(dpsolve.simulate(problem, policy, runs=runs, steps=int(random.integers(1, 8)), seed=seed))


@pytest.mark.parametrize("name", ["grid4x3", "frozenlake", "gambler", "secretary", "job-search", "recycling"])
def test_by_default_runs_go_on_until_the_mean_has_no_bias(name):
    simulation = dpsolve.simulate(dpsolve.load(name), runs=1000)
    assert abs(simulation.mean - simulation.exact) <= 4 * simulation.standard_error
    assert abs(simulation.remainder) <= 1e-5 * abs(simulation.exact)


def test_outcomes_are_drawn_with_their_own_payoffs_even_when_they_are_too_many_to_list(tmp_path):
    noise = "noise: {a: {uniform: 1..60}, b: {uniform: 1..60}}\nreward: a + b\n"
    (tmp_path / "p.yaml").write_text("kind: system\naverage: true\nstates: {x: 0..1}\nactions: {u: 0..1}\n" + noise)
    problem = dpsolve.load(tmp_path / "p.yaml")
    simulation = dpsolve.simulate(problem, steps=20_000)
    path = simulation.trajectory
    assert problem.sample is not None
    assert (path.amounts == sum(column.values for column in path.noise)).all()
    assert simulation.standard_error == pytest.approx(np.sqrt(2 * (60**2 - 1) / 12 / 20_000), rel=0.4)
    assert agrees(simulation)


def test_one_long_run_is_a_run_of_the_chain():
    P = np.array([[[0.1, 0.9, 0], [0.3, 0.2, 0.5], [0.6, 0, 0.4]]])
    problem = dpsolve.from_arrays(P, reward=[[1], [2], [3]], average=True, layout="ASS")
    path = dpsolve.simulate(problem, steps=60_000).trajectory
    counts = np.bincount(3 * path.states[:-1] + path.states[1:], minlength=9).reshape(3, 3)
    assert counts / counts.sum(axis=1, keepdims=True) == pytest.approx(P[0], abs=0.015)
    assert (path.amounts == path.states[:-1] + 1).all()


def test_the_seed_decides_the_runs(cli):
    first, again, other = (cli(f"simulate grid4x3 --runs 50 --seed {seed} --format csv").out for seed in (1, 1, 2))
    assert first == again != other


def test_a_trajectory_with_its_final_payoff(cli):
    done = cli("simulate line4 --start 1 --format json").json
    assert done["trajectory"] == {
        "states": [1, 2, 3, 4],
        "actions": [1] * 3,
        "amounts": [1] * 3,
        "noise": {},
        "final": -10,
    }
    assert (done["mean"], done["standard_error"], done["exact"], done["cut_short"]) == (-7, None, -7, 0)


def test_runs_cut_short_are_counted_and_their_bias_is_stated(cli):
    done = cli("simulate cliff --runs 5 --steps 4 --format json").json
    assert (done["cut_short"], done["mean"], done["remainder"], done["completed_mean"]) == (5, -4, -9, -13)
    assert "5 runs were cut short after 4 steps, which leaves out -9" in cli("simulate cliff --runs 5 --steps 4").out
    assert cli("simulate cliff --runs 5 --steps 13 --format json").json["cut_short"] == 0
    assert "an infinite payoff" in cli("simulate cliff --policy up").out


def test_a_run_that_starts_in_a_terminal_state(cli):
    assert cli("simulate corners --start 0,0 --format json").json["trajectory"]["states"] == [[0, 0]]
    assert "Total reward of 0 steps: 0" in cli("simulate corners --start 0,0").out


@pytest.mark.parametrize("option", ["--runs 0", "--steps 1.5", "--runs 1e9", "--start 9,9", "--seed -1"])
def test_bad_options(cli, option):
    assert cli(f"simulate grid4x3 {option}").status == 2


def test_a_report_may_use_the_time_where_the_model_does_not(build):
    problem = build("{kind: system, horizon: 4, states: {x: 0..1}, actions: {u: 0..1}, cost: u, report: {time: t}}")
    assert dpsolve.simulate(problem, "uniform", runs=3).means == {"time": 1.5}


def test_a_plain_chain_is_simulated_without_payoffs_or_a_criterion(cli):
    text = "{kind: mdp, states: [a, b], matrix: [[0.5, 0.5], [1, 0]], report: {b: state == b}}"
    assert cli("simulate p.yaml --runs 50 --format json", {"p.yaml": text}).json["means"]["b"] == pytest.approx(
        1 / 3, 0.02
    )
    assert "average" not in cli("simulate p.yaml --runs 50").out


def test_the_duration_of_runs_that_end_is_their_mean(cli):
    text = (
        "{kind: system, gamma: 1, states: {n: 0..1}, terminal: n == 1, cost: 1, events: {go: {rate: 4, next: {n: 1}}}}"
    )
    assert ["duration", "0.25"] in map(str.split, cli("simulate p.yaml --runs 5", {"p.yaml": text}).out.splitlines())
