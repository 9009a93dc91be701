"""An exported model reads back to the same answer."""

import pytest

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
        ("{kind: line, states: 2, gamma: 1, cost: 0}", "m.json", ".csv, .npz or .lp"),
    ],
)
def test_what_cannot_be_exported(cli, tmp_path, text, output, words):
    finished = cli(f"export p.yaml -o {output}", {"p.yaml": text})
    assert finished.status == 2 and words in finished.err
    assert [path.name for path in tmp_path.iterdir()] == ["p.yaml"]
