"""Submissions as programs print them and students type them."""

import json

import numpy as np
import pytest

TABLE = [[0.81, 0.87, 0.92, 1.0], [0.76, 0.0, 0.66, -1.0], [0.71, 0.66, 0.61, 0.39]]
MOVES = [["right"] * 3 + ["exit"], ["up", "wall", "up", "exit"], ["up", "left", "left", "left"]]
CELLS = {(row, col): value for (row, col), value in np.ndenumerate(TABLE) if (row, col) != (1, 1)}
ARRAY, RULE = np.array(TABLE), "+------+------+------+------+\n"


def rows(table, between, before="", after="\n"):
    return "".join(before + between.join(map(str, row)) + after for row in table)


def each(form, first=0):
    cells = ((row + first, col + first, value, MOVES[row][col]) for (row, col), value in CELLS.items())
    return "".join(form.format(*cell) for cell in cells)


BOTH = [
    each("State ({0}, {1}): value = {2}, action = {3}\n"),
    each("V({0},{1}) = {2}   pi({0},{1}) = {3}\n"),
    f"Converged after 25 sweeps\n\nOptimal values:\n{ARRAY}\n\nOptimal policy:\n{np.array(MOVES)}\n",
    f"V = {TABLE}\npolicy = {MOVES}\n",
    json.dumps({"name": "Ann", "gamma": 1, "iterations": 25, "V": TABLE, "Policy": MOVES}),
    json.dumps({"id": 7, "result": {"utilities": TABLE, "optimal_policy": MOVES}}, indent=1),
    json.dumps([{"state": cell, "value": CELLS[cell], "action": MOVES[cell[0]][cell[1]]} for cell in CELLS]),
    json.dumps({str(cell): {"value": CELLS[cell], "action": MOVES[cell[0]][cell[1]]} for cell in CELLS}),
    RULE
    + "".join(rows([pair], " | ", "| ", " |\n") for both in zip(TABLE, MOVES, strict=True) for pair in both)
    + RULE,
    rows([[f"{v} {a}" for v, a in zip(*both, strict=True)] for both in zip(TABLE, MOVES, strict=True)], " | "),
]
VALUES = [
    repr(ARRAY),
    rows([[f"{v}→" for v in row] for row in TABLE], " "),
    "| |0|1|2|3|\n|-|-|-|-|-|\n" + rows([[n, *row] for n, row in enumerate(TABLE)], "|", "|", "|\n"),
    np.array2string(ARRAY, max_line_width=20),
    repr(ARRAY.ravel().astype(np.float32)),
    "tensor([[0.81, 0.87, 0.92, 1.00],\n  [0.76, nan, 0.66, -1.00],\n  [0.71, 0.66, 0.61, 0.39]], dtype=torch.float64)",
    str([list(row) for row in ARRAY]),
    rows([[row] for row in TABLE], ""),
    str(CELLS),
    "defaultdict(<class 'float'>, " + str(CELLS) + ")",
    "V = [" + rows(TABLE, " ", after="; ")[:-2] + "];",
    "V =\n\n" + rows(TABLE, "    ", "    "),
    "ans =\n\n   1.0e+02 *\n\n" + rows([[f"{v / 100:.4f}" for v in row] for row in TABLE], "  ", "  "),
    "V =\n  Columns 1 through 3\n\n" + rows(ARRAY[:, :3], "  ") + "\n  Column 4\n\n" + rows(ARRAY[:, 3:], "  "),
    "     [,1] [,2] [,3] [,4]\n" + rows([[f"[{n},]", *row] for n, row in enumerate(TABLE, 1)], " "),
    "3×4 Matrix{Float64}:\n" + rows(TABLE, "  ", " "),
    "      0     1     2     3\n" + rows([[n, *row] for n, row in enumerate(TABLE)], "  "),
    "\\[ V^* = \\begin{bmatrix} " + rows(TABLE, " & ", after=" \\\\ ") + "\\end{bmatrix} \\]",
    "\\begin{table}[h]\n\\centering\n\\begin{tabular}{@{}rrrr@{}}\\toprule\n"
    + rows(TABLE, "$ & $", "$", "$ \\\\\n").replace("$0.0$", "\\cellcolor{gray}")
    + "\\bottomrule\n\\end{tabular}\n\\caption{My values}\n\\end{table}",
    "┌─────┬─────┐\n" + rows(TABLE, " │ ", "│ ", " │\n├─────┼─────┤\n"),
    rows(TABLE, "| ", after="|\n" + "-" * 27 + "\n"),
    "<table>" + rows(TABLE, "</td><td>", "<tr><td>", "</td></tr>") + "</table>",
    each("V({0},{1}) = {2}\n"),
    each("V({0},{1}) = {2}\n", first=1),
    each("V*[{0}][{1}]={2}; "),
    each("$V_{{{0},{1}}} = {2}$, "),
    each("({0}, {1}) -> {2}\n"),
    each("U(({0}, {1})): {2}\n"),
    each("row={0}, col={1}: {2}\n"),
    each("V({0},{1}) = 0.8 * 1 - 0.04 = {2}\n"),
    json.dumps({"student": "Ann", "answer": TABLE, "scores": [1, 2]}),
    f"Iteration 0\n{0 * ARRAY}\nIteration 24\n{ARRAY}\n",
]
POLICIES = [
    repr(np.array(MOVES)),
    str({cell: MOVES[cell[0]][cell[1]] for cell in CELLS}),
    rows(MOVES, "arrow$ & $\\", "$\\", "arrow$ \\\\ \\hline\n")
    .replace("$\\exitarrow$", "+1")
    .replace("$\\wallarrow$", ""),
    RULE + rows([">>> ", "^#^ ", "^<<<"], " | ", "| ", " |\n" + RULE),
    each("π({0},{1}) = {3}\n"),
    each("({0}, {1}): ['{3}']\n"),
]


@pytest.mark.parametrize("text", VALUES + BOTH)
def test_values_pass_and_one_wrong_or_unreadable_cell_is_one_mistake(cli, text):
    files = {"right": text, "wrong": text.replace("61", "16")}
    files["unreadable"] = text.replace("0.61", '"?"' if text.startswith(('{"', "{\n", "[{")) else "?")
    found = cli("grade grid4x3 --values right wrong unreadable --format json", files).json["submissions"]
    expected = [[], [[2, 2]], [[2, 2]] if "0.61" in text else []]
    assert [(one["error"], [each["state"] for each in one["mistakes"]]) for one in found] == [
        (None, e) for e in expected
    ]


@pytest.mark.parametrize("text", POLICIES + BOTH)
def test_policies_pass(cli, text):
    done = cli("grade grid4x3 --policy p", {"p": text})
    assert done.status == 0, done.out


@pytest.mark.parametrize(
    "text",
    [
        "V(warm) = 2.5\nV(cool) = 3,5",
        "{'warm': np.float64(2.5), 'cool': np.float64(3.5)}",
        '{"student": "Ann", "cool": 3.5, "warm": 2.5}',
        "warm          2.5\ncool          3.5\noverheated    0.0\ndtype: float64",
        "            value policy\nwarm          2.5   slow\ncool          3.5   fast",
        ",0\n0,3.5\n1,2.5\n2,0.0",
        "[1] 3.5 2.5 0.0",
        "(3.5, 2.5, 0)",
        "V = [3.5 2.5 0]",
        "\\begin{tabular}{lr}\nState & $V^*$ \\\\\nWarm & $\\frac{5}{2}$ \\\\\nCool & 3.5 \\\\\n\\end{tabular}",
        "k,cool,warm,overheated\n0,0,0,0\n1,2,1,0\n30,3.5,2.5,0",
        "state,V_1,V_30\ncool,2,3.5\nwarm,1,2.5",
        "V_1(cool) = 2, V_1(warm) = 1\nV_30(cool) = 3.5, V_30(warm) = 2.5",
    ],
)
def test_named_states(cli, text):
    done = cli("grade racing --values v --method vi", {"v": text})
    assert done.status == 0 and "unmarked" not in done.out, done.out


@pytest.mark.parametrize(
    "text", ["V(s1) = -7\nV(s2) = -8\nV(s3) = -9\nV(s4) = -10", "V_4 = -10\nV_1 = -7\nV_2 = -8\nV_3 = -9"]
)
def test_numbered_states(cli, text):
    assert cli("grade line4 --values v", {"v": text}).status == 0


@pytest.mark.parametrize(
    "text",
    [
        "array([[0.6645, 1.5321]])",
        "K =\n\n  0.6645  1.5321\n",
        "K = [0.6645 1.5321];",
        "$\\begin{pmatrix}0.66&1.53\\end{pmatrix}$",
    ],
)
def test_a_gain(cli, text):
    done = cli("grade double-integrator --policy k", {"k": text})
    assert done.status == 0, done.out


@pytest.mark.parametrize(
    "text", ["warm,col\n1,2", "cool: 1\nwram: 2", "V(cool) = 1\nV(wram) = 2", "state,value\n1,2\n2,3\n3,0"]
)
def test_outside_marking_a_label_that_names_no_state_is_an_error(cli, text):
    assert cli("run racing --init v", {"v": text}).status == 2
