import csv

import pytest

import dpsolve
from dpsolve.loading import ProblemFile

PAYS = """
kind: mdp
params: {pay: [1, 2], p: 0}
gamma: 0.5
terminal: [end]
transitions:
  s: {a: {reward: "pay[0] + sqrt(p)", to: end}, b: {reward: "pay[1]", to: end}}
"""


@pytest.mark.parametrize(
    "line",
    ["--gamma 0.5 0.9", "grid4x4 --gamma 0.5 0.9", "--gamma 0.5 0.9 grid4x4", "--gamma=0.5,0.9", "--gamma 1/2 .9"],
)
def test_the_lectures_two_discounts(cli, line):
    done = cli(f"compare {line} --format json")
    assert [(run["gamma"], round(run["values"][15], 6)) for run in done.json] == [(0.5, -10), (0.9, -50)]
    assert ("lecture's 4x4 grid" in done.err) == ("grid4x4" not in line)


def test_each_object_holds_what_run_prints(cli):
    compared = cli("compare grid4x3 --set living=-2,-0.01 --q --format json").json
    assert compared[0]["values"][7] == pytest.approx(-10.815340121917428)
    assert compared[1]["values"][10] == pytest.approx(0.796875)
    assert cli("run grid4x3 --set living=-0.01 --q --format json").json.items() <= compared[1].items()


def test_a_tie_is_no_difference(cli):
    tied = cli("compare p.yaml --set pay=[1,2],[2,2] --format json", {"p.yaml": PAYS}).json
    assert [(run["policy"][0], run["differs"][0]) for run in tied] == [("b", False), ("a", False)]
    page = cli("compare p.yaml --set pay=[1,2] --set p=0 4").out
    assert ["s", "b!", "a!"] in [line.split() for line in page.splitlines()]
    assert "differ in 1 state" in page


def test_one_failure_keeps_the_others(cli):
    done = cli("compare p.yaml --set p=0,-1,9 --format json", {"p.yaml": PAYS})
    assert done.status == 2
    assert [run.get("values") for run in done.json] == [[2, 0], None, [4, 0]]
    assert "p = -1" in done.err
    text = "kind: lqr\nA: 2\nB: 0\nQ: 1\nR: 1"
    done = cli("compare q.yaml --gamma 0.1 1", {"q.yaml": text})
    assert (done.status, "1.6667" in done.out, "no answer" in done.out) == (3, True, True)


def test_the_model_is_built_once_unless_formulas_use_gamma(monkeypatch, tmp_path):
    builds, build = [], ProblemFile.build
    monkeypatch.setattr(ProblemFile, "build", lambda *given: builds.append(1) or build(*given))
    dpsolve.compare(gamma=[0.1, 0.5, 0.9], horizon=[2, 3], method=["auto", "vi"])
    assert len(builds) == 1
    (tmp_path / "p.yaml").write_text("kind: line\nstates: 1\nactions: [0]\ngamma: 0.5\nreward: 1 - gamma")
    solutions = dpsolve.compare(tmp_path / "p.yaml", gamma=[0.5, 0.9]).solutions
    assert [solution.values[0] for solution in solutions] == pytest.approx([1, 1])


def test_horizons_share_their_columns(cli):
    rows = list(csv.DictReader(cli("compare line4 --gamma 0.5 --horizon 0..1 inf --format csv").out.splitlines()))
    last = [(row["horizon"], row["t"], float(row["value"])) for row in rows if row["x"] == "4"]
    assert last == [("0", "0", -10), ("1", "0", -5), ("1", "1", -10), ("inf", "", 0)]


def test_methods(cli):
    runs = cli("compare machine --method all --format json").json
    assert [run["method"] for run in runs] == ["auto", "vi", "pi", "mpi", "lp"]
    assert all(run["agrees"] and run["seconds"] > 0 for run in runs)
    assert "Not shown to agree" in cli("compare --method vi gs --iterations 3").out


def test_states_are_matched_by_name_when_a_param_resizes_the_model(cli):
    text = "kind: system\nparams: {n: 1}\ngamma: 0\nstates: {x: -n..n}\nactions: {u: -n..n}\nreward: -(u - 2 * x)^2"
    runs = cli("compare p.yaml --set n=1,2 --format json", {"p.yaml": text}).json
    assert [run["differs"] for run in runs] == [[True, False, True], [False, True, False, True, False]]
    assert cli("compare p.yaml --set n=1,2").status == 0


@pytest.mark.parametrize(
    ("line", "says"),
    [("", "nothing to compare"), ("--gamma 0.5 9", "0 to 1"), ("--set p=1,2", "no param 'p'"), ("--method v", "'vi'")],
)
def test_mistakes(cli, line, says):
    done = cli(f"compare {line}")
    assert (done.status, done.out) == (2, "")
    assert says in done.err


@pytest.mark.parametrize("format", ["text", "markdown", "latex", "html", "csv"])
@pytest.mark.parametrize(
    ("line", "number"),
    [("compare --gamma 0.5 0.9", "3.5"), ("thresholds grid4x4 --to 0.3", "0.25"), ("turnpike grid4x4", "41")],
)
def test_every_format(cli, line, number, format):
    out = cli(f"{line} --format {format}").out
    assert number in out
    assert format != "text" or max(map(len, out.splitlines())) <= 80


def test_show_none_adds_nothing_to_the_page(cli):
    assert cli("compare grid4x4 --gamma 0.5 0.9 --show none").out == cli("compare grid4x4 --gamma 0.5 0.9").out


def test_a_script_is_told_on_standard_error_why_a_setting_failed(cli):
    done = cli("compare tracking --horizon 2 inf")
    assert done.status == 2 and "horizon = inf" in done.err and "tracking.yaml:" in done.err


def test_a_solve_that_loads_code_is_not_the_one_timed(monkeypatch):
    from dpsolve.analysis import comparison
    from dpsolve.jit import Kernel

    problem, clock = dpsolve.load("racing"), [0.0]
    solution, costs = dpsolve.solve(problem), [30.0, 20.0]  # compiling twice, and then a second for each solve
    monkeypatch.setattr(comparison.time, "perf_counter", lambda: clock[0])
    monkeypatch.setattr(Kernel, "compilations", 0)

    def solve(problem, options):
        Kernel.compilations += bool(costs)
        clock[0] += costs.pop() if costs else 1.0
        return solution

    found = comparison.compare([{}], ["vi", "pi"], lambda setting, method: (problem, problem.options), solve)
    assert [trial.seconds for trial in found.trials] == [1, 1]
