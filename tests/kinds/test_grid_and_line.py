"""Grids and lines against the rules of the manual, written out one outcome at a time."""

import json
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dpsolve
from dpsolve.kinds import lower
from dpsolve.model.mdp import NO_ACTION
from dpsolve.model.spaces import MOVES, labels

GRID = "kind: grid\ngamma: 0.5\n"
LINE = "kind: line\ngamma: 0.5\n"


def model_of(problem):
    """{(state, action): (mean payoff, {next state: probability})}, from the arrays that solvers see."""
    mdp = problem.mdp
    names = [tuple(label.values()) if isinstance(label, dict) else label for label in labels(problem.states.columns())]
    names.append("end")
    model = {}
    for pair in np.flatnonzero(mdp.action != NO_ACTION):
        state, chances = mdp.state_of_pair[[pair]], Counter()
        for entry in mdp.entries(np.array([pair]))[1]:
            chances[names[mdp.next_state[entry]]] += mdp.probability[entry]
        [action] = labels(problem.actions(0, state, mdp.action[[pair]]))
        model[names[state[0]], action] = problem.sign * mdp.reward[pair], dict(chances)
    return model


def grid_by_hand(rows, actions, slip, forbid, bump):
    """The symbols are those of LEGEND; a step costs 1 + row, and a move 0.25."""
    cells = {(r, c): symbol for r, row in enumerate(rows) for c, symbol in enumerate(row) if symbol != "#"}
    model = {}
    for (r, c), symbol in cells.items():
        step = {"M": 5, "P": 7}.get(symbol, 1 + r)
        if symbol == "9":
            model[(r, c), "exit"] = 9, {"end": 1}
        for action in actions if symbol not in "T9" else ():
            down, right = MOVES[action]
            if forbid and (r + down, c + right) not in cells:
                continue
            turns = [(down, right), (-right, down), (right, -down), (-down, -right), (0, 0)]
            payoff, chances = 0.25 * (action != "stay"), Counter()
            for (dr, dc), chance in zip(turns, slip, strict=True):
                blocked = (r + dr, c + dc) not in cells
                end = (r, c) if blocked else (r + dr, c + dc)
                paid = bump if blocked and bump else {"T": -3, "J": 20}.get(cells[end], step)
                payoff += chance * (step if symbol == "P" else paid)
                chances[(0, 0) if symbol == "P" or cells[end] == "J" else end] += chance
            model[(r, c), action] = payoff, dict(+chances)
    return model


LEGEND = {
    "M": {"step": 5},
    "T": {"terminal": True, "enter": -3},
    "J": {"jump": "start", "enter": 20},
    "P": {"teleport": [0, 0], "step": 7},
}


@settings(max_examples=60)
@given(
    st.integers(1, 4).flatmap(lambda n: st.lists(st.text("..#MTJP9", min_size=n, max_size=n), min_size=1, max_size=3)),
    st.lists(st.sampled_from([move for move in MOVES if move != "stay"]), unique=True, max_size=4),
    st.sampled_from([(1, 0, 0, 0, 0), (0.5, 0.25, 0.125, 0.0625, 0.0625), (0, 0.75, 0, 0, 0.25)]),
    st.booleans(),
    st.sampled_from([None, 11]),
)
def test_random_grids(build, monkeypatch, rows, moves, slip, forbid, bump):
    monkeypatch.setattr(lower, "_CHUNK", 20)
    rows = ["S" + rows[0][1:], *rows[1:]]
    keys = {"kind": "grid", "gamma": 0.5, "map": rows, "legend": LEGEND, "actions": [*moves, "stay"]}
    keys |= {"slip": dict(zip(["forward", "left", "right", "back", "stay"], slip, strict=True))}
    keys |= {"blocked": "forbid" if forbid else "stay", "cost": {"step": "1 + row", "move": 0.25, "bump": bump}}
    problem = build(json.dumps(keys))
    assert model_of(problem) == grid_by_hand(rows, keys["actions"], slip, forbid, bump)
    assert problem.mdp.n_states == len(problem.states) + ("9" in "".join(rows))


@pytest.mark.parametrize(
    ("state", "action", "payoff", "lands"),
    [
        ((2, 1), "right", 1, (1, 2)),  # by the column being left
        ((2, 0), "right", 1, (2, 1)),
        ((2, 1), "down", 1, (2, 1)),  # the wind undoes the move
        ((0, 1), "right", 1, (0, 2)),  # blown against the edge
        ((1, 1), "up", 1, (0, 1)),
        ((0, 1), "up", 9, (0, 1)),
        ((0, 0), "up", 9, (0, 0)),
        ((2, 2), "right", 9, (0, 2)),
        ((2, 1), "left", 9, (2, 1)),  # carried into the wall
        ((1, 1), "left", 1, (0, 0)),  # carried past it
    ],
)
def test_wind(build, state, action, payoff, lands):
    problem = build(GRID + "map: ['...', '#..', '...']\nwind: [0, 1, 2]\ncost: {step: 1, bump: 9}")
    assert model_of(problem)[state, action] == (payoff, {lands: 1})


@pytest.mark.parametrize(
    "picture",
    [
        "map: |\n  S.1\n  _#.\n",
        "map: |\n  S  .  +1\n\n  _  #\t.\n",
        "map: [S.1, '.#.']",
        "map:\n  - S . 1   # the top row\n  - '. # .'",
        "map: [[S, ., 1.0], [., '#', .]]",
        'map: "S.1\\n.#."',
        "map: [S 1, ' X']\nlegend: {' ': {}, X: {wall: true}}",
        "map: {file: map.txt}",
        "map: {file: map.csv}",
        "size: [2, 3]\nstart: [0, 0]\ncells: [{at: [1, 1], wall: true}, {at: [0, 2], exit: 1}]",
        "map: ['S##', '.#.']\ncells: [{at: [0, 1], wall: false}, {at: [0, 2], exit: 1}]",
        "map: [A~1, ~.~]\nlegend: {A: {start: true}, .: {wall: true}, '~': }",
    ],
)
def test_every_way_to_draw_one_map(build, picture):
    files = {"map.txt": "\ufeffS.1\r\n.#.\r\n\r\n", "map.csv": "S;.;+1\n.;#;.\n;;\n"}
    problem = build(GRID + "cost: 2\n" + picture, files)
    assert problem.start == 0
    assert model_of(problem) == model_of(build(GRID + "cost: 2\nmap: ['S.1', '.#.']"))


@pytest.mark.parametrize(
    "step",
    [
        "[[0, 1], [2, '#']]",
        "2 * row + col",
        "c",
        "c[row][col]",
        "{file: c.csv}",
        "{file: c.npy}",
        "{[0, 1]: 1, [1, 0]: 1 + 1}",
        "{'0,1': 1, '(1, 0)': 2}",
    ],
)
def test_every_way_to_give_a_payoff(build, tmp_path, step):
    np.save(tmp_path / "c.npy", [[0, 1], [2, np.nan]])
    problem = build(GRID + f"params: {{c: [[0, 1], [2, 3]]}}\nmap: [.., '.#']\ncost: {step}", {"c.csv": "0,1\n2,#"})
    assert (-problem.mdp.reward[::4]).tolist() == [0, 1, 2]


def test_a_table_gives_the_shape(build):
    assert build(GRID + "params: {c: [[1, 2, 3]]}\ncost: 2 * c").states.shape == (1, 3)


def test_slip_between_exits(cli):
    text = "{kind: grid, gamma: 0.75, slip: 0.25, reward: 0, map: [[-10], [S], [10]]}"
    result = cli("run p.yaml --iterations 5 --q --format json", {"p.yaml": text}).json
    assert result["q"][1] == pytest.approx({"up": -4.3285, "down": 6.9215, "left": 3.8894, "right": 3.8894}, abs=5e-5)


def test_line_payoffs_replace_each_other_in_order(build):
    text = "states: -1..2\nactions: [0, 2]\nnoise: {-1: 1/4, 0: 3/4, 5: 0}\nterminal: [1]\n"
    model = model_of(build(LINE + text + "reward: {step: x, enter: {0: 8}, bump: -4, move: {2: 100}}"))
    assert model == {
        (-1, 0): (-4 / 4 - 3 / 4, {-1: 1}),
        (-1, 2): (100 + 8 / 4 - 3 / 4, {0: 0.25, 1: 0.75}),
        (0, 0): (8 * 3 / 4, {-1: 0.25, 0: 0.75}),
        (0, 2): (100, {1: 0.25, 2: 0.75}),
        (2, 0): (2, {1: 0.25, 2: 0.75}),
        (2, 2): (96, {2: 1}),
    }


def test_line_forbids_by_the_move_and_clips_the_noise(build):
    model = model_of(build(LINE + "states: 2\nactions: -1..1\nblocked: forbid\nnoise: {1: 1}\ncost: {bump: 3}"))
    assert model == {(0, 0): (0, {1: 1}), (0, 1): (3, {1: 1}), (1, -1): (0, {1: 1}), (1, 0): (3, {1: 1})}


@pytest.mark.parametrize("terminal", ["[0, 1, n]", "[0..1, 4]", "x < 2 or x == n", "ends"])
def test_every_way_to_list_terminal_states(build, terminal):
    problem = build(LINE + f"params: {{n: 4, ends: [0, 1, n]}}\nstates: 0..n\ncost: 1 / x\nterminal: {terminal}")
    assert problem.marks["terminal"].tolist() == [0, 1, 4]


def test_an_infinite_step_forbids_the_action(build):
    model = model_of(build(LINE + "states: 3\nactions: [0, 1]\nterminal: 2\ncost: {enter: {2: inf}}"))
    assert list(model) == [(0, 0), (0, 1), (1, 0)]


def test_a_hard_end_constraint(build):
    text = "kind: line\nstates: 4\nhorizon: 2\nnoise: {0: 1, 1: 0}\ncost: {move: 1, final: [inf, .inf, inf, 0]}"
    assert dpsolve.solve(build(text)).values.tolist() == [np.inf, 2, 1, 0]


def test_one_final_number_spares_terminal_states(build):
    assert build(LINE + "states: 3\nhorizon: 1\nterminal: [0]\ncost: {final: 5}").final.tolist() == [0, 5, 5]


def test_final_is_ignored_without_a_horizon(build):
    assert build(LINE + "states: 3\nterminal: [0]\ncost: {final: T + x}").final is None


def test_exits_cells_and_places_may_be_formulas(build):
    text = """
kind: grid
gamma: 1
params: {pit: 4, goal: [0, 4]}
map: ["-pit ~ ~ 1/2 ."]
legend: {"~": {step: -10 * col}}
cells: [{at: goal, terminal: true}]
actions: [right]
reward: 0
"""
    assert build(text).mdp.reward[:5].tolist() == [-4, -10, -20, 0.5, 0]


def test_a_letter_in_a_map_is_not_the_horizon(refusal):
    assert "unknown symbol 'T'" in refusal("{kind: grid, horizon: 3, map: [S.T], cost: 1}")


def test_an_empty_cell_in_a_spreadsheet_map_is_not_skipped(refusal):
    message = refusal("{kind: grid, gamma: 1, map: {file: m.csv}, cost: 1}", {"m.csv": "S,\n,1\n"})
    assert message.startswith("m.csv:1:3: this cell of the map is empty")
