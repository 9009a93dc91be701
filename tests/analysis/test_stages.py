"""What the data formats hold for each stage and iteration, and that a long horizon need not be kept whole."""

import csv
import io
import tracemalloc

import pytest

import dpsolve
from dpsolve.analysis import stages
from dpsolve.model.options import EVERY_STAGE, Options

SEASONS = """
kind: system
horizon: 11
states: {x: 0..4}
actions: {u: 0..t % 3}
noise: {w: {bernoulli: 0.25}}
terminal: x == 0
next: {x: "clip(x + u - w, 0, 4)"}
reward: {step: x * (t % 4) - u * 1.25, final: 2 * x}
"""


def rows(done):
    assert done.status == 0, done.err
    return list(csv.DictReader(io.StringIO(done.out)))


@pytest.mark.parametrize("command", ["run", "evaluate --policy uniform", "compare --horizon 11"])
def test_csv_has_the_q_of_every_action_in_every_stage(cli, command):
    table = rows(cli(f"{command} --format csv p.yaml --q", {"p.yaml": SEASONS}))
    value = {(int(row["t"]), int(row["x"])): float(row["value"]) for row in table}
    assert len(value) == 12 * 5
    for row in table:
        t, x = int(row["t"]), int(row["x"])
        for u in range(3):
            if t == 11 or x == 0 or u > t % 3:
                assert row[f"q[{u}]"] == ""
            else:
                later = 0.75 * value[t + 1, min(x + u, 4)] + 0.25 * value[t + 1, min(x + u - 1, 4)]
                assert float(row[f"q[{u}]"]) == pytest.approx(x * (t % 4) - u * 1.25 + later)


def test_a_trace_in_csv_ends_with_the_gain_and_q(cli):
    answer, trace = (rows(cli(f"run machine --q --format csv {more}")) for more in ("", "--trace"))
    names = [name for name in answer[0] if name != "value"]
    assert {"gain", "q[run]"} < set(names) and trace[0]["gain"] == trace[0]["q[run]"] == ""
    assert [[row[name] for name in names] for row in trace[-4:]] == [[row[name] for name in names] for row in answer]


def test_show_does_not_thin_the_trace_in_json(cli):
    trace = cli("run grid4x4 --iterations 3 --trace --show none --format json").json["trace"]
    assert [step["k"] for step in trace] == [0, 1, 2, 3]


@pytest.mark.parametrize("horizon", [1, 4, 9, 11])
@pytest.mark.parametrize("command", ["run --q", "evaluate --policy uniform --q", "simulate --start 3"])
def test_replayed_stages_are_the_kept_ones(cli, monkeypatch, command, horizon):
    line = f"{command} p.yaml --horizon {horizon} --format csv"
    kept = rows(cli(line, {"p.yaml": SEASONS}))
    monkeypatch.setattr(stages, "WORTH_REPLAYING", 0)
    monkeypatch.setattr("dpsolve.solvers.methods.backward_induction.KEPT_STAGE_VALUES", 0)
    assert rows(cli(line)) == kept


def test_replayed_stages_are_not_all_in_memory(tmp_path, monkeypatch):
    (tmp_path / "p.yaml").write_text("{kind: line, states: 2000, actions: [-1, 1], horizon: 600, cost: x}")
    problem = dpsolve.load(tmp_path / "p.yaml")
    dpsolve.solve(problem)  # loads the compiled code
    monkeypatch.setattr(stages, "WORTH_REPLAYING", 0)
    tracemalloc.start()
    costs = [stage.values[1] for stage in stages.solve(problem, Options(keep=EVERY_STAGE)).stages]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert costs == [1] * 600 + [0] and peak < 2000 * 600 * 8 / 2


@pytest.mark.parametrize("command", ["run racing", "evaluate racing --policy uniform", "compare racing"])
def test_a_horizon_of_0_has_no_q_and_no_terminal_start(cli, command):
    done = cli(f"{command} --horizon 0 --q")
    assert done.status == 0 and "no Q-values" in done.out and "Start cool: value 0\n" in done.out
