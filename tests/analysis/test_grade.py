from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dpsolve

RIGHT = "2,2,0,0\n2,2,0,0\n0,0,3.5,-1\n0,0,-1,-10\n"
CORRIDOR = "kind: grid\ngamma: 1\nactions: [left, right]\nreward: 0\nmap: '. . . 1'\n"

loaded = cache(dpsolve.load)


def mistakes(done):
    return [[(each["state"], each["fault"]) for each in one["mistakes"]] for one in done.json["submissions"]]


def test_the_lectures_grid(cli):
    files = {"right.csv": RIGHT, "wrong.csv": RIGHT.replace("-10", "-12.4")}
    assert cli("grade grid4x4 --gamma 0.5 --values right.csv --within 0.01", files).status == 0
    assert cli("grade --gamma 0.5 --values right.csv grid4x4").status == 0
    done = cli("grade grid4x4 --gamma 0.5 --values wrong.csv --within 0.01 --format json")
    assert (done.status, mistakes(done)) == (1, [[([3, 3], "wrong")]])


def test_an_unreadable_submission_fails_alone(cli):
    files = {"a.csv": RIGHT, "b.csv": "I could not do it", "c.json": "[" * 5000, "e.csv": RIGHT.replace("3.5", "")}
    done = cli("grade grid4x4 --gamma 0.5 --values a.csv b.csv c.json d.csv e.csv a.csv --format json", files)
    verdicts = [(one["passed"], bool(one["error"])) for one in done.json["submissions"]]
    assert done.status == 1
    assert verdicts == [(True, False), *[(False, True)] * 3, (False, False), (True, False)]
    assert mistakes(done)[4] == [([2, 2], "missing")]
    assert cli("grade nowhere.yaml --values a.csv").status == cli("grade grid4x4").status == 2


@settings(max_examples=150)
@given(
    st.sampled_from(["grid4x3", "racing", "line4", "double-integrator"]),
    st.lists(
        st.sampled_from([*",,;\t\n\n |:#[]{}>^0123", "cool", "state", "value", "action", "t", "K", "null", "1e999"])
    ),
)
def test_any_text_gets_a_verdict(name, pieces):
    text = "".join(pieces) + "\n,\n,"
    assert "submission" in dpsolve.render(dpsolve.grade(loaded(name), text, text))


def test_a_submission_cannot_point_at_the_answer(cli):
    files = {"key.csv": RIGHT, "cheat.yaml": "file: key.csv"}
    assert cli("grade grid4x4 --gamma 0.5 --values cheat.yaml", files).status == 1


def test_marks_do_not_overwrite_a_submission(cli, tmp_path):
    assert cli("grade grid4x4 --values a.csv -o a.csv", {"a.csv": RIGHT}).status == 2
    assert (tmp_path / "a.csv").read_text() == RIGHT


@pytest.mark.parametrize(("cool", "status"), [(3.51, 0), (3.49, 0), (3.510001, 1), (3.489999, 1), ("inf", 1)])
def test_a_value_exactly_at_the_tolerance_passes(cli, cool, status):
    assert cli("grade racing --values v --within 0.01", {"v": f"cool {cool}\nwarm 2.5\noverheated 99"}).status == status


def test_the_usual_tolerance_does_not_pass_zeros_for_small_values():
    problem = dpsolve.from_arrays([[[1.0]]], reward=[[0.001]], gamma=0.5, layout="ASS")
    assert (dpsolve.grade(problem, [0]).passed, dpsolve.grade(problem, [0.00201]).passed) == (False, True)


def test_any_optimal_action_passes_and_every_listed_one_must_be_optimal(cli):
    files = {"a": "T < < <\n^ ^ ^ v\n^ > > v\n^ > > T", "b": "T < < v\n^ <^ v> v\n^ v v v\n> > > T"}
    files["c"] = "T <> < v\n^ < x v\n^ v v •\n> > > T"
    assert mistakes(cli("grade corners --policy a b c --format json", files)) == [
        [],
        [],
        [([0, 1], "not optimal"), ([1, 2], "missing"), ([2, 3], "not offered")],
    ]


def test_a_state_with_one_action_may_be_left_out_but_not_given_another(cli):
    files = {"a": "worn: overhaul\npoor: overhaul\n", "b": "good,-\nworn,overhaul\npoor,overhaul\nbroken,run\n"}
    assert mistakes(cli("grade machine --policy a b --format json", files)) == [[], [("broken", "not offered")]]


def test_greedy_actions_that_loop_for_ever_fail(cli):
    files = {"p.yaml": CORRIDOR, "on": ">>>E", "loop": ">><E", "dither": "<> <> <> E"}
    assert cli("run p.yaml --format json", files).json["optimal_actions"][:3] == [["left", "right"]] * 3
    done = cli("grade p.yaml --policy on loop dither --format json")
    assert mistakes(done) == [[], [([0, 1], "never ends"), ([0, 2], "never ends")], []]


def test_looping_for_ever_passes_where_it_is_best(cli):
    assert cli("grade p.yaml --policy left", {"p.yaml": CORRIDOR.replace(" 1'", " -1'")}).status == 0


def test_ties_pass_if_some_choice_among_them_is_optimal(cli):
    assert cli("grade grid4x4 --gamma 1 --policy o", {"o": cli("run grid4x4 --gamma 1").out}).status == 0
    assert cli("grade grid4x4 --gamma 1 --policy stay").status == 1


def test_infinite_values(cli):
    problem = {"p.yaml": "kind: line\nstates: 3\nactions: [0, 1]\nhorizon: 1\ncost: {move: 1, final: [inf, inf, 0]}"}
    assert cli("grade p.yaml --values v", problem | {"v": "∞,1,0"}).status == 0
    assert cli("grade p.yaml --values v", {"v": "1e308,1,0"}).status == 1


def test_iteration_k(cli):
    files = {"v": "cool 2.75\nwarm 1.75"}
    assert cli("grade racing --values v --iterations 2 --within 0", files).status == 0
    assert cli("grade racing --values v --iterations 3").status == 1
    cli("run grid4x4 --iterations 2 -o k.json")
    assert cli("grade grid4x4 --iterations 2 --values k.json --policy k.json --within 0").status == 0
    assert cli("grade grid4x4 --policy k.json").status == 1


def test_every_stage_that_is_handed_in_is_checked(cli):
    table = cli("run line4 --format csv").out
    done = cli("grade line4 --values v.csv --format json", {"v.csv": table.replace("\n2,4,-10.0", "\n2,4,-9")})
    assert [(each["t"], each["state"]) for each in done.json["submissions"][0]["mistakes"]] == [(2, 4)]


def test_a_missing_file_does_not_shift_the_pairs(cli):
    files = dict.fromkeys(["ann_values.csv", "bob_values.csv", "cy_values.csv"], "3.5,2.5,0")
    files |= {"ann_policy.txt": "fast,slow", "cy_policy.txt": "fast,slow"}
    values, policies = (" ".join(name for name in files if part in name) for part in ("values", "policy"))
    done = cli(f"grade racing --values {values} --policy {policies} --format json", files)
    assert [one["error"] for one in done.json["submissions"]] == [None, "no policy was handed in", None]


def test_the_wrong_sign_is_named(cli):
    assert "sign" in cli("grade racing --values v", {"v": "-3.5,-2.5,0"}).out


def test_lqr_and_many_submissions_from_python():
    submissions = {"ann": {"values": 2, "policy": [[0.5]]}, "bob": {"policy": -0.5}, "cy": {"values": [1, 2]}}
    grading = dpsolve.grade(dpsolve.lqr(1, 1, 1, 2), submissions=submissions)
    assert [(each.passed, len(each.errors)) for each in grading.verdicts] == [(True, 0), (False, 0), (False, 1)]


@pytest.mark.parametrize(
    "text",
    [
        "state,value,action,q[slow],q[fast]\ncool,3.5,fast,%s,3.5\nwarm,2.5,slow,2.5,-10\noverheated,0,,,\n",
        "state,fast,slow\ncool,3.5,%s\nwarm,-10,2.5\n",
        "state,action,Q\ncool,slow,%s\ncool,fast,3.5\nwarm,slow,2.5\nwarm,fast,-10\n",
        '{"values": [3.5, 2.5, 0], "q": [{"slow": %s, "fast": 3.5}, {"slow": 2.5, "fast": -10}, {}]}',
        '{"V": [3.5, 2.5, 0], "Q": [[%s, 3.5], [2.5, -10], [0, 0]]}',
        "{'cool': {'slow': %s, 'fast': 3.5}, 'warm': {'slow': 2.5, 'fast': -10}}",
        "{('cool', 'slow'): %s, ('cool', 'fast'): 3.5, ('warm', 'slow'): 2.5, ('warm', 'fast'): -10}",
        "V(cool) = 3.5\nV(warm) = 2.5\nQ(cool, slow) = %s\nQ(cool, fast) = 3.5\n",
        "V = [3.5 2.5 0]\nQ =\n[[%s 3.5]\n [2.5 -10]\n [0 0]]\n",
    ],
)
def test_q_values_are_marked(cli, text):
    done = cli("grade racing --values right wrong --format json", {"right": text % 2.75, "wrong": text % 99})
    right, wrong = done.json["submissions"]
    assert (right["passed"], right["notes"], wrong["wrong_values"]) == (True, [], 1), right
    assert [(each["part"], each["state"], each["action"]) for each in wrong["mistakes"]] == [("q", "cool", "slow")]


def test_q_values_beside_v_k_may_be_of_either_step(cli):
    files = {
        "made": "state,slow,fast\ncool,2,2.75\nwarm,1.75,-10",
        "next": "state,slow,fast\ncool,2.375,3.125\nwarm,2.125,-10",
    }
    assert cli("grade racing --iterations 2 --values made next", files).status == 0


@pytest.mark.parametrize("format", ["json", "text"])
@pytest.mark.parametrize("method", ["vi", "gs", "auto"])
def test_iterations_are_marked_against_the_method_that_they_name(cli, method, format):
    printed = cli(f"run grid4x4 --method {method} --trace --format {format}").out
    assert "-9.5" in printed
    files = {"right": printed, "wrong": printed.replace("-9.5", "-7.5", 1)}
    right, wrong = cli("grade grid4x4 --values right wrong --format json", files).json["submissions"]
    assert right["passed"] and [(each["k"], each["state"]) for each in wrong["mistakes"]] == [(2, [3, 3])]


def test_or_against_that_of_the_options_or_else_said_to_be_unmarked(cli):
    files = {"v.csv": cli("run grid4x3 --method gs --trace --format csv").out}
    done = cli("grade grid4x3 --values v.csv", files)
    assert done.status == 0 and "iterations are unmarked" in done.out
    assert [cli(f"grade grid4x3 --values v.csv --method {method}").status for method in ("gs", "vi")] == [0, 1]


def test_the_iterations_of_an_lqr_problem_are_marked(cli):
    options = "double-integrator --horizon inf --method vi --iterations 3"
    printed = cli(f"run {options} --trace --format json").out
    files = {"right": printed, "wrong": printed.replace("[[2.0,", "[[5.0,")}
    assert mistakes(cli(f"grade {options} --values right wrong --format json", files)) == [[], [([0, 0], "wrong")]]


@pytest.mark.parametrize(
    ("text", "options", "status"),
    [
        ("394.1,12.3", "", 0),
        ("394.1,12.3", "--within 0.01", 1),
        ("394.2,12.3", "", 1),
        ("394,12", "", 1),
        ("394.14,12.3", "", 1),
    ],
)
def test_by_default_a_table_may_be_rounded_to_four_figures(cli, text, options, status):
    files = {"p.yaml": "{kind: line, states: 2, gamma: 0, cost: [394.14, 12.33]}", "v": text}
    assert cli(f"grade p.yaml --values v {options}", files).status == status


def test_a_link_out_of_its_folder_a_folder_and_a_huge_file_fail_alone(cli, tmp_path):
    cli("--version", {"key.csv": RIGHT, "class/a.csv": RIGHT, "class/d.csv": "[1," * 3_000_000})
    (tmp_path / "class/b.csv").symlink_to("../key.csv")
    (tmp_path / "class/c.csv").mkdir()
    done = cli("grade grid4x4 --gamma 0.5 --values class/*.csv --format json")  # no shell expands the * here
    errors = [one["error"] or "" for one in done.json["submissions"]]
    assert [word in error for word, error in zip(["", "link", "ordinary", "too large"], errors, strict=True)] == [
        True
    ] * 4
    assert done.json["submissions"][0]["passed"]


def test_probabilities_that_do_not_sum_to_one_are_one_mistake(cli):
    done = cli("grade racing --policy p --format json", {"p": "cool: {fast: 0.7}\nwarm: slow"})
    assert mistakes(done) == [[("cool", "not offered")]]


PENALTY = """
kind: system
horizon: 3
states: {x: 0..4}
actions: {u: [-1, 0, 1]}
next: {x: x + u}
outside: clip
cost: {step: x + u^2 + 0.1, final: "0 if x == 0 else 1e20"}
"""


@pytest.mark.parametrize("options", ["", "--within 0.01", "--iterations 3", "--rtol 0.5"])
def test_a_huge_value_excuses_no_other(cli, options):
    files = {"p.yaml": PENALTY, "right": "0.3,2.3,5.3,9.3,1e20", "wrong": "0,2,5,9,1e20"}
    done = cli(f"grade p.yaml --values right wrong --format json {options}", files)
    assert [one["wrong_values"] for one in done.json["submissions"]] == [0, 4]


@pytest.mark.parametrize("options", ["", "--iterations 500"])
def test_nor_does_it_excuse_an_action_or_a_q_value(cli, options):
    problem = """
    kind: mdp
    gamma: 0.999
    terminal: [end]
    transitions:
      a: {good: {cost: 1, to: end}, bad: {cost: 2, to: end}, fall: {to: dead}}
      dead: {stay: {cost: 1e15, to: dead}}
    """
    printed = cli(f"run p.yaml --q --format json {options}", {"p.yaml": problem}).out
    done = cli(f"grade p.yaml --values v --policy p {options}", {"v": printed.replace("2.0", "2.5"), "p": "a: bad\n"})
    assert "1 wrong Q-value, 1 wrong action" in done.out


def test_nothing_is_marked_against_what_is_not_certified(cli):
    goals = "[{at: [0, 0], step: 1}, {at: [7, 7], step: 1}]"
    problem = f"{{kind: grid, average: true, size: [8, 8], slip: 0.1, reward: 0, cells: {goals}}}"
    assert cli("run p.yaml -o own.csv", {"p.yaml": problem}).status == 0
    for line in ("grade p.yaml --values own.csv", "grade p.yaml --policy own.csv", "turnpike p.yaml"):
        done = cli(line)
        assert (done.status, done.out) == (3, "") and "bias" in done.err
    assert cli("grade grid4x4 --values 0 --max-iter 2")[:2] == (3, "")
