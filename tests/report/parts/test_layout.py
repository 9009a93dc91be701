import pytest

import dpsolve
from dpsolve.report.parts.layout import Layout
from dpsolve.report.style import Style

ROBOT = """
kind: system
gamma: 0.9
states: {x: 0..2, y: 0..1, key: [lost, held]}
actions: {go: [north, south, east, west]}
next: {x: "clip(x + (go == east) - (go == west), 0, 2)", y: "clip(y + (go == north) - (go == south), 0, 1)", key: key}
reward: (x == 2 and y == 1) * (1 + (key == held))
"""
WINDY = """
kind: system
gamma: 0.9
params: {wind: [0, 0, 0, 1, 1, 1, 2, 2, 1, 0]}
states: {i: 0..6, j: 0..9}
actions: {a: 0..3}
next: {i: "clip(i - (a == 0) + (a == 1) - wind[j], 0, 6)", j: "clip(j - (a == 2) + (a == 3), 0, 9)"}
cost: 1
"""
PAIR = """
kind: system
gamma: 0.9
states: {a: 0..6, b: 0..6}
actions: {u: LEVELS, v: LEVELS}
next: {a: "clip(a + u - MEAN, 0, 6)", b: "clip(b + v - MEAN, 0, 6)"}
cost: a + b
"""


def rows(page):
    return [line.split() for line in page.splitlines()]


def test_a_system_that_moves_like_a_grid_is_drawn_with_north_up(cli):
    page = cli("run p.yaml --at key=held --show none --digits 0", {"p.yaml": ROBOT}).out
    assert "where key = held" in page and "↑ north" in page
    assert rows(page)[5:8] == [
        [r"y\x", "0", "1", "2", r"y\x", "0", "1", "2"],
        ["1", "16", "18", "20", "1", "→", "→", "↑→"],
        ["0", "15", "16", "18", "0", "↑→", "↑→", "↑"],
    ]


def test_moves_are_found_through_wind_and_from_signed_steps(build):
    assert Layout.of(build(WINDY)).moves == {"0": "up", "1": "down", "2": "left", "3": "right"}
    moves = Layout.of(build(PAIR.replace("LEVELS", "-1..1").replace("MEAN", "0"))).moves
    assert (len(moves), moves["0,0"], moves["-1,1"]) == (9, "stay", "up-right")


def test_orders_and_queues_are_not_moves(build):
    assert not Layout.of(build(PAIR.replace("LEVELS", "0..2").replace("MEAN", "1"))).is_map
    assert not Layout.of(dpsolve.load("tandem-queue")).is_map


def test_gymnasiums_lake_is_drawn_as_a_grid_and_keeps_its_numbers(cli):
    files = {"p.yaml": "{kind: mdp, gamma: 0.99, source: {gymnasium: FrozenLake-v1}}"}
    assert [row[-4:] for row in rows(cli("run p.yaml --show none", files).out)[6:10]] == [
        ["←", "↑", "↑", "↑"],
        ["←", "H", "←→", "H"],
        ["↑", "↓", "←", "H"],
        ["H", "→", "↓", "G"],
    ]
    data = cli("run p.yaml --format json").json
    assert (data["states"], data["policy"][:4]) == (list(range(16)), [0, 3, 3, 3])


def test_gymnasiums_cliff_has_its_own_order_of_moves(cli):
    page = cli("run p.yaml --show none", {"p.yaml": "{kind: mdp, gamma: 1, source: {gymnasium: CliffWalking-v1}}"}).out
    assert ["2", *"→" * 11, "↓"] in rows(page) and ["3", "↑", *"C" * 10, "G"] in rows(page)


def test_axes_and_at_choose_the_same_states_in_tables_and_figures(build):
    solution = dpsolve.solve(build(ROBOT))
    box = solution.values.reshape(3, 2, 2)
    page = dpsolve.render(solution, axes=["key", "x"], at={"y": 1}, digits=1)
    assert [f"{value:.1f}" for value in box[:, 1, 1]] in [row[1:4] for row in rows(page) if row[:1] == ["held"]]
    image = dpsolve.plot(solution, axes="key,x", at={"y": 1}).axes[0].images[0]
    assert image.get_array().tolist() == box[:, 1, :].tolist()
    (curve,) = dpsolve.plot(solution, at={"y": 0, "key": "held"}).axes[0].lines
    assert curve.get_ydata().tolist() == box[:, 0, 1].tolist()


def test_a_continuous_variable_is_held_at_its_nearest_point():
    problem = dpsolve.load("pendulum")
    name, levels, _ = problem.states.axes[1]
    assert Layout.of(problem, Style(at={name: levels[3] + 1e-3})).held == {1: 3}


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--axes x,kye", "Did you mean 'key'?"),
        ("--axes x,y,key", "one variable, or two"),
        ("--at x=7", "runs from 0 to 2"),
        ("--at key=hold", "Did you mean 'held'?"),
        ("--at key", "NAME=VALUE"),
        ("--at x=1 --at x=2", "twice"),
        ("--axes x,y --at x=1", "both drawn and held"),
        ("--at x=0,y=0,key=held", "no variable"),
    ],
)
def test_a_wrong_view_is_refused(cli, options, words):
    done = cli(f"run p.yaml {options}", {"p.yaml": ROBOT})
    assert (done.status, done.out) == (2, "") and words in done.err
