"""The bundled problems give the answers printed in their sources."""

import shlex
from pathlib import Path

import jsonschema
import numpy as np
import pytest
import yaml

import dpsolve
from dpsolve.kinds.schema import schema
from dpsolve.loading import bundled

LECTURE = np.loadtxt(Path(__file__).with_name("lecture-tables.txt"), encoding="utf-8")


@pytest.mark.parametrize(("gamma", "change", "figures", "count"), [(0.9, 1, 2, 18), (0.6, 0.1, 3, 10)])
def test_every_table_of_the_lecture(cli, gamma, change, figures, count):
    trace = cli(f"run grid4x4 --gamma {gamma} --stop-change {change} --trace --format json").json["trace"]
    printed = LECTURE[LECTURE[:, 0] == gamma, 2:]
    assert len(trace) == len(printed) == count
    last_digit = 10.0 ** (np.floor(np.log10(np.maximum(abs(printed), 1e-9))) + 1 - figures)
    assert (abs(np.array([table["values"] for table in trace]) - printed) <= 0.50001 * last_digit).all()


PUBLISHED = [
    ("grid4x4", {"gamma": 0.5}, "2 2 0 0  2 2 0 0  0 0 3.5 -1  0 0 -1 -10", 1e-6),
    ("line4", {}, "-7 -8 -9 -10", 0),
    ("line4", {"horizon": 1}, "0 1 -9 -10", 0),
    ("goal-and-trap", {}, "0 100 72.9  100 90 81", 1e-6),
    ("grid4x3", {}, ".812 .868 .918 1  .762 .660 -1  .705 .655 .611 .388", 5e-4),
    ("grid4x3", {"gamma": 0.9, "params": {"living": 0}}, ".64 .74 .85 1  .57 .57 -1  .49 .43 .48 .28", 5e-3),
    ("teleport", {}, "22.0 24.4 22.0 19.4 17.5  19.8 22.0 19.8 17.8 16.0  17.8 19.8 17.8 16.0 14.4", 0.05),
    ("corners", {}, "0 -1 -2 -3  -1 -2 -3 -2  -2 -3 -2 -1  -3 -2 -1 0", 1e-6),
    ("frozenlake", {}, ".542026 .498803 .470696 .456852  .558451 0 .358348 0  .591799 .643080 .615208 0", 2e-6),
    ("racing", {}, "3.5 2.5 0", 1e-6),
    ("recycling", {}, "6.13 5.52", 5e-3),
    ("forest", {}, "74.6496 78.1056 82.1056", 1e-6),
    ("forest", {"gamma": 0.9, "horizon": 3}, "2.6973 5.9373 9.9373", 1e-9),
]


@pytest.mark.parametrize(("name", "settings", "first_values", "within"), PUBLISHED)
def test_published_values(name, settings, first_values, within):
    expected = np.array(first_values.split(), float)
    values = dpsolve.solve(dpsolve.load(name, **settings)).values
    assert values[: len(expected)] == pytest.approx(expected, abs=within)


@pytest.mark.parametrize(("name", "value"), [("cliff", -13), ("windy", -15), ("frozenlake", 14 / 17)])
def test_undiscounted_value_of_the_start(name, value):
    problem = dpsolve.load(name, gamma=1)
    assert dpsolve.solve(problem).values[problem.start] == pytest.approx(value, abs=1e-6)


def test_kings_moves_cross_the_windy_grid_in_seven_steps(build):
    diagonals = "right, up-left, up-right, down-left, down-right]"
    problem = build(bundled()["windy"].read_text().replace("right]", diagonals))
    assert dpsolve.solve(problem).values[problem.start] == pytest.approx(-7)


def test_machine_is_overhauled_as_soon_as_it_is_worn():
    solution = dpsolve.solve(dpsolve.load("machine"))
    assert solution.policy.tolist() == ["run", "overhaul", "overhaul", "replace"]
    assert solution.gain == pytest.approx(np.full(4, 7 * 0.3 / 1.3), abs=1e-6)


def test_the_commands_in_the_comments_work(cli):
    small = [
        path for path in bundled().values() if yaml.safe_load(path.read_bytes())["kind"] in ("grid", "line", "mdp")
    ]
    lines = [line for path in small for line in path.read_text("utf-8").splitlines() if line.startswith("#   dpsolve ")]
    assert len(lines) > 25
    for line in lines:
        assert cli(shlex.split(line.removeprefix("#   dpsolve ").split("  ")[0])).status == 0, line


@pytest.fixture(scope="module")
def validator():
    jsonschema.Draft202012Validator.check_schema(schema())
    return jsonschema.Draft202012Validator(schema())


def test_every_bundled_problem_fits_the_schema(validator):
    for name, path in bundled().items():
        assert [error.message for error in validator.iter_errors(yaml.safe_load(path.read_bytes()))] == [], name


@pytest.mark.parametrize(
    "text",
    [
        "{gamma: 1}",
        "{kind: maze}",
        "{kind: grid, gama: 1}",
        "{kind: grid, blocked: bounce}",
        "{kind: grid, cost: {step: 1, mov: 1}}",
        "{kind: grid, legend: {A: {wal: true}}}",
        "{kind: line, states: 3, solver: {tolerance: 1}}",
        "{kind: mdp, transitions: {s: {a: {too: s}}}}",
        "{kind: mdp, source: {path: m.csv}}",
    ],
)
def test_the_schema_catches_slips(validator, text):
    assert not validator.is_valid(yaml.safe_load(text))


@pytest.mark.parametrize(
    "keys",
    [
        "kind: grid, map: [.G], cost: {step: 1, move: null}, legend: {G: null}, cells: null, blocked: null",
        "kind: grid, size: [1, 2], cost: 1, params: null, average: null, legend: null, solver: {tol: null}",
        "kind: mdp, source: {gymnasium: FrozenLake-v1, options: null, layout: null}, terminal: null",
        "kind: system, states: {x: 0..1}, cost: 1, actions: null, noise: null, let: null, next: null, outside: null",
        "kind: system, states: {x: {from: 0, to: 1, points: 2, wrap: null}}, cost: 1",
        "kind: lqr, A: 1, B: 1, Q: 1, R: 1, stabilize: null, continuous: null",
    ],
)
def test_the_schema_allows_null_where_the_reader_does(validator, build, keys):
    text = f"{{gamma: 0.5, {keys}}}"
    build(text)
    validator.validate(yaml.safe_load(text))
