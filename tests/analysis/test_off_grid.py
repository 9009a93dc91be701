"""Acting, and simulating, between the points of a system's grid."""

import pickle

import numpy as np
import pytest

import dpsolve

# On the grid 0, 1, 2 the values of the last step are x², which interpolation reads as the broken line through them.
STEER = """
kind: system
horizon: 1
states: {x: {from: 0, to: 2, points: 3}}
actions: {u: [0, -0.5]}
outside: forbid
next: {x: x + u}
cost: {step: -1.5 * u, final: x^2}
start: 1.4
"""
STOCK = """
kind: system
gamma: 0.9
states: {level: {from: 0, to: 4, points: 9}, mode: [calm, busy]}
actions: {order: {from: 0, to: 4 - level, points: 3}, shift: [day, night]}
noise: {demand: {0.6: 0.5, 1.1: 0.5}, weather: {calm: 0.7, busy: 0.3}}
exclude: level > 3.9 and mode == busy
outside: forbid
end: demand > 1 and level < 0.2
next: {level: "max(level + order - demand * (2 if mode == busy else 1), 0)", mode: weather}
reward: min(level, demand) * (3 if shift == night and mode == busy else 2) - 0.5 * order - 0.3 * (shift == night)
start: [1.2, calm]
"""


def test_one_lookahead_by_hand(build):
    solution = dpsolve.solve(problem := build(STEER))
    assert [solution.act(x) for x in (0.2, 1.1, 1.2, 2)] == [0, 0, -0.5, -0.5]  # the saving is 2x - 1.5 on [1, 1.5]
    run = dpsolve.simulate(problem, off_grid=True)
    assert run.trajectory.states.tolist() == pytest.approx([1.4, 0.9])
    assert (run.mean, run.exact) == pytest.approx((0.75 + 0.81, 0.6 * 1 + 0.4 * 3.25))


def test_at_the_points_of_the_grid_it_is_the_policy(build):
    solution = pickle.loads(pickle.dumps(dpsolve.solve(build(STOCK), tol=1e-12)))
    states = zip(*(column.values for column in solution.problem.states.columns()), strict=True)
    assert list(map(solution.act, states)) == solution.policy.tolist()
    assert solution.act({"mode": "busy", "level": 0.25}) == solution.act("level=1/4, mode=busy")


def test_where_every_step_lands_on_the_grid_the_runs_earn_its_value(build):
    text = STOCK.replace("{0.6: 0.5, 1.1: 0.5}", "{0.5: 0.5, 1.5: 0.5}").replace("1.2, calm", "1, calm")
    run = dpsolve.simulate(
        build(text.replace("{from: 0, to: 4 - level, points: 3}", "0..2")), runs=3000, steps=8, off_grid=True
    )
    assert abs(run.completed_mean - run.exact) < 3.5 * run.completed_standard_error < 0.05 * run.exact


def test_a_run_follows_the_formulas_and_wraps():
    problem = dpsolve.load("pendulum", params={"points": 21})
    path = dpsolve.simulate(problem, start=[3.1, 2], steps=5, off_grid=True).trajectory
    for state, torque, reached in zip(path.states, path.actions, path.states[1:], strict=False):
        speed = state["speed"] + 0.1 * (9.81 * np.sin(state["angle"]) + torque)
        angle = (state["angle"] + 0.1 * speed + np.pi) % (2 * np.pi) - np.pi
        assert reached == pytest.approx({"angle": angle, "speed": speed})
    assert path.states[1]["angle"] < 0


def test_a_terminal_point_between_two_states_has_no_action(build):
    text = "{kind: system, gamma: 1, states: {x: {from: 0, to: 2, points: 3}}, terminal: x > 1.5, outside: clip, %s}"
    solution = dpsolve.solve(build(text % "actions: {u: [0.4]}, next: {x: x + u}, cost: 1"))
    assert (solution.act(1.4), solution.act(1.6)) == (0.4, None)
    assert dpsolve.simulate(solution.problem, start=0.1, off_grid=True, runs=3).totals.tolist() == [4, 4, 4]


@pytest.mark.parametrize("form", ["text", "json", "csv", "html"])
def test_every_format(cli, form):
    done = cli(f"simulate p.yaml --off-grid --start 0.1,busy --format {form}", {"p.yaml": STOCK})
    assert done.status == 0 and all(word in done.out for word in ("level", "shift", "weather", "0.1"))


@pytest.mark.parametrize(
    ("command", "says"),
    [
        ("p.yaml --start 5,calm", "outside the domain"),
        ("p.yaml --start 1,windy", "unknown mode"),
        ("p.yaml --start 3.95,busy", "excluded"),
        ("p.yaml --start 1", "[level, mode]"),
        ("p.yaml --policy uniform", "only at the points"),
        ("inventory", "continuous states"),
        ("cart-pole", "no grid"),
    ],
)
def test_mistakes_are_named(cli, command, says):
    done = cli(f"simulate {command} --off-grid", {"p.yaml": STOCK})
    assert done.status == 2 and says in done.err
