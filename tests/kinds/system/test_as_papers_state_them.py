"""Distributions, autoregressive states and events."""

from decimal import Decimal

import numpy as np
import pytest
from scipy import linalg, stats

import dpsolve

K = np.arange(12)
QUEUE = "kind: system\naverage: true\nstates: {n: 0..3}\ncost: n\n"


def rounded(distribution, low, high):
    masses = np.diff(distribution.cdf(np.arange(low, high) + 0.5), prepend=0, append=1)
    return np.pad(masses, (low, 11 - high))


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("{geometric: 0.3}", stats.geom.pmf(K + 1, 0.3)),
        ("{negative_binomial: [2.5, 0.4]}", stats.nbinom.pmf(K, 2.5, 0.4)),
        ("{gamma: [4, 1.5], round: 0..11}", rounded(stats.gamma(4, scale=1.5), 0, 11)),
        ("{normal: [5, 2], round: 2..9}", rounded(stats.norm(5, 2), 2, 9)),
        ("{lognormal: [1, 0.5], round: 0..7}", rounded(stats.lognorm(0.5, scale=np.e), 0, 7)),
        ("{exponential: 3, round: 0..11}", rounded(stats.expon(scale=3), 0, 11)),
        ("{values: 0..2, weight: [1, 1, 2]}", np.pad([0.25, 0.25, 0.5], (0, 9))),
        ("{values: 0..3, weight: 'twice if d < 2 else 1'}", np.pad([0, 0.5, 0.25, 0.25], (0, 8))),
        ("{values: 0..x, weight: d + 1}", 2 / (K + 2)),
        ("{geometric: 1 / (x + 1)}", (K / (K + 1)) ** K / (K + 1)),
    ],
)
def test_the_probability_of_each_value(build, written, expected):
    text = f"kind: system\ngamma: 0\nstates: {{x: 0..11}}\nnoise: {{d: {written}}}\nlet: {{twice: 2 * d}}\n"
    assert dpsolve.solve(build(text + "reward: (d == x) + twice - 2 * d")).values == pytest.approx(expected, abs=1e-11)


@pytest.mark.parametrize("written", ["{geometric: 1}", "{gamma: 0.5, geometric: 0.5}", "{geometric: 0.5, round: 0.5}"])
def test_a_new_key_is_still_a_label(build, written):
    text = f"kind: system\ngamma: 0\nstates: {{x: [0]}}\nnoise: {{d: {written}}}\nreward: d == geometric"
    assert dpsolve.solve(build(text)).values[0] == (0.5 if "," in written else 1)


def autoregression(build, more=""):
    problem = build(f"kind: system\nstates: {{z: {{ar1: [0.9, 0.1], points: 5{more}}}}}\nstart: 0.01\n")
    points = problem.states.axes[0].levels
    return problem, points, np.array([dpsolve.chain(problem, start=z, steps=1).after for z in points])


def test_rouwenhorst_matches_two_moments(build):
    problem, points, P = autoregression(build)
    assert P @ points == pytest.approx(0.9 * points)
    assert dpsolve.chain(problem).long_run @ points**2 == pytest.approx(0.01 / (1 - 0.81))
    assert problem.start == 2


def test_tauchen_rounds_to_the_nearest_point(build):
    _, points, P = autoregression(build, ", method: tauchen")
    assert points[-1] == pytest.approx(0.3 / np.sqrt(0.19))
    below = stats.norm.cdf((points[1:] + points[:-1]) / 2, 0.9 * points[:, None], 0.1)
    assert np.diff(below, prepend=0, append=1) == pytest.approx(P, abs=1e-14)


def test_discounted_events_solve_the_resolvent_equation(build, cli):
    """With noise in an event, a lump and a flow: (beta I - Q) v = flow + rate x lump."""
    events = "{come: {rate: 2, next: {n: 'min(n + 1 + b, 3)'}, cost: 5 * b}, go: {rate: 3 * n, next: {n: n - 1}}}"
    problem = build(QUEUE + f"noise: {{b: {{bernoulli: 0.25}}}}\nevents: {events}", gamma=0.8)
    Q = np.array([[0, 1.5, 0.5, 0], [3, 0, 1.5, 0.5], [0, 6, 0, 2], [0, 0, 9, 0]])
    Q -= np.diag(Q.sum(axis=1))
    expected = np.linalg.solve(-np.log(0.8) * np.eye(4) - Q, np.arange(4) + 2.5)
    assert dpsolve.solve(problem).values == pytest.approx(expected)
    assert dpsolve.chain(problem, start=0, steps=0.4).after == pytest.approx(linalg.expm(0.4 * Q)[0])
    assert cli("run p.yaml --gamma 0.8 --format json").json["gamma"] == 0.8


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("events: {go: {rate: 1, next: {n: n - 1}}}", "Make the event's rate 0"),
        ("events: {go: {rate: n - 1, next: {n: 0}}}", "finite rate of 0 or more"),
        ("events: {go: {rate: 1, next: {m: 0}}}", "not a state variable"),
        ("events: {go: {rate: 1, reward: 1}}", "cannot have a 'reward'"),
        ("events: {go: {rate: 1}}\nnext: {n: 0}", "has no steps"),
        ("events: {go: {rate: 1, next: {n: 0}}}\nreport: {m: next.n}", "cannot use the next state"),
        ("noise: {d: {values: 0..2, weight: d - 1}}", "weights of 0 or more"),
        ("noise: {d: {gamma: [2, 1]}}", "'round' is missing"),
        ("noise: {d: {geometric: 0}}", "above 0"),
    ],
)
def test_mistakes(refusal, text, cause):
    assert cause in refusal(QUEUE + text)


def test_events_have_no_horizon(refusal):
    assert "cannot have a horizon" in refusal(QUEUE + "events: {go: {rate: 1}}", horizon=3)


def test_a_gain_is_per_unit_of_time_in_the_trace_and_in_an_export(cli):
    text = QUEUE + "events: {in: {rate: 2 * (n < 3), next: {n: n + 1}}, out: {rate: 4 * (n > 0), next: {n: n - 1}}}"
    gain = pytest.approx([11 / 15] * 4)  # the shares of time are as 8 : 4 : 2 : 1
    assert cli("run p.yaml --method pi --trace --format json", {"p.yaml": text}).json["trace"][-1]["gain"] == gain
    cli("export p.yaml -o p.npz")
    assert cli("run p.npz --format json").json["gain"] == gain
    assert "in continuous time" in cli("run p.npz --gamma 0.9").err
    cli("learn p.yaml --method model --episodes 100 --save-model learned.npz")
    assert cli("run learned.npz --format json").json["gain"] == pytest.approx([11 / 15] * 4, rel=0.1)


@pytest.mark.parametrize("rate", ["0.3", "4.5", "1000", "1e6"])
@pytest.mark.parametrize("gamma", ["1e-9", "0.9", "0.9999", "0.99999999"])
def test_the_bound_holds_however_little_one_tick_is_discounted(build, rate, gamma):
    text = "kind: system\nstates: {n: 0..1}\ncost: n\nevents: {flip: {rate: RATE, next: {n: 1 - n}}}\ngamma: "
    solution, beta = dpsolve.solve(build(text.replace("RATE", rate) + gamma)), -Decimal(gamma).ln()
    value = Decimal(rate) / (beta * (beta + 2 * Decimal(rate)))
    assert abs(Decimal(solution.values[0]) - value) <= solution.error_bounds[0]
