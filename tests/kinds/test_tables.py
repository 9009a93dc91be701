"""The labels of a table are joined to the states by name."""

import numpy as np
import pytest

import dpsolve

ROOMS = "kind: mdp\ngamma: 0\ntransitions: {hall: {x: {to: hall}}, dock: {x: {to: hall}}, yard: {x: {to: hall}}}\n"
NUMBERED = "kind: mdp\ngamma: 0\ntransitions: {2: {x: {to: 2}}, 0: {x: {to: 2}}, 1: {x: {to: 2}}}\n"
LINE = "kind: line\ngamma: 0\nstates: 4..6\nactions: [0]\n"
SHOP = "kind: system\ngamma: 0\nstates: {stock: 0..2, mode: [idle, busy]}\n"
SQUARE = "kind: system\ngamma: 0\nstates: {a: 0..1, b: 0..1}\n"
DIRECT, PARAM = "reward: {file: t.csv}", "params: {t: {file: t.csv}}\nreward: "


def payoffs(build, text, table):
    return dpsolve.solve(build(text, {"t.csv": table})).values.tolist()


@pytest.mark.parametrize("use", [DIRECT, PARAM + "t", PARAM + "t[state]", PARAM + "'[1, 1, 1] * t'"])
@pytest.mark.parametrize(
    "table",
    [
        "state,value\ndock,2\nyard,3\nhall,1",
        "Yard;3,0\nDOCK;2\nhall;1",
        "yard,hall,dock\n3,1,2",
        "Rewards\n\nyard  hall  dock\n3  1  2",
        ",yard,hall,dock\nreward,3,1,2",
        ",yard,hall,dock\n0,3,1,2",
        '"","x"\n"dock",2\n"yard",3\n"hall",1',
        ",0\ndock,2\nyard,3\nhall,1",
        ",state,reward\n0,dock,2\n1,yard,3\n2,hall,1",
        "reward,state\n2,dock\n3,yard\n1,hall",
        "state,reward,note\ndock,2,by the sea\nyard,3,\nhall,1,checked",
        "dock: 2\nyard: 3\nhall: 1",
        "R(dock),R(yard),R(hall)\n2,3,1",
    ],
)
def test_names_in_any_order(build, use, table):
    assert payoffs(build, ROOMS + use, table) == [1, 2, 3]


@pytest.mark.parametrize("use", [DIRECT, PARAM + "t", PARAM + "t[x]"])
@pytest.mark.parametrize("table", ["x,cost\n6,3\n4,1\n5,2", "x,5,6,4\ncost,2,3,1", ",c\n5.0,2\n6.0,3\n4.0,1"])
def test_numbers_in_any_order(build, use, table):
    assert payoffs(build, LINE + use, table) == [1, 2, 3]


@pytest.mark.parametrize(
    ("problem", "table"),
    [
        (LINE, "6,3\n4,1\n5,2"),
        (LINE, "5,6,4\n2,3,1"),
        (LINE, "s6,3\ns4,1\ns5,2"),
        (LINE, "State 6,State 4,State 5\n3,1,2"),
        (NUMBERED, "V1,V2,V3\n1,2,3"),
        (LINE, ",0\n0,1\n1,2\n2,3"),
        (LINE, '"","x"\n"1",1\n"2",2\n"3",3'),
        (LINE, '"x"\n"1" 1\n"2" 2\n"3" 3'),
        (ROOMS, ",reward\n0,1\n1,2\n2,3"),
        (ROOMS, "first,1\nsecond,2\nthird,3"),
        (ROOMS, "V1,V2,V3\n1,2,3"),
        (NUMBERED, ",reward\n0,2\n1,3\n2,1"),
        (NUMBERED, ",reward\n1,1\n2,2\n3,3"),
    ],
)
def test_an_index_is_not_data_and_other_labels_go_by_position(build, problem, table):
    assert payoffs(build, problem + DIRECT, table) == [1, 2, 3]


@pytest.mark.parametrize("use", [DIRECT, PARAM + "t", PARAM + "t[stock, mode]"])
@pytest.mark.parametrize(
    "table", ["stock,busy,idle\n2,6,5\n0,2,1\n1,4,3", ",busy,idle\n2,6,5\n1,4,3\n0,2,1", "busy,idle\n2,1\n4,3\n6,5"]
)
def test_two_variables(build, use, table):
    assert payoffs(build, SHOP + use, table) == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize(
    ("problem", "table"),
    [
        (SHOP, "mode,2,1,0\nbusy,6,4,2\nidle,5,3,1"),
        (SHOP, "busy,2,4,6\nidle,1,3,5"),
        (SHOP, ",busy,idle\n0,2,1\n1,4,3\n2,6,5"),
        (SQUARE, "a\\b,1,0\n1,4,3\n0,2,1"),
        (SQUARE, "b\\a,0,1\n0,1,3\n1,2,4"),
        (SQUARE, ",1,0\n0,2,1\n1,4,3"),
    ],
)
def test_labels_tell_which_variable_is_where(build, problem, table):
    found = payoffs(build, problem + DIRECT, table)
    assert found == list(range(1, len(found) + 1))


@pytest.mark.parametrize(
    ("text", "table", "values"),
    [
        (LINE + PARAM + "t[x - 4, 1]", "x,cost\n4,1\n5,2\n6,3", [1, 2, 3]),
        (SHOP + PARAM + "t[stock, 2]", "stock,a,b\n0,9,1\n1,9,2\n2,9,3", [1, 1, 2, 2, 3, 3]),
        (SHOP + PARAM + "t[mode == busy]", "idle,1\nbusy,2", [1, 2] * 3),
        (ROOMS + PARAM + "t[0] + 0 * (state == hall)", "yard,3\nhall,1\ndock,2", [3, 3, 3]),
        (SQUARE + PARAM + "t[a, b]", "0,1\n1,0", [0, 1, 1, 0]),
    ],
)
def test_a_param_that_is_picked_from_by_position_stays_as_written(build, text, table, values):
    assert payoffs(build, text, table) == values


def test_params_made_from_joined_tables_follow(build):
    files = {"a.csv": "yard,30\nhall,10\ndock,20", "b.csv": "dock,hall,yard\n2,1,3"}
    for use in ("net", "net[state]"):
        problem = build(ROOMS + f"params: {{a: {{file: a.csv}}, b: {{file: b.csv}}, net: a - b}}\nreward: {use}", files)
        assert problem.mdp.reward.tolist() == [9, 18, 27]


def test_a_transition_matrix_by_label(build):
    text = "kind: system\ngamma: 0.5\nparams: {P: {file: t.csv}}\nstates: {z: [sun, rain]}\nreward: z == sun\n"
    text += "noise: {w: {values: [sun, rain], p: 'P[z]'}}\nnext: {z: w}"
    exact = np.linalg.solve(np.eye(2) - 0.5 * np.array([[0.9, 0.1], [0.4, 0.6]]), [1, 0])
    assert payoffs(build, text, ",rain,sun\nrain,0.6,0.4\nsun,0.1,0.9") == pytest.approx(exact, abs=1e-6)


def test_a_terminal_state_may_be_left_out_and_a_grid_is_read_as_drawn(build):
    assert payoffs(build, LINE + "terminal: [5]\n" + DIRECT, "x,cost\n6,3\n4,1") == [1, 0, 3]
    assert payoffs(build, "kind: grid\ngamma: 0\n" + DIRECT, ",b,a\n1,1,2\n0,3,4") == [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("text", "table", "message"),
    [
        (ROOMS + DIRECT, "dock,2\nyrad,3\nhall,1", "t.csv:2:1: there is no state 'yrad'\nDid you mean 'yard'"),
        (ROOMS + PARAM + "2 * t", "dock,yrad,hall\n2,3,1", "t.csv:1:6: there is no state 'yrad'"),
        (ROOMS + DIRECT, "dock,2\nhall,1", "no number for state 'yard'"),
        (ROOMS + DIRECT, "dock,2\nhall,1\nhall,3\nyard,1", "t.csv:3:1: state 'hall' is given twice"),
        (LINE + DIRECT, "x,cost\n3,1\n4,2\n5,3", "t.csv:2:1: there is no x '3'"),
        (LINE + DIRECT, "7,1\n9,2\n8,3", "3 x 2 table"),
        (SHOP + DIRECT, ",bsy,idle\n0,2,1\n1,4,3\n2,6,5", "there is no mode 'bsy'"),
    ],
)
def test_if_any_label_names_a_state_all_must(refusal, text, table, message):
    assert message in refusal(text, {"t.csv": table})


def test_a_param_is_looked_up_by_its_labels_whichever_way_round_they_stand(build):
    table = "mode,2,1,0\nbusy,6,4,2\nidle,5,3,1"
    assert payoffs(build, SHOP + PARAM + "t[stock, mode]", table) == [1, 2, 3, 4, 5, 6]


def test_a_list_of_cells_is_not_taken_for_a_picture_of_the_grid(refusal):
    assert "as it is drawn" in refusal("kind: grid\ngamma: 0\n" + DIRECT, {"t.csv": "row,col,r\n0,0,5\n0,1,6"})
