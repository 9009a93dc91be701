import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dpsolve
from dpsolve.analysis import policies

SEASONS = """
kind: system
horizon: 3
states: {x: 0..2}
actions: {u: '0..min(t, 1)'}
next: {x: 'min(x + u, 2)'}
reward: {step: t * u, final: 10 * x}
"""


def random_case(seed):
    """P[a, s, s'] with many zeros, whole rewards, and a policy that is random in some states."""
    random = np.random.default_rng(seed)
    n, m = random.integers(2, 6), random.integers(2, 4)

    def rows(*shape):
        weights = random.integers(0, 3, shape) * (random.random(shape) < 0.5) + 0.0
        weights[..., 0] += weights.sum(axis=-1) == 0
        return weights / weights.sum(axis=-1, keepdims=True)

    P, R, policy = rows(m, n, n), random.integers(-2, 3, (n, m)) + 0.0, rows(n, m)
    return P, R, policy, np.einsum("sa,ast->st", policy, P), (policy * R).sum(axis=1)


@settings(max_examples=40)
@given(st.integers(0, 10**6))
def test_values_agree_with_linear_algebra_under_every_criterion(seed):
    P, R, policy, chain, reward = random_case(seed)
    identity = np.eye(len(chain))

    def evaluated(**criterion):
        result = dpsolve.evaluate(dpsolve.from_arrays(P, reward=R, layout="ASS", **criterion), policy)
        assert (result.loss >= 0).all()
        return result

    discounted, exact = evaluated(gamma=0.9), np.linalg.solve(identity - 0.9 * chain, reward)
    assert abs(discounted.values - exact).max() <= discounted.error_bound + 1e-14 < 1e-9
    assert discounted.loss == pytest.approx(discounted.best.values - exact, abs=1e-8)
    assert evaluated(horizon=4).values == pytest.approx(
        sum(np.linalg.matrix_power(chain, t) @ reward for t in range(4))
    )

    limit = np.linalg.matrix_power((identity + chain) / 2, 4096)
    gain, bias = limit @ reward, np.linalg.solve(identity - chain + limit, reward - limit @ reward)
    average = evaluated(average=True)
    assert average.gain == pytest.approx(gain, abs=1e-8)
    assert average.values == pytest.approx(bias, abs=1e-7)
    assert average.loss == pytest.approx(average.best.gain - gain, abs=1e-7)
    assert evaluated(gamma=1).values == pytest.approx(
        np.where(abs(gain) > 1e-9, np.copysign(np.inf, gain), bias), abs=1e-7
    )


def test_the_course_notes_policy(cli):
    legend = "legend: {G: {terminal: true, enter: 100}, X: {enter: -100}}"
    problem = "kind: grid\ngamma: 0.9\nreward: 0\nmap: [GX., ...]\n" + legend
    assert cli("evaluate p.yaml --policy left --format json", {"p.yaml": problem}).json["values"][2] == pytest.approx(
        -10
    )


def test_sutton_and_barto_figure_3_2(cli):
    first_rows = [3.3, 8.8, 4.4, 5.3, 1.5, 1.5, 3.0, 2.3, 1.9, 0.5, 0.1, 0.7, 0.7, 0.4, -0.4]
    printed = [*first_rows, -1.0, -0.4, -0.4, -0.6, -1.2, -1.9, -1.3, -1.2, -1.4, -2.0]
    assert cli("evaluate teleport --policy uniform --format json").json["values"] == pytest.approx(printed, abs=0.0501)


def test_sutton_and_barto_figure_4_1(cli):
    swept = cli("evaluate corners --policy uniform --iterations 10 --trace --format json").json
    halves = {
        1: [0, -1, -1, -1, -1, -1, -1, -1],
        2: [0, -1.7, -2, -2, -1.7, -2, -2, -2],
        3: [0, -2.4, -2.9, -3, -2.4, -2.9, -3, -2.9],
        10: [0, -6.1, -8.4, -9, -6.1, -7.7, -8.4, -8.4],
    }
    for k, half in halves.items():
        assert swept["trace"][k]["values"] == pytest.approx(half + half[::-1], abs=0.0501)
    exact, half = cli("evaluate corners --policy uniform --format json").json, [0, -14, -20, -22, -14, -18, -20, -20]
    assert abs(np.array(exact["values"]) - (half + half[::-1])).max() <= exact["error_bound"] < 1e-9
    assert swept["loss"] == exact["loss"]
    assert exact["loss"][:4] == pytest.approx([0, 13, 18, 19])
    assert exact["policy"][1] == dict.fromkeys(["up", "down", "left", "right"], 0.25)
    assert (exact["greedy_actions"][6], exact["optimal_actions"][6]) == (
        ["down", "left"],
        ["up", "down", "left", "right"],
    )


def test_a_policy_that_never_stops_loses_everything(cli):
    done = cli("evaluate corners --policy up --format json").json
    assert done["values"][:5] == [0, "-inf", "-inf", "-inf", -1]
    assert done["loss"][:5] == [0, "inf", "inf", "inf", 0]


def test_rewards_that_cancel_in_a_random_policy_stay_finite():
    problem = dpsolve.from_arrays(np.ones((3, 1, 1)), reward=[[0.1, 0.2, -0.3]], gamma=1, layout="ASS")
    assert dpsolve.evaluate(problem, "uniform").values.tolist() == [0]


def test_the_bias_counts_only_where_no_gain_is_lost(cli):
    problem = """
kind: mdp
average: true
transitions:
  gate: {toll: {cost: 5, to: cheap}, free: {cost: 1, to: cheap}}
  fork: {good: {cost: 9, to: cheap}, bad: {cost: 0, to: dear}}
  cheap: {stay: {cost: 1, to: cheap}}
  dear: {stay: {cost: 3, to: dear}}
"""
    done = cli(["evaluate", "p.yaml", "--policy", "{gate: toll, fork: bad}", "--format", "json"], {"p.yaml": problem})
    assert (done.json["loss"], done.json["bias_loss"]) == ([0, 2, 0, 0], [4, None, 0, 0])


def test_a_model_whose_actions_change_with_time(cli):
    done = cli("evaluate p.yaml --policy uniform --q --format json", {"p.yaml": SEASONS}).json
    assert done["values"][0] == pytest.approx(0.5 + 1 + 10)
    assert done["loss"][0] == pytest.approx(23 - 11.5)
    assert [stage.get("policy", [None])[0] for stage in done["stages"]] == [0, *[{"0": 0.5, "1": 0.5}] * 2, None]
    assert "'2' is not offered in state 0 at time 2" in cli("evaluate p.yaml --policy t").err


def test_the_stages_that_run_wrote_lose_nothing_but_its_first_stage_alone_does(cli):
    cli("run forest --horizon 4 -o best.csv")
    assert max(cli("evaluate forest --horizon 4 --policy best.csv --format json").json["loss"]) == 0
    assert max(cli("evaluate forest --horizon 4 --policy wait --format json").json["loss"]) > 0
    assert "at time 4" in cli("evaluate forest --horizon 5 --policy best.csv").err


def test_merging_shared_rows_changes_nothing(monkeypatch):
    problem = dpsolve.load("inventory")
    plain = dpsolve.evaluate(problem, "uniform").values
    monkeypatch.setattr(policies, "WORTH_MERGING", 0)
    assert dpsolve.evaluate(problem, "uniform").values == pytest.approx(plain, rel=1e-12)


@pytest.mark.parametrize(
    "line",
    [
        "evaluate grid4x4 --policy uniform --iterations 2 --q",
        "evaluate machine --policy uniform",
        "evaluate line4 --policy 0",
        "evaluate double-integrator --policy 0.5,1",
        "explain grid4x3 --state 2,2",
        "explain gambler --state 12",
        "explain double-integrator",
        "grade grid4x4 --values 0 --policy uniform",
        "grade double-integrator --values 1 --policy 0.5,1",
        "simulate grid4x3",
        "simulate inventory --steps 40",
        "simulate racing --runs 20 --steps 2",
        "simulate tracking",
    ],
)
def test_every_format_is_written_and_text_fits_the_screen(cli, line):
    status = int(line.startswith("grade"))
    text = cli(f"{line} --ascii")
    assert text.status == status
    assert text.out.isascii()
    assert max(map(len, text.out.splitlines())) <= 80
    assert cli(f"{line} --format json").json
    assert len({row.count(",") for row in cli(f"{line} --format csv").out.splitlines() if '"' not in row}) == 1
    for format, sign in (("markdown", "|"), ("latex", "tabular"), ("html", "<table")):
        assert sign in cli(f"{line} --format {format}").out
