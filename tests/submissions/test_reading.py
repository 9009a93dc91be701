"""Policies and values as people write, save and paste them."""

import numpy as np
import pytest

import dpsolve

BEST = ["right", "right", "right", "exit", "up", "up", "exit", "up", "left", "left", "left"]
VALUES = [0.81, 0.87, 0.92, 1, 0.76, 0.66, -1, 0.71, 0.66, 0.61, 0.39]
SHOP = """
kind: system
gamma: 0.9
states: {stock: 0..3, mode: [idle, busy]}
actions: {order: 0..3 - stock, speed: [slow, fast]}
noise: {demand: {0: 0.5, 1: 0.5}}
next: {stock: 'max(stock + order - demand, 0)', mode: busy if speed == fast else idle}
reward: 5 * min(stock, demand) - order - 0.1 * stock + (0.3 if mode == busy else 0) - 0.2 * (speed == fast)
"""
SPACED = """
kind: mdp
gamma: 0.5
transitions:
  in bed: {get up: {reward: 1, to: at work}, lie in: {reward: 1, to: at work}}
  at work: {go home: {reward: 2, to: in bed}, work on: {reward: 0, to: at work}}
"""


@pytest.mark.parametrize(
    "text",
    [
        "→ → → E\n↑ # ↑ E\n↑ ← ← ←\n",
        "→→→.\n↑#↑.\n↑←←←",
        ">>>+\n^ ^-\n^<<<\n",
        "R,R,R,+1\nU,,U,-1\nU,L,L,L\n",
        "e;e;e;GOAL\r\nn;WALL;n;PIT\r\nn;w;w;w\r\n",
        "Right\tRight\tRight\t\nUp\t\tUp\t\nUp\tLeft\tLeft\tLeft\n",
        "➡️ ➡️ ➡️ 🏁\n⬆️ ⬛ ⬆️ 🔥\n⬆️ ⬅️ ⬅️ ⬅️\n",
        "> > >\n^ ^\n^ < < <\n",
        "Homework 3, my policy\n\n,0,1,2,3\n0,R,R,R,E\n1,U,#,U,E\n2,U,L,L,L\n",
        "3  > > > +1\n2  ^ # ^ -1\n1  ^ < < <\n   1 2 3 4\n",
        "| | c1 | c2 | c3 | c4 |\n|---|---|---|---|---|\n| r1 | → | → | → | E |\n|r2|↑|#|↑|E|\n|r3|↑|←|←|←|\n",
        "policy\n   0  1  2  3\n0  →  →  →  E\n1  ↑  #  ↑  E\n2  ↑  ←  ←  ←\n# wall, E exit\n",
        "[[right, right, right, exit], [up, null, up, exit], [up, left, left, left]]",
        "[['R' 'R' 'R' 'X']\n ['U' 'X' 'U' 'X']\n ['U' 'L' 'L' 'L']]",
        '[">>>.", "^#^.", "^<<<"]',
        "\n".join(BEST),
        "Name: Ann\nExercise: two\n> > > .\n^ # ^ .\n^ < < <\n",
        "Action;Column;Row\nR;0;0\nR;1;0\nR;2;0\nU;0;1\nU;2;1\nU;0;2\nL;1;2\nL;2;2\nL;3;2\n",
        "0,0,R\n0,1,R\n0,2,R\n1,0,U\n1,2,U\n2,0,U\n2,1,L\n2,2,L\n2,3,L\n",
        "0,0: R\n0,1: R\n0,2: R\n1,0: U\n1,2: U\n2,0: U\n(2, 1): L\n[2, 2]: L\nrow=2,col=3: {left: 1, up: 0}\n",
        "→ → → E\n↑ # ↑ E\n↑ ← ← ←\n".encode("utf-16"),
    ],
)
def test_every_way_to_write_one_policy(cli, text):
    done = cli("evaluate grid4x3 --policy p.txt --format json", {"p.txt": text})
    assert done.json["policy"] == BEST


@pytest.mark.parametrize(
    "text",
    [
        "0.81,0.87,0.92,1\n0.76,,0.66,-1\n0.71,0.66,0.61,0.39\n",
        "\ufeff0,81;0,87;0,92;1\r\n0,76;#;0,66;−1\r\n\r\n0,71;0,66;0,61;0,39\r\n;;;\r\n",
        "Question 2\n0.81 0.87 0.92 +1\n0.76 0.66 -1\n0.71 0.66 0.61 0.39\nby value iteration\n",
        ",,,,\n,My values,,,\n,0.81,0.87,0.92,1\n,0.76,999,0.66,-1\n,0.71,0.66,0.61,0.39\n",
        ",0,1,2,3\n0,0.81,0.87,0.92,1\n1,0.76,n/a,0.66,-1\n2,0.71,0.66,0.61,0.39\n",
        "0,1,2,3\n0.81,0.87,0.92,1\n0.76,nan,0.66,-1\n0.71,0.66,0.61,0.39\n",
        "A,B,C,D\n0.81,0.87,0.92,1\n0.76,WALL,0.66,-1\n0.71,0.66,0.61,0.39\n",
        "[[ 0.81  0.87  0.92  1.  ]\n [ 0.76  0.    0.66 -1.  ]\n [ 0.71  0.66  0.61  0.39]]",
        "values\n0.81 0.87 0.92 1\n0.76 # 0.66 -1\n0.71 0.66 0.61 0.39\n\npolicy\n>>>.\n^#^.\n^<<<\n",
        f'{{"values": {VALUES}}}',
        ",".join(map(str, VALUES)),
    ],
)
def test_every_way_to_write_one_table_of_values(cli, text):
    assert cli("run grid4x3 --init v.csv --iterations 0 --format json", {"v.csv": text}).json["values"] == VALUES


@pytest.mark.parametrize(
    "text",
    [
        "cool: fast\nwarm: slow\n",
        "cool fast\nwarm slow",
        "My answer\nWarm,SLOW\nCool,FAST\noverheated,-\n",
        "s,a\nwarm,slow\ncool,fast\n",
        "warm,cool,overheated\nslow,fast,\n",
        "fast\nslow\n",
        "state,slow,fast\ncool,0,1\nwarm,1,\n",
        "state,action,probability\ncool,fast,1\ncool,slow,0\nwarm,slow,100%\n",
    ],
)
def test_policies_by_name(cli, text):
    assert cli("evaluate racing --policy p.txt --format json", {"p.txt": text}).json["policy"] == ["fast", "slow", None]


@pytest.mark.parametrize("output", ["", "--ascii", "--format json", "--format csv", "--format markdown"])
@pytest.mark.parametrize(
    "problem", ["grid4x4", "cliff", "line4", "inventory", "machine", "shop.yaml", "spaced.yaml", "teleport --horizon 2"]
)
def test_what_run_prints_reads_back(cli, problem, output):
    printed = cli(f"run {problem} {output}", {"shop.yaml": SHOP, "spaced.yaml": SPACED}).out
    done = cli(f"grade {problem} --values o --policy o --within 0.06", {"o": printed})
    assert done.status == 0, done.out


def test_a_grid_that_the_screen_split_into_parts_reads_back(cli):
    wide = "kind: grid\nsize: [2, 30]\ngamma: 0.9\nreward: col * (1 + row)\n"
    printed = cli("run p.yaml --show none", {"p.yaml": wide}).out
    assert "part 2" in printed
    assert cli("grade p.yaml --values o --policy o --within 0.06", {"o": printed}).status == 0


@pytest.mark.parametrize("format", ["json", "csv"])
@pytest.mark.parametrize("problem", ["grid4x4", "line4", "shop.yaml"])
def test_a_random_policy_reads_back(cli, problem, format):
    cli(f"evaluate {problem} --policy uniform -o p.{format}", {"shop.yaml": SHOP})
    again, first = (cli(f"evaluate {problem} --policy {p} --format json").json for p in (f"p.{format}", "uniform"))
    assert again["values"] == pytest.approx(first["values"])


def test_s_is_south_among_compass_points_and_stay_among_others(cli):
    problem = {"p.yaml": "kind: grid\nsize: [1, 2]\ngamma: 0.5\nactions: [stay, down, left, right]\nreward: 1\n"}
    for text, policy in (("S W", ["down", "left"]), ("S L", ["stay", "left"])):
        assert cli("evaluate p.yaml --policy p --format json", problem | {"p": text}).json["policy"] == policy


def test_values_that_count_like_labels_are_values(cli):
    distances = [[row + col for col in range(4)] for row in range(4)]
    table = "\n".join(",".join(map(str, row)) for row in distances)
    done = cli("run grid4x4 --init v.csv --iterations 0 --format json", {"v.csv": f"{table}\nall done\n"})
    assert done.json["values"] == np.ravel(distances).tolist()


def test_labelled_tables_of_a_system_go_by_their_labels(cli):
    files = {"shop.yaml": SHOP, "v.csv": ",busy,idle\n3,8,7\n2,6,5\n1,4,3\n0,2,1\n"}
    assert cli("run shop.yaml --init v.csv --iterations 0 --format json", files).json["values"] == [*range(1, 9)]


def test_expressions_with_several_variables_and_time(cli):
    policy = "order = min(t, 3 - stock), speed = fast if mode == idle else slow"
    done = cli(["evaluate", "p.yaml", "--horizon", 2, "--policy", policy, "--format", "json"], {"p.yaml": SHOP})
    assert [stage["policy"][:2] for stage in done.json["stages"][:2]] == [
        [{"order": t, "speed": "fast"}, {"order": t, "speed": "slow"}] for t in (0, 1)
    ]


def test_a_continuous_action_goes_to_its_nearest_point_and_says_so(cli):
    problem = "kind: system\ngamma: 0.5\nstates: {x: 0..1}\nactions: {u: {from: 0, to: 1, points: 5}}\nreward: u\n"
    assert cli("evaluate p.yaml --policy 0.3+x/2 --format json", {"p.yaml": problem}).json["policy"] == [0.25, 0.75]
    assert "nearest" in cli("evaluate p.yaml --policy 0.3").out
    assert cli("evaluate p.yaml --policy 1.2").status == 2


def test_the_solver_block_takes_the_same_forms(cli):
    problem = "kind: line\nstates: 3\nactions: [-1, 1]\ngamma: 0.5\nreward: x\nparams: {a: 2}\nsolver: "
    for block, files in (
        ("{1: a}", {}),
        ("[0, a, 0]", {}),
        ("a * (x == 1)", {}),
        ("{file: v.csv}", {"v.csv": "0\n2\n0"}),
    ):
        done = cli("run p.yaml --format json", {"p.yaml": f"{problem}{{iterations: 0, init: {block}}}"} | files)
        assert done.json["values"] == [0, 2, 0]
    done = cli("run p.yaml --trace --format json", {"p.yaml": problem + "{method: pi, init_policy: [-1, ←, 1]}"})
    assert done.json["trace"][0]["policy"] == [-1, -1, 1]


@pytest.mark.parametrize(
    ("option", "text", "says"),
    [
        (
            "--init-policy",
            "> > > E\n^ # ^ E\n^ lfet < <\n",
            ["f:3:3", "'lfet' is not an action", "Did you mean 'left'"],
        ),
        ("--init-policy", "> > > E\n^ # ^ E\n", ["2 rows", "have 3"]),
        ("--init-policy", "> > > E\n^ # ^ E\n^ < < <\n^ < < <\n", ["4 rows"]),
        ("--init-policy", "R,R,R,E\nU,#,,E\nU,L,L,L\n", ["f:2:", "no action for state [1, 2]"]),
        ("--init-policy", "row,col,action\n0,0,up\n0,7,up\n", ["f:3:", "no col '7'"]),
        ("--init-policy", "0,0: up\n(0, 0): down\n", ["f:2:", "given twice"]),
        ("--init-policy", "? ? ? E\n? # ? E\n? ? ? ?\n", ["UTF-8"]),
        ("--init", "1,2,3\n4,5,6\n7,8,9\n1,2,3\n", ["transposed"]),
        ("--init", "1,2,3,4\n5,#,six,7\n8,9,1,2\n", ["f:2:5", "'six' is not a number"]),
        ("--init", "1,2,3,4\n5,#,6,7\n8,9,1,2,3\n", ["f:3:", "5 cells"]),
        ("--init", "\n \n", ["empty"]),
        ("--init", b"PK\x03\x04\x14\x00\x06\x00\x08", ["not a text file"]),
    ],
)
def test_mistakes_are_located(cli, option, text, says):
    done = cli(f"run grid4x3 {option} f", {"f": text})
    assert done.status == 2
    assert [part for part in says if part not in done.err] == [], done.err


def test_an_action_that_is_not_offered_and_chances_that_do_not_sum(cli):
    assert "'left' is not offered in state [0, 0]" in cli("evaluate grid4x4 --policy left").err
    assert "sum to 0.9" in cli(["evaluate", "racing", "--policy", "{cool: {slow: 0.4, fast: 0.5}, warm: slow}"]).err
    assert "there is no file" in cli("evaluate racing --policy mine.csv").err


def test_python_callers_pass_arrays_mappings_and_solutions():
    racing = dpsolve.load("racing")
    for policy in (
        np.array(["fast", "slow", ""]),
        {"cool": "fast", "warm": {"slow": 1.0}},
        np.array([[0, 1], [1, 0], [0, 0]]),
        dpsolve.solve(racing),
        dpsolve.solve(racing).policy,
    ):
        assert dpsolve.evaluate(racing, policy).values == pytest.approx([3.5, 2.5, 0])
    assert dpsolve.evaluate(dpsolve.load("line4"), 0).values.tolist() == [0, 10, 0, -10]
    grid = dpsolve.load("corners")
    assert dpsolve.evaluate(grid, {(r, c): "left" if c else "up" for r in range(4) for c in range(4)}).values[14] == -5
    assert dpsolve.solve(grid, init=np.full((4, 4), 2), iterations=0).values[1] == 2


def test_of_a_trace_the_last_iteration_is_read(cli):
    cli("run racing --iterations 2 --trace -o o.csv")
    assert cli("run racing --init o.csv --iterations 0 --format json").json["values"] == [2.75, 1.75, 0]


@pytest.mark.parametrize("options", ["", "--q", "--q --trace --format json", "--q --trace --format csv"])
@pytest.mark.parametrize("problem", ["inventory", "racing", "secretary", "grid4x3", "tracking"])
def test_what_run_prints_passes_as_it_is(cli, problem, options):
    done = cli(f"grade {problem} --values o --policy o", {"o": cli(f"run {problem} {options}").out})
    assert done.status == 0 and "Q-values" not in done.out, done.out


def test_a_transposed_table_of_a_system_goes_by_its_labels(cli):
    files = {"shop.yaml": SHOP, "v.csv": ",0,1,2,3\nbusy,2,4,6,8\nidle,1,3,5,7\n"}
    assert cli("run shop.yaml --init v.csv --iterations 0 --format json", files).json["values"] == [*range(1, 9)]
