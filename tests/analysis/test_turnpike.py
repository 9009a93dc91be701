import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dpsolve


def run(cli, transitions, more="", options=""):
    text = f"kind: mdp\ngamma: 0.9\n{more}\ntransitions:\n" + "".join(f"  {line}\n" for line in transitions)
    return cli(f"turnpike p.yaml --format json {options}", {"p.yaml": text})


def test_lecture_grid(cli):
    found = cli("turnpike grid4x4 --format json").json
    assert found["steady_cost"] == [-5] * 16
    assert [found["limit"][state] for state in (15, 11, 10)] == pytest.approx([0, 9, 18])
    assert (found["lambda"], found["period"]) == (0, 1)


def test_limit_that_is_not_the_bias_plus_a_number(cli):
    lines = ["s: {borrow: {reward: 1, to: debt}, wait: {to: s}}", "debt: {repay: {reward: -2, to: rest}}"]
    found = run(cli, [*lines, "rest: {stay: {to: rest}}"]).json
    assert (found["limit"], found["bias"], found["lambda"]) == ([1, -2, 0], [0, -2, 0], None)


def test_cycles_of_two_and_three_make_six(cli):
    two = ["a: {go: {cost: 2, to: b}}", "b: {go: {to: a}}"]
    found = run(cli, [*two, "c: {go: {cost: 6, to: d}}", "d: {go: {to: e}}", "e: {go: {to: c}}"]).json
    assert (found["period"], found["limit"], found["steady_cost"]) == (6, None, [1, 1, 2, 2, 2])
    assert pytest.approx(np.array([[0, 1] * 3, [0, 4, 2] * 2])) == np.array(found["cycle"])[:, [0, 2]].T


def test_periodic_chain_with_even_costs_has_a_limit(cli):
    assert run(cli, ["a: {go: {cost: 1, to: b}}", "b: {go: {cost: 1, to: a}}"]).json["limit"] == [0, 0]


def test_final_counts_without_a_horizon_and_may_be_a_constraint(cli):
    lines = ["a: {stay: {cost: 1, to: a}, go: {cost: 4, to: b}}", "b: {stay: {cost: 1, to: b}}"]
    assert run(cli, lines, "cost: {final: [inf, 7]}").json["limit"] == pytest.approx([10, 7])


@pytest.mark.parametrize("rate", [1e-4, 1e-7])
def test_slow_mixing_is_not_taken_for_convergence(cli, rate):
    lines = [f"{x}: {{go: {{to: {{{x}: 1 - {rate}, {y}: {rate}}}}}}}" for x, y in ("ab", "ba")]
    assert run(cli, lines, "cost: {final: [0, 1]}").json["limit"] == pytest.approx([0.5, 0.5], abs=1e-6)


def test_slow_decay_of_an_oscillation_is_no_cycle(cli):
    found = run(cli, ["a: {go: {cost: 2, to: {a: 1e-7, b: 1 - 1e-7}}}", "b: {go: {to: a}}"]).json
    assert found["limit"] == pytest.approx([0.5, -0.5], abs=1e-6)


def test_a_better_gain_that_takes_a_million_steps_to_pay(cli):
    lines = ["s: {now: {reward: 1, to: a}, later: {to: b}}", "a: {stay: {to: a}}", "b: {stay: {reward: 1e-6, to: b}}"]
    assert run(cli, lines).json["limit"] == pytest.approx([-1e-6, 0, 0], abs=1e-9)


def test_a_choice_that_changes_only_after_slow_mixing(cli):
    lines = ["a: {try: {to: {a: 1 - 1e-7, b: 1e-7}}, quit: {reward: 0.5, to: c}}", "b: {x: {to: b}}", "c: {x: {to: c}}"]
    assert run(cli, lines, "reward: {final: [0, 1, 0]}").json["limit"] == pytest.approx([1, 1, 0], abs=1e-6)


def test_giving_up_is_exit_3(cli):
    lines = ["s: {now: {reward: 1, to: a}, later: {to: b}}", "a: {stay: {to: a}}", "b: {stay: {reward: 1e-6, to: b}}"]
    done = run(cli, lines, options="--max-iter 10")
    assert (done.status, done.json["converged"], done.json["limit"]) == (3, False, None)


@settings(max_examples=25)
@given(st.integers(0, 2**32))
def test_against_plain_backward_induction(seed):
    rng = np.random.default_rng(seed)
    n, actions = rng.integers(1, 6), rng.integers(1, 3)
    first, second = np.eye(n)[rng.integers(n, size=(2, actions, n))]
    P = np.where(rng.random((actions, n, 1)) < 0.7, first, (first + second) / 2)
    reward = rng.integers(-2, 3, (n, actions)).astype(float)
    found = dpsolve.turnpike(dpsolve.from_arrays(P, reward=reward, gamma=0.5, layout="ASS"))
    values = np.zeros(n)
    for T in range(1, 613):
        values = (reward + (P @ values).T).max(axis=1)
        if T > 600:
            assert values - T * found.steady_cost == pytest.approx(found.cycle[T % found.period], abs=1e-6)


@pytest.mark.parametrize(("name", "says"), [("tracking", "changes with time"), ("p.yaml", "depends on the horizon")])
def test_what_has_no_steady_cost(cli, name, says):
    done = cli(f"turnpike {name}", {"p.yaml": "kind: line\nstates: 2\nactions: [0]\nhorizon: 3\ncost: 1 / T"})
    assert done.status == 2
    assert says in done.err


@pytest.mark.parametrize("states", [300, 1200])
def test_early_greedy_policies_that_wander_for_ages(cli, states):
    line = f"{{kind: line, states: {states}, actions: [-1, 1], noise: {{0: 0.9, 2: 0.1}}, terminal: [{states - 1}]"
    found = cli("turnpike p.yaml --format json --threads 1", {"p.yaml": line + ", gamma: 1, cost: 1}"})
    assert found.status == 0 and found.json["lambda"] == 0
    assert found.json["limit"] == pytest.approx(cli("run p.yaml --format json").json["values"], abs=2e-6)
