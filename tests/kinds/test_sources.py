"""Models from CSV, NumPy archives and Gymnasium, and the way back out."""

import random
import sys

import gymnasium
import numpy as np
import pytest

import dpsolve
from dpsolve.errors import InputError
from dpsolve.io.tables import columns
from dpsolve.loading import open_problem
from dpsolve.model.settings import Settings

FROM_CSV = "{kind: mdp, gamma: 0.5, source: {file: m.csv}}"
HEADER = "state,action,next,probability,reward\n"
ROWS = "é,go,é,0.75,1\né,go,b,0.25,1\nb,go,é,0.25,-3.5\nb,go,b,0.75,-3.5\n"
CLEAN = HEADER + ROWS


@pytest.fixture(params=["small", "large"])
def either_reader(request, monkeypatch):
    """A file must mean the same whichever parser its size calls for."""
    if request.param == "large":
        monkeypatch.setattr(columns, "LARGE_BYTES", 0)


@pytest.mark.usefixtures("either_reader")
@pytest.mark.parametrize(
    "saved",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
        CLEAN.replace(",", ";").replace(".", ",") + ";;;;\n",
        CLEAN.replace(",", " , ").replace("-", "−"),
        CLEAN.replace(",", "  "),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("é", "e\u0301", 1),
        "My model, version 2\n\n" + HEADER + "\n" + ROWS.replace("\nb", "\n  \nb"),
        "Reward ($),Next State,note,Probability,STATE,Action\n"
        "1,é,,3/4,é,go\n1,b,x,25%,é,go\n-3.5,é,,.25,b,go\n-3.5,b,,.75,b,go",
        HEADER + '"é",go,é,0.5,2\nb,go,é,0.25,-3.5\né,go,b,0.25,1\nb,go,b,0.75,-3.5\né,go,é,0.25,-1\né,go,b,0,9',
    ],
)
def test_one_table_in_many_forms(build, saved):
    problem = build(FROM_CSV, {"m.csv": saved})
    assert problem.states.axes[0].levels.tolist() == ["é", "b"]
    assert dpsolve.solve(problem).values == pytest.approx([0.5, -5.5], abs=1e-6)


@pytest.mark.usefixtures("either_reader")
@pytest.mark.parametrize(
    ("saved", "message"),
    [
        (CLEAN.replace("next", "nxt"), "m.csv:1:1: there is no column 'next'"),
        (CLEAN.replace("reward", "reward,cost"), "m.csv:1:1: a table has either"),
        (HEADER, "m.csv:1:1: there are no transitions"),
        (
            CLEAN.replace("\nb,go,é,0.25", "\n\nb,go,é,0.5"),
            "m.csv:5:8: the probabilities of action 'go' in state 'b' sum to 1.25",
        ),
        (CLEAN.replace("0.75,-3.5", "0.75,n/a"), "m.csv:5:13: 'n/a' is not a number"),
        (CLEAN.replace("0.75,-3.5", "0.75,"), "m.csv:5:13: a number is missing"),
        (CLEAN.replace("0.75,-3.5", "0,75,-3,5"), "m.csv:5:1: this row has more cells"),
        (CLEAN.replace("b,go,b", "b,go,c"), "m.csv:5:6: state 'c' is only ever a target"),
        (CLEAN.replace("b,go,b", "b,go,"), "m.csv:5:6: the next state is missing"),
        (CLEAN + "b,,,,", "m.csv:6:3: the action is missing"),
        (HEADER + "Cool,wait,cool,1,0\ncool,go,cool,1,1", "m.csv:2:1: 'Cool' looks like a slip for 'cool'"),
        (CLEAN.encode("cp1252"), "m.csv:2:1: '\ufffd' has a letter that is not UTF-8"),
    ],
)
def test_mistakes_in_a_table(refusal, saved, message):
    assert refusal(FROM_CSV, {"m.csv": saved}).startswith(message)


@pytest.mark.usefixtures("either_reader")
def test_the_problem_file_adds_to_its_source(build):
    text = "{kind: mdp, gamma: 1, source: {file: m.csv}, terminal: [7, 2], start: 5, cost: {5: 10}}"
    problem = build(text, {"m.csv": "state,action,next,p,cost\n5,0,7,0.5,1\n5,0,2,0.5,1\n2,0,2,1,9\n"})
    assert (problem.states.axes[0].levels.tolist(), problem.start) == ([5, 2, 7], 0)
    assert dpsolve.solve(problem).values == pytest.approx([11, 0, 0])


@pytest.mark.usefixtures("either_reader")
def test_a_name_with_leading_zeros_is_not_a_number(build):
    problem = build(FROM_CSV, {"m.csv": HEADER + "7,0,007,1,0\n007,0,7.0,1,0"})
    assert problem.states.axes[0].levels.tolist() == [7, "007"]
    assert build(FROM_CSV, {"m.csv": HEADER + "7,0,07,1,0\n07,0,7,1,0"}).mdp.next_state.tolist() == [1, 0]


@pytest.mark.usefixtures("either_reader")
def test_mangled_tables_give_a_model_or_a_located_error(tmp_path):
    chance, built = random.Random(0), 0
    for number in range(200):
        letters = list(HEADER.replace("\n", ",done,final\n") + ROWS.replace("\n", ",0,1\n"))
        for _ in range(chance.randint(1, 2)):
            letters[chance.randrange(len(letters))] = chance.choice([*',,\n\n" ;1-\0', "", "", "inf"])
        (tmp_path / f"{number}.csv").write_text("".join(letters), "utf-8")
        try:
            built += open_problem(tmp_path / f"{number}.csv").build(Settings(0.5)).mdp.n_states > 0
        except InputError as error:
            assert error.place.line, "".join(letters)
    assert built > 5


FOREST = np.array([[[0.1, 0.9, 0], [0.1, 0, 0.9], [0.1, 0, 0.9]], [[1, 0, 0]] * 3])
FOREST_REWARD = np.array([[0, 0], [0, 1], [4, 2]])
PAIRS = {"states": [0, 0, 1], "actions": [0, 1, 0], "indptr": [0, 1, 2, 3], "indices": [0, 1, 1], "data": [1, 1, 1]}


@pytest.mark.parametrize("P", [FOREST, FOREST.transpose(1, 0, 2)])
def test_dense_arrays_given_directly(cli, tmp_path, P):
    np.savez_compressed(tmp_path / "m.npz", P=P, reward=FOREST_REWARD, notes=np.array([{}], object))
    assert cli("run m.npz --gamma 0.96 --format json").json["values"] == pytest.approx([74.6496, 78.1056, 82.1056])


@pytest.mark.parametrize(("layout", "values"), [("ASS", [2, 1]), ("SAS", [2, 0])])
def test_an_ambiguous_shape_needs_its_layout(build, refusal, tmp_path, layout, values):
    np.savez(tmp_path / "m.npz", P=[[[1, 0], [1, 0]], [[0, 1], [0, 1]]], reward=[1, 0])
    assert "either layout" in refusal("{kind: mdp, gamma: 0.5, source: {file: m.npz}}")
    problem = build(f"{{kind: mdp, gamma: 0.5, source: {{file: m.npz, layout: {layout}}}}}")
    assert dpsolve.solve(problem).values == pytest.approx(values, abs=1e-6)


@pytest.mark.parametrize(
    ("arrays", "words"),
    [
        ({"P": np.array([FOREST, None], object), "reward": 1}, "never read"),
        ({"T": FOREST, "reward": 1}, "no array 'P'"),
        (PAIRS, "no array 'reward' or 'cost'"),
        (PAIRS | {"cost": [1, 2, 3], "indices": [0, 1, 2**30]}, "only 3 state-action pairs"),
        (PAIRS | {"cost": [1, 2, 3], "indptr": [0, 2, 1, 3]}, "no CSR matrix"),
        (PAIRS | {"cost": [1, 2, 3], "data": [1, 1, 0.5]}, "state 1, action 0 sum to 0.5"),
        (PAIRS | {"cost": [1, 2, 3], "terminal": [2]}, "from 0 to 1"),
    ],
)
def test_mistakes_in_an_archive(refusal, tmp_path, arrays, words):
    np.savez(tmp_path / "m.npz", **arrays)
    message = refusal("{kind: mdp, gamma: 0.5, source: {file: m.npz}}")
    assert message.startswith("p.yaml:1:40") and words in message


EXPORTED = {
    "grid4x3": "--gamma 1",
    "frozenlake": "--gamma 0.99",
    "line4": "--horizon 3",
    "machine": "--average",
    "names.yaml": "--gamma 0.5",
    "system.yaml": "--horizon 2",
}
FILES = {
    "names.yaml": """
        kind: mdp
        gamma: 0.5
        terminal: ['a "b", c']
        transitions: {=1+1: {'@go': {cost: 1, to: {=1+1: 1/3, 'a "b", c': 2/3}}, '-x': {cost: 2, to: =1+1}}}
    """,
    "system.yaml": """
        kind: system
        horizon: 2
        states: {level: 0..3, mode: [idle, busy]}
        actions: {add: 0..3 - level, stop: [0, 1]}
        noise: {used: {bernoulli: 0.3}}
        terminal: level == 3 and mode == busy
        end: stop and used
        next: {level: 'max(level + add - used, 0)', mode: busy if used else idle}
        reward: {step: level - add / 3 + 2 * stop, final: 1.5}
    """,
}


@pytest.mark.parametrize("suffix", ["csv", "npz"])
@pytest.mark.parametrize("name", EXPORTED)
def test_an_export_reads_back_to_the_same_answer(cli, name, suffix):
    original = cli(f"run {name} --format json", FILES).json
    assert cli(f"export {name} -o m.{suffix}").status == 0
    back = cli(f"run m.{suffix} --format json {EXPORTED[name] * (suffix == 'csv')}").json
    assert (back["objective"], back["criterion"]) == (original["objective"], original["criterion"])
    assert back["values"] == pytest.approx(original["values"], abs=1e-9)
    actions = [",".join(f"{k}={v}" for k, v in a.items()) if isinstance(a, dict) else a for a in original["policy"]]
    assert back["policy"] == actions
    if original["kind"] in ("line", "mdp"):
        assert back["states"] == original["states"]


@pytest.mark.parametrize(
    ("text", "output", "words"),
    [
        ("{kind: lqr, A: 1, B: 1, Q: 1, R: 1}", "m.csv", "no finite model"),
        ("{kind: system, horizon: 2, states: {x: 0..1}, actions: {u: [0]}, cost: t}", "m.npz", "changes with the time"),
        ("{kind: line, states: 2, gamma: 1, cost: 0}", "m.json", ".csv or .npz"),
    ],
)
def test_what_cannot_be_exported(cli, tmp_path, text, output, words):
    finished = cli(f"export p.yaml -o {output}", {"p.yaml": text})
    assert finished.status == 2 and words in finished.err
    assert [path.name for path in tmp_path.iterdir()] == ["p.yaml"]


def play(env, policy, gamma, seed):
    """The state in which a run began, and what it earned."""
    first = state = env.reset(seed=seed)[0]
    total, weight, over = 0.0, 1.0, False
    while not over:
        state, reward, over, *_ = env.step(policy[state])
        total, weight = total + weight * reward, weight * gamma
    return first, total


@pytest.mark.parametrize(("name", "gamma"), [("Taxi", 0.9), ("Taxi", 1), ("CliffWalking", 1), ("FrozenLake-v1", 0.99)])
def test_the_policy_earns_its_value_in_the_real_environment(name, gamma):
    env = gymnasium.make(next(key for key in gymnasium.registry if key.startswith(name))).unwrapped
    solution = dpsolve.solve(dpsolve.from_gymnasium(env, gamma=gamma))
    runs = [play(env, solution.policy, gamma, seed) for seed in range(600 if "Lake" in name else 20)]
    surprise = np.array([total - solution.values[first] for first, total in runs])
    assert abs(surprise.mean()) <= 3 * surprise.std() / len(runs) ** 0.5 + 1e-6
    assert "Lake" in name or abs(surprise).max() <= 1e-6


def test_an_environment_by_name_with_options(build):
    source = "{gymnasium: FrozenLake-v1, options: {map_name: 8x8, is_slippery: false}}"
    problem = build(f"{{kind: mdp, gamma: 0.5, source: {source}}}")
    assert dpsolve.solve(problem).values[problem.start] == pytest.approx(0.5**13, abs=1e-6)


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("{gymnasium: 'planted:FrozenLake-v1'}", "not one of"),
        ("{gymnasium: Frozenlake}", "Did you mean 'FrozenLake-v1'"),
        ("{gymnasium: Blackjack-v1}", "no table"),
        ("{gymnasium: FrozenLake-v1, options: {colour: red}}", "colour"),
    ],
)
def test_environments_that_are_refused(refusal, tmp_path, monkeypatch, source, words):
    monkeypatch.syspath_prepend(tmp_path)
    assert words in refusal(f"{{kind: mdp, gamma: 0.5, source: {source}}}", {"planted.py": ""})
    assert "planted" not in sys.modules


def test_no_does_not_switch_an_option_on(refusal):
    text = "kind: mdp\ngamma: 0.9\nsource: {gymnasium: FrozenLake-v1, options: {is_slippery: no}}"
    assert "Write true or false." in refusal(text)
