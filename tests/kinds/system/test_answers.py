"""Published answers and closed forms."""

import math

import numpy as np
import pytest

import dpsolve
from dpsolve.io.located import Source
from dpsolve.loading import read_problem
from dpsolve.model.problem import ENDED


def build(text):
    return read_problem(Source("p.yaml", f"kind: system\n{text}")).build()


def test_gambler(cli):
    """Sutton and Barto, Figure 4.3."""
    answer = cli("run gambler --format json").json
    assert [answer["values"][capital] for capital in (25, 50, 75)] == pytest.approx([0.16, 0.4, 0.64], abs=1e-6)
    hill = [*range(1, 13), *range(12, 0, -1)]
    assert answer["policy"] == [None, *hill, 25, *hill, 50, *hill, 25, *hill, None]


def test_car_rental(cli):
    """Sutton and Barto, Example 4.2."""
    answer = cli("run car-rental --format json").json
    wanted = {0: 421.414, 20: 567.769, 120: 577.226, 220: 574.948, 320: 565.775, 420: 554.948, 440: 636.99}
    assert {state: answer["values"][state] for state in wanted} == pytest.approx(wanted, abs=0.00051)
    assert (answer["states"][420], answer["policy"][420], answer["policy"][20]) == ({"a": 20, "b": 0}, 5, -4)


def test_inventory_over_three_months(cli):
    """Puterman, Section 3.2."""
    text = """
        kind: system
        horizon: 3
        states: {stock: 0..3}
        actions: {order: 0..3 - stock}
        noise: {demand: {0: 1/4, 1: 1/2, 2: 1/4}}
        let: {shelf: stock + order}
        next: {stock: "max(shelf - demand, 0)"}
        reward: 8 * min(shelf, demand) - shelf - (4 + 2 * order if order > 0 else 0)"""
    answer = cli("run p.yaml --format json", {"p.yaml": text}).json
    wanted = [[4.1875, 8.0625, 12.125, 14.1875], [2, 6.25, 10, 10.5], [0, 5, 6, 5], [0, 0, 0, 0]]
    np.testing.assert_allclose([stage["values"] for stage in answer["stages"]], wanted, atol=1e-12)
    assert answer["policy"] == [3, 0, 0, 0]


def test_secretary(cli):
    answer = cli("run secretary --format json").json
    assert answer["values"][0] == pytest.approx(0.3 * sum(1 / k for k in range(3, 10)))
    assert [stage["policy"][0] for stage in answer["stages"][:-1]] == ["wait"] * 3 + ["hire"] * 7


def test_job_search_has_a_reservation_wage():
    wages, chances, waiting = np.arange(10, 61, 5), np.array([math.comb(10, k) for k in range(11)]) / 1024, 0
    for _ in range(1000):
        waiting = 25 + 0.95 * chances @ np.maximum(wages / 0.05, waiting)
    assert dpsolve.solve(dpsolve.load("job-search")).values == pytest.approx(np.maximum(wages / 0.05, waiting))


def test_coarse_pendulum():
    problem = build("""
gamma: 0.9
states:
  angle: {from: -pi, to: pi, points: 12, wrap: true}
  speed: {from: -6, to: 6, points: 9}
actions: {torque: [-2, 0, 2]}
outside: clip
let: {faster: speed + 0.2 * (9.81 * sin(angle) + torque)}
next: {angle: angle + 0.2 * faster, speed: faster}
cost: angle^2 + 0.1 * speed^2 + 0.01 * torque^2
start: {angle: 3.1, speed: 0.7}""")
    wanted = [37.43919229219799, 32.835487462313694, 34.14021274365381, 0, 38.143781089353396]
    assert dpsolve.solve(problem).values[[0, 17, 40, 58, 100]] == pytest.approx(wanted, abs=1e-6)
    assert problem.start == 4  # the nearest grid point, around the circle


def test_a_discretised_lqr_approaches_the_riccati_answer():
    gamma, P = 0.9, 0
    for _ in range(200):
        P = 1 + gamma * P - (gamma * P) ** 2 / (1 + gamma * P)
    errors = []
    for points in (17, 33, 65, 129):
        problem = build(f"""
gamma: {gamma}
states: {{x: {{from: -4, to: 4, points: {points}}}}}
actions: {{u: {{from: -3, to: 3, points: {points}}}}}
noise: {{w: {{normal: [0, 0.3], points: 3}}}}
outside: clip
next: {{x: x + u + w}}
cost: x^2 + u^2""")
        x = problem.states.axes[0].levels
        exact = P * x**2 + gamma * P * 0.3**2 / (1 - gamma)
        errors.append(abs(dpsolve.solve(problem).values - exact).max())
    assert (np.divide(errors[:-1], errors[1:]) > 3).all()  # of second order: near 4 for each halving
    assert errors[-1] < 0.02


@pytest.mark.parametrize(
    ("law", "mean", "variance"),
    [
        ("{poisson: 3.5}", 3.5, 3.5),
        ("{poisson: 2000}", 2000, 2000),
        ("{poisson: 0}", 0, 0),
        ("{binomial: [400, 0.25]}", 100, 75),
        ("{binomial: [3, 1]}", 3, 0),
        ("{bernoulli: 0.2}", 0.2, 0.16),
        ("{uniform: -1..4}", 1.5, 35 / 12),
        ("{uniform: [1, 5]}", 3, 4),
        ("{normal: [1, 2]}", 1, 4),
        ("{-1: 0.3333333, 2: 0.6666666}", 1, 2),
        ("{values: {from: 0, to: 1, points: 3}, p: [0.5, -1e-13, 0.5]}", 0.5, 0.25),
    ],
)
def test_moments(law, mean, variance):
    problem = build(f"gamma: 0\nstates: {{k: 1..2}}\nnoise: {{w: {law}}}\nreward: w^k")
    assert problem.mdp.reward == pytest.approx([mean, mean**2 + variance], rel=1e-10)


def test_a_poisson_tail_is_folded_into_the_last_value():
    problem = build("gamma: 0\nstates: {x: 0..0}\nnoise: {w: {poisson: 3}}\nreward: w")
    listed = problem.outcomes(0, np.array([0]), np.array([0]))
    tail = [sum(math.exp(-3) * 3**j / math.factorial(j) for j in range(k, 80)) for k in (22, 23)]
    assert tail[1] < 1e-12 < tail[0]
    assert listed.noise[0].values.tolist() == list(range(23))
    assert listed.probability[-1] == pytest.approx(tail[0], rel=1e-9, abs=0)


def test_a_fair_bet_played_for_ever_is_worth_nothing():
    problem = build("gamma: 1\nstates: {x: 0..0}\nnoise: {w: {0: 0.7, 1: 0.3}}\nreward: 0.1 * w - 0.03")
    assert dpsolve.solve(problem).values.tolist() == [0]


def test_labels_mappings_and_final_payoffs():
    problem = build("""
params:
  Pi: {normal: {broken: 0.1, normal: 0.9}, broken: {broken: 1}}
horizon: 1
states: {mode: [normal, broken]}
noise: {then: {values: [normal, broken], p: "Pi[mode]"}}
let: {down: mode == 'broken'}
next: {mode: then}
cost: {step: {broken: 3}, final: 10 * down}""")
    assert dpsolve.solve(problem).values == pytest.approx([1, 13])


@pytest.mark.parametrize("move", ["max(stock + order - demand, 0)", "max(order - (demand - stock), 0)"])
def test_rows_are_shared_however_the_sum_is_written(move):
    mdp = build(f"""
gamma: 0.9
states: {{stock: 0..400}}
actions: {{order: 0..400 - stock}}
noise: {{demand: {{poisson: 2}}}}
next: {{stock: "{move}"}}
cost: order + next.stock""").mdp
    assert (mdp.n_pairs, mdp.n_rows) == (80601, 401)


def test_twenty_dice_are_summed_without_listing_every_throw():
    dice = [f"d{i}" for i in range(20)]
    noise = ", ".join(f"{die}: {{uniform: 1..6}}" for die in dice)
    problem = build(
        f"gamma: 0\nstates: {{x: 0..120}}\nnoise: {{{noise}}}\nnext: {{x: {'+'.join(dice)}}}\nreward: next.x^2"
    )
    assert problem.mdp.n_entries == 101
    assert problem.mdp.reward == pytest.approx(70**2 + 20 * 35 / 12)


def test_samples_follow_the_listed_outcomes():
    problem, draws = dpsolve.load("car-rental"), 40_000
    state, action = np.full(draws, 3 * 21 + 2), np.full(draws, 3)
    listed = problem.outcomes(0, state[:1], action[:1])
    drawn = problem.sample(0, state, action, np.random.default_rng(0))
    assert ENDED not in drawn.next_state
    assert np.bincount(drawn.next_state, minlength=441) / draws == pytest.approx(
        np.bincount(listed.next_state, listed.probability, 441), abs=0.005
    )
    noise = {column.name: column.values for column in drawn.noise}
    assert (drawn.payoff == 10 * (np.minimum(2, noise["asked_a"]) + np.minimum(3, noise["asked_b"])) - 2).all()
    assert drawn.payoff.mean() == pytest.approx(listed.probability @ listed.payoff, abs=0.2)


def test_eating_a_cake_with_actions_that_depend_on_what_is_left():
    """With square-root utility and no discount, equal slices are best."""
    problem = build("""
horizon: 2
states: {cake: {from: 0, to: 0.7, points: 3}}
actions: {slice: {from: 0, to: cake, points: 7}}
next: {cake: cake - slice}
reward: sqrt(slice) + 0 * sqrt(next.cake)""")
    solution = dpsolve.solve(problem)
    assert np.diff(problem.mdp.first_pair).tolist() == [1, 7, 7]
    assert (solution.values[-1], solution.policy[-1]) == pytest.approx((2 * 0.35**0.5, 0.35))


def test_knapsack():
    problem = build("""
params: {weight: [3, 4, 5], worth: [4, 5, 6]}
horizon: len(weight)
states: {room: 0..8}
actions: {take: [false, true]}
require: take * weight[t] <= room
next: {room: "room - take * weight[t]"}
reward: take * worth[t]""")
    assert dpsolve.solve(problem).values.tolist() == [0, 0, 0, 4, 5, 6, 6, 9, 10]
