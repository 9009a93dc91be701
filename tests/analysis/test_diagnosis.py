"""Mistakes are made here by a plain program of a student's kind, which shares no code with dpsolve."""

from functools import cache

import numpy as np
import pytest

import dpsolve

EXITS, WALL = {(0, 3): 1, (1, 3): -1}, (1, 1)
MOVES = [(-1, 0), (0, 1), (1, 0), (0, -1)]
loaded = cache(dpsolve.load)


@cache
def student(gamma=0.9, slip=0.2, sweeps=150, in_place=False):
    """Value iteration on Russell and Norvig's world."""

    def after(cell, move):
        to = cell[0] + move[0], cell[1] + move[1]
        return to if to != WALL and 0 <= to[0] < 3 and 0 <= to[1] < 4 else cell

    values = np.zeros((3, 4))
    for _ in range(sweeps):
        old = values if in_place else values.copy()
        for cell in np.ndindex(3, 4):
            ahead = [old[after(cell, move)] for move in MOVES]
            best = max((1 - slip) * ahead[a] + slip / 2 * (ahead[a - 1] + ahead[a - 3]) for a in range(4))
            values[cell] = EXITS.get(cell, -0.04 + gamma * best)
    values[WALL] = np.nan
    return values


def written(table, decimals=3):
    return "\n".join(",".join("" if np.isnan(x) else f"{x:.{decimals}f}" for x in row) for row in table)


def diagnoses(text, horizon=None, **options):
    (verdict,) = dpsolve.grade(loaded("grid4x3", gamma=0.9, horizon=horizon), text, **options).verdicts
    assert not verdict.passed
    return [(each.kind, each.gamma if each.kind == "gamma" else each.iterations) for each in verdict.diagnoses]


@pytest.mark.parametrize(
    ("mistake", "asked", "found"),
    [
        ({"gamma": 1}, {}, ("gamma", 1)),
        ({"gamma": 0.95}, {}, ("gamma", 0.95)),
        ({"gamma": 0.1}, {}, ("gamma", 0.1)),
        ({"slip": 0}, {}, ("slip", None)),
        ({"sweeps": 5}, {}, ("iterations", 5)),
        ({"sweeps": 4, "in_place": True}, {}, ("in-place", 4)),
        ({"sweeps": 3}, {"iterations": 4}, ("iterations", 3)),
        ({"sweeps": 5}, {"iterations": 4}, ("iterations", 5)),
        ({"sweeps": 4, "in_place": True}, {"iterations": 4}, ("in-place", 4)),
        ({"sweeps": 3, "in_place": True}, {"iterations": 4, "method": "gs"}, ("iterations", 3)),
        ({"sweeps": 4, "gamma": 0.75}, {"iterations": 4}, ("gamma", 0.75)),
        ({"sweeps": 4, "slip": 0}, {"iterations": 4}, ("slip", None)),
        ({"sweeps": 4}, {"horizon": 5}, ("iterations", 4)),
        ({"sweeps": 5, "gamma": 1}, {"horizon": 5}, ("gamma", 1)),
        ({"sweeps": 5, "slip": 0}, {"horizon": 5}, ("slip", None)),
    ],
)
def test_a_mistake_in_the_program(mistake, asked, found):
    assert diagnoses(written(student(**mistake)), **asked) == [found]


@pytest.mark.parametrize("change", [np.flipud, np.fliplr, np.flip, np.transpose, np.negative])
def test_a_mistake_in_writing_it_down(change):
    assert diagnoses(written(change(student()))) == [("sign" if change is np.negative else "flipped", None)]


def test_rounding_does_not_hide_a_mistake_and_is_none_itself():
    assert diagnoses(written(student(gamma=0.8), 2), within=1e-6) == [("gamma", 0.8)]
    assert diagnoses(written(student(), 2), within=1e-6) == []


def test_other_mistakes_get_no_diagnosis():
    slipped = student().copy()
    slipped[2, 1] += 0.03
    assert diagnoses(written(slipped)) == diagnoses(written(student(slip=0.4))) == []
    assert diagnoses(written(2 * student().T)) == []


def test_iterations_made_in_place_are_named_though_they_end_right():
    steps = [f"k = {k}\n{written(student(sweeps=k, in_place=True))}" for k in (1, 2, 3, 150)]
    assert diagnoses("\n\n".join(steps), method="vi") == [("in-place", None)]


def test_all_that_fit_are_named(cli):
    files = {"p.yaml": "{kind: line, states: 2, actions: [0], gamma: 0.5, cost: [1, -1]}", "a": "-2,2", "b": "1,-1"}
    first, second = (
        one["diagnosis"] for one in cli("grade p.yaml --values a b --format json", files).json["submissions"]
    )
    assert (first["kind"], first["kinds"]) == ("sign", ["sign", "flipped"])
    assert "sign" in first["message"] and "reversed" in first["message"]
    assert (second["gamma"], second["iterations"]) == (0, 1)
    for format in ("text", "csv"):
        assert "come out if the sign is wrong" in cli(f"grade p.yaml --values a --format {format}").out


def test_a_gain_with_the_other_sign():
    grading = dpsolve.grade(dpsolve.lqr(1, 1, 1, 2), submissions={"a": {"policy": -0.5}, "b": {"policy": 0.7}})
    assert [[each.kind for each in verdict.diagnoses] for verdict in grading.verdicts] == [["sign"], []]
