"""Tables of transitions."""

import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dpsolve
from dpsolve.errors import InputError
from dpsolve.io.tables import columns
from dpsolve.loading import open_problem
from dpsolve.model.settings import Settings

FROM_CSV = "{kind: mdp, gamma: 0.5, source: {file: m.csv}}"
HEADER = "state,action,next,probability,reward\n"
ROWS = "é,go,é,0.75,1\né,go,b,0.25,1\nb,go,é,0.25,-3.5\nb,go,b,0.75,-3.5\n"
CLEAN = HEADER + ROWS


@pytest.fixture(params=[2**18, 60])
def any_block(request, monkeypatch):
    """A file must mean the same wherever its blocks of lines end."""
    monkeypatch.setattr(columns, "BLOCK", request.param)


@pytest.mark.usefixtures("any_block")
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


@pytest.mark.usefixtures("any_block")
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


@pytest.mark.usefixtures("any_block")
def test_the_problem_file_adds_to_its_source(build):
    text = "{kind: mdp, gamma: 1, source: {file: m.csv}, terminal: [7, 2], start: 5, cost: {5: 10}}"
    problem = build(text, {"m.csv": "state,action,next,p,cost\n5,0,7,0.5,1\n5,0,2,0.5,1\n2,0,2,1,9\n"})
    assert (problem.states.axes[0].levels.tolist(), problem.start) == ([5, 2, 7], 0)
    assert dpsolve.solve(problem).values == pytest.approx([11, 0, 0])


@pytest.mark.usefixtures("any_block")
def test_a_name_with_leading_zeros_is_not_a_number(build):
    problem = build(FROM_CSV, {"m.csv": HEADER + "7,0,007,1,0\n007,0,7.0,1,0"})
    assert problem.states.axes[0].levels.tolist() == [7, "007"]
    assert build(FROM_CSV, {"m.csv": HEADER + "7,0,07,1,0\n07,0,7,1,0"}).mdp.next_state.tolist() == [1, 0]


@pytest.mark.usefixtures("any_block")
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


def source(keys="", more=""):
    return f"{{kind: mdp, gamma: 0.5, {more} source: {{file: m.csv, {keys}}}}}"


@pytest.mark.parametrize(
    ("text", "saved", "values"),
    [
        (source(), "s,a,s′,Pr,R\nA,1,B,1,2\nB,1,B,1,0", [2, 0]),
        (source(), "S;A;S´;P(s'|s,a);r(s,a)\nA;1;B;1;2\nB;1;B;1;0", [2, 0]),
        (source(), "state,action,next,p,reward,is_done\n0,a,1,1,1,TRUE\n1,a,0,1,5,false", [1, 5.5]),
        (source(), ",state,action,next,p,cost\n0,1.0,a,2,1,1\n1,2,a,1.0,1,1", [2, 2]),
        (source(), "state,action,next,reward\na,x,b,1\nb,x,b,2", [3, 4]),
        (source(), "state,action,next,p,reward,r,c\na,x,a,1,1,7,8", [2]),
        (source("columns: {next: Nach, cost: Preis}"), "state,action,nach,p,Preis (€)\na,x,a,1,3", [6]),
        (source("columns: {reward: cost}"), "state,action,next,p,cost\na,x,a,1,3", [6]),
        (source("ignore: [n, ok]", "reward: 0,"), "state,action,next,p,n,ok\na,x,a,1,3,yes", [0]),
        (source("", "reward: 1,"), "state,action,next,p,visits\na,x,a,1,3", [2]),
        (source(), "state,action,A,B,C,R\nA,x,,1,,1\nB,x,0,0.5,0.5,0\nC,,,,,", [1, 0, 0]),
        (source("", "terminal: end,"), "state,action,cost,P(end),P(s)\ns,x,3,0.5,0.5", [4, 0]),
        (source(), "state,action,1,0,reward\n0,x,1,0,1\n1,x,1,0,2", [3, 4]),
        (source("", "terminal: [c],"), "from,to,cost\na,b,1\na,c,3\nb,c,2", [2, 2, 0]),
        (source("", "terminal: [b], cost: 1,"), "source target\na b", [1, 0]),
        (source("", "terminal: [b],"), HEADER + "a,x,b,1,1\nb,x,nowhere,0,\nb,,,,", [1, 0, 0]),
        (source(), "state;action;next;p;reward\na;x;a;1;1.000\nb;x;a;0,5;2.500\nb;x;b;0,5;2.500", [2000, 4000]),
        (source(), HEADER + "1.1,x,1.10,1,1\n1.10,x,1.10,1,2", [3, 4]),
        (source(), HEADER + "0.5,x,1.5,1,1\n1.5,x,1.5,1,2", [3, 4]),
        (source(), HEADER[:-1] + ',note\na,x,a,1,1,"two\nlines, both"\na,y,a,1,2,5" pipe', [4]),
    ],
)
@pytest.mark.usefixtures("any_block")
def test_headings_forms_and_numbers(build, text, saved, values):
    assert dpsolve.solve(build(text, {"m.csv": saved})).values == pytest.approx(values, abs=1e-6)


@pytest.mark.parametrize(
    ("text", "saved", "words"),
    [
        (source(), "state,action,next,p,gewinn\na,x,a,1,5", ["'gewinn'", "columns", "ignore"]),
        (source("", "cost: 0,"), "state,action,next,p,fee\na,x,a,1,$5", ["'fee'", "columns", "ignore"]),
        (source(), "state,action,next,p,reward,bonus\na,x,a,1,0,\na,y,a,1,0,5", ["'bonus'"]),
        (source(), "state,action,next,p,reward,fertig\na,x,a,1,1,True", ["'fertig'", "columns", "ignore"]),
        (source(), "from,to,cost,odds\na,a,1,0.5\na,b,1,0.5\nb,b,0,1", ["'odds'", "probability"]),
        (source(), "from,to,cost\na,a,1\na,a,2", ["m.csv:3", "no column 'action'"]),
        (source(), "state,action,next,cost\na,x,a,1\na,x,a,2", ["no column 'probability'"]),
        (source(), "from,to,p,cost\na,a,1,1", ["no column 'action'"]),
        (source(), "state,action,s,end,cost\ns,x,0.5,0.5,3", ["'end' names no state"]),
        (source("columns: {next: nxt}"), CLEAN, ["no column 'nxt'"]),
        (source("layout: SAS"), CLEAN, ["'layout'"]),
        (source(), HEADER + "a,x,b,1,0\nb,,,,10", ["m.csv:3:6", "never be paid"]),
        (source(), HEADER[:-1] + ",final\na,x,b,1,0,0\nb,,,,,10", ["'final' is 10", "terminal"]),
        (source(), HEADER + "1.1,x,1.10,1,1", ["'1.10' is only ever a target"]),
        (source(), HEADER + "a,x,a,1,10⁶", ["'10⁶' is not a number"]),
        (source(), HEADER + 'a,x,a,1,"5', ["m.csv:2", "quote"]),
        (source(), HEADER[:-1] + ',note\na,x,a,1,1,"see\na,y,a,1,2,"also', ["m.csv:2", "quote"]),
        (source(), "state;action;next;p;reward\na;x;a;0.5;1.000\na;x;a;0,5;1", ["'1.000' may have"]),
    ],
)
@pytest.mark.usefixtures("any_block")
def test_nothing_is_dropped_in_silence(refusal, text, saved, words):
    message = refusal(text, {"m.csv": saved})
    assert [word for word in words if word not in message] == [], message


def test_other_unknown_columns_are_listed_once(cli):
    done = cli("compare m.csv --gamma 0.1 0.5", {"m.csv": HEADER[:-1] + ",note,visits\na,x,a,1,1,hm,7"})
    assert (done.status, done.err.count("note: m.csv:1:1: not used: the columns 'note', 'visits'")) == (0, 1)


NAMES = [range(-3, 10**12, 10**9), range(100), ["7", "007", "é", "1.1", "1.10", "a b", 'c,"d"', "e;f|g", "Z", "中"]]
NAMES += [[f"{'long' * n}{end}" for n in (3, 4, 11, 12) for end in ("", "1", "2")]]


@settings(max_examples=120)
@given(
    st.randoms(use_true_random=True),
    st.sampled_from([",", ", ", ";", "\t", "|", " "]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"]),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from([100, 400, 2**18]),
)
def test_a_model_reads_back_however_it_is_written(tmp_path, monkeypatch, chance, separator, encoding, end, block):
    monkeypatch.setattr(columns, "BLOCK", block)
    names = list(map(str, chance.sample(chance.choice(NAMES), chance.randint(1, 9))))
    model = {
        (state, action): (chance.randint(-9, 9) * chance.choice([0.25, 1000]), chance.choices(names, k=2))
        for state in names
        for action in chance.sample(["0", "1", "go"], chance.randint(1, 3))
    }
    mark, quotes_all = chance.choice(".," if separator in ";\t" else "."), chance.random() < 0.3
    rows = [
        [*pair, target, f"{p}".replace(".", mark), f"{reward}".replace(".", mark)]
        for pair, (reward, targets) in model.items()
        for target, p in zip(targets, (0.25, 0.75), strict=True)
    ]
    rows += [[""] * 5] * chance.randint(0, 2)
    chance.shuffle(rows)
    order = chance.sample(range(5), 5)

    def written(cell):
        return '"' + cell.replace('"', '""') + '"' if quotes_all or set(cell) & {'"', separator[0]} else cell

    lines = [separator.join(written(row[index]) for index in order) for row in [HEADER.strip().split(","), *rows]]
    (tmp_path / "m.csv").write_bytes(end.join(lines).encode(encoding))
    problem = dpsolve.load(tmp_path / "m.csv", gamma=0.5)
    mdp, states = problem.mdp, list(map(str, problem.states.axes[0].levels.tolist()))
    if "1.1" not in names:  # on its own, 1.10 is shown as the number
        states = ["1.10" if state == "1.1" else state for state in states]
    actions = problem.actions(0, mdp.state_of_pair, mdp.action)[0].values.tolist()
    targets = np.array(states)[mdp.next_state.reshape(-1, 2)]
    targets = np.take_along_axis(targets, mdp.probability.reshape(-1, 2).argsort(axis=1), 1).tolist()
    pairs = zip(mdp.state_of_pair, actions, mdp.reward, targets, strict=True)
    found = {(states[state], str(action)): (reward, to) for state, action, reward, to in pairs}
    assert found == model
